//! The program goes on unharmed, whenever the recorder comes, goes or dies.

use super::{assert_ends_well, changed_code, with_service};
use std::process::Stdio;
use std::time::{Duration, Instant};

const SOURCES: [&str; 3] = [
    "--engine agent --cpu --calls service:* --locks",
    "--count service:* --count libc.so -e service:*",
    "--calls libc.so:*alloc* --calls libc.so:*sleep --calls libc.so:epoll_wait --calls libc.so:read",
];

#[test]
fn threads_that_run_sleep_and_handle_signals_notice_nothing() {
    let lab = with_service();
    let service = lab.start("./service plugins threads forks signals");
    lab.sh(&format!(
        "set -f; for _ in $(seq 10); do for sources in '{}'; do
            tracewright record -q -p {} --duration 20ms $sources
         done; done",
        SOURCES.join("' '"),
        service.pid()
    ));
    assert_eq!(changed_code(service.pid()), [""; 0]);
    assert_ends_well(service);
}

#[test]
fn the_recorder_is_killed_at_a_hundred_random_moments() {
    let lab = with_service();
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let mut opened = 0;
    // A new process every few times, so that the first entry is cut short too.
    for _ in 0..20 {
        let service = lab.start("env MAY_SEE_EINTR=1 ./service plugins threads forks signals");
        let pid = service.pid().to_string();
        for round in 0..5 {
            seed ^= seed << 13;
            seed ^= seed >> 7;
            seed ^= seed << 17;
            let mut command = lab.command(lab.path("bin/tracewright"));
            command
                .args(["record", "-p", &pid, "--duration", "30ms"])
                .args(SOURCES[round % 3].split(' '));
            let mut recorder = command.stderr(Stdio::null()).spawn().unwrap();
            // The moments count from when it first stops a thread, however slow the machine is.
            let is_traced = || {
                !std::fs::read_to_string(format!("/proc/{pid}/status"))
                    .unwrap()
                    .contains("TracerPid:\t0")
            };
            let start = Instant::now();
            while !is_traced()
                && recorder.try_wait().unwrap().is_none()
                && start.elapsed().as_millis() < 300
            {}
            std::thread::sleep(Duration::from_micros(seed % (1000 << (seed >> 60 & 7))));
            recorder.kill().unwrap();
            recorder.wait().unwrap();
            if lab.path("trace.twr").exists() {
                lab.sh("tracewright report --view health; rm trace.twr");
                opened += 1;
            }
        }
        lab.sh(&format!(
            "tracewright record -q -p {pid} --duration 1ms --calls service:grind; rm trace.twr"
        ));
        assert_eq!(changed_code(service.pid()), [""; 0]);
        assert_ends_well(service);
    }
    assert!((1..100).contains(&opened), "{opened} of the recordings had begun");
}
