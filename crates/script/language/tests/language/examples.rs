//! SystemTap's own examples, from Debian's systemtap-doc.

use crate::host::{compile_with, run};
use crate::user_space::is_user_space;
use std::path::Path;

const ROOT: &str = "/usr/share/systemtap/examples";
const WORK: &str = "process.function(\"work\")";
const WORK_RETURN: &str = "process.function(\"work\").return";

/// Each example comes with its arguments, and with some of what it prints on the fake host.
const COMPILING: &[(&str, &[&str], &str)] = &[
    ("apps/libguestfs_log", &[], "2000 (+      1000): work\n"),
    ("apps/php-trace", &[], "  function_name hello\n"),
    ("general/ansi_colors", &[], "\x1b[1;37;47m Bold   \x1b[0m"),
    ("general/ansi_colors2", &[], "\x1b[7;30;40m Colors "),
    ("general/callgraph", &[WORK], "     3 app(11):<-work\n"),
    ("general/floatingpoint", &[], "a + b * c = 6.28000\nsqrt(b) < b / c : 0\n"),
    ("general/func_time_stats", &[WORK], "min:1us avg:2us max:3us count:3 variance:1\n"),
    ("general/helloworld", &[], "hello world\n"),
    (
        "general/measureinterval",
        &["gettimeofday_us()", "tid()", "@sum", WORK, WORK_RETURN],
        "id=0\n6\n",
    ),
    ("general/para-callgraph", &[WORK], "     3 app(11):<-work return=30\n"),
    ("general/para-callgraph-verbose", &[WORK, WORK], "     0 app(11):->work x=1\n"),
    ("general/tcl-funtop", &[], ""),
    ("general/tcl-trace", &[], "app(11): => hello\n"),
    ("general/varwatch", &[WORK, "$$parms"], "app[11] here $$parms:\nx=2\n"),
    ("general/watchdog", &[WORK, WORK_RETURN, "1000"], ""),
    (
        "general/whythefail",
        &["process", "work", "$return == 20"],
        "20\napp[11] : $$vars: x=2\n\nstatistics",
    ),
    ("io/capture_ssl_master_secrets", &[], "CLIENT_RANDOM fffefd"),
    ("memory/glibc-malloc", &[], "\t11: 3 waits\n"),
    ("memory/last_100_frees", &[], "app[11], pointer 0x3:\nwork\nmain\n"),
    ("process/ltrace", &[], "=10\n"),
    ("profiling/fntimes", &[WORK], ""),
    ("profiling/graphcall", &["app", "work"], "work\nmain\n\0"),
    ("profiling/linetimes", &["process", "work"], "process work call count: 3\n"),
    ("stapgames/lifegame", &[], "\x1b[6;7Ho"),
];

const WRITES: &str = "writing to the traced program's variables";
const REFUSED: &[(&str, &[&str], &str)] = &[
    ("general/pyexample", &["python3"], "no tapset here defines it"),
    ("general/sizeof", &["FILE"], "only be read in the handler"),
    ("io/switchfile", &[], "no function `switch_file`"),
    ("process/pfiles", &["1"], "embedded C"),
    ("process/plimit", &["1"], "embedded C"),
    ("process/psig", &["1"], "embedded C"),
    ("process/threadstacks", &[], WRITES),
    ("security-band-aids/cve-2014-7169", &[], WRITES),
    ("security-band-aids/cve-2015-0235", &[], WRITES),
    ("security-band-aids/cve-2015-3456", &[], WRITES),
    ("security-band-aids/cve-2015-7547", &[], WRITES),
    ("security-band-aids/cve-2018-1000001", &[], "no function `raise`"),
    ("security-band-aids/cve-2018-6485", &[], "no function `probing_32bit_app`"),
    ("security-band-aids/cve-2018-6485-templatized", &[], "no function `probing_32bit_app`"),
    ("security-band-aids/cve-2021-4034", &[], "no function `cmdline_arg`"),
    ("stapgames/pingpong", &[], "no function `game_tty_ws_row`"),
];

fn source(name: &str) -> String {
    let bytes = std::fs::read(format!("{ROOT}/{name}.stp"));
    String::from_utf8_lossy(&bytes.expect("systemtap-doc should be installed")).into_owned()
}

/// A `tapset` directory holds libraries for the examples beside it.
fn examples_under(path: &Path) -> Vec<String> {
    if path.is_dir() && !path.ends_with("tapset") {
        return path
            .read_dir()
            .unwrap()
            .flat_map(|it| examples_under(&it.unwrap().path()))
            .collect();
    }
    let name = path.strip_prefix(ROOT).unwrap().to_str().unwrap();
    name.strip_suffix(".stp").map(str::to_owned).into_iter().collect()
}

#[test]
fn every_user_space_example_is_accounted_for() {
    let mut found = examples_under(Path::new(ROOT));
    found.retain(|name| is_user_space(&source(name)));
    found.sort();
    let mut listed: Vec<_> = COMPILING.iter().chain(REFUSED).map(|example| example.0).collect();
    listed.sort();
    assert_eq!(found, listed);
}

#[test]
fn systemtaps_examples_run_unchanged() {
    // It sets a variable only on x86.
    let can_run = |name| name != "process/ltrace" || cfg!(target_arch = "x86_64");
    for (name, arguments, expected) in COMPILING.iter().filter(|example| can_run(example.0)) {
        let script = compile_with(&source(name), arguments);
        let (output, result) = run(script.unwrap_or_else(|error| panic!("{name}: {error}")));
        result.unwrap_or_else(|error| panic!("{name}: {error}"));
        let is_right = output.contains(expected) && output.is_empty() == expected.is_empty();
        assert!(is_right, "{name} printed {output}");
    }
}

#[test]
fn the_other_examples_are_refused_by_name() {
    for (name, arguments, expected) in REFUSED {
        let Err(error) = compile_with(&source(name), arguments) else { panic!("{name} compiles") };
        assert!(error.message.contains(expected), "{name}: {error}");
    }
}
