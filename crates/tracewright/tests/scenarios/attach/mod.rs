//! The agent in processes that were running already.
#![cfg(target_arch = "x86_64")]

mod execs;
mod family;
mod harm;
mod refusals;
mod servers;
mod sources;

use crate::lab::{Lab, Running};
use crate::tracepoints::expect::build;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

fn with_service() -> Lab {
    build("$CC -g $PROGRAMS/live/service.c -o service; gcc $PROGRAMS/deny_perf.c -o deny")
}

/// Returns once the recording has begun.
pub fn record(lab: &Lab, prefix: &str, pid: u32, flags: &str) -> Running {
    lab.start(&format!("{prefix} tracewright record -p {pid} {flags} 2>&1"))
}

/// Gives what the recorder said.
#[track_caller]
pub fn stop(recorder: Running) -> String {
    let pid = rustix::process::Pid::from_raw(recorder.pid() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    let finished = recorder.finish();
    assert_eq!(finished.status, 0, "{finished:?}");
    finished.stdout
}

#[track_caller]
fn assert_ends_well(service: Running) {
    let finished = service.finish();
    assert_eq!((finished.status, &*finished.stdout, &*finished.stderr), (0, "ok\n", ""));
}

/// The files whose code in that process differs from what they hold.
pub fn changed_code(pid: u32) -> Vec<String> {
    let (maps, memory) = (
        fs::read_to_string(format!("/proc/{pid}/maps")).unwrap(),
        File::open(format!("/proc/{pid}/mem")).unwrap(),
    );
    let mut compared = 0;
    let changed = maps.lines().filter_map(|line| {
        let [range, "r-xp", offset, _, _, path] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let hex = |digits| u64::from_str_radix(digits, 16).unwrap();
        let (start, end) = range.split_once('-').map(|(start, end)| (hex(start), hex(end)))?;
        let (mut stored, mut live) =
            (vec![0; (end - start) as usize], vec![0; (end - start) as usize]);
        let length = File::open(path).ok()?.read_at(&mut stored, hex(offset)).unwrap();
        // A plugin may have gone since.
        memory.read_exact_at(&mut live, start).ok()?;
        compared += 1;
        (stored[..length] != live[..length]).then(|| path.to_owned())
    });
    let changed = changed.collect();
    assert!(compared >= 3, "{maps}");
    changed
}
