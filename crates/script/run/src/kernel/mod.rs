//! Probes in the kernel's functions. Their hits come straight from the kernel's ring, and wait here
//! until the script has reached their time.

mod calls;
mod hit;
mod install;
mod point;
mod values;

pub use point::KernelPoint;

use super::processes::Processes;
use crate::console::Output;
use calls::{Call, Calls};
use hit::{KernelHit, QueuedHit};
use std::collections::VecDeque;
use std::sync::Arc;
use tracewright_capture::monotonic_now;
use tracewright_diagnostic::Diagnostic;
use tracewright_script::{EntryValues, Probe, Runner};
use tracewright_uprobe::kprobes::{Integer, Kprobes, THREAD_END};

/// How long after its time stamp a hit may still be on its way into the ring.
pub const IN_FLIGHT: u64 = 20_000_000;

/// In place of a site's number: hits were lost here.
const GAP: u32 = u32::MAX;

/// One probe of the script, at one place.
struct Site {
    /// The probe's index in the script.
    index: usize,
    probe: Arc<Probe>,
    place: point::Match,
    is_return: bool,
    /// None if its type is not known, or is no integer.
    result: Option<Integer>,
}

pub struct KernelProbes {
    /// The script's time 0, on `CLOCK_MONOTONIC`.
    pub start: u64,
    kprobes: Kprobes,
    sites: Vec<Site>,
    /// In order of time.
    waiting: VecDeque<QueuedHit>,
    /// Every hit up to this time has left the ring.
    collected: u64,
    lost: u64,
    calls: Calls,
}

/// The number by which a hit says which site it came from, and whether from its return.
fn site_number(site: usize, is_at_exit: bool) -> u32 {
    2 * site as u32 + u32::from(is_at_exit)
}

impl KernelProbes {
    fn new(kprobes: Kprobes, sites: Vec<Site>) -> Self {
        Self {
            start: 0,
            kprobes,
            sites,
            waiting: VecDeque::new(),
            collected: 0,
            lost: 0,
            calls: Calls::default(),
        }
    }

    pub fn elapsed(&self) -> u64 {
        monotonic_now() - self.start
    }

    /// Runs the handlers of the hits up to the script's `time`, and the timers between them.
    pub fn fire_until(&mut self, time: u64, runner: &mut Runner<Output>, processes: &Processes) {
        let until = self.start.saturating_add(time);
        // Only then, so that a slow script loses hits in the ring and does not fill the memory.
        if until > self.collected && !runner.has_stopped() {
            self.collect();
        }
        while let Some(queued) =
            self.waiting.pop_front_if(|it| it.time <= until && !runner.has_stopped())
        {
            self.fire(queued, runner, processes);
        }
    }

    fn collect(&mut self) {
        self.collected = monotonic_now().saturating_sub(IN_FLIGHT);
        let before = self.waiting.len();
        self.kprobes.drain(|hit, name| {
            self.waiting.push_back(QueuedHit {
                time: hit.time,
                site: hit.site,
                pid: hit.pid,
                tid: hit.tid,
                name: String::from_utf8_lossy(name).into(),
                snapshot: hit.snapshot.into(),
            });
        });
        let lost = self.kprobes.lost();
        if std::mem::replace(&mut self.lost, lost) != lost {
            // The ring was full until the drain began, so the gap is after these hits.
            let time = self.waiting.back().map_or(0, |it| it.time);
            self.waiting.push_back(QueuedHit { time, site: GAP, ..QueuedHit::default() });
        }
        if self.waiting.len() > before {
            self.waiting.make_contiguous().sort_by_key(|it| it.time);
        }
    }

    fn fire(&mut self, queued: QueuedHit, runner: &mut Runner<Output>, processes: &Processes) {
        let (number, is_at_exit) = match queued.site {
            GAP => return self.calls.forget(),
            THREAD_END => return self.calls.end_thread(queued.tid),
            site => (site as usize / 2, site % 2 == 1),
        };
        let site = &self.sites[number];
        let stack_pointer = queued.stack_pointer();
        let hit = KernelHit {
            queued: &queued,
            time: queued.time.saturating_sub(self.start),
            parent: processes.parent_of(queued.pid),
            site,
            is_at_exit,
            entry: &queued.snapshot,
            kernel_start: self.kprobes.kernel_start(),
        };
        runner.advance(hit.time);
        let call =
            is_at_exit.then(|| self.calls.leave(queued.tid, number, stack_pointer)).flatten();
        let mut values = EntryValues::default();
        match call {
            _ if site.is_return && !is_at_exit => {
                runner.enter(site.index, &mut values, &hit);
                let call = Call { site: number, stack_pointer, snapshot: queued.snapshot, values };
                self.calls.enter(queued.tid, call);
            }
            // Not every probe was in place yet.
            _ if queued.time < self.start => {}
            Some(call) => {
                runner.fire(site.index, &call.values, &KernelHit { entry: &call.snapshot, ..hit })
            }
            None if is_at_exit && !site.probe.arguments.is_empty() => runner.miss_entry(site.index),
            None => runner.fire(site.index, &values, &hit),
        }
    }

    pub fn final_warnings(&self) -> Vec<Diagnostic> {
        let counts = [
            (
                self.lost,
                "hits in the kernel were lost",
                "the script's results lack them; probe less, or read fewer strings",
            ),
            (
                self.calls.missed,
                "returns from kernel functions were missed",
                "the kernel follows only a few calls of a function at once, and some calls never return",
            ),
            (
                self.kprobes.unfollowed(),
                "new threads were not followed in the kernel",
                "the script's results lack their hits",
            ),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        counts
            .map(|(count, what, advice)| Diagnostic::new(format!("{count} {what}"), advice))
            .collect()
    }
}
