//! Programs that were not written for these tests.

use crate::lab::{Lab, Report, number, strings};

/// `command` is given a scale for its work.
#[track_caller]
fn profile(lab: &Lab, command: impl Fn(u64) -> String) -> Report {
    let report =
        lab.record_enough(|scale| format!("tracewright record -F 9999 -- {}", command(scale)));
    report.assert_stacks_complete();
    report
}

#[test]
fn python() {
    let lab = Lab::new();
    let script = "import json, re, sys\nfor i in range(150000 * int(sys.argv[1])): re.sub('a+', 'b', json.dumps({'a': [i]}))";
    lab.write("work.py", script);
    let report = profile(&lab, |scale| format!("/usr/bin/python3 work.py {scale}"));
    assert!(number(&report.row("function", "JSONEncoder.iterencode")["self_ns"]) > 0);
}

#[test]
fn sqlite() {
    let lab = Lab::new();
    let query = "create table t as with recursive n(i) as (select 1 union all select i + 1 from n \
                 where i < 600000 * @scale) select i, hex(randomblob(9)) h from n; create index x on t(h)";
    profile(&lab, |scale| format!("sqlite3 {scale}.db '.parameter set @scale {scale}' '{query}'"))
        .row("function", "sqlite3_step");
}

#[test]
fn xz_whose_stripped_code_is_grouped_as_readelf_groups_it() {
    let lab = Lab::new();
    lab.sh("head -c 10M bin/tracewright >input");
    let report = profile(&lab, |scale| {
        format!("xz -T2 -1 -c {} >/dev/null", "input ".repeat(scale as usize))
    });
    report.assert_warns("unnamed code in liblzma.so.5");
    report.assert_warns("install the debug symbols");
    let hottest = report.rows[0]["function"].as_str().unwrap();
    let start = hottest.strip_prefix("liblzma.so.5+0x").unwrap();
    let tables = lab.sh("readelf --debug-dump=frames /usr/lib/*-linux-gnu/liblzma.so.5").stdout;
    assert!(tables.contains(&format!("pc={start:0>16}..")), "{hottest} starts no FDE");
}

#[test]
fn a_cxx_program_that_throws() {
    let lab = Lab::new();
    lab.sh("g++ -O2 -g $PROGRAMS/cpu/throws.cpp -o throws");
    profile(&lab, |scale| format!("sh -c '{}'", "./throws;".repeat(scale as usize)));
    let (stack, _) = &lab.stacks_from("__cxa_throw", "")[0];
    assert!(stack[1].starts_with("shop::Till<0>::total(std::"), "{stack:?}");
    assert!(stack[5].starts_with("shop::Till<4>::total(") && stack[6] == "main", "{stack:?}");
}

#[track_caller]
fn check_build_of_tracewright(executable: &str) {
    let lab = Lab::new();
    // Each process needs enough work to outweigh its exec, during which no stack can be whole.
    lab.sh("tracewright record -o calls.twr --calls libc.so:read --args -- \
         dd if=/dev/zero of=/dev/null bs=1 count=500K");
    let print = format!("\"{executable}\" print --json calls.twr >/dev/null;");
    let report = profile(&lab, |scale| format!("sh -c '{}'", print.repeat(scale as usize)));
    report.row("function", "tracewright::commands::print::run");
}

fn assert_has_own_command_line(row: &serde_json::Value) {
    let name = row["comm"].as_str().unwrap();
    assert!(row["argv"][0].as_str().is_some_and(|it| it.ends_with(name)), "{row}");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_rust_program() {
        check_build_of_tracewright("bin/tracewright");
    }

    #[test]
    fn a_parallel_build_shows_which_command_lines_took_the_time() {
        let lab = Lab::new();
        for number in 0..66 {
            lab.write(
                format!("small{number}.c"),
                format!("int f{number}(int x) {{ return x * x; }}\n"),
            );
        }
        let function = |n| {
            format!("int f{n}(int *p) {{ int s = 0; while (*p) s += *p++ % {n}; return s; }}\n")
        };
        lab.write("large.c", (2..400).map(function).collect::<String>());
        lab.write(
            "Makefile",
            "all: $(patsubst %.c,%.o,$(wildcard *.c))\n%.o: %.c\n\tgcc -O2 -c $<\n",
        );
        lab.sh("tracewright record -- make -j2");

        let processes = lab.report("--view processes").rows;
        let running = |name: &'static str| processes.iter().filter(move |row| row["comm"] == name);
        assert_eq!(["make", "gcc", "cc1", "as"].map(|name| running(name).count()), [1, 67, 67, 67]);
        let (hottest, argv) = (&processes[0], strings(&processes[0]["argv"]));
        assert!(argv[0].ends_with("/cc1") && argv.contains(&"large.c".into()), "{argv:?}");
        let driver = running("gcc").find(|row| row["pid"] == hottest["parent"]).unwrap();
        assert_eq!(strings(&driver["argv"]), ["gcc", "-O2", "-c", "large.c"]);
        // A process can end before its command line has been read. It must never get another's.
        processes.iter().filter(|row| !row["argv"].is_null()).for_each(assert_has_own_command_line);

        // The agent tells of each one itself.
        lab.sh("rm *.o large.c; tracewright record --locks -- make -j2");
        let processes = lab.report("--view processes").rows;
        assert_eq!(processes.len(), 1 + 3 * 66);
        processes.iter().for_each(assert_has_own_command_line);
    }

    #[test]
    fn a_release_build_of_tracewright() {
        let release = std::env::var("TRACEWRIGHT_RELEASE");
        super::check_build_of_tracewright(&release.expect("`cargo xtask test --long` builds it"));
    }
}
