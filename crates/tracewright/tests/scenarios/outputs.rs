//! An output never destroys anything.

use crate::lab::Lab;

#[test]
fn a_write_that_fails_keeps_the_earlier_file() {
    let lab = Lab::with("stacks");
    lab.sh("tracewright record -q ./stacks frames 1; echo earlier >kept");
    for command in ["view", "export --format svg", "export --format firefox"] {
        let limited = format!("trap '' XFSZ; prlimit --fsize=100 tracewright {command} -o kept");
        lab.fails(&limited, 1, &["cannot write kept"]);
        assert_eq!(lab.sh("cat kept; ls -A").stdout, "earlier\nbin\nkept\nstacks\ntrace.twr\n");
    }
}

#[test]
fn a_link_stays_and_its_file_is_written() {
    let lab = Lab::new();
    lab.sh("mkdir store; echo earlier >store/real.twr; ln -s store/real.twr link");
    lab.sh("tracewright record -o link true");
    assert_eq!(lab.sh("readlink link; cat store/real.twr.old").stdout, "store/real.twr\nearlier\n");
    assert_eq!(lab.report("store/real.twr").health["ended_cleanly"], true);
}

#[test]
fn a_dash_is_standard_output() {
    let lab = Lab::with("stacks");
    let recorded = lab.sh("tracewright record -o - sh -c 'echo said; ./stacks frames 1' >piped");
    assert!(recorded.stderr.contains("said"), "{recorded:?}");
    let folded = lab.sh("tracewright export piped --format folded -o -").stdout;
    assert!(folded.contains(";leaf "), "{folded}");
    assert!(!lab.path("-").exists());
}

#[test]
fn two_recorders_never_share_a_file() {
    let lab = Lab::new();
    let first = lab.start("tracewright record sh -c 'echo ready; cat'");
    lab.until("[ -e trace.twr ]");
    lab.fails("tracewright record true", 0, &["another recorder", "trace-1.twr"]);
    assert_eq!(first.finish().status, 0);
    for (file, program) in [("trace.twr", "sh"), ("trace-1.twr", "true")] {
        assert_eq!(lab.records("exec", file)[0]["comm"], program);
    }
}
