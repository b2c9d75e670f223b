//! The recorder plans from whatever file a process has mapped, and has to outlive a damaged one.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tracewright_binary::{Binary, DebugSearch};
use tracewright_patch::{Capture, Functions, HookTarget, Plan, Request, Survey};
use tracewright_testkit::Scratch;

/// How many requests there are, how many have an outcome, and how many are hooked.
fn plan_all(bytes: Vec<u8>) -> Option<[usize; 3]> {
    let binary = Binary::from_bytes(bytes, "victim".as_ref()).ok()?;
    let functions = Functions::of(&binary, &DebugSearch::default(), true);
    let survey = Survey::of(&binary, &functions).ok()?;
    let capture = &Capture::default();
    let all = 0..functions.all.len();
    let inside = all.clone().step_by(2).flat_map(|function| functions.extent(function).take(24));
    let aims = all
        .map(HookTarget::Calls)
        .chain(inside.map(|address| HookTarget::Point { address, semaphore: None }));
    let requests: Vec<_> = aims.map(|aim| Request { aim, label: 0, capture }).collect();
    let plan = Plan::new(&binary, &functions, &survey, &requests);
    plan.to_bytes(0, true);
    for (index, function) in functions.all.iter().enumerate() {
        functions.called_before(&binary, function.end.unwrap_or(function.address));
        survey.last_jumper(&functions, index, 0);
        survey.exits(&functions, index);
    }
    Some([requests.len(), plan.outcomes.len(), plan.outcomes.iter().flatten().count()])
}

#[test]
fn each_function_of_a_damaged_file_is_hooked_or_refused() {
    let scratch = Scratch::new();
    scratch.sh("gcc -O2 -shared -fPIC -Wl,-Bsymbolic,-z,noseparate-code $PROGRAMS/calls/shapes.S $PROGRAMS/calls/arguments.c -o shapes");
    let sound = std::fs::read(scratch.path("shapes")).unwrap();
    assert!(plan_all(sound.clone()).is_some_and(|[.., hooked]| hooked >= 10));
    let value = prop_oneof![Just(0), Just(0xff), any::<u8>()];
    let edits = prop::collection::vec((any::<Index>(), value, 1..9usize), 1..12);
    let config = Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut bytes = sound.clone();
        for (place, value, count) in edits {
            bytes[place.index(sound.len())..].iter_mut().take(count).for_each(|byte| *byte = value);
        }
        prop_assert!(plan_all(bytes).is_none_or(|[functions, outcomes, _]| functions == outcomes));
        Ok(())
    });
    outcome.unwrap();
}
