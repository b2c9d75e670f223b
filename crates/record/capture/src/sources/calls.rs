//! `--count` and `--calls`, and a script's probes in code. Calls are paired on each thread as they
//! are read, so they need no stage.

use super::source::{AgentUse, Needs, Source};
use crate::agent::{Detail, HookOptions, ProbeAction};
use tracewright_recording::Info;

/// Counts or times the functions that its options choose.
pub struct CallSource(pub HookOptions);

impl Source for CallSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        let options = std::mem::take(&mut self.0);
        info.counts_calls = options.has(ProbeAction::Count);
        info.times_calls = options.has(ProbeAction::Time);
        info.has_arguments = matches!(options.detail, Detail::Arguments(_));
        info.min_duration = Some(options.min_duration).filter(|&duration| duration > 0);
        // A script knows its probes by their places in the list, so other sources' come after them.
        let hooks = &mut needs.agent(AgentUse::Required).hooks;
        let others = std::mem::replace(hooks, options).requests;
        hooks.requests.extend(others);
    }
}
