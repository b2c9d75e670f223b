//! In place of the hooks, where only the kernel probes code. The agent still asks about each module,
//! so that the kernel's probes are in place before its code runs.

#[path = "ask.rs"]
mod ask;

use crate::elf::Module;
use crate::loader::Announce;
use crate::process::Process;
use core::ops::Range;
use tracewright_channel::Setting;

pub fn start(_: &Process) {}

pub fn before_jump(_: usize) {}

pub fn take_in(process: &Process, module: Module, names: [&[u8]; 4], _: Announce) {
    if process.channel.header().has(Setting::Hooks) {
        ask::for_plan(process, module, names);
    }
}

pub fn forget(_: Range<usize>) {}
