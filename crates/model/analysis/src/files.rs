//! What system calls have done to each file.

use crate::seen::VisitedRecord;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, Recording, SyscallEnd};
use tracewright_sort::SharedSort;
use tracewright_syscalls::{Kind, Outcome};

/// Stands for the files of descriptors whose origin was not seen.
const UNKNOWN: &str = "[unknown]";

/// The sums for one file.
#[derive(Clone, Copy, Default)]
pub struct FileTotals {
    /// How many calls have named it.
    pub calls: u64,
    /// How many of those have failed.
    pub errors: u64,
    /// How often it was opened by its path.
    pub opens: u64,
    /// The bytes that calls have read from it.
    pub read_bytes: u64,
    /// The bytes that calls have written to it.
    pub written_bytes: u64,
    /// The bytes that were mapped, of which any number may have been used.
    pub mapped_bytes: u64,
    /// The time in those calls, in nanoseconds.
    pub time: u64,
}

/// Adds up the selected system calls of a pass by file.
#[derive(Default)]
pub struct FileTable {
    files: FxHashMap<String, FileTotals>,
    has_asynchronous_io: bool,
}

impl FileTable {
    fn totals(&mut self, path: &str) -> &mut FileTotals {
        if !self.files.contains_key(path) {
            self.files.insert(path.into(), FileTotals::default());
        }
        self.files.get_mut(path).expect("it is there by now")
    }

    /// Takes every record of a pass.
    #[inline]
    pub fn add(&mut self, recording: &Recording, seen: &VisitedRecord) {
        let Body::Syscall(record) = seen.record.body else { return };
        if !seen.is_selected || record.end == SyscallEnd::Blocked {
            return;
        }
        let call = record.call(&recording.definitions);
        let signature = call.signature;
        self.has_asynchronous_io |=
            matches!(signature.name, "io_uring_setup" | "io_uring_enter" | "io_submit");
        let bytes = call.result.map_or(0, |result| result.max(0).cast_unsigned());
        let moves_bytes =
            matches!(signature.outcome, Outcome::Read | Outcome::Written | Outcome::Copied);
        let add = |sum: &mut u64, amount: u64| *sum = sum.saturating_add(amount);
        if signature.outcome == Outcome::Copied && bytes > 0 {
            add(&mut self.totals(record.destination().unwrap_or(UNKNOWN)).written_bytes, bytes);
        }
        let Some(path) = record.path().or((moves_bytes && bytes > 0).then_some(UNKNOWN)) else {
            return;
        };
        let totals = self.totals(path);
        totals.calls += 1;
        add(&mut totals.time, record.duration().unwrap_or(0));
        match signature.outcome {
            _ if call.error().is_some() => totals.errors += 1,
            _ if call.result.is_none() => {}
            Outcome::Read | Outcome::Copied => add(&mut totals.read_bytes, bytes),
            Outcome::Written => add(&mut totals.written_bytes, bytes),
            Outcome::Descriptor if signature.parameters.iter().any(|it| it.kind == Kind::Path) => {
                totals.opens += 1
            }
            Outcome::Address => add(&mut totals.mapped_bytes, call.registers[1]),
            _ => {}
        }
    }

    /// Says what the sums leave out.
    pub fn warnings(&self, recording: &Recording) -> Vec<Diagnostic> {
        let asynchronous = self.has_asynchronous_io.then(|| {
            Diagnostic::new(
                "the program used io_uring or Linux AIO, whose bytes are not in these sums",
                "`--kernel-event 'io_uring:*'` records io_uring's requests",
            )
        });
        let unknown = self.files.contains_key(UNKNOWN).then(|| {
            Diagnostic::new(
                format!("`{UNKNOWN}` stands for descriptors whose origin was not seen"),
                "they came over a socket or from an ioctl, or the calls that made them were lost",
            )
        });
        let partial = recording.info.syscall_choice.as_ref().map(|choice| {
            Diagnostic::new(
                format!("the sums have only the calls of `{choice}`"),
                "record with a plain --syscalls",
            )
        });
        [asynchronous, unknown, partial].into_iter().flatten().collect()
    }

    /// The files, with the one that took the most time first.
    pub fn into_rows(self) -> Vec<(String, FileTotals)> {
        let mut rows: Vec<_> = self.files.into_iter().collect();
        rows.shared_sort_by(|a, b| (Reverse(a.1.time), &a.0).cmp(&(Reverse(b.1.time), &b.0)));
        rows
    }
}
