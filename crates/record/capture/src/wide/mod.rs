//! Records a cgroup or the whole machine. The events watch CPUs, and processes come and go.

mod membership;
mod turnover;

pub use turnover::Turnover;

use crate::item::Item;
use crate::{Error, procfs};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{CgroupId, InputRecord, Kind, TimeOrder};
use tracewright_kernel::perf::Scope;
use tracewright_recording::Thread;

/// A cgroup, or the whole machine.
pub struct Wide {
    /// The cgroup's open folder. It is `None` for the machine.
    cgroup: Option<File>,
    /// That cgroup, or else the root. It is `None` if no cgroups are mounted.
    top: Option<procfs::CgroupFolder>,
}

impl Wide {
    pub fn open(cgroup: Option<&Path>) -> Result<Self, Error> {
        let root = procfs::cgroup_root();
        let Some(typed) = cgroup else {
            return Ok(Self {
                cgroup: None,
                top: root.as_deref().and_then(procfs::CgroupFolder::at),
            });
        };
        // A path from the hierarchy's root will do, as `/proc/PID/cgroup` gives it.
        let from_root = root.as_ref().map(|it| it.join(typed.strip_prefix("/").unwrap_or(typed)));
        let mut candidates = [typed].into_iter().chain(from_root.as_deref());
        let Some(top) = candidates.find_map(procfs::CgroupFolder::at) else {
            let advice = match root {
                Some(root) => format!(
                    "give a folder below {}; `/proc/PID/cgroup` names a process's",
                    root.display()
                ),
                None => {
                    "mount the cgroups of version 2, as with `mount -t cgroup2 none /sys/fs/cgroup`"
                        .into()
                }
            };
            return Err(Error::refused(
                format!("{} is no cgroup that perf events can watch", typed.display()),
                advice,
            ));
        };
        let folder = top.path();
        let file = File::open(folder).map_err(|cause| Diagnostic::cannot("read", folder, cause))?;
        Ok(Self { cgroup: Some(file), top: Some(top) })
    }

    pub fn scope(&self) -> Scope<'_> {
        self.cgroup.as_ref().map_or(Scope::Machine, |file| Scope::Cgroup(file.as_fd()))
    }

    /// Says what cannot be seen from here.
    pub fn warning(&self) -> Option<Diagnostic> {
        (procfs::nested_pid_namespace().is_some() && self.cgroup.is_none()).then(|| {
            Diagnostic::new(
                "the processes outside this pid namespace are left out",
                "run tracewright on the host to see them all",
            )
        })
    }

    /// Lists the processes that are there now, and what the recording has to say of their cgroups.
    pub fn survey(&self) -> Survey {
        let mut survey = Survey::default();
        for procfs::Cgroup { inode, path, threads } in self.top.iter().flat_map(|it| it.subtree()) {
            let id = CgroupId(inode as u32);
            survey.paths.push((id, path.to_string_lossy().into_owned()));
            survey.threads.extend(threads.into_iter().map(|tid| (tid, id)));
        }
        let members = survey.threads.keys().filter_map(|&tid| Some(procfs::Status::of(tid)?.pid));
        let pids: BTreeSet<_> = match self.cgroup {
            Some(_) => members.collect(),
            None => procfs::all_processes().collect(),
        };
        Survey { pids: pids.into_iter().collect(), ..survey }
    }
}

/// What there was as the recording began.
#[derive(Default)]
pub struct Survey {
    pub pids: Vec<u32>,
    paths: Vec<(CgroupId, String)>,
    threads: FxHashMap<u32, CgroupId>,
}

impl Survey {
    /// Adds the records of the cgroups. Those of the processes have to be there already.
    pub fn add_cgroups(&self, time: u64, order: &mut TimeOrder<Item>) {
        let mut add = |thread, kind| order.push(Item::Record(InputRecord { time, thread, kind }));
        for (id, path) in self.paths.iter().cloned() {
            add(Thread::default(), Kind::CgroupPath { id, path });
        }
        for &pid in &self.pids {
            for tid in procfs::threads(pid) {
                self.threads
                    .get(&tid)
                    .into_iter()
                    .for_each(|&id| add(Thread { pid, tid }, Kind::InCgroup(id)));
            }
        }
    }
}
