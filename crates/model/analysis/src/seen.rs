//! A record as a pass shows it to its visitor.

use crate::charge::Charge;
use crate::polls::Poll;
use std::sync::Arc;
use tracewright_recording::{LockKind, Record, Recording, Wait};

/// A record, with what the selectors made of it.
pub struct VisitedRecord<'a> {
    /// The record as the selectors leave it: cut to the selected time, and to the selected module.
    /// Its stacks are shaped.
    pub record: &'a Record<'a>,
    /// The record as it is in the file, except that its stacks are shaped.
    pub original: &'a Record<'a>,
    /// Its selected charges. They are filled in only if the pass's `Detail` asks for them.
    pub charges: &'a [Charge],
    /// What a wait was for. `None` for any other record.
    pub wait_kind: Option<LockKind>,
    /// Its thread's name at that time. `None` if the recording does not say.
    pub comm: Option<&'a Arc<str>>,
    /// The poll of an async task that it is part of.
    pub poll: Option<&'a Poll>,
    /// Whether it passes all the selectors.
    pub is_selected: bool,
    /// Whether it passes all the selectors but `--since` and `--until`.
    pub is_eligible: bool,
}

impl<'a> VisitedRecord<'a> {
    /// What the record's wait was for. Its stack may have lost the frames that show it.
    pub fn kind_of_wait(&self, recording: &Recording, wait: &Wait) -> LockKind {
        self.wait_kind.unwrap_or_else(|| recording.kind_of_wait(wait))
    }

    /// Wraps a record that comes from no pass, as selected.
    pub fn of(record: &'a Record<'a>, comm: Option<&'a Arc<str>>) -> Self {
        Self {
            record,
            original: record,
            charges: &[],
            wait_kind: None,
            comm,
            poll: None,
            is_selected: true,
            is_eligible: true,
        }
    }
}
