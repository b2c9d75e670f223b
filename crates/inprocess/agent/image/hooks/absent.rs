//! Replaces the hooks on ARMv7, where only the kernel probes code. The agent still asks about each
//! module, so that the kernel's probes are in place before its code runs.

#[path = "plan_request.rs"]
mod plan_request;

use crate::elf::Module;
use crate::loader::{Announce, ModuleNames};
use crate::process::Process;
use core::ops::Range;
use tracewright_channel::Setting;

pub fn start(_: &Process) {}

pub fn real_return_address(address: usize) -> usize {
    address
}

pub fn before_jump(_: usize) {}

pub fn register_module(process: &Process, module: Module, names: ModuleNames, _: Announce) {
    if process.channel.header().has(Setting::Hooks) {
        plan_request::fetch_plan(process, module, names);
    }
}

pub fn forget(_: Range<usize>) {}
