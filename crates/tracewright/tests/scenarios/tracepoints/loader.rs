//! Tracepoints are found in every module, however it came to be loaded.

use super::expect::{build, record, record_with};
use crate::lab::{Lab, as_user};
use serde_json::json;

const HOST: &str = "$CC -rdynamic $PROGRAMS/loader/host.c -o host";
const LINKED: &str = "$CC $PROGRAMS/loader/linked.c -o linked";

fn host_and_plugins() -> Lab {
    build(&format!("{HOST}; plugin one; plugin two"))
}

#[test]
fn two_plugins_at_one_address_keep_their_own_events() {
    let trace = record(&host_and_plugins(), "./host ./one.so ./two.so");
    trace.assert_exactly("host:hit 1, one:hit 10, two:hit 10");
    assert_eq!(trace.stdout, "same address\n");
    assert_eq!(trace.numbers("two:hit"), Vec::from_iter(0..10));

    let steps = trace.records.iter().filter_map(|record| {
        let plugin = ["one", "two"].into_iter().find(|name| {
            record["name"] == format!("{name}:hit")
                || record.to_string().contains(&format!("{name}.so"))
        })?;
        let kind = record["kind"].as_str().filter(|&kind| kind != "exec")?;
        Some(format!("{kind} {plugin}"))
    });
    let mut steps: Vec<_> = steps.collect();
    steps.dedup();
    assert_eq!(
        steps.join(", "),
        "load one, event one, unload one, load two, event two, unload two"
    );
}

#[test]
fn plugins_are_recorded_without_privileges_and_without_perf_events() {
    for prefix in [as_user().to_owned(), "./deny".into(), format!("{} ./deny", as_user())] {
        let lab = host_and_plugins();
        lab.sh("gcc $PROGRAMS/deny_perf.c -o deny");
        record_with(&lab, &prefix, "", "./host ./one.so ./two.so")
            .assert_exactly("host:hit 1, one:hit 10, two:hit 10");
    }
}

#[test]
fn modules_that_export_everything_take_over_no_sites() {
    crate::lab::keep_to_one_emulated_cpu();
    let exposed = "'-Dvisibility(x)=visibility(\"default\")' -Wl,-z,start-stop-visibility=default";
    let lab = build(&format!("{HOST} {exposed}; plugin one {exposed}; plugin two"));
    record(&lab, "./host ./one.so ./two.so").assert_exactly("host:hit 1, one:hit 10, two:hit 10");
}

#[test]
fn one_plugin_in_two_namespaces() {
    let lab = build("$CC $PROGRAMS/loader/twice.c -o twice; plugin one");
    record(&lab, "./twice ./one.so").assert_exactly("one:hit 30");
}

#[test]
fn one_provider_in_several_modules_with_equal_and_different_fields() {
    let lab = build(&format!(
        "{HOST}; plugin host '-DFIELDS=TW_STR(n, \"text\"), TW_F64(half, 0.5)'
         mkdir other; mv host.so other; plugin host"
    ));
    let trace = record(&lab, "./host ./host.so other/host.so");
    trace.assert_exactly("host:hit 21");
    let mut expected = vec![json!({"n": 0, "from": "host"})];
    expected.extend((0..10).map(|n| json!({"n": n, "from": "plugin"})));
    expected.extend(vec![json!({"n": "text", "half": 0.5}); 10]);
    assert_eq!(Vec::from_iter(trace.named("host:hit").map(|it| it["fields"].clone())), expected);
}

#[test]
fn a_library_still_finds_its_plugin_by_runpath() {
    let lab = build(&format!(
        "plugin hidden; mkdir private; mv hidden.so private
         $CC -shared -fPIC $PROGRAMS/loader/finder.c -o finder.so \
             -Wl,--enable-new-dtags,-rpath,'$ORIGIN/private'
         {LINKED} ./finder.so"
    ));
    record(&lab, "./linked").assert_exactly("hidden:hit 10, host:hit 1");
}

#[test]
fn the_programs_own_preloaded_wrapper_still_reaches_the_next_definition() {
    let lab = build(&format!(
        "plugin one; {LINKED} ./one.so; $CC -shared -fPIC $PROGRAMS/loader/wrapper.c -o wrapper.so"
    ));
    // Added to LD_PRELOAD behind the agent, ahead of it, and in its place.
    for order in ["$LD_PRELOAD ./wrapper.so", "./wrapper.so $LD_PRELOAD", "./wrapper.so"] {
        let trace = record(&lab, &format!("sh -c 'LD_PRELOAD=\"{order}\" ./linked'"));
        trace.assert_exactly("host:hit 1, one:hit 10, wrapper:hit 1, wrapper:prctl 1");
        assert_eq!(trace.stdout, "dumpable 1\n");
    }
    record_with(&lab, "env LD_PRELOAD=./wrapper.so", "", "./linked")
        .assert_exactly("host:hit 1, one:hit 10, wrapper:hit 1, wrapper:prctl 1");
}

#[test]
fn the_agent_imports_no_function() {
    let lab = build(&format!("plugin one; {LINKED} ./one.so"));
    lab.write("look", "./linked; for file in ${LD_PRELOAD//:/ }; do LC_ALL=C nm -Du $file; done");
    let imports = lab.sh("tracewright record -e 'host:*' -- bash -e look").stdout;
    // The stub's way into the agent, and five variables. All are weak.
    assert_eq!(
        Vec::from_iter(imports.lines().map(str::trim)),
        [
            "w tracewright_early_start",
            "w __libc_stack_end",
            "w __pointer_chk_guard",
            "w _dl_argv",
            "w _r_debug",
            "w environ"
        ]
    );
}

mod long_tier {
    use super::*;

    #[test]
    fn a_plugin_loaded_ten_thousand_times_while_another_thread_traces() {
        let lab = build("$CC $PROGRAMS/loader/churn.c -o churn; plugin one");
        let trace = record(&lab, "./churn ./one.so");
        trace.assert_exactly("host:hit 20000, one:hit 10000");
        assert!(trace.numbers("host:hit").into_iter().eq(0..20_000));
        assert_eq!(trace.of_kind("unload").count(), 10_000);
    }
}
