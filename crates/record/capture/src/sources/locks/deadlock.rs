//! Finds threads that wait for each other's locks, and says where each is.

use super::queue::Waiter;
use rustc_hash::FxHashMap;
use tracewright_channel::locks::LockType;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;
use tracewright_recording::{Origin, StackEnd, Thread};
use tracewright_sort::SharedSort;

/// A thread that asks for an error-checking mutex of its own is turned away at once.
const SHORTEST_DEADLOCK: u64 = 10_000_000;

fn has_holders(lock_type: LockType) -> bool {
    matches!(lock_type, LockType::Mutex | LockType::Writer | LockType::Reader | LockType::Spinlock)
}

/// Returns whether it has waited long, and only the lock's holder can end its wait.
pub fn is_stuck(waiter: &Waiter, time: u64) -> bool {
    has_holders(waiter.lock_type)
        && !waiter.is_timed
        && time.saturating_sub(waiter.blame.start) >= SHORTEST_DEADLOCK
}

/// Returns whether `holder` holds the lock that `waiter` needs, in a way that excludes it.
pub fn blocks(holder: &Waiter, waiter: &Waiter) -> bool {
    let is_in_the_way = |&(key, lock_type)| {
        key == waiter.key && (lock_type, waiter.lock_type) != (LockType::Reader, LockType::Reader)
    };
    has_holders(waiter.lock_type) && holder.holds.iter().any(is_in_the_way)
}

/// Finds the deadlocks. In each, a thread waits for the next, and the last for the first.
pub fn cycles(waiters: &FxHashMap<Thread, Waiter>, time: u64) -> Vec<Vec<Thread>> {
    let suspects = waiters.iter().filter(|(_, it)| is_stuck(it, time) && !it.holds.is_empty());
    let mut suspects: Vec<_> = suspects.map(|(&thread, _)| thread).collect();
    suspects.shared_sort();
    let mut cycles = Vec::new();
    let mut path = Vec::new();
    while let Some(&last) = path.last().or(suspects.first()) {
        path.extend(path.is_empty().then_some(last));
        let next = suspects.iter().copied().find(|it| blocks(&waiters[it], &waiters[&last]));
        let cleared = match next.map(|next| (next, path.iter().position(|&it| it == next))) {
            Some((next, None)) => {
                path.push(next);
                continue;
            }
            Some((_, Some(start))) => cycles.push_mut(path.split_off(start)).clone(),
            None => Vec::from_iter(path.pop()),
        };
        suspects.retain(|it| !cleared.contains(it));
    }
    cycles
}

pub fn describe(
    cycle: &[Thread],
    waiters: &FxHashMap<Thread, Waiter>,
    converter: &mut Converter,
) -> Diagnostic {
    let waits: Vec<_> = cycle
        .iter()
        .map(|it| (it, &waiters[it], converter.writer().intern_lock(waiters[it].lock)))
        .collect();
    let outline = converter.outline(|definitions| {
        let mut frames = Vec::new();
        for (_, waiter, _) in &waits {
            frames.extend(definitions.stacks.frames(waiter.stack));
            match waiter.lock.origin {
                Origin::Variable(frame) => frames.push(frame),
                Origin::Made(stack) | Origin::FirstUsed(stack) => {
                    frames.extend(definitions.stacks.frames(stack))
                }
            }
        }
        frames
    });
    let mut lines = Vec::new();
    for (&(thread, waiter, lock), holder) in waits.iter().zip(cycle.iter().cycle().skip(1)) {
        let kind = waiter.lock.kind.name();
        let name = outline.lock_name(lock);
        lines.push(format!(
            "thread {} waits for the {kind} `{name}`, which thread {} holds",
            thread.tid, holder.tid
        ));
        lines
            .extend(outline.locations(waiter.stack).map(|at| format!("    {}", outline.place(at))));
        let end = Some(outline.definitions.stacks.end(waiter.stack))
            .filter(|&end| end != StackEnd::Complete);
        lines.extend(end.map(|end| format!("    [incomplete: {}]", end.reason())));
    }
    let (who, advice) = match cycle {
        [_] => (
            "a thread waits for a lock that it holds".into(),
            "release it first, or make it recursive",
        ),
        _ => (
            format!("{} threads wait for each other", cycle.len()),
            "take these locks in the same order everywhere",
        ),
    };
    let message = format!("deadlock in process {}: {who}", cycle[0].pid);
    Diagnostic { excerpt: Some(lines.join("\n")), ..Diagnostic::new(message, advice) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::locks::names::{Key, kind_of};
    use crate::sources::locks::queue::Blame;
    use tracewright_recording::{Lock, StackId};

    /// A thread that has waited since time 0 for the lock at `wanted`, and holds the one at `held`.
    fn waiter(lock_type: LockType, wanted: u64, held: u64) -> Waiter {
        let stack = StackId::empty(StackEnd::Complete);
        Waiter {
            lock: Lock { kind: kind_of(lock_type), origin: Origin::FirstUsed(stack) },
            key: Key::private(1, wanted, lock_type),
            lock_type,
            stack,
            blame: Blame::since(0),
            queue: 0,
            is_timed: false,
            owner: 0,
            holds: vec![(Key::private(1, held, lock_type), lock_type)],
            other: None,
            is_settled: false,
        }
    }

    fn mutex(wanted: u64, held: u64) -> Waiter {
        waiter(LockType::Mutex, wanted, held)
    }

    /// Gives the waiters tids from 1 up, and returns the tids in each cycle.
    fn deadlocks(waiters: impl IntoIterator<Item = Waiter>) -> Vec<Vec<u32>> {
        let threads = (1..).map(|tid| Thread { pid: 1, tid });
        let found = cycles(&threads.zip(waiters).collect(), SHORTEST_DEADLOCK);
        found.iter().map(|cycle| cycle.iter().map(|thread| thread.tid).collect()).collect()
    }

    #[test]
    fn each_thread_of_a_cycle_is_followed_by_its_holder() {
        assert_eq!(deadlocks([mutex(30, 10), mutex(10, 20), mutex(20, 30)]), [[1, 3, 2]]);
    }

    #[test]
    fn a_thread_that_waits_behind_a_cycle_is_not_in_it() {
        assert_eq!(deadlocks([mutex(20, 10), mutex(30, 20), mutex(20, 30)]), [[2, 3]]);
    }

    #[test]
    fn separate_cycles_are_all_found_even_those_of_one_thread() {
        assert_eq!(deadlocks([mutex(10, 10), mutex(30, 20), mutex(20, 30)]), [vec![1], vec![2, 3]]);
    }

    #[test]
    fn a_wait_that_can_still_end_breaks_the_cycle() {
        let timed = Waiter { is_timed: true, ..mutex(10, 20) };
        let recent = Waiter { blame: Blame::since(1), ..mutex(10, 20) };
        let behind_a_running_thread = mutex(30, 20);
        for second in [timed, recent, behind_a_running_thread] {
            assert!(deadlocks([mutex(20, 10), second]).is_empty());
        }
    }

    #[test]
    fn writers_block_each_other_but_readers_do_not() {
        let crossed = |lock_type| deadlocks([waiter(lock_type, 20, 10), waiter(lock_type, 10, 20)]);
        assert_eq!(crossed(LockType::Writer), [[1, 2]]);
        assert!(crossed(LockType::Reader).is_empty());
    }
}
