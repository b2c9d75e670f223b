//! Plays entries and returns against the pairing, with no process.

use super::*;

const TOP: u64 = 0x7000_0000;
const FIBER: u64 = 0x1000_0000;

/// Each call as its name, its span of time and how it ended.
#[derive(Default)]
struct Log(Vec<String>);

impl CallListener<&'static str> for Log {
    fn call_ended(&mut self, ended: EndedCall<&'static str>, _: &mut [OpenCall<&'static str>]) {
        let EndedCall { call, entered_on, at, end } = ended;
        let how = if end == End::Unwound { " unwound" } else { "" };
        let moved = if entered_on == at.thread { "" } else { " elsewhere" };
        self.0.push(format!("{} {}..{}{how}{moved}", call.state, call.time, at.time));
    }
}

/// Two threads of one process. Each step takes a nanosecond.
struct Scenario {
    pairing: Pairing<&'static str>,
    stacks: [CallStack<&'static str>; 2],
    log: Log,
    time: u64,
}

fn thread(index: usize) -> Thread {
    Thread { pid: 1, tid: 1 + index as u32 }
}

impl Scenario {
    fn new() -> Self {
        let stacks = [CallStack::below(TOP), CallStack::below(2 * TOP)];
        Self { pairing: Pairing::default(), stacks, log: Log::default(), time: 0 }
    }

    fn step(&mut self, index: usize) -> Moment {
        self.time += 1;
        Moment { time: self.time, thread: thread(index) }
    }

    fn push(&mut self, index: usize, state: &'static str, sp: u64, is_tail_call: bool) {
        let at = self.step(index);
        self.pairing.make_way(&mut self.stacks[index], sp, is_tail_call, at, &mut self.log);
        self.stacks[index].open.push(OpenCall { sp, time: at.time, state });
    }

    fn enter(&mut self, index: usize, name: &'static str, sp: u64) {
        self.push(index, name, sp, false);
    }

    fn leave(&mut self, index: usize, sp: u64) {
        let at = self.step(index);
        let stack = &mut self.stacks[index];
        if stack.is_own(sp) {
            self.pairing.returned(stack, sp, at, &[], &mut self.log);
        } else {
            self.pairing.returned_on_fiber(stack, sp, at, &[]);
        }
    }

    /// Gives the calls that have ended since the last time.
    fn settle(&mut self, is_last: bool) -> Vec<String> {
        let [first, second] = &mut self.stacks;
        let stacks = &mut [(thread(0), first), (thread(1), second)];
        self.pairing.settle(stacks, self.time, is_last, &mut self.log);
        std::mem::take(&mut self.log.0)
    }
}

#[test]
fn a_tail_call_ends_with_the_call_that_made_it() {
    let mut scenario = Scenario::new();
    scenario.enter(0, "outer", TOP - 16);
    scenario.enter(0, "first", TOP - 64);
    scenario.push(0, "second", TOP - 64, true);
    scenario.leave(0, TOP - 64);
    scenario.leave(0, TOP - 16);
    assert_eq!(scenario.settle(false), ["second 3..4", "first 2..4", "outer 1..5"]);
}

#[test]
fn an_endless_loop_of_tail_calls_takes_bounded_room() {
    let mut scenario = Scenario::new();
    for _ in 0..1000 {
        scenario.push(0, "again", TOP - 16, true);
    }
    assert_eq!(scenario.stacks[0].open.len(), LONGEST_TAIL + 1);
    assert_eq!(scenario.settle(false).len(), 1000 - LONGEST_TAIL - 1);
}

#[test]
fn a_call_that_was_passed_over_is_unwound_once_its_place_is_used_again() {
    let mut scenario = Scenario::new();
    scenario.enter(0, "outer", TOP - 16);
    scenario.enter(0, "left", TOP - 64);
    scenario.leave(0, TOP - 16);
    scenario.enter(0, "replaced", TOP - 32);
    scenario.enter(0, "open", TOP - 32);
    assert_eq!(scenario.settle(false), ["outer 1..3", "replaced 4..5 unwound"]);
    assert_eq!(scenario.settle(true), ["left 2..3 unwound"]);
}

#[test]
fn an_exception_ends_one_call_and_a_near_jump_all_that_it_passes() {
    let mut scenario = Scenario::new();
    for (name, depth) in [("a", 16), ("b", 64), ("c", 128), ("d", 256)] {
        scenario.enter(0, name, TOP - depth);
    }
    let at = scenario.step(0);
    scenario.pairing.unwound(&mut scenario.stacks[0], TOP - 256, at, &mut scenario.log);
    let at = scenario.step(0);
    scenario.pairing.jumped(&mut scenario.stacks[0], TOP - 32, at, &mut scenario.log);
    assert_eq!(scenario.settle(false), ["d 4..5 unwound", "c 3..6 unwound", "b 2..6 unwound"]);
    assert_eq!(scenario.stacks[0].open.len(), 1);
}

#[test]
fn a_fiber_may_return_on_another_thread() {
    let mut scenario = Scenario::new();
    scenario.enter(0, "task", FIBER);
    scenario.leave(1, FIBER);
    assert_eq!(scenario.settle(false), ["task 1..2 elsewhere"]);
    assert!(scenario.settle(true).is_empty());
}

#[test]
fn a_return_waits_one_pass_for_its_entry() {
    for (passes, expected) in [(1, &["task 1..6 elsewhere"][..]), (2, &[])] {
        let mut scenario = Scenario::new();
        scenario.time = 5;
        scenario.leave(1, FIBER);
        for _ in 0..passes {
            assert!(scenario.settle(false).is_empty());
        }
        scenario.stacks[0].open.push(OpenCall { sp: FIBER, time: 1, state: "task" });
        assert_eq!(scenario.settle(false), expected);
    }
}

#[test]
fn a_dead_threads_fibers_end_only_if_they_return() {
    let mut scenario = Scenario::new();
    scenario.enter(0, "resumed", FIBER);
    scenario.enter(0, "forgotten", FIBER - 0x10_0000);
    scenario.pairing.end_thread(thread(0), std::mem::take(&mut scenario.stacks[0]));
    scenario.leave(1, FIBER);
    assert_eq!(scenario.settle(true), ["resumed 1..3 elsewhere"]);
}

/// A recorder that has fallen behind finds this many in one pass.
#[test]
fn a_fibers_many_calls_from_one_place_are_each_paired() {
    let mut scenario = Scenario::new();
    for _ in 0..200_000 {
        scenario.enter(0, "step", FIBER);
        scenario.leave(0, FIBER);
    }
    let expected = (0..200_000).map(|call| format!("step {}..{}", 2 * call + 1, 2 * call + 2));
    assert!(scenario.settle(false).into_iter().eq(expected));
}
