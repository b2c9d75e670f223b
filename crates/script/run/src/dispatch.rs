//! Takes records in time order, and runs the handlers that they are for.

use crate::binder::Binder;
use crate::bound::Bound;
use crate::console::{Console, Output};
use crate::entries::Entries;
use crate::fields;
use crate::hit::RecordHit;
use crate::kernel::KernelProbes;
use crate::points::{Moment, Subject};
use crate::processes::Processes;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_analysis::{OpenCalls, hook_warnings};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, EventTypeId, PlainCall, PlainCalls, Record, Recording, Thread};
use tracewright_schema::{EventKind, Values};
use tracewright_script::{EntryValues, Runner};

struct Handlers {
    at_event: Vec<Bound>,
    at_return: Vec<Bound>,
    /// A handler at the return looks at what the entry had.
    keeps_entry: bool,
    /// It is a timed call with no values.
    is_plain: bool,
}

pub struct Dispatcher {
    pub runner: Runner<Output>,
    pub time: u64,
    pub console: Console,
    /// Their hits are merged with the records.
    pub kernel: Option<Box<KernelProbes>>,
    /// The last record's.
    thread: Thread,
    subjects: Vec<Subject>,
    /// By event type, from when it is first seen.
    handlers: Vec<Option<Handlers>>,
    has_matched: Vec<bool>,
    /// Each with its place in `entries`.
    calls: OpenCalls<u32>,
    entries: Entries,
    processes: Processes,
    /// None over a recording.
    binder: Option<Arc<Binder>>,
    lost: u64,
}

/// A record has only one path for its module, which on a merged /usr also goes by its old one.
fn is_in(subject: &Subject, path: &Path) -> bool {
    let old = Path::new("/").join(path.strip_prefix("/usr").unwrap_or(path));
    subject.module.as_ref().is_none_or(|pattern| pattern.matches(&[path, &old]))
}

impl Dispatcher {
    /// `live` also has the pid of the program's parent.
    pub fn new(
        mut runner: Runner<Output>,
        subjects: Vec<Subject>,
        live: Option<(Arc<Binder>, u32)>,
        console: Console,
    ) -> Self {
        runner.begin();
        let (has_matched, (handlers, calls)) = (vec![false; subjects.len()], <_>::default());
        let processes = Processes::new(live.as_ref().map_or(0, |it| it.1));
        Self {
            runner,
            time: 0,
            console,
            kernel: None,
            thread: Thread::default(),
            subjects,
            handlers,
            has_matched,
            calls,
            entries: Entries::default(),
            processes,
            binder: live.map(|it| it.0),
            lost: 0,
        }
    }

    #[inline]
    pub fn reach(&mut self, time: u64) {
        self.time = self.time.max(time);
        if let Some(kernel) = &mut self.kernel {
            kernel.fire_until(self.time, &mut self.runner, &self.processes);
        }
        self.runner.advance(self.time);
    }

    /// For the kernel's hits that came after the last record.
    pub fn reach_end(&mut self) {
        if let Some(kernel) = &self.kernel {
            self.reach(kernel.elapsed());
        }
    }

    /// The probes that name a type whose records have fields.
    fn bounds_by_name(&self, recording: &Recording, id: EventTypeId) -> Vec<Bound> {
        let (definitions, event) = (&recording.definitions, recording.definitions.event_type(id));
        let pair = definitions.pairs.iter().find(|pair| pair.function == id);
        let path =
            pair.map(|pair| definitions.module(definitions.frame(pair.entry).module).path.clone());
        let path = path.or(event.module.as_ref().map(PathBuf::from)).unwrap_or_default();
        let is_for = |subject: &Subject| {
            // A tracepoint has only the name of its module.
            let has_name = subject
                .module
                .as_ref()
                .is_some_and(|it| Path::new(&it.to_string()).ends_with(&path));
            (self.binder.is_none() || subject.in_code().is_none())
                && fields::is_named(subject, recording, id)
                && (is_in(subject, &path) || (!event.is_call() && has_name))
        };
        let probes = self.runner.script().probes().iter().zip(&self.subjects).enumerate();
        let probes = probes.filter(|(_, (probe, it))| {
            is_for(it)
                && !probe
                    .yields_to
                    .iter()
                    .any(|&it| self.has_matched[it] || is_for(&self.subjects[it]))
        });
        probes
            .map(|(index, (probe, subject))| fields::bind(index, probe, subject, event, &path))
            .collect()
    }

    #[cold]
    fn bind(&mut self, recording: &Recording, id: EventTypeId) {
        let bounds = self.binder.as_ref().and_then(|binder| binder.bounds_of(id));
        let bounds = bounds.unwrap_or_else(|| self.bounds_by_name(recording, id));
        bounds.iter().for_each(|bound| self.has_matched[bound.probe] = true);
        let event = recording.definitions.event_type(id);
        let is_timed_call = event.kind == EventKind::Call;
        let is_plain = is_timed_call && event.own_fields().is_empty() && event.result.is_none();
        let (mut at_return, at_event): (Vec<_>, _) =
            bounds.into_iter().partition(|bound| bound.is_return);
        at_return.retain(|_| is_timed_call);
        let keeps_entry = at_return.iter().any(|bound| bound.looks_at_entry);
        self.handlers.resize_with(self.handlers.len().max(id.0 as usize + 1), || None);
        self.handlers[id.0 as usize] =
            Some(Handlers { at_event, at_return, keeps_entry, is_plain });
    }

    pub fn take(&mut self, recording: &Recording, record: &Record) -> io::Result<()> {
        self.reach(record.time);
        self.thread = record.thread;
        let (Body::Event { event_type, .. } | Body::Leave { event_type, .. }) = record.body else {
            self.take_life(recording, record);
            return self.console.flush(&mut self.runner);
        };
        if self.handlers.get(event_type.0 as usize).is_none_or(Option::is_none) {
            self.bind(recording, event_type);
        }
        self.take_event(recording, record, event_type);
        Ok(())
    }

    /// The hot path.
    pub fn take_plain(&mut self, recording: &Recording, calls: PlainCalls) {
        let (thread, nothing) = (self.thread, Values::default());
        calls.take_while(#[inline(always)] |time, event_type, call| {
            if !matches!(self.handlers.get(event_type.0 as usize), Some(Some(it)) if it.is_plain) {
                return false;
            }
            self.reach(time);
            match call {
                PlainCall::Enter { .. } => {
                    let body = Body::Event { event_type, values: nothing, stack: None };
                    self.take_event(recording, &Record { time, thread, body }, event_type);
                }
                PlainCall::Leave { duration } => {
                    let body = Body::Leave { event_type, duration, unwound: false, result: nothing };
                    self.take_event(recording, &Record { time, thread, body }, event_type);
                }
            }
            true
        });
    }

    #[inline(always)]
    fn take_event(&mut self, recording: &Recording, record: &Record, event_type: EventTypeId) {
        let Self { runner, handlers, calls, entries, processes, console, .. } = self;
        let Some(handlers) = &handlers[event_type.0 as usize] else { return };
        let event = Some(recording.definitions.event_type(event_type));
        let hit = |bound, values, result, stack| RecordHit {
            recording,
            time: record.time,
            thread: record.thread,
            processes,
            bound,
            event,
            values,
            result,
            stack,
            put_value: console.put_value,
        };
        match record.body {
            Body::Event { values, stack, .. } => {
                for bound in &handlers.at_event {
                    runner.fire(
                        bound.probe,
                        &EntryValues::default(),
                        &hit(bound, values, None, stack),
                    );
                }
                if handlers.at_return.is_empty() {
                    return;
                }
                let (place, entered) = entries.add(handlers.at_return.len());
                if handlers.keeps_entry {
                    entered.keep(values, stack);
                }
                for (bound, kept) in handlers.at_return.iter().zip(&mut entered.of_handlers) {
                    runner.enter(bound.probe, kept, &hit(bound, values, None, stack));
                }
                calls.of(record.thread).enter(event_type, record.time, place);
            }
            Body::Leave { duration, unwound, result, .. } if !handlers.at_return.is_empty() => {
                let (place, returning) = (
                    calls.leave(record, event_type, duration),
                    if unwound { &[] } else { &*handlers.at_return },
                );
                for (index, bound) in returning.iter().enumerate() {
                    match place.map(|place| entries.at(place)) {
                        Some(it) => {
                            let values = Values { words: &it.words, data: &it.data };
                            runner.fire(
                                bound.probe,
                                &it.of_handlers[index],
                                &hit(bound, values, Some(result), it.stack),
                            );
                        }
                        None if bound.looks_at_entry => runner.miss_entry(bound.probe),
                        None => runner.fire(
                            bound.probe,
                            &EntryValues::default(),
                            &hit(bound, Values::default(), Some(result), None),
                        ),
                    }
                }
                place.into_iter().for_each(|place| entries.release(place));
            }
            _ => {}
        }
    }

    fn take_life(&mut self, recording: &Recording, record: &Record) {
        self.processes.update(record);
        let Record { time, thread, body } = *record;
        if !self.calls.leaves_orphans(record) {
            let abandoned =
                self.calls.end(record).into_iter().flat_map(|thread| thread.into_open());
            abandoned.for_each(|call| self.entries.release(call.about));
        }
        let moment = match body {
            Body::Exec(_) | Body::Attach { .. } => (false, false),
            Body::Fork { parent } => (parent.pid == thread.pid, false),
            Body::Exit { .. } => (false, true),
            Body::ThreadExit => (true, true),
            Body::Lost { count, .. } => return self.lost = self.lost.saturating_add(count),
            _ => return,
        };
        let (processes, values) = (&self.processes, Values::default());
        for (probe, subject) in self.subjects.iter().enumerate() {
            if matches!(subject.moment, Moment::Life { of_thread, is_end } if (of_thread, is_end) == moment)
                && is_in(subject, processes.program_of(recording, thread.pid))
            {
                let bound = &Bound {
                    probe,
                    point: self.runner.script().probes()[probe].point.to_string(),
                    ..<_>::default()
                };
                let hit = RecordHit {
                    recording,
                    time,
                    thread,
                    processes,
                    bound,
                    event: None,
                    values,
                    result: None,
                    stack: None,
                    put_value: self.console.put_value,
                };
                self.runner.fire(probe, &EntryValues::default(), &hit);
                self.has_matched[probe] = true;
            }
        }
        self.processes.remove_exited(record);
    }

    /// For a recording, which may lack what a probe asks for.
    pub fn unmatched(&self) -> Vec<Diagnostic> {
        let probes = self.runner.script().probes().iter().zip(&self.has_matched);
        let unmatched =
            probes.filter(|(probe, has_matched)| !**has_matched && !probe.point.is_optional);
        let advice = "record functions with `--calls TARGET --args`, and tracepoints with `-e`";
        unmatched
            .map(|(probe, _)| {
                Diagnostic::new(format!("the recording has nothing for `{}`", probe.point), advice)
            })
            .collect()
    }

    /// For a live run.
    pub fn shortcomings(&self, recording: &Recording) -> Vec<Diagnostic> {
        let lost = (self.lost > 0).then(|| {
            Diagnostic::new(
                format!("{} records were lost", self.lost),
                "the script's results lack them",
            )
        });
        let in_kernel = self.kernel.iter().flat_map(|kernel| kernel.shortcomings());
        recording
            .warnings
            .iter()
            .cloned()
            .chain(hook_warnings(recording))
            .chain(lost)
            .chain(in_kernel)
            .collect()
    }
}
