//! Probes in the kernel: where a script has them, and running their handlers.

mod hit;
mod install;
mod point;
mod site;
mod syscall;
mod target;
mod types;
mod values;

pub use install::InstalledProbes;
pub use point::KernelPoint;

use super::processes::Processes;
use crate::console::Output;
use hit::KernelHit;
use rustc_hash::FxHashMap;
use site::Site;
use tracewright_analysis::OpenCalls;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, EventTypeId, Record};
use tracewright_schema::Values;
use tracewright_script::{EntryValues, KernelSymbol, Runner};
use tracewright_uprobe::kprobes::{self, Payload, SymbolAt};

pub fn symbol_at(address: u64) -> Option<KernelSymbol> {
    let SymbolAt { name, module, offset, size } = kprobes::symbol_at(address)?;
    Some(KernelSymbol { name, module, offset, size })
}

/// What a handler at a return may need of the call's entry.
struct SavedEntry {
    snapshot: Vec<u8>,
    values: EntryValues,
}

/// Runs the handlers of a script's kprobes, for the records of their source.
pub struct KernelHandlers {
    sites: FxHashMap<EventTypeId, Site>,
    kernel_start: u64,
    calls: OpenCalls<SavedEntry>,
    missed_returns: u64,
}

fn payload(values: Values<'_>) -> Payload<'_> {
    Payload::of(values.words.first().and_then(|&word| values.bytes(word)).unwrap_or_default())
}

impl KernelHandlers {
    pub fn has(&self, event_type: EventTypeId) -> bool {
        self.sites.contains_key(&event_type)
    }

    /// Takes an event or a return, of a type that it [has](Self::has).
    pub fn take(&mut self, record: Record, runner: &mut Runner<Output>, processes: &Processes) {
        let (Body::Event { event_type, values, .. }
        | Body::Leave { event_type, result: values, .. }) = record.body
        else {
            return;
        };
        let site = &self.sites[&event_type];
        let Payload { comm, snapshot } = payload(values);
        let hit = KernelHit {
            time: record.time,
            thread: record.thread,
            comm: &String::from_utf8_lossy(comm),
            parent: processes.parent_of(record.thread.pid),
            site,
            is_at_exit: matches!(record.body, Body::Leave { .. }),
            snapshot,
            entry: snapshot,
            kernel_start: self.kernel_start,
        };
        // Hits from before the start have the time 0. Not every probe was in place then.
        let has_begun = record.time > 0;
        let mut values = EntryValues::default();
        let Body::Leave { duration, unwound, .. } = record.body else {
            if site.awaits_return() {
                runner.enter(site.index, &mut values, &hit);
                let saved = SavedEntry { snapshot: snapshot.into(), values };
                self.calls.of(record.thread).enter(event_type, record.time, saved);
            } else if has_begun {
                runner.fire(site.index, &values, &hit);
            }
            return;
        };
        let entry = self.calls.leave(&record, event_type, duration);
        // The exits of threads outside the program are not recorded.
        self.calls.forget_if_idle(record.thread);
        match entry {
            _ if !has_begun => {}
            // A system call such as `exit` has no return to miss.
            _ if unwound => self.missed_returns += u64::from(!site.is_syscall()),
            Some(entry) => {
                runner.fire(site.index, &entry.values, &KernelHit { entry: &entry.snapshot, ..hit })
            }
            None if !site.probe.arguments.is_empty()
                || site.probe.needs.iter().any(crate::limits::is_from_entry) =>
            {
                runner.miss_entry(site.index)
            }
            None => runner.fire(site.index, &values, &hit),
        }
    }

    pub fn final_warning(&self) -> Option<Diagnostic> {
        let missed = self.missed_returns;
        (missed > 0).then(|| {
            Diagnostic::new(
                format!("{missed} returns from kernel functions were missed"),
                "the kernel follows only a few calls of a function at once, and some calls never return",
            )
        })
    }
}
