//! Go's pprof has to find the figures that `report` gives, with no binary at hand.

use crate::lab::number;
use crate::market;

#[test]
fn gos_pprof_agrees_with_report() {
    let lab = market::recorded();
    let build_id = lab.sh("readelf -n market | sed -n 's/.*Build ID: //p'; rm market").stdout;
    for (weight, kind, function) in [
        ("sleep", "sleep", "worker"),
        ("blame", "blame", "rebuild_index"),
        ("cpu", "cpu", "price_order"),
    ] {
        lab.sh(&format!(
            "tracewright export --format pprof --weight {weight} --label zone=a -o out"
        ));
        let top = lab.sh("go tool pprof -top -unit ns -nodefraction 0 out");
        assert!(
            top.stdout.contains(&format!("Type: {kind}\n")) && top.stderr.is_empty(),
            "{top:?}"
        );
        let report = lab.report(&format!("--view flat --weight {weight}"));
        for name in [function, "main"] {
            let line =
                top.stdout.lines().find(|line| line.ends_with(&format!("  {name}"))).unwrap();
            let words: Vec<_> =
                line.split_whitespace().map(|word| word.trim_end_matches("ns")).collect();
            let expected = ["self_ns", "total_ns"]
                .map(|key| number(&report.row("function", name)[key]).to_string());
            assert_eq!([words[0], words[3]], expected, "{line}");
        }
    }
    let shown = lab.sh("go tool pprof -top -lines out; go tool pprof -tags out").stdout;
    for words in [
        &format!("Build ID: {build_id}"),
        "page/market.c:",
        "worker-2",
        "service: Total",
        "zone: Total",
    ] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn an_address_leads_to_its_place_in_the_file() {
    let lab = crate::lab::Lab::new();
    lab.sh("gcc -O2 -g -no-pie $PROGRAMS/cpu/faults.c -o faults
            tracewright record -e faults -c 1 ./faults; tracewright export --format pprof -o out");
    let raw = lab.sh("go tool pprof -symbolize=none -raw out").stdout;
    let hex = |word: &str| u64::from_str_radix(word.trim().trim_start_matches("0x"), 16).unwrap();
    let word_of = |words: &str| {
        raw.lines().find(|line| line.contains(words)).unwrap().split_whitespace().nth(1).unwrap()
    };
    let [start, _, offset] = word_of("/faults ").split('/').map(hex).collect::<Vec<_>>()[..] else {
        panic!("{raw}")
    };
    let place = hex(word_of("M=1 many ")) - start + offset;
    let function = hex(&lab
        .sh("objdump -dF faults | sed -n 's/.*<many> (File Offset: \\(.*\\)):/\\1/p'")
        .stdout);
    assert!((function..function + 200).contains(&place), "{function:#x}: {raw}");
}
