//! A followed process: its threads, and its probes.

use crate::bpf::prologue::Cookie;
use crate::plant::{Planted, Planter, Refused, Target};
use crate::set::{ProbeSet, SetId};
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;

pub struct Process {
    /// Its threads that still have the process's memory, oldest first.
    pub threads: Vec<u32>,
    pub target: Target,
    /// The number of the exec at which it is held, or `None` while it runs.
    pub held_at: Option<u64>,
    probes: BTreeMap<SetId, (Arc<ProbeSet>, Planted)>,
}

impl Process {
    pub fn new(pid: u32, first_thread: u32, generation: u32) -> Self {
        let target = Target { cookie: Cookie { pid, generation }, anchor: first_thread };
        Self { threads: Vec::new(), target, held_at: None, probes: BTreeMap::new() }
    }

    pub fn sets(&self) -> impl Iterator<Item = Arc<ProbeSet>> {
        self.probes.values().map(|(set, _)| set.clone())
    }

    /// Plants the set unless it has been already, and returns the sites that will not fire.
    pub fn attach(&mut self, set: &Arc<ProbeSet>, planter: &mut Planter) -> &Refused {
        let plant = || (set.clone(), planter.plant(set, self.target));
        &self.probes.entry(set.id).or_insert_with(plant).1.refused
    }

    pub fn take_links(&mut self) -> Vec<OwnedFd> {
        self.probes.values_mut().flat_map(|(_, planted)| planted.links.drain(..)).collect()
    }

    /// Ties the probes to another thread. The new ones are in place before the old ones go, so no
    /// hit is missed. Returns the reason for each site that could not be probed again.
    pub fn move_anchor(&mut self, to: u32, generation: u32, planter: &mut Planter) -> Vec<String> {
        self.target.anchor = to;
        self.target.cookie.generation = generation;
        let old_links = self.take_links();
        let mut causes = Vec::new();
        for (set, old) in self.probes.values_mut() {
            let new = planter.plant(set, self.target);
            let newly = new.refused.iter().filter(|(index, _)| !old.refused.contains_key(index));
            causes.extend(newly.map(|(_, cause)| cause.clone()));
            *old = new;
        }
        planter.closer.close(old_links);
        causes
    }
}
