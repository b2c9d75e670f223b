//! How much memory a process had over time. Each step of time keeps its highest values, so that no
//! spike is lost.

use std::ops::Range;

/// A process's memory from one time until the next level's, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// When it begins.
    pub time: u64,
    /// The live blocks of its allocators.
    pub heap: u64,
    /// Its own anonymous mappings, resident or not.
    pub mapped: u64,
    /// Its resident memory that belongs to no file.
    pub anonymous: u64,
    /// The resident parts of its mapped files.
    pub files: u64,
}

impl Level {
    /// The resident size, without shared memory.
    pub fn resident(&self) -> u64 {
        self.anonymous.saturating_add(self.files)
    }
}

/// The part of a recording that has levels, and how it is divided.
#[derive(Clone, Copy)]
pub struct Grid {
    pub since: u64,
    pub until: u64,
    /// The length of a step, in nanoseconds.
    pub step: u64,
}

#[derive(Default)]
pub struct Levels {
    /// The steps before the current one.
    done: Vec<Level>,
    /// The highest values in the current step.
    highest: Level,
    /// When that step ends, or 0 before the first.
    step_end: u64,
    now: Level,
    /// All the values as they were when the resident size was highest.
    pub at_highest_resident: Level,
}

impl Levels {
    #[inline(always)]
    pub fn note_totals(&mut self, time: u64, heap: u64, mapped: u64, grid: Grid) {
        if self.advance(time, grid) {
            self.now.heap = heap;
            self.now.mapped = mapped;
            self.highest.heap = self.highest.heap.max(heap);
            self.highest.mapped = self.highest.mapped.max(mapped);
        }
    }

    pub fn note_resident(&mut self, time: u64, anonymous: u64, files: u64, grid: Grid) {
        if !self.advance(time, grid) {
            return;
        }
        self.now = Level { time, anonymous, files, ..self.now };
        if self.now.resident() > self.highest.resident() {
            self.highest = Level { anonymous, files, ..self.highest };
        }
        if time >= grid.since && self.now.resident() > self.at_highest_resident.resident() {
            self.at_highest_resident = self.now;
        }
    }

    /// Begins another step if one is due. Returns false for a time after the grid's end.
    #[inline(always)]
    fn advance(&mut self, time: u64, grid: Grid) -> bool {
        if time >= self.step_end && (grid.since..=grid.until).contains(&time) {
            self.end_step(grid.since..time);
            self.highest = Level { time, ..self.now };
            self.step_end = time.saturating_add(grid.step);
        }
        time <= grid.until
    }

    /// Adds the current step, and the level that has held from then until the end of `times`.
    fn end_step(&mut self, times: Range<u64>) {
        self.done.extend((self.step_end != 0).then_some(self.highest));
        let time = self.step_end.max(times.start);
        let has_changed = Level { time: 0, ..self.now }
            != Level { time: 0, ..self.done.last().copied().unwrap_or_default() };
        self.done.extend((time < times.end && has_changed).then_some(Level { time, ..self.now }));
    }

    /// Returns the levels, of which the last is all zeros at the process's end.
    pub fn finish(mut self, end: u64, grid: Grid) -> Vec<Level> {
        let time = end.min(grid.until);
        self.end_step(grid.since..time);
        self.done.push(Level { time, ..Level::default() });
        self.done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_lasts_for_its_step_and_the_window_starts_with_what_came_before() {
        let grid = Grid { since: 100, until: 1000, step: 10 };
        let mut levels = Levels::default();
        for (time, heap) in [(5, 7), (200, 900), (201, 8), (500, 9), (2000, 1)] {
            levels.note_totals(time, heap, 0, grid);
        }
        let found: Vec<_> = levels.finish(3000, grid).iter().map(|it| (it.time, it.heap)).collect();
        assert_eq!(found, [(100, 7), (200, 900), (210, 8), (500, 9), (1000, 0)]);
    }
}
