//! `-e`: tracepoints, LTTng events and USDT marks. They need no stage, since they are written as
//! they are read.

use super::source::{AgentUse, Needs, Source};
use crate::agent::EventOptions;
use tracewright_recording::Info;

/// Records the tracepoints that its options choose.
pub struct EventSource(pub EventOptions);

impl Source for EventSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        info.has_tracepoints = !self.0.is_empty();
        needs.agent(AgentUse::Required).events = std::mem::take(&mut self.0);
    }
}
