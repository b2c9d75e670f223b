//! `--kernel-event`: each hit of the kernel's tracepoints, with its fields.

use super::source::{Needs, Opening, Resources, Source};
use crate::Error;
use crate::filtering::Candidate;
use crate::item::Item;
use crate::stage::Stage;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tracewright_diagnostic::Diagnostic;
use tracewright_filter::Filter;
use tracewright_ingest::{Converter, InputRecord, Kind, SampledEvent, TracepointFormat};
use tracewright_kernel::perf::{Attributes, Event, TYPE_TRACEPOINT, Target, Tracepoint, flag};
use tracewright_kernel::procfs;
use tracewright_pattern::{Glob, nearest};
use tracewright_recording::{EventTypeId, Info, Writer};
use tracewright_schema::{EventType, Values};

const NEEDS_ROOT: &str = "run it with sudo; a container needs CAP_SYS_ADMIN";

/// The kernel's tracepoints that match any of the patterns, and none of those that start with `!`.
/// It fails if we may not see them, or a pattern matches none.
pub fn kernel_events(
    patterns: &[String],
) -> Result<Vec<(EventType, TracepointFormat)>, Diagnostic> {
    let names = Tracepoint::names().map_err(|cause| {
        Diagnostic::new(format!("the kernel's tracepoints need root: tracefs: {cause}"), NEEDS_ROOT)
    })?;
    let mut chosen = BTreeSet::new();
    let mut left_out = BTreeSet::new();
    for typed in patterns {
        let pattern = typed.trim().trim_start_matches('!');
        let glob = Glob::from(pattern);
        let is_named =
            |name: &&String| glob.matches(name) || name.split(':').nth(1) == Some(pattern);
        if !names.iter().any(|name| is_named(&name)) {
            let advice = match nearest(pattern, names.iter().map(String::as_str)) {
                near if near.is_empty() => "`tracewright list kernel` shows them all".into(),
                near => format!("near names: {}", near.join(", ")),
            };
            return Err(Diagnostic::new(
                format!("`{pattern}` matches no tracepoint of the kernel"),
                advice,
            ));
        }
        let set = if typed.trim().starts_with('!') { &mut left_out } else { &mut chosen };
        set.extend(names.iter().filter(is_named));
    }
    let describe = |name: &&String| {
        let format = TracepointFormat::parse(&Tracepoint::find(&name.replace(':', "/"))?.format)?;
        Some((format.event_type((*name).clone()), format))
    };
    Ok(chosen.difference(&left_out).filter_map(describe).collect())
}

struct KernelEvent {
    event_type: EventType,
    format: TracepointFormat,
    /// It is empty if every hit is wanted.
    filter: Vec<u8>,
}

/// Records the hits of the kernel's tracepoints in the recorded threads.
pub struct KernelEventSource {
    events: Vec<KernelEvent>,
    /// Each event's index and its type in the recording, by the kernel's id.
    known: FxHashMap<u64, (usize, EventTypeId)>,
    warnings: Vec<Diagnostic>,
    /// They stay open, since closing a tracepoint's last event is slow.
    trials: Vec<Event>,
    with_stacks: bool,
    /// Each thread's name, for filters.
    comms: FxHashMap<u32, String>,
}

impl KernelEventSource {
    /// Finds the tracepoints, as [`kernel_events`] does. One that `filter` does not fit stays off.
    pub fn new(patterns: &[String], filter: Option<&Filter>) -> Result<Self, Diagnostic> {
        let mut events = Vec::new();
        let mut misfits = Vec::new();
        for (event_type, format) in kernel_events(patterns)? {
            match filter.map_or(Ok(Vec::new()), |filter| filter.compile(&event_type)) {
                Ok(filter) => events.push(KernelEvent { event_type, format, filter }),
                Err(cause) => misfits.push((event_type.name, cause)),
            }
        }
        let others = match misfits.len() {
            0 | 1 => String::new(),
            count => format!(", with {} more", count - 1),
        };
        let misfit = misfits.into_iter().next();
        let misfit =
            misfit.map(|(name, cause)| cause.prefixed(&format!("`{name}` stays off{others}: ")));
        if let Some(cause) = misfit.clone().filter(|_| events.is_empty()) {
            return Err(cause);
        }
        Ok(Self {
            events,
            known: FxHashMap::default(),
            warnings: misfit.into_iter().collect(),
            trials: Vec::new(),
            with_stacks: false,
            comms: FxHashMap::default(),
        })
    }

    fn follow_names(&mut self, InputRecord { thread, kind, .. }: &InputRecord) {
        let comm = match kind {
            Kind::Exec { comm } | Kind::Attach { comm, .. } | Kind::Rename { comm } => {
                Some(comm.clone())
            }
            Kind::Fork { parent } => self.comms.get(&parent.tid).cloned(),
            Kind::Exit => return drop(self.comms.remove(&thread.tid)),
            _ => None,
        };
        self.comms.extend(comm.map(|comm| (thread.tid, comm)));
    }
}

impl Source for KernelEventSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        let cpu = procfs::online_cpus().map_or(0, |cpus| cpus[0]);
        self.events.retain(|KernelEvent { event_type, format, .. }| {
            let plain = Attributes::software(format.id, flag::DISABLED);
            let attributes = Attributes { kind: TYPE_TRACEPOINT, sample_period: 1, ..plain };
            let opened = Event::open(&attributes, Target::OwnThreadOnCpu(cpu));
            let refused = opened.map(|trial| self.trials.push(trial)).err().map(|cause| {
                let message =
                    format!("the kernel does not let `{}` be recorded: {cause}", event_type.name);
                Diagnostic::new(message, NEEDS_ROOT)
            });
            refused.map(|warning| self.warnings.push(warning)).is_none()
        });
        if self.events.is_empty() {
            needs.refusal = self.warnings.pop();
        }
        info.has_tracepoints = true;
        needs.kernel_events = self.events.iter().map(|it| it.format.id).collect();
        needs.requires_perf = true;
        self.with_stacks = needs.agent.settings.with_stacks;
    }

    fn open(&mut self, _: &Opening, writer: &mut Writer) -> Result<(), Error> {
        for (index, event) in self.events.iter().enumerate() {
            self.known.insert(event.format.id, (index, writer.add_event_type(&event.event_type)));
        }
        self.warnings.drain(..).for_each(|warning| writer.warn(warning));
        Ok(())
    }

    fn start(self: Box<Self>, _: &Resources) -> Option<Box<dyn Stage>> {
        Some(self)
    }
}

impl Stage for KernelEventSource {
    fn take(&mut self, item: &mut Item, _: &mut Converter) {
        let Item::Record(record) = item else { return };
        let Kind::Tracepoint(sample) = &mut record.kind else { return self.follow_names(record) };
        let id = sample.raw.first_chunk().map(|&id| u64::from(u16::from_ne_bytes(id)));
        let Some(&(index, event_type)) = id.and_then(|id| self.known.get(&id)) else { return };
        let KernelEvent { format, filter, .. } = &self.events[index];
        let Some((words, data)) = format.decode(&sample.raw) else { return };
        let candidate = Candidate {
            values: Values { words: &words, data: &data },
            thread: record.thread,
            comm: self.comms.get(&record.thread.tid).map_or("", |comm| comm),
        };
        if filter.is_empty() || tracewright_filter::accepts(filter, &candidate) {
            let sample = std::mem::take(&mut **sample);
            let event =
                SampledEvent { event_type, words, data, has_stack: self.with_stacks, sample };
            record.kind = Kind::SampledEvent(Box::new(event));
        }
    }
}
