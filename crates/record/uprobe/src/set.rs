//! The sites of one file, with their programs, ready for any process.

use crate::bpf::prologue::{Cookie, MAX_SITES, SiteRow, UprobeEnvironment, translate_uprobe};
use crate::ring::Maps;
use crate::support::Support;
use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::sync::{Arc, OnceLock};
use tracewright_channel::steps::Step;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::bpf::{self, LinkKind, ProgramKind, Uprobe};
use tracewright_kernel::procfs;

/// An instruction to probe, and what to read there.
#[derive(Clone, Debug)]
pub struct Site {
    /// The caller's number for the site, which its hits carry.
    pub number: u32,
    /// The instruction's ELF address. The load bias is the program counter less this.
    pub address: u64,
    /// The instruction's offset in the file.
    pub file_offset: u64,
    /// The file offset of the 16-bit USDT semaphore that the kernel raises while the site is
    /// probed, or `None` if it has none.
    pub semaphore_offset: Option<u64>,
    /// The fetch program to run at each hit.
    pub steps: Vec<Step>,
}

/// Names the sites of one call of [`crate::Uprobes::add`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SetId(pub(crate) u32);

pub struct ProbeSet {
    pub id: SetId,
    pub file: File,
    pub sites: Vec<Site>,
    /// The sites, grouped in the order to plant them.
    pub batches: Vec<Batch>,
    /// The semaphore for each file offset. The kernel allows only one, so sites that share an
    /// offset share it too.
    semaphores: HashMap<u64, u64>,
    /// Keeps the maps open. Programs name them by descriptor, and may be loaded later.
    _maps: (OwnedFd, Arc<Maps>),
}

/// Sites at different offsets that run the same program.
pub struct Batch {
    pub program: Arc<Program>,
    pub indexes: Vec<usize>,
}

/// BPF code, which is loaded when it is first needed for each kind of link.
pub struct Program {
    code: Vec<u64>,
    may_sleep: bool,
    for_perf_events: OnceLock<OwnedFd>,
    for_multi_links: OnceLock<OwnedFd>,
}

impl Program {
    pub fn loaded_for(&self, link: LinkKind) -> io::Result<BorrowedFd<'_>> {
        let cell = match link {
            LinkKind::PerfEvent => &self.for_perf_events,
            LinkKind::UprobeMulti => &self.for_multi_links,
        };
        if let Some(program) = cell.get() {
            return Ok(program.as_fd());
        }
        let kind = ProgramKind::Probe { link, is_sleepable: self.may_sleep };
        let program = bpf::load_program(&self.code, kind)?;
        Ok(cell.get_or_init(|| program).as_fd())
    }
}

impl ProbeSet {
    pub fn new(
        id: SetId,
        file: File,
        sites: Vec<Site>,
        support: &Support,
        maps: &Arc<Maps>,
    ) -> Result<Self, Diagnostic> {
        if sites.len() > MAX_SITES {
            let message = format!("more than {MAX_SITES} places in one file cannot be probed");
            return Err(Diagnostic::new(message, "name fewer"));
        }
        let row = |site: &Site| SiteRow { address: site.address, number: site.number.into() };
        let rows: Vec<_> = sites.iter().map(row).collect();
        let table = bpf::create_array(&rows).map_err(crate::refusal::of_bpf)?;
        let batches =
            batch(&sites, &UprobeEnvironment { support, maps, set: id.0, sites: &table })?;
        let semaphore = |site: &Site| Some((site.file_offset, site.semaphore_offset?));
        let semaphores = sites.iter().filter_map(semaphore).collect();
        Ok(Self { id, file, sites, batches, semaphores, _maps: (table, maps.clone()) })
    }

    /// A path to the file that works even when the file has been deleted.
    pub fn path(&self) -> CString {
        let path = procfs::own_fd_path(self.file.as_fd());
        CString::new(path.into_os_string().into_vec()).expect("it has no NUL")
    }

    pub fn uprobe(&self, index: usize, cookie: Cookie) -> Uprobe {
        let Site { file_offset: offset, semaphore_offset, .. } = self.sites[index];
        let semaphore = semaphore_offset.or(self.semaphores.get(&offset).copied()).unwrap_or(0);
        Uprobe { offset, semaphore_offset: semaphore, cookie: cookie.for_site(index) }
    }
}

/// Groups the sites by program. At one offset the kernel runs the newest probe first, so later
/// sites there are planted earlier.
fn batch(sites: &[Site], environment: &UprobeEnvironment) -> Result<Vec<Batch>, Diagnostic> {
    let mut programs = HashMap::new();
    let mut layers = HashMap::new();
    let mut batches = BTreeMap::new();
    for (index, site) in sites.iter().enumerate().rev() {
        if !programs.contains_key(&site.steps) {
            programs.insert(&site.steps, (index, Arc::new(compile(site, environment)?)));
        }
        let (identity, program) = &programs[&site.steps];
        let layer = *layers.entry(site.file_offset).and_modify(|layer| *layer += 1).or_insert(0);
        let empty = || Batch { program: program.clone(), indexes: Vec::new() };
        batches.entry((layer, *identity)).or_insert_with(empty).indexes.push(index);
    }
    Ok(batches.into_values().collect())
}

fn compile(site: &Site, environment: &UprobeEnvironment) -> Result<Program, Diagnostic> {
    let code = translate_uprobe(&site.steps, environment).map_err(|cause| {
        let message = format!("cannot make the probe at {:#x}: {cause}", site.address);
        Diagnostic::new(message, "have it take fewer values, or shorter ones")
    })?;
    let Support { can_page_in, has_multi_links, .. } = *environment.support;
    let program = Program {
        code,
        may_sleep: can_page_in,
        for_perf_events: OnceLock::new(),
        for_multi_links: OnceLock::new(),
    };
    let likely_link = if has_multi_links { LinkKind::UprobeMulti } else { LinkKind::PerfEvent };
    program.loaded_for(likely_link).map_err(crate::refusal::of_bpf)?;
    Ok(program)
}
