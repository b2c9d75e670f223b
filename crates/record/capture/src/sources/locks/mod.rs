//! `--locks`: who waited for which lock, and who held it meanwhile.

mod contention;
mod deadlock;
mod gil;
mod holders;
mod names;
mod queue;

use super::source::{AgentUse, Needs, Resources, Source};
use crate::agent::{Engine, ProbeRequest};
use crate::stage::Stage;
use contention::Contention;
use tracewright_recording::Info;

/// Records contention for locks.
pub struct LockSource;

impl Source for LockSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        info.has_locks = true;
        // Only the agent's own hooks can note a lock. In a running process it plants them all.
        let has_agent_hooks = needs.engine != Engine::Kernel || needs.is_attached;
        let agent = needs.agent(AgentUse::Required);
        agent.watches_locks = true;
        if has_agent_hooks {
            agent.hooks.requests.extend(ProbeRequest::for_parking_lot());
        }
    }

    fn start(self: Box<Self>, resources: &Resources) -> Option<Box<dyn Stage>> {
        Some(Box::new(Contention::new(resources.locks?)))
    }
}
