//! The system calls inside given ranges of time, such as those of the slowest requests.

use crate::polls::{OpenPolls, Track};
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use std::ops::Range;
use tracewright_recording::{Body, EventTypeId, Recording, SyscallEnd};

/// The time that one range has spent in system calls.
#[derive(Default)]
pub struct SyscallTime {
    /// In all of them, in nanoseconds.
    pub total: u64,
    /// In each call, on each file. The file's name is empty if there is none.
    parts: FxHashMap<EventTypeId, FxHashMap<String, u64>>,
}

impl SyscallTime {
    /// The call and the file that have taken the most time together.
    pub fn largest(&self) -> Option<(EventTypeId, Option<&str>)> {
        let parts = self
            .parts
            .iter()
            .flat_map(|(&call, files)| files.iter().map(move |(file, &time)| (time, call, file)));
        parts.max().map(|(_, call, file)| (call, Some(&**file).filter(|file| !file.is_empty())))
    }

    fn add(&mut self, call: EventTypeId, file: &str, time: u64) {
        self.total = self.total.saturating_add(time);
        let files = self.parts.entry(call).or_default();
        match files.get_mut(file) {
            Some(sum) => *sum = sum.saturating_add(time),
            None => _ = files.insert(file.into(), time),
        }
    }
}

/// One track's ranges, each with its index.
#[derive(Default)]
struct Ranges {
    /// Those that have not begun yet, the earliest last.
    coming: Vec<(Range<u64>, usize)>,
    open: Vec<(Range<u64>, usize)>,
}

/// Reads the recording once more, so that memory follows the ranges and not the number of calls.
pub(crate) fn syscalls_within(
    recording: &Recording,
    ranges: impl Iterator<Item = (Track, Range<u64>)>,
) -> Vec<SyscallTime> {
    let mut times = Vec::new();
    let mut tracks = FxHashMap::<_, Ranges>::default();
    for (track, range) in ranges {
        tracks.entry(track).or_default().coming.push((range, times.len()));
        times.push(SyscallTime::default());
    }
    tracks.values_mut().for_each(|it| it.coming.sort_unstable_by_key(|(range, _)| !range.start));
    let mut polls = recording.info.has_tasks.then(OpenPolls::default);
    // The main pass reports any damage.
    let Ok(_) = recording.visit(|record| {
        let poll = polls.as_mut().and_then(|polls| polls.follow(record));
        let Body::Syscall(call) = record.body else { return Ok::<_, Infallible>(()) };
        let task = poll.map(|poll| Track::Task(record.thread.pid, poll.task));
        for track in task.into_iter().chain([Track::Thread(record.thread)]) {
            let ranges = tracks.get_mut(&track).filter(|_| call.end != SyscallEnd::Blocked);
            let Some(Ranges { coming, open }) = ranges else { continue };
            let start = record.time.saturating_sub(call.elapsed());
            open.extend(std::iter::from_fn(|| {
                coming.pop_if(|(range, _)| range.start <= record.time)
            }));
            open.retain(|(range, _)| range.end >= record.time);
            for (_, index) in open.iter().filter(|(range, _)| range.start <= start) {
                times[*index].add(call.event_type, call.path().unwrap_or_default(), call.elapsed());
            }
        }
        Ok(())
    });
    times
}
