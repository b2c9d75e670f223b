//! `--off-cpu`: where threads sleep or wait for a CPU.

mod first_sleeps;
mod switches;

use super::kernel_stacks::KernelStacks;
use super::source::{AgentUse, Needs, PerfAccess, Resources, Source};
use crate::stage::Stage;
use first_sleeps::FirstSleeps;
use switches::Switches;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Info;

/// Records sleeps and preemptions, from the kernel's context switches.
pub struct OffCpuSource;

impl Source for OffCpuSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        info.has_off_cpu = true;
        needs.context_switches = true;
        needs.requires_perf = true;
    }

    fn adapt(&mut self, perf: Result<PerfAccess, &Diagnostic>, needs: &mut Needs, info: &mut Info) {
        let Ok(perf) = perf else { return };
        info.has_wake_ups = perf.sees_wake_ups;
        // A switch happens in the kernel, so only who may sample there gets its stack.
        if !perf.sees_kernel && !needs.is_wide {
            needs.agent(AgentUse::Optional).watches_sleeps = true;
        }
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        let sees_kernel = resources.totals.as_ref().is_some_and(|totals| totals.sees_kernel);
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
        )))
    }
}
