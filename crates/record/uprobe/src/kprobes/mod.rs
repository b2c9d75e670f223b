//! Probes in the kernel's own code. They belong to descriptors, so they go when the recorder does.

mod btf;
mod local_entry;
mod symbols;
mod syscall_sites;

pub use crate::bpf::translate::pseudo;
pub use btf::{Btf, Member, Shape, TypeId};
pub use symbols::{Function, SymbolAt, Symbols, symbol_at};

use crate::bpf::assembler::Assembler;
use crate::bpf::reads::Reader;
use crate::bpf::translate::{COMM_SIZE, ProgramOptions, translate_body};
use crate::closer::LinkCloser;
use crate::ring::{Hit, Ring};
use crate::scope::{Filter, Scope};
use crate::settings::Settings;
use crate::support;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::Arch;
use tracewright_channel::steps::Step;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::bpf::{self, LinkKind, ProgramKind};
use tracewright_kernel::perf::{
    Attributes, Event, KprobeAt, KprobeKind, KprobePmu, Target, software,
};

/// The site number of the hit that says that a thread is exiting.
pub const THREAD_END: u32 = i32::MAX as u32;

const NO_KPROBES: &str = "this kernel has no kprobes";

/// What a kprobe has captured at one hit.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    /// The name of the thread.
    pub comm: &'a [u8],
    /// The registers and memory that its fetch program has read.
    pub snapshot: &'a [u8],
}

impl<'a> Payload<'a> {
    /// Splits a hit's bytes.
    pub fn of(bytes: &'a [u8]) -> Self {
        let (padded, snapshot) = bytes.split_at_checked(COMM_SIZE).unwrap_or_default();
        Self { comm: padded.split(|&byte| byte == 0).next().unwrap_or(padded), snapshot }
    }
}

/// A fetch program that has been loaded into the kernel. Many probes can share it.
pub struct Program(OwnedFd);

/// Where a kprobe fires.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// At the start of this function.
    Entry(&'a Function),
    /// When this function returns.
    Return(&'a Function),
    /// At the instruction with this address.
    Instruction(u64),
}

/// The kprobes of one run, and the ring that their hits go to. Dropping it removes them.
pub struct Kprobes {
    arch: Arch,
    /// `None` if the kernel has no kprobes.
    pmu: Option<KprobePmu>,
    kernel_start: u64,
    ring: Ring,
    filter: Filter,
    /// Each kprobe's BPF link, by its site's number.
    links: HashMap<u32, OwnedFd>,
    /// The links at tracepoints and timers.
    other_links: Vec<OwnedFd>,
    counts_narrow_calls: bool,
}

impl Kprobes {
    /// Checks that we may probe the kernel, starts to track the threads in `scope`, and reads the
    /// kernel's symbols. It plants no probe yet.
    pub fn open(scope: Scope) -> Result<(Self, Symbols), Diagnostic> {
        let arch = support::check_requirements("probes in the kernel")?;
        if tracewright_kernel::procfs::nested_pid_namespace().is_some() {
            let advice = "run it outside the container, or share the host's pids with that";
            return Err(Diagnostic::new(
                "probes in the kernel cannot name processes from inside a pid namespace",
                advice,
            ));
        }
        let symbols = Symbols::read()?;
        let ring = Ring::new(Settings::default().ring_bytes).map_err(crate::refusal::of_bpf)?;
        let filter = Filter::start(scope, arch, ring.maps(), size_of::<u64>())?;
        let kernel_start = symbols.kernel_start(arch);
        let kprobes = Self {
            arch,
            pmu: KprobePmu::find(),
            kernel_start,
            ring,
            filter,
            links: HashMap::new(),
            other_links: Vec::new(),
            counts_narrow_calls: false,
        };
        Ok((kprobes, symbols))
    }

    /// Says so if the kernel's functions cannot be probed. Its tracepoints need no kprobes.
    pub fn check_functions() -> Result<(), Diagnostic> {
        KprobePmu::find().map(drop).ok_or_else(|| {
            Diagnostic::new(
                NO_KPROBES,
                "mount /sys, or use a kernel built with CONFIG_KPROBE_EVENTS",
            )
        })
    }

    /// The lowest address of kernel memory. User memory is below it.
    pub fn kernel_start(&self) -> u64 {
        self.kernel_start
    }

    fn translate(
        &self,
        start: Assembler,
        steps: &[Step],
        is_tracepoint: bool,
    ) -> Result<Vec<u64>, Diagnostic> {
        let maps = self.ring.maps();
        let reader = Reader::Split(self.kernel_start);
        let options =
            ProgramOptions { arch: self.arch, maps, reader, captures_comm: true, is_tracepoint };
        translate_body(start, steps, &options).map_err(|cause| {
            Diagnostic::new(
                format!("cannot make the probe: {cause}"),
                "have it take fewer values, or shorter ones",
            )
        })
    }

    /// Translates and loads a fetch program. In a kprobe, the step for the load bias gives the
    /// program counter.
    pub fn load(&self, steps: &[Step]) -> Result<Program, Diagnostic> {
        let kind = ProgramKind::Probe { link: LinkKind::PerfEvent, is_sleepable: false };
        bpf::load_program(&self.translate(self.filter.prologue(None), steps, false)?, kind)
            .map(Program)
            .map_err(crate::refusal::of_bpf)
    }

    /// From now on, each thread in the scope ends with a hit at [`THREAD_END`].
    pub fn watch_thread_ends(&mut self) -> Result<(), Diagnostic> {
        self.plant_tracepoint("sched_process_exit", &[], THREAD_END)
    }

    fn link(&mut self, code: &[u64], tracepoint: &CStr) -> Result<(), Diagnostic> {
        let link = bpf::link_raw_tracepoint(code, tracepoint).map_err(crate::refusal::of_bpf)?;
        self.other_links.push(move_above_soft_limit(link));
        Ok(())
    }

    /// Probes a tracepoint. Of several probes there, the oldest fires first.
    pub fn plant_tracepoint(
        &mut self,
        name: &str,
        steps: &[Step],
        site: u32,
    ) -> Result<(), Diagnostic> {
        let code = self.translate(self.filter.prologue(Some(site)), steps, true)?;
        self.link(&code, &CString::new(name).unwrap_or_default())
    }

    /// Probes the entries or the returns of system calls, each given with its number and its site's.
    pub fn plant_syscalls(
        &mut self,
        calls: &[(u32, u32)],
        is_return: bool,
        steps: &[Step],
    ) -> Result<(), Diagnostic> {
        if !std::mem::replace(&mut self.counts_narrow_calls, true) {
            self.link(
                &syscall_sites::narrow_counter(&self.filter, self.ring.maps()),
                c"sys_enter",
            )?;
        }
        let mut sites = vec![0; calls.iter().map(|it| it.0 as usize + 1).max().unwrap_or(1)];
        calls.iter().for_each(|&(number, site)| sites[number as usize] = site + 1);
        let sites = bpf::create_array(&sites).map_err(crate::refusal::of_bpf)?;
        let start = syscall_sites::prologue(&self.filter, &sites, is_return);
        let code = self.translate(start, steps, true)?;
        self.link(&code, if is_return { c"sys_exit" } else { c"sys_enter" })
    }

    /// Has a timer fire on each CPU, `hertz` times a second.
    pub fn plant_timer(&mut self, hertz: u64, steps: &[Step], site: u32) -> Result<(), Diagnostic> {
        let code = self.translate(self.filter.prologue(Some(site)), steps, false)?;
        let attributes = Attributes {
            kind: tracewright_kernel::perf::TYPE_SOFTWARE,
            config: software::CPU_CLOCK,
            sample_period: 1_000_000_000 / hertz,
            ..Attributes::default()
        };
        let mut plant = || {
            let program = bpf::load_program(&code, ProgramKind::SampleFilter)?;
            for cpu in tracewright_kernel::procfs::online_cpus()? {
                let event = Event::open(&attributes, Target::Cpu(cpu))?;
                let link = bpf::link_perf_event(program.as_fd(), event, 0)?;
                self.other_links.push(move_above_soft_limit(link));
            }
            Ok(())
        };
        plant().map_err(crate::refusal::of_bpf)
    }

    /// Probes a place, whose hits will carry the number `site`. At one instruction the newest probe
    /// fires first, and at a return the oldest. The error says why the kernel has refused.
    pub fn plant(&mut self, program: &Program, place: Place, site: u32) -> Result<(), String> {
        let (symbol, address) = match place {
            Place::Instruction(address) => (None, address),
            Place::Entry(function) | Place::Return(function) => self.entry_of(function)?,
        };
        let at = symbol.as_deref().map_or(KprobeAt::Address(address), KprobeAt::Symbol);
        let kind = match place {
            Place::Return(_) => KprobeKind::Return,
            Place::Entry(_) | Place::Instruction(_) => KprobeKind::Instruction,
        };
        let event = self.pmu.ok_or(NO_KPROBES)?.open(at, kind).map_err(explain)?;
        let link = bpf::link_perf_event(program.0.as_fd(), event, site.into());
        self.links.insert(site, move_above_soft_limit(link.map_err(explain)?));
        Ok(())
    }

    /// Removes the probe with that site number, if there is one.
    pub fn remove(&mut self, site: u32) {
        self.links.remove(&site);
    }

    /// How to name a function's entry to the kernel: by a symbol, or else by an address. On ppc64le
    /// the kernel finds the local entry from a name, but takes an address as it is. It refuses a
    /// name that several symbols have.
    fn entry_of(&self, function: &Function) -> Result<(Option<CString>, u64), String> {
        match self.arch {
            Arch::Ppc64Le if function.has_unique_name => {
                Ok((Some(CString::new(&*function.name).map_err(|it| it.to_string())?), 0))
            }
            Arch::Ppc64Le => match local_entry::find(function.address) {
                Ok(address) => Ok((None, address)),
                Err(cause) => {
                    Err(format!("its local entry cannot be read in /proc/kcore: {cause}"))
                }
            },
            _ => Ok((None, function.address)),
        }
    }

    /// Passes on the hits so far. Each one's `snapshot` is to be read by [`Payload::of`].
    pub fn drain(&mut self, on_hit: impl FnMut(Hit)) {
        self.ring.drain(on_hit);
    }

    /// How many hits have been dropped in all, because the ring was full.
    pub fn lost(&self) -> u64 {
        self.ring.lost()
    }

    /// How many new threads could not be added to the scope, so that no probe fires in them.
    pub fn unfollowed(&self) -> u64 {
        self.ring.counters().unfollowed.load(Relaxed)
    }

    /// Whether a 32-bit program has made system calls, at which no probe fires.
    pub fn has_narrow_calls(&self) -> bool {
        self.ring.counters().narrow_calls.load(Relaxed) > 0
    }
}

impl Drop for Kprobes {
    fn drop(&mut self) {
        let links = self.links.drain().map(|(_, link)| link).chain(self.other_links.drain(..));
        LinkCloser::default().close(links.collect());
    }
}

/// Moves a descriptor above the soft limit if it can. The limit stays, as the command inherits it.
fn move_above_soft_limit(link: OwnedFd) -> OwnedFd {
    let limit = getrlimit(Resource::Nofile);
    let Some(first) = limit.current.and_then(|soft| i32::try_from(soft).ok()) else { return link };
    let raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let moved = raised.and_then(|()| rustix::io::fcntl_dupfd_cloexec(&link, first));
    // Lowering it cannot fail.
    let _ = setrlimit(Resource::Nofile, limit);
    moved.unwrap_or(link)
}

fn explain(error: io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EINVAL) => {
            "the kernel forbids probes there, or has no code there any more".into()
        }
        Some(libc::EILSEQ) => "no instruction starts there".into(),
        Some(libc::EMFILE) => "there are too many probes for the limit on open files".into(),
        _ => format!("the kernel refused the probe: {error}"),
    }
}
