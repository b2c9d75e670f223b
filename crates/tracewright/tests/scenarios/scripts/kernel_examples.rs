//! The examples of systemtap-doc that probe the kernel, on a workload whose calls are known.

use crate::lab::Lab;

/// `dd` reads and writes 777 times, and also reads libc's header.
const WORKLOAD: &str = "dd if=/dev/zero of=/dev/null bs=10 count=777 status=none; \
                        cat /absent; sleep 0.2; kill -s URG $$";

/// Each example with its arguments, and a pattern that one line of its output has to match.
const EXPECTED: [(&str, &str); 22] = [
    ("general/alias_suffixes.stp", "intervals for read .* count:781 "),
    ("general/also_ran.stp", r#"^usage_count.path="/.*/dd". 1$"#),
    ("general/func_time_stats.stp syscall.clock_nanosleep", "min:[0-9]{6,}us .* count:1 "),
    ("general/stopwatches.stp", "kernel-space +[0-9]{6,}us"),
    ("io/iostats.stp", "dd +0 +778 +8 +11 +777 +7 +10$"),
    ("io/iotime.stp", r#"\(cat\) access ".*/libc.so.6" read: 832 write: 0"#),
    ("lwtools/execsnoop-nd.stp", " 0 .* cat cat /absent$"),
    ("lwtools/killsnoop-nd.stp", "^([0-9]+) +sh +23 +\\1 "),
    ("lwtools/syscallbypid-nd.stp", " dd +write +777$"),
    ("process/forktracker.stp", r#"sh \([0-9]+\) is exec.ing "/.*/sleep""#),
    ("process/pstrace_exec.stp cat", r"sh\([0-9]+\) sh\([0-9]+\) tracewright\("),
    ("process/pstree.stp", r#"tooltip="sleep 0.2""#),
    ("process/sig_by_pid.stp", "^([0-9]+) +sh +\\1 +sh +SIGURG +1"),
    ("process/sig_by_proc.stp", "^sleep +sh +SIGCHLD +1"),
    ("process/sigmon.stp SIGURG", " sh +23 +SIGURG"),
    ("process/sleeptime.stp", r"\(sleep\) clock_nanosleep: [0-9]{6,}$"),
    ("process/spawn_seeker.stp", r" sh +3 \(100%\)"),
    ("process/strace.stp", r"kill\([0-9]+, SIGURG\) = 0$"),
    ("process/syscalls_by_proc.stp", "^1[56][0-9][0-9] +dd"),
    ("process/wait4time.stp", r"\(sh\) wait4: [0-9]{5,} -1$"),
    ("profiling/errno.stp", " openat +cat +ENOENT +1$"),
    ("profiling/topsys.stp", r#"^top_syscall_count.name="read". 781$"#),
];

#[test]
fn each_prints_what_the_workload_did() {
    let lab = Lab::new();
    for (example, pattern) in EXPECTED {
        let run = format!("LC_ALL=C tracewright run /usr/share/systemtap/examples/{example}");
        let output = lab.sh(&format!("{run} -o printed -- sh -c '{WORKLOAD}'; cat printed")).stdout;
        lab.write("pattern", pattern);
        let is_found = lab.try_sh("grep -Eqf pattern printed").status == 0;
        assert!(is_found, "{example} has no {pattern}: {output}");
    }
}
