//! Finds, in a module's file, what the agent needs to take in its LTTng tracepoints early.

use std::collections::BTreeSet;
use std::path::Path;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_channel::lttng::PlanStep;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::Fields;

#[derive(Default)]
pub struct Planner {
    stripped: BTreeSet<String>,
    too_old: BTreeSet<String>,
}

impl Planner {
    /// None for a module with no LTTng tracepoints, and for one whose file is out of our reach.
    /// That one is left to register itself.
    pub fn plan(&mut self, path: &Path, mut rest: Fields) -> Option<Vec<u8>> {
        let length = *rest.take(1).ok()?.first()?;
        let build_id = rest.take(length.into()).ok()?;
        let binary = Binary::open(path).ok()?;
        if binary.build_id().map_or(&[][..], |id| &id.0) != build_id {
            return None;
        }
        let found = binary.lttng(&DebugSearch::default())?;
        let name = path.file_name()?.to_string_lossy().into_owned();
        if found.is_before_2_13 {
            self.too_old.insert(name);
            return None;
        } else if found.is_stripped {
            self.stripped.insert(name);
        }
        let providers = found.providers.iter().map(|it| PlanStep::Provider { address: it.0 });
        let tracepoints =
            found.table.map(|(address, count)| PlanStep::Tracepoints { address: address.0, count });
        let constructors =
            found.constructors.iter().map(|it| PlanStep::Constructor { address: it.0 });
        let steps = providers
            .chain(tracepoints)
            .chain(found.uses_text_events.then_some(PlanStep::TextEvents))
            .chain(constructors);
        Some(steps.flat_map(PlanStep::encode).flat_map(u64::to_ne_bytes).collect())
    }

    /// A stripped module matters only if some of LTTng's events were asked for.
    pub fn into_warnings(self, has_lttng_events: bool) -> impl Iterator<Item = Diagnostic> {
        let list = |names: BTreeSet<String>| {
            Some(Vec::from_iter(names).join(", ")).filter(|list| !list.is_empty())
        };
        let stripped = list(self.stripped).filter(|_| has_lttng_events).map(|names| {
            Diagnostic::new(
                format!("events from the earliest constructors may be missing, as these are stripped: {names}"),
                "keep their symbol tables, or install their debug files",
            )
        });
        let too_old = list(self.too_old).map(|names| {
            let message =
                format!("the tracepoints of LTTng-UST before version 2.13 stay off, in {names}");
            Diagnostic::new(message, "build against LTTng-UST 2.13 or later")
        });
        stripped.into_iter().chain(too_old)
    }
}
