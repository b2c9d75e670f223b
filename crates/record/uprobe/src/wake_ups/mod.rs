//! Traces who wakes the threads of a scope, with a BPF program at the raw tracepoint `sched_waking`.
//!
//! That tracepoint fires in the waker. But an interrupt borrows whatever thread is on its CPU, so other programs
//! keep track of those.

mod interrupts;
mod program;

use crate::kernel_fields::KernelFields;
use crate::poller::RingPoller;
use crate::records::StackPart;
use crate::ring::{Hit, Ring};
use crate::scope::{Filter, Scope};
use crate::syscalls::SyscallTracer;
use crate::{ProcessTable, WalkRules, refusal};
use interrupts::Interrupts;
use program::Environment;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::{bpf, procfs};

const RING_BYTES: u32 = 8 << 20;

/// What has woken a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The hit's thread, which is in the scope. Its stack follows.
    Thread = 0,
    /// An interrupt.
    Interrupt = 1,
    /// A thread outside the scope.
    Outside = 2,
}

/// What one record of the ring holds.
pub enum WakeUpRecord<'a> {
    /// The thread with this id has been woken.
    Woken(u32, Cause),
    /// A part of the stack at which the hit's thread has last woken another.
    Stack(StackPart<'a>),
}

/// The programs of one recording, and the ring that they write to. Dropping it removes them.
pub struct WakeUpTracer {
    link: Option<OwnedFd>,
    _interrupts: Interrupts,
    _poller: RingPoller,
    _filter: Filter,
    ring: Ring,
    /// `None` unless the kernel walks stacks.
    pub rules: Option<Rc<WalkRules>>,
}

impl WakeUpTracer {
    /// Whether it can be started. That takes root, Linux 5.15 with BTF, 64 bits and the first pid namespace.
    pub fn is_supported() -> bool {
        usize::BITS == 64
            && procfs::nested_pid_namespace().is_none()
            && SyscallTracer::check().is_ok()
            && KernelFields::of_this_kernel().is_some()
    }

    /// Starts tracing. `wake` is called on another thread when the ring is a quarter full.
    pub fn start(
        scope: Scope,
        processes: Option<&ProcessTable>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, Diagnostic> {
        let kernel = KernelFields::of_this_kernel().ok_or(std::io::ErrorKind::Unsupported.into());
        let kernel = &kernel.map_err(refusal::of_bpf)?;
        let ring = Ring::new(RING_BYTES).map_err(refusal::of_bpf)?;
        let filter = Filter::start(scope, Arch::HOST, ring.maps(), size_of::<u64>())?;
        let poller =
            RingPoller::start(ring.maps(), Arc::new(wake)).map_err(refusal::of_resources)?;
        let rules = WalkRules::IS_SUPPORTED.then(WalkRules::new);
        let rules = rules.transpose().map_err(refusal::of_bpf)?;
        let interrupts = Interrupts::follow().map_err(refusal::of_bpf)?;
        let environment = Environment {
            filter: &filter,
            maps: ring.maps(),
            kernel,
            interrupts: &interrupts,
            rules: rules.as_ref().map(|rules| &rules.map),
            processes,
        };
        // A kernel before 5.17 refuses the code for extras.
        let program = program::load(&environment)
            .or_else(|_| program::load(&Environment { processes: None, ..environment }));
        let link = program.and_then(|it| bpf::attach_raw_tracepoint(it.as_fd(), c"sched_waking"));
        Ok(Self {
            link: Some(link.map_err(refusal::of_bpf)?),
            _interrupts: interrupts,
            _poller: poller,
            _filter: filter,
            ring,
            rules: rules.map(Rc::new),
        })
    }

    /// Passes on the records up to `time`, each thread's in order.
    #[inline]
    pub fn drain_until(&mut self, time: u64, mut take: impl FnMut(&Hit, WakeUpRecord)) {
        self.ring.drain_until(time, |hit| match (StackPart::of(&hit), hit.snapshot) {
            (Some(part), _) => take(&hit, WakeUpRecord::Stack(part)),
            (None, &[a, b, c, d, cause, ..]) => {
                let cause = [Cause::Thread, Cause::Interrupt, Cause::Outside][usize::from(cause)];
                take(&hit, WakeUpRecord::Woken(u32::from_le_bytes([a, b, c, d]), cause));
            }
            (None, _) => unreachable!("the program writes whole records"),
        });
    }

    /// Traces no more wake-ups. Those so far can still be drained.
    pub fn stop(&mut self) {
        self.link = None;
    }

    /// How many records have been dropped in all, because the ring was full.
    pub fn lost(&self) -> u64 {
        self.ring.lost()
    }
}
