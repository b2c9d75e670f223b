//! Turns LTTng's call sites on and off in running processes. Each tests a word in its own module,
//! so that takes a write to the process's memory.

use crate::agent::segment::{Segment, announce};
use crate::procfs;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;
use tracewright_channel::lttng::MAX_BINDINGS;

const TRIES: u32 = 1000;

/// Gives the processes that could not be reached.
pub fn switch_call_sites(segment: &Segment, agent: &Path, pids: &[u32]) -> Vec<(u32, io::Error)> {
    let is_switching = &segment.channel.header().is_switching;
    let switch = |pid| {
        for _ in 0..TRIES {
            is_switching.store(1, SeqCst);
            let was_done = switch_in(segment, agent, pid);
            announce(is_switching, usize::MAX);
            is_switching.store(0, SeqCst);
            if was_done? {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::other("it is stuck in dlclose"))
    };
    let failures = pids.iter().filter_map(|&pid| Some((pid, switch(pid).err()?)));
    failures.filter(|&(pid, _)| procfs::is_running(pid)).collect()
}

/// False while the process is unloading a module.
fn switch_in(segment: &Segment, agent: &Path, pid: u32) -> io::Result<bool> {
    // Opened first: it stays with this program's memory even if the process goes on to exec.
    let memory = procfs::open_memory(pid, procfs::MemoryAccess::ReadWrite)?;
    let mappings = procfs::mappings(pid)?;
    let Some(code) = mappings.iter().find(|mapping| mapping.path.file_name() == agent.file_name())
    else {
        return Ok(true);
    };
    let read = |address: u64, words: usize| {
        let mut bytes = vec![[0; 8]; words];
        let read = memory.read_exact_at(bytes.as_flattened_mut(), address);
        read.map(|()| bytes.into_iter().map(u64::from_ne_bytes).collect::<Vec<_>>())
    };
    let directory =
        code.start.0.wrapping_add(segment.channel.header().lttng_directory.load(Relaxed));
    let [key, is_unloading, bindings, count] = read(directory, 4)?[..] else {
        unreachable!("four were read")
    };
    if key != segment.key || is_unloading != 0 {
        return Ok(key != segment.key);
    }
    for [state, id] in read(bindings, 2 * (count as usize).min(MAX_BINDINGS))?.as_chunks().0 {
        if let Some(switch) = segment.channel.catalog().switches.get(*id as usize) {
            memory.write_all_at(&switch.load(SeqCst).min(1).to_ne_bytes(), *state)?;
        }
    }
    Ok(true)
}
