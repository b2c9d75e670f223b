//! `--syscalls` and `--kernel-event`.

mod hazards;
mod kernel_events;
mod strace;
mod views;

use crate::lab::{Lab, as_user};

/// How a command line starts that records with each engine that this architecture has.
fn recorders() -> Vec<String> {
    let has_agent = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    let users = [""].into_iter().chain(has_agent.then(as_user));
    users.map(|user| format!("rm -f trace.twr; {user} tracewright record")).collect()
}

fn lab_with_awkward() -> Lab {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g -pthread $PROGRAMS/syscalls/awkward.c -o awkward");
    lab
}
