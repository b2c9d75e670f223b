//! `--cpu`: samples of stacks, by perf events where they are allowed, or else by the agent's timers.

mod perf_sampling;
mod short_threads;
mod timers;
mod unsampled;

use super::source::{AgentUse, Needs, PerfAccess, Resources, Source};
use crate::agent::{Engine, TimerPeriods};
use crate::stage::Stage;
use perf_sampling::PerfSampling;
use timers::TimerSampling;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Info;

/// Samples each thread's stack while it runs.
pub struct CpuSource {
    frequency: u32,
    /// None if perf events take the samples.
    timers: Option<TimerPeriods>,
    /// Why perf events were not used, unless the timers were asked for.
    denial: Option<Diagnostic>,
}

impl CpuSource {
    /// Takes `frequency` samples for each second of a thread's CPU time.
    pub fn new(frequency: u32) -> Self {
        Self { frequency, timers: None, denial: None }
    }
}

impl Source for CpuSource {
    fn request(&mut self, needs: &mut Needs, _: &mut Info) {
        needs.sample_frequency = (needs.engine != Engine::Agent).then_some(self.frequency);
        needs.requires_perf |= needs.engine == Engine::Kernel;
    }

    fn adapt(&mut self, perf: Result<PerfAccess, &Diagnostic>, needs: &mut Needs, info: &mut Info) {
        let may_choose = needs.engine == Engine::Auto && !needs.is_wide;
        let cause = match perf {
            _ if needs.engine == Engine::Agent => "`--engine agent` was given".into(),
            Ok(perf) if !perf.reads_python && may_choose && (needs.agent_can_read_python)() => {
                needs.sample_frequency = None;
                "only root's perf events can read Python's frames".into()
            }
            Ok(perf) => return info.sample_period = perf.sample_period,
            Err(denial) => self.denial.insert(denial.clone()).message.clone(),
        };
        let periods = *self.timers.insert(timers::periods(self.frequency));
        info.sample_period = Some(periods.between);
        info.timer_cause = Some(cause);
        needs.agent(AgentUse::Required).timers = Some(periods);
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        Some(match self.timers {
            Some(periods) => Box::new(TimerSampling::new(periods, self.denial, resources)),
            None => Box::new(PerfSampling::new(resources)?),
        })
    }
}
