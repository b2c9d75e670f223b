//! Compares walked stacks with the recorder's unwinding of their copies, which is their oracle.

use tracewright_diagnostic::Diagnostic;
use tracewright_recording::StackId;

const VARIABLE: &str = "TRACEWRIGHT_CHECK_WALKS";

/// Whether each stack that is walked is also to be copied.
pub fn is_wanted() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

#[derive(Default)]
pub struct WalkCheck {
    checked: u64,
    differing: u64,
}

impl WalkCheck {
    pub fn compare(&mut self, one: StackId, other: StackId) {
        self.checked += 1;
        self.differing += u64::from(one != other);
    }

    /// The outcome of the comparisons, if there were any. `stacks` says which they were.
    pub fn outcome(&self, stacks: &str) -> Option<Diagnostic> {
        let Self { checked, differing } = *self;
        (checked > 0).then(|| {
            Diagnostic::new(
                format!("{differing} of {checked} {stacks} differ from their copies"),
                format!("unset {VARIABLE} to record at full speed"),
            )
        })
    }
}
