//! The collector of perf events: the program's processes, mappings, samples and context switches.

use crate::drain::{Batch, Drain};
use crate::inbox::Outbox;
use crate::item::Item;
use crate::perf::{OpenEvents, Sampler};
use crate::runtimes::Runtimes;
use crate::watcher::Watcher;
use crate::wide::Wide;
use crate::{Error, standby};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{InputRecord, Kind, TimeOrder, UserState};
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};

/// So many copies of stacks in one batch show that switches are filling their ring.
const CROWD_OF_COPIES: usize = 24;

pub struct PerfCollector {
    pub totals: Rc<OpenEvents>,
    /// Each with the time up to which its records have arrived.
    drains: Vec<(Drain, u64)>,
    /// Records up to this time should be converted early, since the walker learns from them.
    pub urgent_until: u64,
    /// How many lost records the rings have reported themselves.
    announced_losses: FxHashMap<LossSource, u64>,
    /// When the rings may have begun to lose records that they have not reported.
    doubts: FxHashMap<LossSource, u64>,
    /// The name of each program that has been started, but has mapped nothing yet.
    in_exec: FxHashMap<u32, String>,
}

/// What the events are opened on.
pub enum Watched<'a> {
    /// The next program that this thread launches.
    NextChild,
    /// Running processes, of which the user has named so many. The others are their descendants.
    Processes(usize),
    Wide(&'a Wide),
}

impl PerfCollector {
    /// `pids` comes to hold the processes that were running at `time`, and are watched.
    pub fn start(
        mut sampler: Sampler,
        watched: Watched,
        (pids, time): (&mut Vec<u32>, u64),
        order: &mut TimeOrder<Item>,
        outbox: &Outbox,
        writer: &mut Writer,
    ) -> Result<Self, Error> {
        let mut watcher = Watcher::new();
        watcher.runtimes = sampler.processes.clone().map(Runtimes::new);
        let totals = match watched {
            Watched::NextChild => sampler.watch_next_child()?,
            Watched::Processes(named) => {
                // Their first samples need this, and their mappings are read only once they are watched.
                watcher.find_runtimes(pids);
                let totals = sampler.watch_processes(pids, named, |it| writer.warn(it))?;
                watcher.catch_up(pids, named, time, order)?;
                totals
            }
            Watched::Wide(wide) => {
                let totals = sampler.watch_cpus(wide.scope())?;
                // Reading all processes takes long, and meanwhile nobody empties the rings.
                totals.enable(|source| source == LossSource::Processes)?;
                let survey = wide.survey();
                watcher.catch_up(&survey.pids, 0, time, order)?;
                survey.add_cgroups(time, order);
                *pids = survey.pids;
                wide.warning().into_iter().for_each(|warning| writer.warn(warning));
                totals.enable(|_| true)?;
                totals
            }
        };
        let mut watcher = Some(watcher);
        let mut drains = Vec::new();
        let mut reliefs = Vec::new();
        for (index, rings) in sampler.into_rings().enumerate() {
            let (drain, relief) = Drain::start(index, rings, watcher.take(), outbox.clone())?;
            drains.push((drain, 0));
            reliefs.push(relief);
        }
        standby::start(reliefs)?;
        Ok(Self {
            totals: Rc::new(totals),
            drains,
            urgent_until: 0,
            announced_losses: FxHashMap::default(),
            doubts: FxHashMap::default(),
            in_exec: FxHashMap::default(),
        })
    }

    pub fn take(&mut self, batch: Batch, order: &mut TimeOrder<Item>) {
        self.drains[batch.drain].1 = if batch.is_last { u64::MAX } else { batch.time };
        self.doubts.extend(batch.doubt);
        let mut copies = 0;
        for record in batch.records {
            match &record.kind {
                Kind::Lost { count, source, .. } => {
                    *self.announced_losses.entry(*source).or_default() += count;
                }
                Kind::SwitchStack(user) if matches!(user.native(), UserState::Copy { .. }) => {
                    copies += 1
                }
                _ => {}
            }
            order.push(Item::Record(record));
        }
        if copies >= CROWD_OF_COPIES && self.totals.walker.is_some() {
            self.urgent_until = batch.time;
            self.drain_now();
        }
    }

    /// Takes every record, in time order. The kernel takes our events off a process that execs a
    /// setuid program before it has mapped anything, and calls that an exit.
    pub fn observe(&mut self, InputRecord { thread, kind, .. }: &InputRecord, writer: &mut Writer) {
        match kind {
            Kind::Exec { comm } => _ = self.in_exec.insert(thread.pid, comm.clone()),
            Kind::Map(_) => _ = self.in_exec.remove(&thread.pid),
            Kind::Exit if let Some(name) = self.in_exec.remove(&thread.pid) => {
                let pid = thread.pid;
                writer.warn(Diagnostic::new(
                    format!(
                        "process {pid} (`{name}`) ran a privileged program, which was not sampled"
                    ),
                    "the kernel stops sampling at the exec of a setuid or unreadable program; \
                     run tracewright itself as that program's owner",
                ));
            }
            _ => {}
        }
    }

    /// The time up to which the rings have been emptied; the greatest there is, once stopped.
    pub fn drained(&self) -> u64 {
        self.drains.iter().map(|(_, time)| *time).min().unwrap_or(u64::MAX)
    }

    /// If so, a process that seems to be there may have ended.
    pub fn has_lost_track(&self) -> bool {
        let source = LossSource::Processes;
        self.announced(source) > 0 || self.totals.lost(source) > 0
    }

    pub fn drain_now(&self) {
        self.drains.iter().for_each(|(drain, _)| drain.wake());
    }

    pub fn stop(&self) {
        self.totals.stop();
        self.drains.iter().for_each(|(drain, _)| drain.stop());
    }

    fn announced(&self, source: LossSource) -> u64 {
        self.announced_losses.get(&source).copied().unwrap_or(0)
    }

    /// Writes the losses that no later record in their ring has reported.
    pub fn finish(self, time: u64, pid: u32, writer: &mut Writer) {
        for source in LossSource::ALL {
            if let count @ 1.. = self.totals.lost(source).saturating_sub(self.announced(source)) {
                let since = self.doubts.get(&source);
                let duration = since.map_or(0, |&since| time.saturating_sub(since));
                let body = Body::Lost { count, source, duration };
                writer.record(&Record { time, thread: Thread::main_of(pid), body });
            }
        }
    }
}
