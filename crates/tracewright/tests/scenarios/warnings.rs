//! Warnings are few, fit the view and the program, and are all still there for whoever asks.

use crate::lab::Lab;

const STAGES: [&str; 5] = ["one", "two", "three", "four", "five"];

fn warnings(output: &str) -> Vec<&str> {
    output.lines().filter(|line| line.starts_with("warning: ")).collect()
}

/// Checks the one command that `record` suggests. On a busy machine any program may spend most of its
/// time waiting for a CPU, and then the suggestion has to be about that.
#[track_caller]
pub fn assert_suggests(output: &str, command: &str) {
    let has_waited = output.contains("most of the wall time was not CPU time");
    let expected = if has_waited { "tracewright record --cpu --off-cpu" } else { command };
    let suggestions: Vec<_> = output.split("next, try `").skip(1).collect();
    assert!(matches!(suggestions[..], [only] if only.starts_with(expected)), "{output}");
}

#[test]
fn a_pipeline_of_five_stripped_programs_gives_at_most_two_warnings() {
    let lab = Lab::with("stage");
    lab.sh(&format!("for name in {}; do strip stage -o $name; done", STAGES.join(" ")));
    let pipeline = STAGES.map(|name| format!("./{name}")).join(" | ");
    let recorded = lab.sh(&format!("tracewright record -- sh -c '{pipeline}' </dev/null")).stderr;
    assert_suggests(&recorded, "tracewright report --view processes");
    for output in [&recorded, &lab.sh("tracewright report").stderr] {
        let shown = warnings(output);
        assert!(shown.len() <= 2, "{output}");
        let unnamed = shown.iter().find(|it| it.contains("unnamed code")).expect(output);
        let named = STAGES.iter().filter(|name| unnamed.contains(&format!("% in {name}")));
        assert_eq!(named.count(), 3, "{output}");
        assert!(unnamed.contains("more modules"), "{output}");
    }

    let health = lab.sh("tracewright report --view health").stdout;
    let json = lab.report("");
    for name in STAGES {
        assert!(health.contains(&format!("warning: unnamed code in {name} has")), "{health}");
        json.assert_warns(&format!("unnamed code in {name} has"));
    }

    // Names do not affect a table of processes, and a table of addresses speaks for itself.
    let processes = lab.sh("tracewright report --view processes").stderr;
    assert!(!processes.contains("unnamed") && processes.contains("--view health"), "{processes}");
    let quiet = lab.sh("tracewright report -q");
    assert!(!quiet.stderr.contains("unnamed") && !quiet.stderr.contains("note:"), "{quiet:?}");
    assert_eq!(quiet.stdout, lab.sh("tracewright report").stdout);

    // Missing data is a warning in every view, and even under `-q`.
    lab.sh("head -c -10 trace.twr >cut.twr");
    for flags in ["-q", "--view processes", "-q --baseline trace.twr"] {
        lab.fails(
            &format!("tracewright report cut.twr {flags}"),
            0,
            &["warning: the recording is cut short"],
        );
    }
}

#[test]
fn programs_that_the_agent_missed_are_all_named_in_one_warning() {
    let lab = Lab::new();
    lab.write("empty.c", "int main(void) {}");
    lab.sh("gcc -static empty.c -o one; cp one two; cp one three");
    let output = lab.sh("tracewright record -q --locks -- sh -c './one; ./two; ./three; :'").stderr;
    let shown: Vec<_> = warnings(&output).into_iter().filter(|it| it.contains("static")).collect();
    let [warning] = shown[..] else { panic!("{output}") };
    assert!(["`one`", "`two`", "`three`"].iter().all(|name| warning.contains(name)), "{output}");
}

#[track_caller]
fn assert_advises(lab: &Lab, command: &str, advice: &str) {
    lab.fails(
        &format!("tracewright record -q -- {command} </dev/null"),
        0,
        &["unnamed code", advice],
    );
}

#[test]
fn advice_on_names_fits_c_cpp_and_go() {
    let lab = Lab::new();
    lab.sh("gcc -s $PROGRAMS/cpu/stage.c -o c
            g++ -s -x c++ $PROGRAMS/cpu/stage.c -Wl,--no-as-needed -o cpp
            echo >marker; objcopy --add-section .go.buildinfo=marker c go");
    assert_advises(&lab, "./c", "build it with -g and do not strip it");
    assert_advises(&lab, "./cpp", "RelWithDebInfo");
    assert_advises(&lab, "./go", "-ldflags");
}

#[test]
fn advice_on_a_debian_program_names_its_debug_packages_and_debuginfod() {
    let lab = Lab::new();
    // The tests have no debug package for the shell.
    let command = "dash -c 'i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done'";
    assert_advises(&lab, command, "bin/dash");
    lab.report("")
        .assert_warns("debuginfod.debian.net); or install the debug symbols, from the -dbgsym");
}

#[test]
fn advice_on_names_fits_rust() {
    let lab = Lab::new();
    lab.write("busy.rs", "fn main() { for i in 0..200_000_000_u64 { std::hint::black_box(i); } }");
    lab.sh("rustc -O -C strip=symbols busy.rs");
    assert_advises(&lab, "./busy", "Cargo profile");
}

#[test]
fn the_suggested_command_fits_what_was_found_and_runs_as_it_is_written() {
    let lab = Lab::with("layers");
    for (sources, expected) in [
        ("--calls layers:tick", "tracewright report 'my file' --view slowest"),
        ("--count layers:tick", "tracewright report 'my file' --view graph"),
    ] {
        let output =
            lab.sh(&format!("tracewright record -o 'my file' {sources} ./layers 1")).stderr;
        assert_suggests(&output, expected);
        assert!(lab.sh(expected).stdout.contains("tick"));
    }
    let output = lab.sh("tracewright record -- sleep 0.3").stderr;
    assert!(output.contains("`tracewright record --cpu --off-cpu -- sleep 0.3`"), "{output}");
}
