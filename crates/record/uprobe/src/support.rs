//! What this kernel offers, and whether we may use it.

use crate::bpf::assembler::Assembler;
use crate::registers;
use crate::settings::Settings;
use rustix::thread::CapabilitySet;
use std::os::fd::AsFd;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::bpf::{self, LinkKind, ProgramKind, Uprobe};
use tracewright_kernel::perf::UprobePmu;
use tracewright_kernel::procfs::{Namespace, nested_pid_namespace};

/// The features of uprobes that we will use.
#[derive(Clone, Copy)]
pub struct Support {
    pub arch: Arch,
    pub pmu: UprobePmu,
    pub has_multi_links: bool,
    pub can_page_in: bool,
    /// Our pid namespace, or `None` if that is the initial one, whose ids BPF knows for every
    /// process.
    pub namespace: Option<Namespace>,
}

impl Support {
    pub fn find(settings: Settings) -> Result<Self, Diagnostic> {
        let arch = check_requirements("kernel probes")?;
        let version = kernel_version();
        let pmu = UprobePmu::find().ok_or_else(|| {
            let advice = "mount /sys, or use a kernel built with CONFIG_UPROBE_EVENTS";
            Diagnostic::new("this kernel shows no uprobes", advice)
        })?;
        let namespace = nested_pid_namespace();

        let mut empty = Assembler::default();
        empty.exit();
        let empty = empty.assemble();
        let load = |link, is_sleepable| {
            bpf::load_program(&empty, ProgramKind::Probe { link, is_sleepable })
        };
        load(LinkKind::PerfEvent, false).map_err(crate::refusal::of_bpf)?;
        let can_page_in = settings.paging_in && load(LinkKind::PerfEvent, true).is_ok();
        // Before Linux 6.10, a multi-link fires only in a single thread. A kernel that has them at
        // all refuses a folder with EBADF.
        let has_multi_links = settings.multi_links
            && version >= (6, 10)
            && load(LinkKind::UprobeMulti, can_page_in)
                .and_then(|program| {
                    let places = [Uprobe::default()];
                    bpf::link_uprobe_multi(program.as_fd(), c"/", &places, std::process::id())
                })
                .is_err_and(|error| error.raw_os_error() == Some(libc::EBADF));
        Ok(Self { arch, pmu, has_multi_links, can_page_in, namespace })
    }
}

/// Checks what every kind of probe needs, and returns our architecture. `what` names the kind in
/// messages.
pub fn check_requirements(what: &str) -> Result<Arch, Diagnostic> {
    let arch = registers::HOST.ok_or_else(|| {
        let advice = "use x86-64, aarch64, 32-bit ARM or ppc64le";
        Diagnostic::new(format!("{what} do not support this architecture"), advice)
    })?;
    let capabilities = rustix::thread::capabilities(None);
    if !capabilities.is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN)) {
        let advice = "run it with sudo; a container needs CAP_SYS_ADMIN and CAP_SYS_PTRACE";
        return Err(Diagnostic::new(format!("{what} need root"), advice));
    }
    let version @ (major, minor) = kernel_version();
    if version < (5, 15) {
        let message = format!("Linux {major}.{minor} is too old for {what}");
        return Err(Diagnostic::new(message, "use Linux 5.15 or later"));
    }
    Ok(arch)
}

/// The major and the minor version.
fn kernel_version() -> (u32, u32) {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
