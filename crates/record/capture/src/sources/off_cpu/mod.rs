//! `--off-cpu`: where threads sleep or wait for a CPU.

mod first_sleeps;
mod switches;
mod wakers;

use super::kernel_stacks::KernelStacks;
use super::source::{AgentUse, Needs, Opening, PerfAccess, Resources, Source};
use crate::Error;
use crate::inbox::Message;
use crate::stage::Stage;
use first_sleeps::FirstSleeps;
use switches::Switches;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Writer};
use tracewright_uprobe::Scope;
use tracewright_uprobe::wake_ups::WakeUpTracer;
use wakers::Wakers;

/// With this variable set, wakers are left out, so that a benchmark can tell what they cost.
const NO_WAKERS: &str = "TRACEWRIGHT_NO_WAKERS";

/// Records sleeps and preemptions, from the kernel's context switches, and who ends each sleep.
#[derive(Default)]
pub struct OffCpuSource {
    /// The user has not asked for it, so a recording goes without if perf events are denied.
    is_optional: bool,
    traces_wakers: bool,
    tracer: Option<WakeUpTracer>,
}

impl OffCpuSource {
    /// One that records only where it may.
    pub fn optional() -> Self {
        Self { is_optional: true, ..Self::default() }
    }
}

impl Source for OffCpuSource {
    fn request(&mut self, needs: &mut Needs, _: &mut Info) {
        self.traces_wakers = WakeUpTracer::is_supported() && std::env::var_os(NO_WAKERS).is_none();
        needs.context_switches = true;
        // A process that enters a cgroup from elsewhere is not in the tracer's scope.
        needs.wake_ups = !self.traces_wakers || needs.is_wide;
        needs.requires_perf |= !self.is_optional;
    }

    fn adapt(&mut self, perf: Result<PerfAccess, &Diagnostic>, needs: &mut Needs, info: &mut Info) {
        self.traces_wakers &= perf.is_ok();
        let Ok(perf) = perf else { return };
        info.has_off_cpu = true;
        info.has_wakers = self.traces_wakers;
        info.has_wake_ups = perf.sees_wake_ups || self.traces_wakers;
        // A switch happens in the kernel, so only who may sample there gets its stack.
        if !perf.sees_kernel && !needs.is_wide {
            needs.agent(AgentUse::Optional).watches_sleeps = true;
        }
    }

    fn open(&mut self, opening: &Opening, writer: &mut Writer) -> Result<(), Error> {
        if !self.traces_wakers {
            return Ok(());
        }
        let scope = match opening.running {
            _ if opening.is_whole_machine => Scope::System,
            [] => Scope::NextCommand,
            pids => Scope::Processes(pids.into()),
        };
        let outbox = opening.outbox.clone();
        match WakeUpTracer::start(scope, opening.processes, move || _ = outbox.send(Message::Hurry))
        {
            Ok(tracer) => self.tracer = Some(tracer),
            Err(cause) => writer.warn(cause.prefixed("no wake-up is recorded, as ")),
        }
        Ok(())
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        let sees_kernel = resources.totals.as_ref()?.sees_kernel;
        let wakers = self.tracer.map(|tracer| Wakers::new(tracer, resources.only_pids()));
        let rules =
            resources.totals.as_ref().and_then(|it| Some(it.walker.as_ref()?.rules.clone()));
        let stacks = KernelStacks::new(rules);
        // Only a process that the user has named is ever stopped.
        let first_sleeps = FirstSleeps::read(resources.running, !resources.is_wide);
        Some(Box::new(Switches::new(
            resources.info.sample_period,
            sees_kernel,
            stacks,
            first_sleeps,
            wakers,
        )))
    }
}
