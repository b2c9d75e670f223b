use super::history::count_passing;
use super::{PathState, Piece};
use crate::during::Operation;
use crate::selection::Selection;
use crate::slowest::Slowest;
use crate::testing::{Builder, MAIN, WORKER, enter, leave};
use crate::{Detail, Metric};
use PathState::{Preempted, Running, Sleeping, Unknown};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_recording::{
    Body, Future, Holder, Holders, Info, LossSource, Recording, StackEnd, StackId, State, TaskId,
    TaskKind, TaskStep, Thread, Waker,
};
use tracewright_schema::EventKind;

const THIRD: Thread = Thread { pid: 1, tid: 3 };

fn builder(has_wakers: bool) -> Builder {
    let command = vec!["app".into()];
    Builder::with(Info {
        has_off_cpu: true,
        has_wakers,
        has_tasks: true,
        command,
        ..Info::default()
    })
}

fn sleep(duration: u64, waker: Option<Thread>) -> Body<'static> {
    let stack = StackId::empty(StackEnd::NotRecorded);
    let waker = waker.map_or(Waker::Interrupt, |thread| Waker::Thread { thread, stack });
    Body::StateInterval { state: State::Sleeping, duration, stack, waker: Some(waker) }
}

fn preemption(duration: u64) -> Body<'static> {
    let stack = StackId::empty(StackEnd::NotRecorded);
    Body::StateInterval { state: State::Preempted, duration, stack, waker: None }
}

fn finish(mut builder: Builder) -> Recording {
    [MAIN, WORKER, THIRD].into_iter().for_each(|it| builder.add(1000, it, Body::ThreadExit));
    builder.finish()
}

/// The tid, the state and the start of each stretch of the main thread's path, the earliest first.
fn path(recording: &Recording) -> Vec<(u32, PathState, u64)> {
    let mut pieces = Vec::<Piece>::new();
    let operation = Operation { thread: MAIN, task: None, start: 0, end: 1000 };
    let paths = Selection::default().scan(recording, Detail::Paths, |_| {}).paths.unwrap();
    paths.stretches(operation, |it| pieces.push(it));
    assert!(pieces.is_sorted_by(|later, earlier| later.start == earlier.end), "{pieces:#?}");
    assert_eq!(pieces.iter().map(|piece| piece.time).sum::<u64>(), 1000);
    pieces.iter().rev().map(|piece| (piece.thread.tid, piece.state, piece.start)).collect()
}

#[test]
fn a_sleep_leads_to_its_waker_and_a_birth_to_its_creator() {
    let mut builder = builder(true);
    builder.add(100, WORKER, Body::Fork { parent: MAIN });
    builder.add(150, WORKER, preemption(50));
    builder.add(500, WORKER, sleep(200, None));
    builder.add(700, MAIN, sleep(580, Some(WORKER)));
    builder.add(720, MAIN, preemption(20));
    let expected = [
        (1, Running, 0),
        (2, Preempted, 100),
        (2, Running, 150),
        (2, Sleeping, 300),
        (2, Running, 500),
        (1, Preempted, 700),
        (1, Running, 720),
    ];
    assert_eq!(path(&finish(builder)), expected);
}

#[test]
fn a_brief_wait_for_a_thread_that_went_its_own_way_puts_only_that_wait_on_the_path() {
    let mut builder = builder(true);
    builder.add(900, MAIN, sleep(10, Some(WORKER)));
    assert_eq!(path(&finish(builder)), [(1, Running, 0), (2, Running, 890), (1, Running, 900)]);
}

#[test]
fn a_wait_that_was_interrupted_counts_whole() {
    let mut builder = builder(true);
    builder.add(885, MAIN, sleep(800, Some(THIRD)));
    builder.add(900, MAIN, sleep(10, Some(WORKER)));
    assert_eq!(path(&finish(builder)), [(2, Running, 0), (1, Running, 900)]);
}

#[test]
fn a_stretch_that_touches_a_loss_is_unknown() {
    let mut builder = builder(true);
    builder.add(
        200,
        Thread::default(),
        Body::Lost { count: 1, source: LossSource::Switches, duration: 0 },
    );
    builder.add(500, MAIN, sleep(100, None));
    assert_eq!(path(&finish(builder)), [(1, Unknown, 0), (1, Sleeping, 400), (1, Running, 500)]);
}

#[test]
fn a_loss_of_switches_reaches_back_as_far_as_it_says() {
    let mut builder = builder(true);
    builder.add(200, MAIN, sleep(100, None));
    builder.add(500, MAIN, sleep(100, None));
    let lost = Body::Lost { count: 1, source: LossSource::Switches, duration: 450 };
    builder.add(900, Thread::default(), lost);
    let states = path(&finish(builder)).into_iter().map(|(_, state, _)| state);
    assert_eq!(states.collect::<Vec<_>>(), [Running, Sleeping, Running, Unknown, Unknown]);
}

#[test]
fn a_loss_of_steps_lasts_until_that_threads_next_one() {
    let mut builder = builder(true);
    builder.add(200, MAIN, sleep(100, None));
    builder.add(250, WORKER, Body::Task(TaskStep::WakeBlockOn));
    builder.add(260, WORKER, Body::Lost { count: 1, source: LossSource::Events, duration: 0 });
    builder.add(500, MAIN, sleep(100, None));
    builder.add(500, WORKER, Body::Task(TaskStep::WakeBlockOn));
    let states = path(&finish(builder)).into_iter().map(|(_, state, _)| state);
    assert_eq!(states.collect::<Vec<_>>(), [Running, Sleeping, Unknown, Unknown, Running]);
}

#[test]
fn without_wakers_a_lock_leads_to_its_holder() {
    let mut builder = builder(false);
    let stack = StackId::empty(StackEnd::NotRecorded);
    let unexplained =
        Body::StateInterval { state: State::Sleeping, duration: 590, stack, waker: None };
    builder.add(700, MAIN, unexplained);
    let mut room = Vec::new();
    let holders = Holders::pack(&[(Holder { tid: WORKER.tid, stack: None }, 600)], &mut room);
    builder.add(705, MAIN, Body::Wait(crate::testing::wait(600, stack, holders)));
    assert_eq!(path(&finish(builder)), [(2, Running, 0), (1, Running, 700)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_records_give_a_path_that_covers_its_time_exactly(
        has_wakers: bool,
        mut records in vec((0..50_u64, 0..11, [0..3_usize, 0..3, 0..3], 0..10_u64), 0..90),
    ) {
        let mut builder = builder(has_wakers);
        let name = builder.stack(&["app:future"]);
        records.sort_by_key(|record| record.0);
        for (tick, kind, [thread, other, task], ticks) in records {
            let [thread, other] = [thread, other].map(|index| [MAIN, WORKER, THIRD][index]);
            let future = Future { name, kind: [TaskKind::Async, TaskKind::Blocking, TaskKind::Worker][task] };
            let task = TaskId { number: task as u64, scope: 0 };
            let duration = 20 * ticks;
            let body = match kind {
                0 => sleep(duration, None),
                1 | 2 => sleep(duration, Some(other)),
                3 => preemption(duration),
                4 => Body::Fork { parent: other },
                5 => Body::Task(TaskStep::Poll(task, future)),
                6 => Body::Task(TaskStep::PollEnd),
                7 => Body::Task(TaskStep::Wake(task)),
                8 => Body::Task(TaskStep::Spawn { number: task.number, stack: name }),
                9 => Body::Task(TaskStep::WakeBlockOn),
                _ => Body::Lost { count: 1, source: LossSource::Events, duration: 0 },
            };
            builder.add(20 * tick, thread, body);
        }
        path(&finish(builder));
    }
}

#[test]
fn a_span_follows_its_task_from_thread_to_thread() {
    let mut builder = builder(true);
    let span = builder.event_type("request", EventKind::Span);
    let [own, others] = ["app:handler", "app:other"].map(|name| builder.stack(&[name]));
    let task = |number| TaskId { number, scope: 0 };
    let poll = |number, name| {
        Body::Task(TaskStep::Poll(task(number), Future { name, kind: TaskKind::Async }))
    };
    let sample = |stack| Body::Sample { stack, weight: 10, counted: None };
    let records = [
        (100, WORKER, poll(1, own)),
        (110, WORKER, enter(span, None)),
        (120, WORKER, sample(own)),
        (130, WORKER, Body::Task(TaskStep::PollEnd)),
        (140, WORKER, poll(2, others)),
        (200, WORKER, sample(others)),
        (300, WORKER, Body::Task(TaskStep::Wake(task(1)))),
        (340, THIRD, poll(1, own)),
        (350, THIRD, sample(own)),
        (360, THIRD, leave(span, 250)),
    ];
    records.into_iter().for_each(|(time, thread, body)| builder.add(time, thread, body));
    let recording = finish(builder);
    let during = Selection { during: vec!["request".into()], ..Selection::default() };
    let mut slowest = Slowest::new(&recording, &Selection::default(), 1);
    Selection::default().scan(&recording, Detail::Records, |seen| slowest.add(&recording, seen));
    let parts = slowest.into_ranked(&recording).1.next().unwrap().breakdown;
    assert_eq!([parts.running, parts.sleeping, parts.preempted], [40, 170, 40].map(Some));

    let sums = |metric| {
        let selection = Selection { metric: Metric::named(metric), ..during.clone() };
        selection.scan(&recording, Detail::Totals, |_| {})
    };
    let samples: Vec<_> =
        sums("cpu").profile.stacks().map(|(stack, it)| (stack, it.count)).collect();
    assert_eq!(samples, [(own, 2)]);
    let path = sums("critical");
    assert_eq!([path.profile.sum().value, path.path.time_in(Preempted)], [250, 40]);
    assert!(path.profile.stacks().any(|(stack, _)| stack == others));
}

#[test]
fn a_hint_never_changes_a_count() {
    let items: Vec<_> = (0..40).collect();
    for (count, hint) in (0..=40).flat_map(|count| (0..=42).map(move |hint| (count, hint))) {
        assert_eq!(count_passing(&items, &mut { hint }, |&item| item < count), count);
    }
}
