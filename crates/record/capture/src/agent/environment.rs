//! The variables that bring the agent into a launched command.

use super::install::Files;
use crate::find_on_path;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use tracewright_abi::Arch;
use tracewright_binary::Binary;
use tracewright_channel::{AGENT_VARIABLE, CHANNEL_VARIABLE};

/// `channel` is the value by which the agent finds the shared memory.
pub fn variables(command: &Path, files: &Files, channel: String) -> Vec<(&'static str, OsString)> {
    // A 32-bit loader would complain of our files, on the program's standard error.
    let command = Binary::open(&find_on_path(command).unwrap_or(command.into()));
    if command.is_ok_and(|binary| binary.arch() != Arch::HOST) {
        return Vec::new();
    }
    let inherited = |name| env::var_os(name).unwrap_or_default();
    vec![
        ("LD_PRELOAD", join([inherited("LD_PRELOAD"), files.preloads()])),
        // For a program that has an `__asan_default_options` of its own, which hides the agent's.
        ("ASAN_OPTIONS", join(["verify_asan_link_order=0".into(), inherited("ASAN_OPTIONS")])),
        (AGENT_VARIABLE, files.agent().into()),
        (CHANNEL_VARIABLE, channel.into()),
    ]
}

fn join(parts: [OsString; 2]) -> OsString {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(":".as_ref())
}
