//! Puts together who waited, for how long and for whom, from records in time order.

mod deadlock;
mod holders;
mod locks;
mod names;
mod queue;
mod shared;
mod switches;
mod told;

pub use shared::SharedMemory;

use locks::Contention;
use switches::Switches;
use told::Told;
use tracewright_channel::locks::{Locks, step};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, KernelRecord, Kind};
use tracewright_recording::Info;

pub struct Waits {
    contention: Option<Contention>,
    switches: Option<Switches>,
}

impl Waits {
    pub fn new(info: &Info, locks: Option<&'static Locks>, sees_kernel: bool) -> Self {
        Self {
            contention: locks.filter(|_| info.has_locks).map(Contention::new),
            switches: info.has_off_cpu.then(|| Switches::new(info.sample_period, sees_kernel)),
        }
    }

    /// Takes every record, and passes it on to the converter.
    pub fn take(&mut self, record: KernelRecord, converter: &mut Converter) {
        let (time, thread) = (record.time, record.thread);
        if let Kind::Waiting { step, body, shared } = &record.kind {
            // The program may have written over it, of which the channel's reader has told.
            let Ok(mut told) = Told::read(*step, body, *shared) else { return };
            let stack =
                self.contention.as_mut().and_then(|it| it.take(time, thread, &told, converter));
            match (&mut self.switches, *step) {
                (Some(switches), step::WAIT | step::CALL) => {
                    let function = (*step == step::CALL).then_some(told.address);
                    switches.enter_call(thread, stack, told.stack.take(), function)
                }
                (Some(switches), step::DONE | step::RETURN) => switches.leave_call(thread),
                _ => {}
            }
            return;
        }
        self.switches.iter_mut().for_each(|it| it.take(&record, converter));
        let (is_exec, is_exit) =
            (matches!(record.kind, Kind::Exec { .. }), matches!(record.kind, Kind::Exit));
        if let Some(contention) = &mut self.contention {
            match record.kind {
                Kind::Fork { parent } => contention.fork(time, thread, parent),
                Kind::Exit => contention.end_thread(time, thread, converter),
                _ => {}
            }
        }
        converter.take(record);
        if is_exec || (is_exit && !converter.is_live(thread.pid)) {
            self.contention.iter_mut().for_each(|it| it.end_process(time, thread.pid, converter));
        }
    }

    pub fn deadlocks(&self, time: u64, converter: &mut Converter) -> Vec<Diagnostic> {
        self.contention.iter().flat_map(|it| it.describe_deadlocks(time, converter)).collect()
    }

    /// Writes the acquisitions that so far have only been counted.
    pub fn write_counts(&mut self, time: u64, converter: &mut Converter) {
        self.contention.iter_mut().for_each(|it| it.write_counts(time, converter.writer()));
    }

    /// Writes the waits that were given up, though their holders are not known yet.
    pub fn write_abandoned(&mut self, converter: &mut Converter) {
        self.contention.iter_mut().for_each(|it| it.write_departed(|_| true, converter.writer()));
    }

    pub fn finish(self, time: u64, converter: &mut Converter) {
        self.contention.into_iter().for_each(|it| it.finish(time, converter));
        self.switches.into_iter().for_each(|it| it.finish(time, converter.writer()));
    }
}
