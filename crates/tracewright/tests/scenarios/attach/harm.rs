//! The program goes on unharmed, whenever the recorder comes, goes or dies.

use super::{assert_ends_well, changed_code, with_service};
use crate::tracepoints::expect::build;
use std::process::Stdio;
use std::time::{Duration, Instant};

const SOURCES: [&str; 3] = [
    "--engine agent --cpu --calls service:* --locks",
    "--count service:* --count libc.so -e service:*",
    "--calls libc.so:*alloc* --calls libc.so:*sleep --calls libc.so:epoll_wait --calls libc.so:read",
];

#[test]
fn threads_that_run_sleep_and_handle_signals_notice_nothing() {
    attach_with_each_source(2);
}

#[test]
fn neither_a_child_that_ends_nor_a_timer_wakes_a_sleeper() {
    attach_to_a_parent(5);
}

#[test]
fn the_recorder_is_killed_at_ten_random_moments() {
    kill_recorders(2);
}

mod long_tier {
    #[test]
    fn threads_that_run_sleep_and_handle_signals_notice_nothing() {
        super::attach_with_each_source(10);
    }

    #[test]
    fn neither_a_child_that_ends_nor_a_timer_wakes_a_sleeper() {
        super::attach_to_a_parent(20);
    }

    #[test]
    fn the_recorder_is_killed_at_a_hundred_random_moments() {
        let opened = super::kill_recorders(20);
        assert!((1..100).contains(&opened), "{opened} of the recordings had begun");
    }
}

fn attach_with_each_source(times: u32) {
    let lab = with_service();
    let service = lab.start("./service plugins threads forks signals");
    lab.sh(&format!(
        "set -f; for _ in $(seq {times}); do for sources in '{}'; do
            tracewright record -q -p {} --duration 20ms $sources
         done; done",
        SOURCES.join("' '"),
        service.pid()
    ));
    assert_eq!(changed_code(service.pid()), [""; 0]);
    assert_ends_well(service);
}

fn attach_to_a_parent(times: u32) {
    let lab = build("$CC $PROGRAMS/live/parent.c -o parent");
    let parent = lab.start("./parent");
    lab.sh(&format!(
        "for _ in $(seq {times}); do tracewright record -q -p {} --duration 5ms --engine agent --cpu --count libc.so; done",
        parent.pid()
    ));
    assert_ends_well(parent);
}

fn has_traced_thread(pid: &str) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let mut statuses =
        threads.filter_map(|it| std::fs::read_to_string(it.path().join("status")).ok());
    statuses.any(|status| !status.contains("TracerPid:\t0"))
}

/// Kills five recorders for each process, and gives how many of them had begun their files.
fn kill_recorders(processes: usize) -> usize {
    let lab = with_service();
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let mut fraction = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 40) as f64 / f64::from(1 << 24)
    };
    let (mut opened, mut whole_run) = (0, Duration::ZERO);
    // A new process every few times, so that the first entry is cut short too.
    for turn in 0..processes {
        let service = lab.start("env MAY_SEE_EINTR=1 ./service plugins threads forks signals");
        let pid = service.pid().to_string();
        let start_recorder = |round: usize| {
            let mut command = lab.command(lab.path("bin/tracewright"));
            command.args(["record", "-p", &pid, "--duration", "30ms"]);
            command.args(SOURCES[round % 3].split(' ')).stderr(Stdio::null()).spawn().unwrap()
        };
        for round in turn..turn + 5 {
            let mut recorder = start_recorder(round);
            // Threads are stopped for a small part of a run, so half of the moments are aimed there.
            if round % 2 == 0 {
                while !has_traced_thread(&pid) && recorder.try_wait().unwrap().is_none() {}
                std::thread::sleep(Duration::from_millis(20).mul_f64(fraction().powi(2)));
            } else {
                std::thread::sleep(whole_run.mul_f64(fraction()));
            }
            recorder.kill().unwrap();
            recorder.wait().unwrap();
            if lab.path("trace.twr").exists() {
                lab.sh("tracewright report --view health; rm trace.twr");
                opened += 1;
            }
        }
        let start = Instant::now();
        assert!(start_recorder(turn).wait().unwrap().success());
        whole_run = start.elapsed();
        lab.sh("rm trace.twr");
        assert_eq!(changed_code(service.pid()), [""; 0]);
        assert_ends_well(service);
    }
    opened
}
