//! From the agent's stamps to CLOCK_MONOTONIC.
//!
//! Each pass over the channel first reads both clocks, and then takes no stamp later than that.
//! So every stamp lies between two such anchors, and interpolating never reorders two of them.

use crate::{clock, procfs};

const MAX_ANCHORS: usize = 1 << 16;

/// A reading of both clocks at one moment.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub stamp: u64,
    pub time: u64,
}

/// The interval between two anchors, in which stamps map linearly to times.
#[derive(Clone, Copy)]
pub struct ClockInterval {
    first: Anchor,
    pub last_stamp: u64,
    /// Nanoseconds a tick, with 32 bits of fraction.
    rate: u64,
}

impl ClockInterval {
    /// Returns the part of it that is no later than `stamp`.
    pub fn until(self, stamp: u64) -> Self {
        Self { last_stamp: self.last_stamp.min(stamp), ..self }
    }

    #[inline(always)]
    pub fn holds(&self, stamp: u64) -> bool {
        stamp >= self.first.stamp && stamp <= self.last_stamp
    }

    #[inline(always)]
    pub fn time(&self, stamp: u64) -> u64 {
        let ticks = stamp.saturating_sub(self.first.stamp);
        self.first.time.wrapping_add(((u128::from(ticks) * u128::from(self.rate)) >> 32) as u64)
    }
}

pub struct Timeline {
    counts_cycles: bool,
    /// At least two, in order.
    anchors: Vec<Anchor>,
    recent: ClockInterval,
}

impl Timeline {
    pub fn new() -> Self {
        let recent = ClockInterval { first: Anchor { stamp: 1, time: 0 }, last_stamp: 0, rate: 0 };
        let mut timeline =
            Self { counts_cycles: procfs::clock_source_is_tsc(), anchors: Vec::new(), recent };
        while timeline.anchors.len() < 2 {
            timeline.anchor();
        }
        timeline
    }

    pub fn counts_cycles(&self) -> bool {
        self.counts_cycles
    }

    pub fn stamp(&self) -> u64 {
        if self.counts_cycles { clock::cycles() } else { clock::now() }
    }

    pub fn ticks_so_far(&self) -> u64 {
        self.stamp().saturating_sub(self.anchors[0].stamp)
    }

    /// Reads both clocks, and returns the latest anchor.
    pub fn anchor(&mut self) -> Anchor {
        // The tightest of a few tries is the one that nothing interrupted.
        let tries = [(); 3].map(|()| (self.stamp(), clock::now(), self.stamp()));
        let (before, time, after) =
            tries.into_iter().min_by_key(|(a, _, b)| b.wrapping_sub(*a)).unwrap_or_default();
        let anchor =
            Anchor { stamp: if self.counts_cycles { before.midpoint(after) } else { time }, time };
        if self.anchors.len() == MAX_ANCHORS {
            self.anchors.drain(1..MAX_ANCHORS / 2);
        }
        match self.anchors.last() {
            Some(&last) if anchor.stamp <= last.stamp || anchor.time <= last.time => last,
            _ => {
                self.anchors.push(anchor);
                anchor
            }
        }
    }

    /// Returns the interval that holds `stamp`, or else the nearest.
    #[inline]
    pub fn interval(&mut self, stamp: u64) -> ClockInterval {
        if !self.recent.holds(stamp) {
            let next = self
                .anchors
                .partition_point(|anchor| anchor.stamp < stamp)
                .clamp(1, self.anchors.len() - 1);
            let first = self.anchors[next - 1];
            let last = self.anchors[next];
            let rate =
                (u128::from(last.time - first.time) << 32) / u128::from(last.stamp - first.stamp);
            self.recent = ClockInterval { first, last_stamp: last.stamp, rate: rate as u64 };
        }
        self.recent
    }

    /// A stamp outside the anchors is taken to be at the nearest.
    #[inline]
    pub fn time(&mut self, stamp: u64) -> u64 {
        let interval = self.interval(stamp);
        interval.time(stamp.min(interval.last_stamp))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each anchor is a stamp and its time.
    fn timeline(anchors: &[(u64, u64)]) -> Timeline {
        let anchors = anchors.iter().map(|&(stamp, time)| Anchor { stamp, time }).collect();
        Timeline { anchors, ..Timeline::new() }
    }

    #[test]
    fn a_stamp_is_interpolated_between_its_own_two_anchors() {
        let mut timeline = timeline(&[(1000, 5000), (3000, 6000), (4000, 8000)]);
        let times = [3500, 2000, 3000, 1000, 4000].map(|stamp| timeline.time(stamp));
        assert_eq!(times, [7000, 5500, 6000, 5000, 8000]);
    }

    #[test]
    fn a_stamp_outside_the_anchors_gets_the_time_of_the_nearest() {
        let mut timeline = timeline(&[(1000, 5000), (3000, 6000)]);
        assert_eq!(timeline.time(0), 5000);
        assert_eq!(timeline.time(u64::MAX), 6000);
    }

    #[test]
    fn rounding_never_reorders_stamps() {
        let mut timeline = timeline(&[(10, 100), (17, 103), (20, 200), (29, 201)]);
        let times: Vec<_> = (0..40).map(|stamp| timeline.time(stamp)).collect();
        assert!(times.is_sorted(), "{times:?}");
    }
}
