//! Exact times, the slow calls, and calls together with samples.

use super::expect::{LIBRARY, build, counts, record};
use crate::lab::{Lab, assert_about_ms, number, strings};

fn requests() -> Lab {
    build("$CC $HERE/requests.c -o requests")
}

#[test]
fn self_and_total_time_add_up_from_the_records() {
    let lab = build(LIBRARY);
    let report = record(&lab, "--calls libdemo.so", "./library");
    let leaves = lab.records("leave", "");
    let durations = |name: &str| -> Vec<_> {
        leaves
            .iter()
            .filter(|leave| leave["name"] == name)
            .map(|leave| number(&leave["duration"]))
            .collect()
    };
    let cell = |name, key: &str| number(&report.row("function", name)[key]);
    for name in ["demo_a", "demo_b", "inner"] {
        assert_eq!(cell(name, "total_ns"), durations(name).iter().sum::<u64>());
        assert_eq!(Some(cell(name, "max_ns")), durations(name).into_iter().max());
    }
    assert_eq!(cell("demo_a", "self_ns"), cell("demo_a", "total_ns") - cell("inner", "total_ns"));
    let tree = lab.report("--view tree");
    assert_eq!(tree.row("function", "demo_b")["children"][0]["children"][0]["calls"], 60_000);
    let folded = lab.sh("tracewright export --format folded").stdout;
    assert!(
        folded.contains(&format!("library;demo_b {}\n", cell("demo_b", "self_ns"))),
        "{folded}"
    );
    let text = lab.sh("tracewright print | grep -A3 -m1 'demo_b() {' | cut -c48-; true").stdout;
    assert!(text.contains("\n  demo_a() {\n    inner()  ["), "{text}");
}

#[test]
fn the_slow_call_leads_to_its_cause() {
    let lab = requests();
    record(&lab, "--cpu --calls serve", "./requests </dev/null");
    let slowest = lab.report("--view slowest").rows;
    assert_eq!((slowest.len(), &slowest[0]["time"]), (200, &lab.records("enter", "")[150]["time"]));
    assert_about_ms(&slowest[0]["running_ns"], 300);
    let during = lab.report("--during serve --min-duration 290ms");
    assert_about_ms(&during.row("function", "rare_work")["total_ns"], 300);
    assert!(
        during.row("function", "serve")["calls"] == 1
            && during.rows.iter().all(|row| row["function"] != "usual_work")
    );
    lab.report("--during serv").assert_warns("the recording has `serve`");
}

#[test]
fn short_and_deep_calls_can_be_left_out() {
    let lab = requests();
    let report = record(&lab, "--calls 'requests:*' --min-duration 290ms", "./requests </dev/null");
    assert_eq!(counts(&report), "main 1, rare_work 1, serve 1");
    let report = record(&lab, "--calls 'requests:*' --depth 2", "./requests </dev/null");
    assert_eq!(counts(&report), "main 1, rest 1, serve 200");
}

#[test]
fn live_shows_a_call_that_has_not_returned() {
    let lab = requests();
    for flags in ["", "--min-duration 50ms"] {
        let recorder =
            lab.start(&format!("tracewright record --live {flags} --calls rest ./requests 2>live"));
        lab.until("grep -q 'rest() {' live");
        assert_eq!(recorder.finish().status, 0);
        lab.sh("grep -q '} rest' live");
    }
}

/// Samples sqlite while all its functions are hooked, for at least `times` queries.
fn check_sqlite_stacks(lab: &Lab, flags: &str, times: usize) {
    let query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 10000) select sum(length(hex(i))) from n";
    let report = lab.record_enough(|scale| {
        let queries = format!("'{query}' ").repeat(times * scale as usize);
        format!("tracewright record -F 9999 {flags} libsqlite3.so sqlite3 :memory: {queries}")
    });
    report.assert_stacks_complete();
    let modules = lab.report("--view modules").rows;
    let is_ours = |row: &&serde_json::Value| {
        ["tracewright", "[jit]", "[unknown]"]
            .iter()
            .any(|it| row["module"].to_string().contains(it))
    };
    assert_eq!(modules.iter().find(is_ours), None, "{flags}");
}

#[test]
fn stacks_are_complete_and_have_no_frame_of_ours() {
    let lab = build(LIBRARY);
    check_sqlite_stacks(&lab, "--cpu --calls", 4);
    record(&lab, "--calls libdemo.so --stacks --caller libdemo.so --cpu", "./library");
    let last = lab.records("enter", "").pop().unwrap();
    assert_eq!(strings(&last["stack"])[..4], ["inner", "demo_a", "demo_b", "main"]);
    assert_eq!(last["stack_end"], "complete");
}

mod long_tier {
    #[test]
    fn stacks_are_complete_beside_counts_and_arguments_too() {
        let lab = super::Lab::new();
        super::check_sqlite_stacks(&lab, "--count", 60);
        super::check_sqlite_stacks(&lab, "--cpu --args --calls", 1);
    }
}
