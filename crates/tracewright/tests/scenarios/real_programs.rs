//! Programs that were not written for these tests.

use crate::lab::{Lab, Report, number, strings};

#[track_caller]
fn profile(lab: &Lab, command: &str) -> Report {
    lab.sh(&format!("tracewright record -F 9999 -- {command}"));
    let report = lab.report("");
    report.assert_stacks_complete();
    report
}

#[test]
fn python() {
    let lab = Lab::new();
    let script =
        "import json, re\nfor i in range(150000): re.sub('a+', 'b', json.dumps({'a': [i]}))";
    lab.write("work.py", script);
    let report = profile(&lab, "/usr/bin/python3 work.py");
    assert!(number(&report.row("function", "_PyEval_EvalFrameDefault")["self_ns"]) > 0);
}

#[test]
fn sqlite() {
    let lab = Lab::new();
    let query = "create table t as with recursive n(i) as (select 1 union all select i + 1 from n \
                 where i < 600000) select i, hex(randomblob(9)) h from n; create index x on t(h)";
    profile(&lab, &format!("sqlite3 db '{query}'")).row("function", "sqlite3_step");
}

#[test]
fn xz_whose_stripped_code_is_grouped_as_readelf_groups_it() {
    let lab = Lab::new();
    let report = profile(&lab, "xz -T2 -1 <bin/tracewright >/dev/null");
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
    profile(&lab, "./throws");
    let (stack, _) = &lab.stacks_from("__cxa_throw", "")[0];
    assert!(stack[1].starts_with("shop::Till<0>::total(std::"), "{stack:?}");
    assert!(stack[5].starts_with("shop::Till<4>::total(") && stack[6] == "main", "{stack:?}");
}

#[test]
fn a_release_build_of_tracewright() {
    let release = std::env::var("TRACEWRIGHT_RELEASE").expect("`cargo xtask test` builds it");
    let lab = Lab::with("stacks");
    lab.sh("tracewright record -F 9999 -o deep.twr ./stacks frames 1000");
    let report = profile(&lab, &format!("'{release}' print --json --frames deep.twr >/dev/null"));
    report.row("function", "tracewright::commands::print::run");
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
    let function =
        |n| format!("int f{n}(int *p) {{ int s = 0; while (*p) s += *p++ % {n}; return s; }}\n");
    lab.write("large.c", (2..400).map(function).collect::<String>());
    lab.write("Makefile", "all: $(patsubst %.c,%.o,$(wildcard *.c))\n%.o: %.c\n\tgcc -O2 -c $<\n");
    lab.sh("tracewright record -- make -j2");

    let processes = lab.report("--view processes").rows;
    let running = |name: &'static str| processes.iter().filter(move |row| row["comm"] == name);
    assert_eq!(["make", "gcc", "cc1", "as"].map(|name| running(name).count()), [1, 67, 67, 67]);
    let (hottest, argv) = (&processes[0], strings(&processes[0]["argv"]));
    assert!(argv[0].ends_with("/cc1") && argv.contains(&"large.c".into()), "{argv:?}");
    let driver = running("gcc").find(|row| row["pid"] == hottest["parent"]).unwrap();
    assert_eq!(strings(&driver["argv"]), ["gcc", "-O2", "-c", "large.c"]);
    // A process can end before its command line has been read. It must never get another's.
    let known: Vec<_> = processes.iter().filter(|row| !row["argv"].is_null()).collect();
    assert!(known.len() >= 180, "only {} command lines are known", known.len());
    for row in known {
        assert!(row["argv"][0].as_str().unwrap().ends_with(row["comm"].as_str().unwrap()), "{row}");
    }
}
