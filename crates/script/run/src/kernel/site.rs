//! A probe at a place in the kernel.

use super::point::Match;
use super::target::Target;
use super::values::Plan;
use std::sync::Arc;
use tracewright_script::Probe;

/// One probe of the script, at one place.
pub struct Site {
    /// The probe's index in the script.
    pub index: usize,
    pub probe: Arc<Probe>,
    pub place: Match,
    pub is_return: bool,
    pub plan: Plan,
}

impl Site {
    /// Whether it has a probe at the entry too, whose hits are paired with those at the return.
    pub fn awaits_return(&self) -> bool {
        self.is_return && self.plan.entry.is_some()
    }

    pub fn is_syscall(&self) -> bool {
        matches!(self.place.target, Target::Syscall(_))
    }
}
