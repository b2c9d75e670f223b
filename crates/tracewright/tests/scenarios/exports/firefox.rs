//! The Firefox Profiler's own command line loads the profile, with the code of its web page.

use crate::lab::number;
use crate::market;
use serde_json::Value;
use tracewright_testkit::consumers_dir;

#[test]
fn the_firefox_profiler_finds_samples_and_markers() {
    let lab = market::recorded();
    let tools = consumers_dir().display().to_string();
    lab.sh(&format!(
        r#"tracewright export --format firefox --comm worker-1 -o profile.json
        export PATH='{tools}/node/bin:{tools}/node_modules/.bin':$PATH PROFILER_CLI_SESSION_DIR=$PWD/profiler
        export PROFILER_CLI_NO_SYMBOLICATE=1
        # `load` gives its daemon half a second to start, which a busy machine can miss.
        mkdir -m 700 profiler
        profiler-cli --daemon "$PWD/profile.json" --session test >&2 &
        trap "kill $!" EXIT
        until profiler-cli thread select t-0 2>refusal; do
            kill -0 $!
            if grep 'load failed' refusal >&2; then exit 1; fi
        done
        profiler-cli thread functions --json >functions.json
        profiler-cli thread markers --json >markers.json
        profiler-cli thread markers --search teapot --list >teapots.txt"#
    ));
    let read = |name| std::fs::read_to_string(lab.path(name)).unwrap();
    let [functions, markers] = ["functions.json", "markers.json"]
        .map(|it| serde_json::from_str::<Value>(&read(it)).unwrap());
    let find = |list: &Value, key: &str, name: &str| {
        list.as_array().unwrap().iter().find(|it| it[key] == name).unwrap().clone()
    };

    // The profiler shows only this range, and a sleep may lie outside that of the samples.
    let meta = &serde_json::from_str::<Value>(&read("profile.json")).unwrap()["meta"];
    let last = lab.records("exit", "").pop().unwrap();
    assert_eq!(meta["profilingStartTime"], 0);
    assert!(meta["profilingEndTime"].as_f64().unwrap() >= number(&last["time"]) as f64 / 1e6);

    assert_eq!(functions["friendlyThreadName"], "worker-1");
    let priced = lab.records("sample", "--comm worker-1 --function price_order").len();
    assert_eq!(find(&functions["functions"], "name", "price_order")["totalSamples"], priced);
    let count = |name| number(&find(&markers["byType"], "markerName", name)["count"]) as usize;
    assert_eq!(["market:serve", "market:sold", "reserve_stock"].map(count), [20; 3]);
    assert_eq!(count("sleep"), lab.records("sleep", "--comm worker-1").len());
    let longest =
        number(&lab.report("--view events --comm worker-1").row("name", "market:serve")["max_ns"]);
    let milliseconds =
        find(&markers["byType"], "markerName", "market:serve")["durationStats"]["max"]
            .as_f64()
            .unwrap();
    assert!((milliseconds * 1e6 - longest as f64).abs() < 2.0, "{milliseconds}");
    assert_eq!(read("teapots.txt").matches("item=teapot").count(), 4);
}

mod long_tier {
    use crate::lab::Lab;

    #[test]
    fn markers_past_the_limit_are_left_out_with_a_warning() {
        let lab = Lab::new();
        lab.sh("tracewright header >tracewright.h; gcc -O2 -I. $PROGRAMS/bench/events.c -o events
            tracewright record -e bench:integers ./events integers 1000005");
        let export = lab.sh("tracewright export --format firefox | grep -o 'id=99999[89] \\|id=100000. \\|last 5 markers'");
        assert_eq!(export.stdout, "id=999998 \nid=999999 \nlast 5 markers\n");
        assert!(
            export.stderr.contains("the last 5 markers, allocations and frees are left out"),
            "{export:?}"
        );
    }
}
