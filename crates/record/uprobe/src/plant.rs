//! Plants a set's probes in one process.

use crate::bpf::prologue::Cookie;
use crate::closer::LinkCloser;
use crate::set::{ProbeSet, Program, SetId};
use crate::support::Support;
use rustix::mm::{MapFlags, ProtFlags};
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use tracewright_kernel::bpf::{self, LinkKind, Uprobe};
use tracewright_kernel::mmap::Mmap;
use tracewright_kernel::procfs::{self, Namespace, NamespaceKind};

/// An error code of the kernel's own, which libc has no name for.
const ENOTSUPP: i32 = 524;

pub const HAS_ENDED: &str = "the process has ended";

/// Why sites will not fire, by each site's index in its set.
pub type Refused = BTreeMap<usize, String>;

/// The process that probes are for.
#[derive(Clone, Copy)]
pub struct Target {
    pub cookie: Cookie,
    /// The thread that the probes are tied to. The kernel finds the process's memory through it, so
    /// it has to be alive.
    pub anchor: u32,
}

/// One set's probes in one process. They last as long as the links are open.
#[derive(Default)]
pub struct Planted {
    pub links: Vec<OwnedFd>,
    pub refused: Refused,
}

pub struct Planter {
    support: Support,
    pub closer: LinkCloser,
    /// For each set that has been tried, the sites that would fail in any process.
    unsupported: HashMap<SetId, Refused>,
}

impl Planter {
    pub fn new(support: Support) -> Self {
        Self { support, closer: LinkCloser::default(), unsupported: HashMap::new() }
    }

    pub fn plant(&mut self, set: &ProbeSet, target: Target) -> Planted {
        let is_nested = |ours| {
            Namespace::of(target.anchor, NamespaceKind::Pid).is_ok_and(|theirs| theirs != ours)
        };
        if self.support.namespace.is_some_and(is_nested) {
            let cause = "the process is in a pid namespace within this container's";
            let refused = (0..set.sites.len()).map(|index| (index, cause.into())).collect();
            return Planted { links: Vec::new(), refused };
        }
        let is_tried = self.unsupported.contains_key(&set.id);
        let needs_trial = !is_tried && !procfs::has_code_mapped(target.anchor, &set.file);
        let trial = if needs_trial { self.try_on_ourselves(set) } else { Vec::new() };
        let planted = self.plant_supported_sites(set, target);
        self.closer.close(trial);
        planted
    }

    /// Whether the site would fail in any process, in which case that has been reported already.
    pub fn is_unsupported(&self, set: SetId, index: usize) -> bool {
        self.unsupported.get(&set).is_some_and(|unsupported| unsupported.contains_key(&index))
    }

    /// Maps the file into our own process and probes it there, to learn which sites are
    /// unsupported. The kernel checks an instruction only once it is mapped, and reports no failure
    /// that comes that late.
    fn try_on_ourselves(&mut self, set: &ProbeSet) -> Vec<OwnedFd> {
        let length = set.file.metadata().map_or(0, |metadata| metadata.len() as usize);
        let _mapped = Mmap::new(&set.file, 0, length, ProtFlags::READ, MapFlags::PRIVATE)
            .and_then(Mmap::exclude_from_forks);
        // No process has this pid, so nothing fires, even in a library that we use too.
        let cookie = Cookie { pid: 0, generation: 0 };
        self.plant_supported_sites(set, Target { cookie, anchor: std::process::id() }).links
    }

    fn plant_supported_sites(&mut self, set: &ProbeSet, target: Target) -> Planted {
        // Only a process's first thread can anchor a multi-link.
        let is_first = [target.cookie.pid, std::process::id()].contains(&target.anchor);
        let link = if self.support.has_multi_links && is_first {
            LinkKind::UprobeMulti
        } else {
            LinkKind::PerfEvent
        };
        let unsupported = self.unsupported.entry(set.id).or_default().clone();
        let mut planted = Planted { links: Vec::new(), refused: unsupported };
        for batch in &set.batches {
            let is_supported = |index: &usize| !planted.refused.contains_key(index);
            let indexes: Vec<_> = batch.indexes.iter().copied().filter(is_supported).collect();
            let at_once = if link == LinkKind::UprobeMulti { indexes.len().max(1) } else { 1 };
            let mut pending: Vec<_> = indexes.chunks(at_once).collect();
            while let Some(indexes) = pending.pop() {
                let error = match self.link(set, &batch.program, indexes, link, target) {
                    Ok(link) => {
                        planted.links.push(link);
                        continue;
                    }
                    Err(error) => error,
                };
                let site_cause = site_error(&error);
                if error.raw_os_error() == Some(libc::EMFILE) && self.closer.finish() {
                    pending.push(indexes);
                } else if site_cause.is_some() && indexes.len() > 1 {
                    // The kernel does not say which site it was, so bisect.
                    pending.extend(indexes.chunks(indexes.len().div_ceil(2)));
                } else {
                    let cause = site_cause.map_or_else(|| explain(&error), String::from);
                    if site_cause.is_some() {
                        self.unsupported
                            .entry(set.id)
                            .or_default()
                            .insert(indexes[0], cause.clone());
                    }
                    planted.refused.extend(indexes.iter().map(|&index| (index, cause.clone())));
                }
            }
        }
        planted
    }

    fn link(
        &self,
        set: &ProbeSet,
        program: &Program,
        indexes: &[usize],
        link: LinkKind,
        Target { cookie, anchor }: Target,
    ) -> io::Result<OwnedFd> {
        let probes: Vec<_> = indexes.iter().map(|&index| set.uprobe(index, cookie)).collect();
        let program = program.loaded_for(link)?;
        let path = set.path();
        match link {
            LinkKind::UprobeMulti => bpf::link_uprobe_multi(program, &path, &probes, anchor),
            LinkKind::PerfEvent => {
                let Uprobe { offset, semaphore_offset, cookie } = probes[0];
                let event = self.support.pmu.open(&path, offset, semaphore_offset, anchor)?;
                bpf::link_perf_event(program, event, cookie)
            }
        }
    }
}

/// The reason, if the error is due to a site and not to the process.
fn site_error(error: &io::Error) -> Option<&'static str> {
    match error.raw_os_error()? {
        ENOTSUPP | libc::EOPNOTSUPP | libc::ENOEXEC | libc::EILSEQ => {
            Some("the kernel cannot probe this instruction")
        }
        libc::EINVAL => Some("the kernel refused this place, or its semaphore"),
        _ => None,
    }
}

fn explain(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::ESRCH) => HAS_ENDED.into(),
        Some(libc::EMFILE) => "there are too many probes for the limit on open files".into(),
        _ => format!("the kernel refused the probe: {error}"),
    }
}
