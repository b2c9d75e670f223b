//! Shares the path's running time out among the samples that fell in it.

use super::history::{History, PathState, Piece, count_passing};
use super::walk::Walker;
use crate::during::Operation;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::RangeInclusive;
use tracewright_recording::{StackEnd, StackId};

/// Samples that miss at most this many periods of the running time stand for all of it.
const MISSED_PERIODS: u64 = 2;
/// So do samples that miss at most one part in this many.
const MISSED_PARTS: u64 = 10;

/// What the path has of one thread's running, in tasks of one future or in none.
struct Running {
    /// All of it, as one piece without a stack.
    whole: Piece,
    samples: Vec<Piece>,
}

impl History {
    /// Gives the pieces of the operations' paths that are in the window, on the threads and tasks that `keeps`
    /// picks. Their times add up to exactly that much of the operations.
    pub fn pieces(
        &self,
        mut operations: Vec<Operation>,
        window: RangeInclusive<u64>,
        mut keeps: impl FnMut(&Piece) -> bool,
        mut emit: impl FnMut(Piece),
    ) {
        let mut running = FxHashMap::<_, Running>::default();
        let mut hints = vec![0; self.lanes.len()];
        let mut walker = Walker::new(self, |lane, mut piece: Piece| {
            piece.start = piece.start.max(*window.start());
            piece.end = piece.end.min(*window.end());
            piece.time = piece.end.saturating_sub(piece.start);
            if piece.time == 0 || !keeps(&piece) {
                return;
            } else if piece.state != PathState::Running {
                return emit(piece);
            }
            let key = (lane, piece.task.map(|(_, future)| future.name));
            let new = || Running { whole: Piece { time: 0, ..piece }, samples: Vec::new() };
            let Running { whole, samples } = running.entry(key).or_insert_with(new);
            whole.start = whole.start.min(piece.start);
            whole.end = whole.end.max(piece.end);
            whole.time = whole.time.saturating_add(piece.time);
            let all = &self.lanes[lane as usize].samples;
            let count = count_passing(all, &mut hints[lane as usize], |it| it.time <= piece.end);
            let inside = all[..count].iter().rev().take_while(|it| it.time > piece.start);
            samples.extend(inside.map(|it| Piece {
                stack: it.stack,
                start: it.time,
                end: it.time,
                time: it.weight,
                ..piece
            }));
        });
        operations.sort_unstable_by_key(|operation| Reverse(operation.end));
        operations.into_iter().for_each(|operation| walker.walk(operation));
        running.into_values().for_each(|running| self.share_out(running, &mut emit));
    }

    fn share_out(&self, Running { whole, samples }: Running, emit: &mut impl FnMut(Piece)) {
        let sampled: u128 = samples.iter().map(|it| u128::from(it.time)).sum();
        let missed = u128::from(whole.time).saturating_sub(sampled) as u64;
        let is_near =
            missed <= self.period.saturating_mul(MISSED_PERIODS).max(whole.time / MISSED_PARTS);
        let rest = if is_near && sampled > 0 { 0 } else { missed };
        let scale = (whole.time - rest) as f64 / sampled as f64;
        let mut left = whole.time - rest;
        let mut samples = samples.into_iter().peekable();
        while let Some(sample) = samples.next() {
            let share = (sample.time as f64 * scale).round() as u64;
            let time = if samples.peek().is_some() { share.min(left) } else { left };
            left -= time;
            emit(Piece { time, ..sample });
        }
        if rest > 0 && self.has_stops {
            emit(Piece { time: rest, ..whole });
        } else if rest > 0 {
            let stack = StackId::empty(StackEnd::NotRecorded);
            emit(Piece { time: rest, state: PathState::Unknown, stack, ..whole });
        }
    }
}
