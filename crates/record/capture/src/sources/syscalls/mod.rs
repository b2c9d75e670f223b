//! `--syscalls`: system calls, from the kernel's tracepoints or else from the agent.
//!
//! Both send the same steps, which are entries and returns. [`threads`] pairs them into calls, [`files`]
//! knows what each descriptor stands for, and [`output`] writes the calls that are wanted.

mod call;
mod files;
mod from_kernel;
mod output;
mod paths;
mod plans;
mod stage;
mod threads;

pub use plans::SyscallOptions;

use super::source::{AgentUse, Needs, Opening, Resources, Source};
use crate::Error;
use crate::agent::Engine;
use crate::inbox::Message;
use crate::stage::Stage;
use from_kernel::KernelSteps;
use stage::SyscallStage;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Writer};
use tracewright_uprobe::Scope;
use tracewright_uprobe::syscalls::{SyscallTracer, narrow_arch};

/// Records the system calls that its options choose.
pub struct SyscallSource {
    options: SyscallOptions,
    uses_kernel: bool,
    with_stacks: bool,
    kernel: Option<KernelSteps>,
}

impl SyscallSource {
    /// It opens nothing yet.
    pub fn new(options: SyscallOptions) -> Self {
        Self { options, uses_kernel: false, with_stacks: false, kernel: None }
    }
}

/// Whether the kernel is to trace, and not the agent.
fn prefers_kernel(needs: &Needs) -> Result<bool, Diagnostic> {
    let has_agent = matches!(Arch::HOST, Arch::X86_64 | Arch::Aarch64);
    match needs.engine {
        _ if needs.is_wide => Err(Diagnostic::new(
            "--syscalls needs a command or -p",
            "for a cgroup or the whole machine, use `--kernel-event 'raw_syscalls:*'`",
        )),
        Engine::Agent if has_agent => Ok(false),
        Engine::Agent => Err(Diagnostic::new(
            format!("the agent cannot trace system calls on {}", Arch::HOST),
            "run it as root, and leave out `--engine agent`",
        )),
        Engine::Auto if has_agent => Ok(SyscallTracer::check().is_ok()),
        Engine::Auto | Engine::Kernel => SyscallTracer::check().map(|()| true),
    }
}

impl Source for SyscallSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        info.has_syscalls = true;
        info.syscall_choice = self.options.typed.clone();
        self.with_stacks = needs.agent.settings.with_stacks;
        info.has_syscall_stacks = self.with_stacks;
        match prefers_kernel(needs) {
            Ok(true) => {
                self.uses_kernel = true;
                needs.requires_perf = true;
                needs.other_kernel_stacks |= self.with_stacks;
            }
            Ok(false) => {
                let plans = self.options.plans(Arch::HOST, self.with_stacks);
                needs.agent(AgentUse::Required).syscall_plans = plans;
            }
            Err(refusal) => needs.refusal = Some(refusal),
        }
    }

    fn open(&mut self, opening: &Opening, writer: &mut Writer) -> Result<(), Error> {
        if !self.uses_kernel {
            writer.warn(Diagnostic::new(
                "the agent does not see the system calls of the loader before a program starts, of the vDSO or of \
                 generated code, nor `rt_sigreturn`",
                "as root, the kernel traces them all",
            ));
            return Ok(());
        }
        let architectures = [Arch::HOST].into_iter().chain(narrow_arch());
        let plans: Vec<_> =
            architectures.flat_map(|it| self.options.plans(it, self.with_stacks)).collect();
        let scope = match opening.running {
            [] => Scope::NextCommand,
            pids => Scope::Processes(pids.into()),
        };
        let outbox = opening.outbox.clone();
        let tracer = SyscallTracer::start(scope, &plans, opening.processes, move || {
            _ = outbox.send(Message::Hurry)
        })?;
        self.kernel = Some(KernelSteps::new(tracer));
        Ok(())
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        Some(Box::new(SyscallStage::new(self.options, self.with_stacks, self.kernel, resources)))
    }
}
