//! Finds the running processes that the user has named.

use crate::{Error, procfs};
use rustc_hash::FxHashSet;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use std::os::fd::OwnedFd;

/// The processes with those ids, each once, and a handle for each.
pub fn find_processes(ids: &[u32]) -> Result<(Vec<u32>, Vec<OwnedFd>), Error> {
    let mut found = ids.iter().map(|&id| find_process(id)).collect::<Result<Vec<_>, _>>()?;
    let mut seen = FxHashSet::default();
    found.retain(|&(pid, _)| seen.insert(pid));
    Ok(found.into_iter().unzip())
}

/// Those processes, and then their descendants, each once.
pub fn with_descendants(named: &[u32]) -> Vec<u32> {
    let trees = named.iter().flat_map(|&pid| procfs::process_tree(pid));
    let mut seen = FxHashSet::default();
    named.iter().copied().chain(trees).filter(|&pid| seen.insert(pid)).collect()
}

/// Given a thread's id, it finds its process.
fn find_process(id: u32) -> Result<(u32, OwnedFd), Error> {
    let pid =
        procfs::Status::of(id).map(|it| it.pid).filter(|&pid| !procfs::threads(pid).is_empty());
    let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid as i32)) else {
        return Err(Error::refused(format!("there is no process {id}"), "it may have ended"));
    };
    Ok((pid.as_raw_pid() as u32, pidfd_open(pid, PidfdFlags::empty())?))
}

/// Every event and every module holds a descriptor. Gives the limit that there was.
pub fn allow_more_descriptors() -> Rlimit {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, running out is reported where it happens.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    limit
}
