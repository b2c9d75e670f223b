//! SystemTap's own examples, from Debian's systemtap-doc.

use crate::host::{compile_with, run};

const WORK: &str = "process.function(\"work\")";

#[test]
fn systemtaps_examples_run_unchanged() {
    let examples: [(&str, &[&str], &str); 8] = [
        ("general/helloworld", &[], "hello world\n"),
        ("general/para-callgraph", &[WORK], "     3 app(11):<-work return=30\n"),
        ("general/para-callgraph", &[WORK, WORK], "     0 app(11):->work x=1\n"),
        ("process/ltrace", &[], "=10\n"),
        ("profiling/linetimes", &["process", "work"], "process work call count: 3\n"),
        ("general/varwatch", &[WORK, "$$parms"], "app[11] here $$parms:\nx=2\n"),
        ("general/func_time_stats", &[WORK], "min:1us avg:2us max:3us count:3 variance:1\n"),
        ("memory/last_100_frees", &[], "app[11], pointer 0x3:\nwork\nmain\n"),
    ];
    // It sets a variable only on x86.
    let can_run = |name| name != "process/ltrace" || cfg!(target_arch = "x86_64");
    for (name, arguments, expected) in examples.into_iter().filter(|example| can_run(example.0)) {
        let path = format!("/usr/share/systemtap/examples/{name}.stp");
        let text = std::fs::read_to_string(path).expect("systemtap-doc should be installed");
        let (output, result) = run(compile_with(&text, arguments).unwrap());
        result.unwrap();
        assert!(output.contains(expected), "{name} printed {output}");
    }
}
