//! The hot path: a run of events that have only numbers, of one type, from one thread.

use super::lttng::Placed;
use super::timeline::ClockInterval;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::Head;
use tracewright_recording::{Record, Writer};

/// The program's CPU wrote these lines, and fetching each only when it is read would take longer
/// than all else that we do with an event.
#[inline(always)]
pub fn fetch_beyond(words: &[AtomicU64]) {
    let _ahead = words.as_ptr().wrapping_byte_add(2048);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_ahead.cast())
    }
}

/// The messages after such an event, for as long as they are just like it.
pub struct Burst<'a, 'b> {
    pub rest: &'a mut &'b [AtomicU64],
    pub head: Head,
    pub interval: ClockInterval,
    pub last_stamp: u64,
    /// Where the numbers are, unless each is a word.
    pub places: Option<&'a [Placed]>,
}

impl Burst<'_, '_> {
    /// Writes `first`, which has so many fields, and gives how many events followed it.
    pub fn write(self, first: &Record, fields: usize, writer: &mut Writer) -> u64 {
        match fields {
            0 => self.of::<0>(first, writer),
            1 => self.of::<1>(first, writer),
            2 => self.of::<2>(first, writer),
            3 => self.of::<3>(first, writer),
            4 => self.of::<4>(first, writer),
            5 => self.of::<5>(first, writer),
            6 => self.of::<6>(first, writer),
            _ => {
                writer.record(first);
                0
            }
        }
    }

    fn of<const FIELDS: usize>(self, first: &Record, writer: &mut Writer) -> u64 {
        match self.places.and_then(<[Placed]>::first_chunk::<FIELDS>).copied() {
            Some(places) => {
                let length = self.head.size().unwrap_or(usize::MAX) / 8;
                self.run(first, length, writer, |body| {
                    std::array::from_fn::<_, FIELDS, _>(|field| places[field].read(body))
                })
            }
            None => self.run(first, 2 + FIELDS, writer, |body| {
                std::array::from_fn::<_, FIELDS, _>(|field| body[field].load(Relaxed))
            }),
        }
    }

    /// Each message takes `length` words.
    #[inline(always)]
    fn run<const FIELDS: usize>(
        self,
        first: &Record,
        length: usize,
        writer: &mut Writer,
        numbers: impl Fn(&[AtomicU64]) -> [u64; FIELDS],
    ) -> u64 {
        let Self { head, interval, last_stamp, .. } = self;
        let mut left = *self.rest;
        writer.record_burst(
            first,
            #[inline(always)]
            |last_time| {
                let ([next_head, stamp, body @ ..], after) = left.split_at_checked(length)? else {
                    return None;
                };
                fetch_beyond(after);
                let stamp = stamp.load(Relaxed);
                let time = interval.time(stamp);
                if next_head.load(Relaxed) != head.0 || stamp > last_stamp || time < last_time {
                    return None;
                }
                left = after;
                Some((time, numbers(body)))
            },
        );
        ((std::mem::replace(self.rest, left).len() - left.len()) / length) as u64
    }
}
