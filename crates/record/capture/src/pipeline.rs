//! Puts items in time order, and passes them through the stages into the recording.

use crate::item::Item;
use crate::sink::Sink;
use crate::stage::{Stage, Summary};
use crate::wide::Turnover;
use tracewright_ingest::{Converter, InputRecord, Kind, TimeOrder, Timed};
use tracewright_recording::Writer;

pub struct Pipeline {
    pub order: TimeOrder<Item>,
    pub stages: Vec<Box<dyn Stage>>,
    /// The last step, which unwinds stacks and owns the writer.
    pub converter: Converter,
    /// The processes whose items are wanted, if not all are.
    pub only_pids: Option<Vec<u32>>,
    /// `None` unless a cgroup or the whole machine is recorded.
    pub turnover: Option<Turnover>,
}

impl Pipeline {
    pub fn new(converter: Converter) -> Self {
        Self {
            order: TimeOrder::default(),
            stages: Vec::new(),
            converter,
            only_pids: None,
            turnover: None,
        }
    }

    pub fn sink(&mut self) -> Sink<'_> {
        Sink::new(&mut self.order, &mut self.converter)
    }

    pub fn writer(&mut self) -> &mut Writer {
        self.converter.writer()
    }

    /// Passes on the items up to `time`. `observe` sees each before the stages do.
    pub fn advance(&mut self, time: u64, mut observe: impl FnMut(&Item, &mut Converter)) {
        let Self { order, stages, converter, only_pids, turnover } = self;
        for mut item in order.release(time) {
            if only_pids
                .as_ref()
                .zip(item.pid())
                .is_some_and(|(wanted, pid)| !wanted.contains(&pid))
            {
                continue;
            }
            if let (Some(turnover), Item::Record(record)) = (&mut *turnover, &mut item)
                && !turnover.admit(record, converter)
            {
                continue;
            }
            converter.set_time(item.time());
            observe(&item, converter);
            stages.iter_mut().for_each(|stage| stage.take(&mut item, converter));
            if let Item::Record(record) = item {
                convert(record, stages, converter);
            }
        }
        turnover.iter_mut().for_each(|turnover| turnover.catch_up(time, converter));
        stages.iter_mut().for_each(|stage| stage.catch_up(time, converter));
    }

    /// Calls `step` for each stage, in order.
    pub fn each_stage(&mut self, mut step: impl FnMut(&mut dyn Stage, &mut Converter)) {
        self.stages.iter_mut().for_each(|stage| step(&mut **stage, &mut self.converter));
    }

    pub fn finish_stages(&mut self, time: u64) -> Summary {
        let mut summary = Summary::default();
        for stage in self.stages.drain(..) {
            stage.finish(time, &mut summary, &mut self.converter);
        }
        summary
    }
}

fn convert(record: InputRecord, stages: &mut [Box<dyn Stage>], converter: &mut Converter) {
    let time = record.time;
    let pid = record.thread.pid;
    let is_exec = matches!(record.kind, Kind::Exec { .. });
    let is_exit = matches!(record.kind, Kind::Exit);
    converter.take(record);
    // Only the converter knows whether that was the process's last thread.
    if is_exec || (is_exit && !converter.is_live(pid)) {
        stages.iter_mut().for_each(|stage| stage.program_ended(time, pid, converter));
    }
}
