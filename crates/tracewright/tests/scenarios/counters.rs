//! `--sample-on`: samples on perf's events, as weights of their own.

use crate::lab::{Lab, as_user, number};

#[test]
fn each_function_gets_its_exact_page_faults() {
    let lab = Lab::with("faults");
    lab.sh("tracewright record -e page-faults -c 1 ./faults");
    let report = lab.report("");
    assert_eq!(report.health["lost"], 0);
    assert_eq!(["few", "many"].map(|it| number(&report.row("function", it)["self"])), [300, 900]);
    assert!(report.row("function", "few")["self_ns"].is_null());
    assert!(
        lab.stacks_from("few", "")
            .iter()
            .all(|(stack, end)| stack[1] == "main" && end == "complete")
    );
    let sample = &lab.records("sample", "")[0];
    assert!(
        sample["event"] == "page-faults" && sample["weight"] == 1 && sample["weight_ns"].is_null()
    );
    assert_eq!(lab.report("--view threads").rows[0]["count"], report.health["samples"]);
}

#[test]
fn several_events_are_each_a_weight_also_in_a_baseline_that_numbers_them_otherwise() {
    let lab = Lab::with("faults");
    lab.sh("tracewright record -o old.twr --sample-on faults:u,cs -c 10 ./faults
            tracewright record --cpu --sample-on cs/period=1/ --sample-on faults:u -c 10 ./faults 2");
    // Each CPU counts by itself, and keeps what is left of a period.
    let slack = 10 * std::thread::available_parallelism().unwrap().get() as u64;
    let many = lab.report("--weight faults --baseline old.twr").row("function", "many").clone();
    assert!(number(&many["baseline_self"]).abs_diff(900) <= slack, "{many}");
    assert!(number(&many["self"]).abs_diff(1800) <= slack, "{many}");
    assert!(number(&lab.report("--weight cs/period=1/").row("function", "many")["total"]) >= 100);
    assert!(lab.sh("tracewright report").stdout.contains(" of CPU time: "));
    let folded = lab.sh("tracewright export --format folded --weight faults | grep ';main;many '");
    assert!(folded.stdout.ends_with(&format!(" {}\n", many["self"])), "{folded:?}");
    lab.fails("tracewright report --weight cycles", 2, &["no weight `cycles`", "faults:u"]);
    lab.fails(
        "tracewright report old.twr --weight cs --baseline trace.twr",
        1,
        &["no samples of cs"],
    );
}

#[test]
fn an_event_that_cannot_be_had_stops_the_program_from_starting() {
    let lab = Lab::new();
    let refused = |user: &str, event: &str, words: &[&str]| {
        lab.fails(&format!("{user} tracewright record --sample-on {event} touch ran"), 125, words);
    };
    refused("", "page-fault", &["there is no event `page-fault`", "`page-faults`"]);
    refused("", "software/config=999/", &["has no counter for", "--cpu"]);
    refused("", "faults:z", &["`z` is no modifier"]);
    refused("", "cs,cs", &["given twice"]);
    refused(as_user(), "cs", &["counted in the kernel", "run as root"]);
    assert!(!lab.path("ran").exists());
}

mod guest_only {
    use super::*;

    /// QEMU emulates a cycle counter on AArch64.
    #[test]
    #[ignore = "runs in a guest"]
    fn cycles_are_sampled_where_the_cpu_counts_them() {
        let lab = Lab::with("shares");
        lab.sh("tracewright record --sample-on cycles:u -c 10000000 ./shares");
        let report = lab.report("--weight cycles");
        let [heavy, helper] =
            ["heavy", "helper"].map(|it| number(&report.row("function", it)["total"]));
        assert!(heavy > helper && heavy < 3 * helper && heavy % 10_000_000 == 0, "{report:#?}");
        assert!(lab.stacks_from("heavy", "").iter().all(|(_, end)| end == "complete"));
    }
}

mod long_tier {
    use super::*;

    #[test]
    fn every_export_and_the_page_take_a_counter() {
        let lab = Lab::with("faults");
        lab.sh("tracewright record -e page-faults -c 1 ./faults
                for format in perfetto firefox parquet ctf svg pprof; do
                    tracewright export --format $format -o $format
                done
                tracewright view -o page.html");
        let samples = number(&lab.report("").health["samples"]);
        let counted = lab.sh("babeltrace2 ctf | grep -c 'event = \"page-faults\", weight = 1,'");
        assert_eq!(counted.stdout, format!("{samples}\n"));
        let top = lab.sh("go tool pprof -top pprof").stdout;
        assert!(top.contains("Type: page-faults") && top.contains(" 900 "), "{top}");
    }

    #[test]
    fn a_tracepoint_and_a_watched_address_are_counted_exactly() {
        let lab = Lab::new();
        lab.write("count.c", "volatile int hits; int main(void) { while (hits < 50) hits++; }");
        lab.sh("gcc -O1 -no-pie count.c -o count
                address=$(nm count | sed -n 's/ B hits//p')
                tracewright record -c 1 --sample-on mem:0x$address/4:w:u ./count");
        assert_eq!(lab.report("").row("function", "main")["self"], 50);
        lab.sh("tracewright record -c 1 --sample-on syscalls:sys_enter_write dd if=/dev/zero of=/dev/null count=40 status=none");
        assert_eq!(lab.report("").health["samples"], 40);
    }
}
