//! Finds a cgroup's path, and a thread's cgroup where its samples do not give that.

use super::Wide;
use crate::procfs::{Cgroup, CgroupFolder};
use rustc_hash::FxHashMap;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{CgroupId, Converter};

/// For how long what `/proc` has said of a thread is trusted, in nanoseconds.
const TRUSTED_FOR: u64 = 100_000_000;

pub struct Membership {
    top: Option<CgroupFolder>,
    /// The id that the kernel may give for every thread, wherever that is.
    doubtful: Option<CgroupId>,
    /// The threads that have been looked up since `looked_up_since`.
    looked_up: FxHashMap<u32, Option<CgroupId>>,
    looked_up_since: u64,
}

fn name(cgroup: Cgroup, converter: &mut Converter) -> CgroupId {
    let id = CgroupId(cgroup.inode as u32);
    converter.name_cgroup(id, Some(cgroup.path.to_string_lossy().into_owned()));
    id
}

impl Membership {
    pub fn new(Wide { cgroup, top }: Wide) -> Self {
        // No event can be opened on a cgroup that the kernel does not tell apart.
        let root = top.as_ref().filter(|_| cgroup.is_none());
        let doubtful = root.and_then(CgroupFolder::inode_that_may_hide_others);
        let doubtful = doubtful.map(|inode| CgroupId(inode as u32));
        Self { top, doubtful, looked_up: FxHashMap::default(), looked_up_since: 0 }
    }

    /// Gives the thread's cgroup, whose path the converter then has. `given` is what a sample says.
    pub fn settle(
        &mut self,
        (time, tid): (u64, u32),
        given: Option<CgroupId>,
        converter: &mut Converter,
    ) -> Option<CgroupId> {
        let top = self.top.as_ref()?;
        if let Some(id) = given.filter(|_| given != self.doubtful) {
            if !converter.has_met_cgroup(id) {
                let is_it = |cgroup: &Cgroup| CgroupId(cgroup.inode as u32) == id;
                let own = top.cgroup_of(tid).filter(is_it);
                match own.or_else(|| top.subtree().into_iter().find(is_it)) {
                    Some(cgroup) => _ = name(cgroup, converter),
                    None => converter.name_cgroup(id, None),
                }
            }
            return given;
        }
        if time.saturating_sub(self.looked_up_since) > TRUSTED_FOR {
            self.looked_up.clear();
            self.looked_up_since = time;
        }
        *self.looked_up.entry(tid).or_insert_with(|| {
            let found = top.cgroup_of(tid).map(|cgroup| name(cgroup, converter));
            if found.is_none() && given.is_some() {
                converter.writer().warn(Diagnostic::new(
                    "some threads ended before their cgroups were read, and are shown in their parents'",
                    "the kernel says it itself once the root's cgroup.subtree_control has a controller",
                ));
            }
            found
        })
    }
}
