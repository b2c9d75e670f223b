//! Modules that come and go, and events at either end of their lives.

use super::programs::{build, record};
use crate::lab::number;

const LIFE: [u64; 7] = [1, 2, 3, 4, 5, 6, 7];

#[test]
fn plugins_are_recorded_even_when_they_bind_to_the_hosts_bookkeeping() {
    crate::lab::keep_to_one_emulated_cpu();
    let lab = build(
        "compile plugins/host.c host -DPROVIDER=host -rdynamic
         compile plugins/host.c host-exposed -DPROVIDER=host -rdynamic $EXPOSED
         compile plugins/plugin.c one.so -DPROVIDER=one -shared -fPIC
         compile plugins/plugin.c one-exposed.so -DPROVIDER=one -shared -fPIC $EXPOSED
         compile plugins/plugin.c two.so -DPROVIDER=two -shared -fPIC",
    );
    for command in ["./host ./one.so ./two.so", "./host-exposed ./one-exposed.so ./two.so"] {
        record(&lab, &format!("-e '*' {command}"))
            .assert_exactly("host:hit 1, one:hit 10, two:hit 10");
    }
    record(&lab, "-e 'one:*' ./host ./one.so ./two.so ./one.so").assert_exactly("one:hit 20");
}

#[test]
fn events_are_kept_from_the_first_constructor_to_the_last_destructor() {
    let lab = build(
        "compile lifecycle/lifecycle.c c -DPROVIDER=life
         compile lifecycle/lifecycle.c inlined -DPROVIDER=life -D_LGPL_SOURCE
         CC=g++ compile lifecycle/lifecycle.c cpp -DPROVIDER=life",
    );
    for program in ["c", "inlined", "cpp"] {
        let trace = record(&lab, &format!("-e 'life:*' ./{program}"));
        assert_eq!(trace.numbers("life:hit"), LIFE, "{program}");
        trace.assert_healthy();
    }
}

#[test]
fn a_plugins_constructors_and_destructors_lose_nothing() {
    let lab = build(
        "compile lifecycle/lifecycle.c life.so -DPROVIDER=life -shared -fPIC
         gcc $HERE/run_main.c -o run_main",
    );
    let trace = record(&lab, "-e 'life:*' ./run_main ./life.so");
    // A library's exit handlers are run by one of its destructors, after those with no priority.
    assert_eq!(trace.numbers("life:hit"), [1, 2, 3, 4, 6, 5, 7]);
    trace.assert_healthy();
}

#[test]
fn a_stripped_program_keeps_its_destructors_events_and_is_warned_of() {
    let lab = build("compile lifecycle/lifecycle.c life -DPROVIDER=life -s");
    let trace = record(&lab, "-e 'life:*' ./life");
    let kept = trace.numbers("life:hit");
    assert!(kept.ends_with(&LIFE[2..]) && LIFE.ends_with(&kept), "{kept:?}");
    trace.assert_warns("stripped");
}

#[test]
fn each_of_two_providers_of_one_event_records_it() {
    let lab = build(
        "compile provider_only.c one.so -DPROVIDER=twin -shared -fPIC; cp one.so two.so
         gcc $FLAGS -DPROVIDER=twin $HERE/two_providers.c -o program",
    );
    let trace = record(&lab, "-e 'twin:*' ./program ./one.so ./two.so");
    assert_eq!(trace.numbers("twin:hit"), [1, 2, 2, 3]);
}

#[test]
fn a_provider_is_loaded_and_unloaded_while_another_thread_fires() {
    let lab = build(
        "compile provider_only.c late.so -DPROVIDER=late -shared -fPIC
         gcc $FLAGS -DPROVIDER=late -pthread $HERE/reloader.c -o calling
         compile reloader.c inlined -DPROVIDER=late -pthread -D_LGPL_SOURCE",
    );
    for program in ["calling", "inlined"] {
        let trace = record(&lab, &format!("-e 'late:*' ./{program} ./late.so"));
        let from = |place: &str| -> Vec<_> {
            let fields = trace.named("late:hit").map(|event| &event["fields"]);
            fields.filter(|it| it["from"] == place).map(|it| number(&it["n"])).collect()
        };
        assert_eq!((from("main"), from("no provider")), ((0..20).collect(), vec![]), "{program}");
        let others = from("thread");
        assert!(others.len() >= 20 && others.is_sorted_by(|a, b| a < b), "{program}");
        trace.assert_healthy();
    }
}

#[test]
fn a_provider_of_an_unknown_version_is_refused_by_name() {
    let lab = build(
        "compile plugins/host.c host -DPROVIDER=host
         compile plugins/plugin.c next.so -DPROVIDER=tomorrow -shared -fPIC -include future.h",
    );
    let trace = record(&lab, "-e '*' ./host ./next.so");
    assert_eq!(trace.counts(), "host:hit 1");
    ["version", "tomorrow", "42"].into_iter().for_each(|word| trace.assert_warns(word));
}
