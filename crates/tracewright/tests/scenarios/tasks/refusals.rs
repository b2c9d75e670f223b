//! Programs whose tasks cannot be followed.

use super::lab;

#[test]
fn a_program_without_tokio_or_symbols_or_a_known_version_is_refused_by_name() {
    let lab = lab();
    lab.write("plain.rs", r#"fn main() { std::fs::write("ran", "").unwrap() }"#);
    lab.sh(r"rustc plain.rs; strip errands -o bare
             sed -E 's|/tokio-1\.[0-9]{2}\.|/tokio-1.99.|g' errands >newer; chmod +x newer");
    for (program, cause) in
        [("plain", "has no tokio"), ("bare", "is stripped"), ("newer", "has tokio 1.99")]
    {
        let refused = lab.try_sh(&format!("tracewright record --tasks -- ./{program} kinds multi"));
        let is_named = refused.stderr.contains(program) && refused.stderr.contains(cause);
        assert!(refused.status != 0 && is_named, "{refused:?}");
    }
    assert!(!lab.path("ran").exists());

    // Only a run shows what a script leads to.
    let warned = lab.sh("tracewright record --tasks -- sh -c './bare many multi; :'").stderr;
    assert!(warned.contains("bare") && warned.contains("is stripped"), "{warned}");
    let warned = lab.sh("tracewright record --tasks -- sh -c :").stderr;
    assert!(warned.contains("no tokio"), "{warned}");
    lab.sh("tracewright record -- true");
    lab.report("--view tasks").assert_warns("record with --tasks");
}
