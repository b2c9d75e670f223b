//! Every way to start and to end a recording.

use crate::lab::{Lab, as_user, assert_about_ms, number, strings};

const HAS_SAMPLES: &str = "(( $(tracewright print --function serve | grep -c sample) > 50 ))";

#[track_caller]
fn assert_whole(lab: &Lab) {
    assert_eq!(lab.report("").health["ended_cleanly"], true);
    for function in ["serve", "brief"] {
        assert!(lab.stacks_from(function, "").iter().all(|(_, end)| end == "complete"));
    }
}

#[test]
fn an_ordinary_user_within_the_default_quota() {
    let lab = Lab::with("shares");
    lab.sh(&format!("{} tracewright record ./shares", as_user()));
    let report = lab.report("");
    assert_about_ms(&report.row("function", "heavy")["total_ns"], 300);
    assert_eq!(report.health["lost"], 0);

    // The quota of older systems leaves room for only the smallest buffers.
    // It is the user's, so this takes a user that other tests leave alone.
    let user = as_user().replace("65534", "65533");
    lab.sh(&format!("rm trace.twr; ulimit -l 64; {user} tracewright record ./shares"));
    assert!(lab.stacks_from("heavy", "").iter().all(|(_, end)| end == "complete"));
}

#[test]
fn kernel_time_has_frames_where_permitted_and_a_warning_elsewhere() {
    let lab = Lab::new();
    let paranoid: i32 =
        lab.sh("cat /proc/sys/kernel/perf_event_paranoid").stdout.trim().parse().unwrap();
    for (user, may_see_kernel) in [(as_user(), paranoid < 2), ("", true)] {
        lab.sh(&format!(
            "{user} tracewright record dd if=/dev/urandom of=/dev/null bs=1M count=100"
        ));
        if may_see_kernel {
            let (stack, end) = &lab.stacks_from("vfs_read", "")[0];
            assert!(stack.contains(&"__libc_start_main".into()) && end == "complete", "{stack:?}");
        } else {
            lab.report("").assert_warns("in the kernel, which this user may not sample");
        }
    }
}

#[test]
fn a_denial_prints_its_cure_before_the_program_starts() {
    let lab = Lab::new();
    let script =
        "gcc $PROGRAMS/deny_perf.c -o deny; ./deny tracewright record --engine kernel touch ran";
    lab.fails(script, 125, &["a seccomp filter blocks perf_event_open", "--cap-add PERFMON"]);
    assert_eq!(lab.sh("ls -A").stdout, "bin\ndeny\n");
}

#[test]
fn attaching_for_a_time_covers_old_and_new_threads_once() {
    let lab = Lab::with("service");
    let service = lab.start("./service an-argument");
    lab.sh(&format!("tracewright record -p {} --duration 1s", service.pid()));
    assert_whole(&lab);
    assert_eq!(
        strings(&lab.report("--view processes").rows[0]["argv"]),
        ["./service", "an-argument"]
    );
    let threads = lab.report("--view threads");
    assert!(
        number(&threads.row("comm", "server")["cpu_ns"])
            <= number(&threads.row("comm", "server")["wall_ns"]) + 2_000_000
    );
    let mut brief: Vec<_> = threads.rows.iter().map(|row| number(&row["samples"])).collect();
    brief.sort();
    assert!((8..=12).contains(&brief[brief.len() / 2]), "{brief:?}");
    assert_eq!(service.finish().stdout, "done\n");
}

#[test]
fn attaching_ends_with_ctrl_c_or_with_the_process() {
    let lab = Lab::with("service");
    let service = lab.start("./service");
    let attach = format!("tracewright record -p {} 2>&1", service.pid());
    let recorder = lab.start(&attach);
    lab.until(HAS_SAMPLES);
    lab.sh(&format!("kill -INT {}", recorder.pid()));
    assert_eq!(recorder.finish().status, 0);
    assert_whole(&lab);

    let recorder = lab.start(&attach);
    lab.until(HAS_SAMPLES);
    assert_eq!(service.finish().status, 0);
    assert_eq!(recorder.finish().status, 0);
    assert_whole(&lab);
}

#[test]
fn a_signal_reaches_the_program_and_leaves_a_whole_recording() {
    let lab = Lab::with("service");
    for (signal, target, status) in [("INT", "-", 130), ("INT", "", 130), ("TERM", "", 143)] {
        let recorder = lab.start("env --default-signal tracewright record ./service");
        lab.until(HAS_SAMPLES);
        lab.sh(&format!("kill -{signal} -- {target}{}", recorder.pid()));
        lab.until("tracewright print | grep ' exit '");
        assert_eq!(recorder.finish().status, status);
        assert_whole(&lab);
        assert_eq!(lab.records("exit", "")[0]["status"], status);
        lab.sh("rm trace.twr");
    }
}

#[test]
fn ctrl_c_at_a_terminal() {
    let lab = Lab::with("service");
    let typist = format!(
        "until {HAS_SAMPLES}; do sleep 0.05; done 2>/dev/null; printf '\\3'; until [ -e status ]; do sleep 0.05; done"
    );
    lab.write(
        "session",
        "trap : INT; env --default-signal tracewright record ./service; echo $? >status",
    );
    lab.sh(&format!("({typist}) | script -qc 'exec sh session' /dev/null"));
    assert_eq!(lab.sh("cat status").stdout, "130\n");
    assert_whole(&lab);
}

#[test]
fn a_duration_ends_the_recording_and_not_the_program() {
    let lab = Lab::with("service");
    let recorder = lab.start("tracewright record --duration 1s ./service");
    lab.until("tracewright report --json | grep '\"ended_cleanly\":true'");
    assert_whole(&lab);
    let finished = recorder.finish();
    assert_eq!((finished.status, &*finished.stdout), (0, "done\n"));
}

#[test]
fn a_killed_recorder_leaves_the_program_running_and_the_file_readable() {
    let lab = Lab::with("service");
    let recorder = lab.start("tracewright record ./service");
    lab.until(HAS_SAMPLES);
    lab.sh(&format!("kill -KILL {}", recorder.pid()));
    assert_eq!(recorder.finish().stdout, "done\n");
    lab.report("").assert_warns("cut short");
    assert_eq!(lab.stacks_from("serve", "")[0].1, "complete");
}

#[test]
fn what_a_stalled_recorder_misses_is_counted() {
    let lab = Lab::with("shares");
    lab.sh("tracewright record -- sh -c 'kill -STOP $PPID; ./shares; kill -CONT $PPID'");
    let report = lab.report("");
    report.assert_warns("samples were lost");
    let all = number(&report.health["samples"]) + number(&report.health["lost"]);
    assert_about_ms(&(all * 1_000_000).into(), 700);
}

#[test]
fn nothing_is_lost_while_the_drains_cannot_run() {
    let lab = Lab::with("service");
    lab.sh("gcc $PROGRAMS/cpu/hold_threads.c -o hold");
    let service = lab.start("./service");
    let recorder = lab.start(&format!("tracewright record -p {} 2>&1", service.pid()));
    lab.until(HAS_SAMPLES);
    let drains = format!("grep -lx drain /proc/{}/task/*/comm | cut -d/ -f5", recorder.pid());
    let drains = lab.sh(&drains).stdout.replace('\n', " ");
    let holder = lab.start(&format!("./hold {drains}"));
    // A ring holds 63 ms of samples.
    lab.sh(&format!("$PROGRAMS/await_cpu.sh {} 400", service.pid()));
    assert_eq!([holder, service, recorder].map(|running| running.finish().status), [0; 3]);
    assert_eq!(lab.report("").health["lost"], 0);
    assert_whole(&lab);
}

#[test]
fn children_that_outlive_the_program_are_followed_or_named() {
    let lab = Lab::with("stacks");
    lab.sh("tracewright record --linger 1m -- sh -c '(while kill -0 $$; do sleep 0.01; done; ./stacks frames 1) &'");
    assert_about_ms(&lab.report("").row("function", "leaf")["total_ns"], 200);
    lab.sh("mkfifo gate; tracewright record --linger 0.5s -- sh -c 'cat gate &'; echo >gate");
    lab.report("").assert_warns("(`cat`) outlived the program");
}

#[test]
fn the_previous_recording_is_kept_and_a_false_start_costs_neither() {
    let lab = Lab::new();
    lab.sh("tracewright record echo first; tracewright record echo second");
    lab.fails("tracewright record ./missing", 127, &["cannot run `./missing`"]);
    let command = |file| {
        strings(
            &lab.sh(&format!("tracewright export --format svg {file}"))
                .stdout
                .lines()
                .filter(|line| line.contains("echo "))
                .collect(),
        )
    };
    assert!(command("trace.twr")[0].contains("echo second"));
    assert!(command("trace.twr.old")[0].contains("echo first"));
    assert_eq!(
        lab.sh("stat -c %a trace.twr; ls -A").stdout,
        "600\nbin\ntrace.twr\ntrace.twr.old\n"
    );
}
