//! A recorded program finds what it would have found, and ends as it would have ended.

use crate::lab::{Lab, as_user};

#[test]
fn the_program_inherits_what_we_did() {
    let lab = Lab::new();
    lab.write("look", "cat; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -a; nice; env | grep -v ^_= | sort");
    for setting in [":", "trap '' INT PIPE HUP; ulimit -Sn 256"] {
        let look = |wrapper| lab.sh(&format!("{setting}; echo input | {wrapper} sh look")).stdout;
        assert_eq!(look("tracewright record --"), look("env"));
    }
}

#[test]
fn the_status_is_the_programs() {
    let lab = Lab::new();
    lab.fails("tracewright record -- sh -c 'exit 7'", 7, &[]);
    lab.fails("tracewright record -- sh -c 'kill -SEGV $$'", 139, &[]);
    lab.fails("touch plain; tracewright record ./plain", 126, &["Permission denied"]);
    lab.fails("tracewright record -o nowhere/x true", 125, &["cannot write nowhere/x"]);
    lab.fails("tracewright record --no-such-flag true", 125, &["--no-such-flag"]);
    lab.fails("tracewright record", 125, &["nothing to record"]);
    lab.fails("tracewright record -p 4194305", 125, &["there is no process 4194305"]);
}

#[test]
fn quiet_keeps_only_warnings() {
    let lab = Lab::with("stacks");
    let loud = lab.sh("tracewright record ./stacks frames 1");
    assert!(
        ["of wall time", "leaf", "with complete stacks", "next, try `tracewright "]
            .iter()
            .all(|words| loud.stderr.contains(words))
    );
    let quiet = lab.sh("tracewright record -q ./stacks touched 1000000");
    assert!(quiet.stderr.starts_with("warning: ") && !quiet.stderr.contains("leaf"), "{quiet:?}");
    assert_eq!((loud.stdout, quiet.stdout), ("".into(), "".into()));
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_program() {
    let lab = Lab::with("service");
    lab.write(
        "session",
        "mount -t tmpfs -o size=1m none small; mkfifo input; exec 3<>input
         tracewright record -o small/trace.twr ./service <input 3>&- 2>errors &
         until tracewright print small/trace.twr | grep -c serve; do sleep 0.05; done >/dev/null 2>&1
         cat /dev/zero >small/filler 2>/dev/null
         until grep -q error errors; do sleep 0.05; done
         exec 3>&-; wait $!; echo $?; cp small/trace.twr .",
    );
    assert_eq!(
        lab.sh("mkdir small; timeout 100 unshare -rm sh session").stdout,
        "ready\ndone\n125\n"
    );
    assert!(lab.sh("cat errors").stdout.contains("cannot write small/trace.twr: No space left"));
    let report = lab.report("");
    report.assert_warns("cut short");
    report.row("function", "serve");
}

#[test]
fn a_setuid_program_keeps_its_privilege_and_is_named() {
    let lab = Lab::new();
    // Debian's su is setuid.
    lab.try_sh(&format!(
        "{} tracewright record -- sh -c 'su -c true root; true' </dev/null",
        as_user()
    ));
    lab.report("").assert_warns("(`su`) ran a privileged program");
}

#[test]
fn perfs_habits_work_or_say_what_to_type() {
    let lab = Lab::new();
    lab.sh("tracewright record -g --call-graph dwarf -o x true; tracewright report -i x --stdio");
    lab.fails("tracewright record -c 1 touch ran", 125, &["--sample-on page-faults"]);
    lab.fails("tracewright record -e cylces touch ran", 125, &["`cycles`"]);
    lab.fails("tracewright record --count 1000 touch ran", 125, &["-F HZ"]);
    lab.fails("tracewright script -i x", 2, &["tracewright print"]);
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_signal_to_the_whole_group_arrives_once() {
    let lab = Lab::new();
    lab.sh("gcc $PROGRAMS/habits/signalled.c -o signalled");
    let mut recorder = lab.start("tracewright record -q ./signalled");
    for (count, target) in ["-", "", "-", "-"].into_iter().enumerate() {
        lab.sh(&format!("kill -USR1 -- {target}{}", recorder.pid()));
        assert_eq!(recorder.next_line(), format!("{}\n", count + 1));
        // Two that are pending together would count as one.
        let members = format!("$(pgrep -g {} | sed 's|.*|/proc/&/status|')", recorder.pid());
        lab.until(&format!("! grep -q '^ShdPnd:.*[1-9a-f]' {members}"));
    }
    lab.sh(&format!("kill -USR2 {}", recorder.pid()));
    assert_eq!(recorder.finish().stdout, "");
}

#[test]
fn the_signal_that_ended_the_program_is_named_and_an_interrupt_is_passed_on() {
    let lab = Lab::new();
    lab.fails("tracewright record sh -c 'kill -ABRT $$'", 134, &["ended by SIGABRT"]);
    // A shell gives up its loop only if its child has died of the signal.
    let run = "import subprocess, sys; print(subprocess.call(sys.argv[1:]))";
    let interrupted = "env --default-signal=INT tracewright record -q sh -c 'kill -INT $$'";
    assert_eq!(lab.sh(&format!("python3 -c '{run}' {interrupted}")).stdout, "-2\n");
}

#[test]
fn the_status_is_kept_where_children_are_reaped_unseen() {
    let recorder = "env --ignore-signal=CHLD tracewright record";
    Lab::new().fails(&format!("{recorder} sh -c 'exit 7'"), 7, &[]);
}

#[test]
fn a_program_that_suspends_itself_gives_the_shell_its_terminal() {
    let lab = Lab::new();
    lab.write(
        "session",
        "set -m; tracewright record -q sh -c 'kill -TSTP $$; echo resumed >>said'
         echo stopped $? >>said; fg",
    );
    lab.sh("timeout 100 script -qec 'bash session' /dev/null </dev/null");
    assert_eq!(lab.sh("cat said").stdout, "stopped 148\nresumed\n");
}
