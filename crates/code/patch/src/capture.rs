//! What the agent does at a probe, beyond telling of it.

use tracewright_channel::hooks;
use tracewright_channel::steps::Step;

/// For one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    pub steps: Vec<Step>,
    /// The thread waits until the script has had its turn.
    pub waits: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Capture {
    /// Also for a point inside a function.
    pub entry: Task,
    pub exit: Task,
}

impl Capture {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.entry.steps.iter().chain(&self.exit.steps)
    }

    pub(crate) fn heading(&self) -> [u8; size_of::<hooks::Capture>()] {
        let Self { entry, exit } = self;
        let [before, after] = [entry, exit].map(|task| task.steps.len() as u8);
        [before, after, entry.waits.into(), exit.waits.into(), 0, 0, 0, 0]
    }
}
