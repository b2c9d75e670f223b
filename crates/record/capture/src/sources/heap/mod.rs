//! `--heap`: allocations and frees, the program's own anonymous mappings, and its resident size.

mod blocks;
mod stage;

use super::source::{AgentUse, Needs, Resources, Source};
use crate::agent::Engine;
use crate::stage::Stage;
use stage::HeapStage;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Info;

/// The mean bytes between samples in a process that was running already.
const INTERVAL_WHEN_ATTACHED: u64 = 512 << 10;

/// Records every allocation, or samples them.
pub struct HeapSource {
    /// The mean bytes between samples, where 1 means every block. With `None`, a launched command
    /// has every block recorded, and a running process is sampled.
    pub interval: Option<u64>,
}

impl Source for HeapSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        if Arch::HOST == Arch::Arm {
            let message = format!("--heap needs the agent's hooks, which {} lacks", Arch::HOST);
            needs.refusal = Some(Diagnostic::new(
                message,
                "`--sample-on page-faults` shows what touches new memory",
            ));
        } else if needs.engine == Engine::Kernel {
            needs.refusal = Some(Diagnostic::new(
                "--heap needs the agent's hooks",
                "leave out `--engine kernel`",
            ));
        }
        let interval = self.interval.or(needs.is_attached.then_some(INTERVAL_WHEN_ATTACHED));
        info.has_heap = true;
        info.heap_interval = interval.filter(|&bytes| bytes > 1);
        let agent = needs.agent(AgentUse::Required);
        agent.watches_heap = true;
        agent.heap_interval = info.heap_interval;
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        Some(Box::new(HeapStage::new(resources)))
    }
}
