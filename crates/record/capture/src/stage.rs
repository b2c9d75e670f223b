//! A step of the pipeline, between the collectors and the recording.

use crate::control::Status;
use crate::item::Item;
use tracewright_ingest::Converter;

/// What stages have found by the end, for the command's summary.
#[derive(Default)]
pub struct Summary {
    /// All the CPU time that the program used while it was sampled, in nanoseconds.
    pub cpu_time: Option<u64>,
}

/// Sees every item in time order, before the converter does, and writes records of its own. Times are
/// nanoseconds on `CLOCK_MONOTONIC`. Every method does nothing by default.
pub trait Stage {
    /// The recording of a process that was running already begins now.
    fn attached(&mut self) {}

    /// It may leave something in the item for the stages after it.
    fn take(&mut self, _item: &mut Item, _converter: &mut Converter) {}

    /// All items up to `time` have been taken. A stage with an input of its own reads it as far.
    fn catch_up(&mut self, _time: u64, _converter: &mut Converter) {}

    /// The process has exited, or has replaced its program.
    fn program_ended(&mut self, _time: u64, _pid: u32, _converter: &mut Converter) {}

    /// Runs once in each turn of the session's loop.
    fn poll(&mut self) {}

    /// Writes what has only been counted so far, so that it survives the recorder.
    fn write_counts(&mut self, _time: u64, _converter: &mut Converter) {}

    /// Writes what it holds back in the hope of learning more, since a file ends here.
    fn write_held_back(&mut self, _converter: &mut Converter) {}

    /// The next file of a rotation begins now, and gets what it has to know of the earlier ones.
    fn begin_file(&mut self, _time: u64, _converter: &mut Converter) {}

    /// Adds to the answer for `tracewright control status`.
    fn add_status(&self, _time: u64, _status: &mut Status, _converter: &mut Converter) {}

    /// The collectors are about to stop. Items still follow.
    fn stop(&mut self, _has_program_ended: bool) {}

    /// Writes the last records, and its warnings.
    fn finish(self: Box<Self>, _time: u64, _summary: &mut Summary, _converter: &mut Converter) {}
}
