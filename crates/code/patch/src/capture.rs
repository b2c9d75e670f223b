//! What the agent does at a probe, besides reporting the hit.

use tracewright_channel::hooks;
use tracewright_channel::steps::Step;

/// What the agent does at one hook: an entry, a return or a point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// The fetch program to run.
    pub steps: Vec<Step>,
    /// Whether the thread then waits until the script has handled the hit.
    pub waits: bool,
}

/// What the agent does for one probe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Capture {
    /// What it does at a function's entry, or at a point inside a function.
    pub entry: Task,
    /// What it does as the function returns.
    pub exit: Task,
}

impl Capture {
    /// Whether there is nothing to fetch, and no need to wait.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.entry.steps.iter().chain(&self.exit.steps)
    }

    pub(crate) fn header(&self) -> [u8; size_of::<hooks::Capture>()] {
        let Self { entry, exit } = self;
        let [before, after] = [entry, exit].map(|task| task.steps.len() as u8);
        [before, after, entry.waits.into(), exit.waits.into(), 0, 0, 0, 0]
    }
}
