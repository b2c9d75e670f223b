//! Takes records in time order, and runs the handlers that they are for.

use crate::binder::Binder;
use crate::binding::Binding;
use crate::console::{Console, Output};
use crate::entries::Entries;
use crate::fields;
use crate::hit::RecordHit;
use crate::kernel::KernelHandlers;
use crate::points::{Lifecycle, PointKind, ResolvedPoint};
use crate::processes::Processes;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_analysis::{OpenCalls, hook_warnings};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, EventTypeId, Record, Recording};
use tracewright_schema::{EventKind, Values};
use tracewright_script::{EntryValues, Runner};

/// The probes that one event type fires.
struct Handlers {
    at_event: Vec<Binding>,
    at_return: Vec<Binding>,
    /// A handler at the return looks at what the entry had.
    keeps_entry: bool,
    /// It does that, or has an `@entry()`. Otherwise no return has to be paired with its entry.
    pairs_calls: bool,
}

/// A program that runs beside the script.
pub struct LiveProgram {
    pub binder: Arc<Binder>,
    /// 0 if it is not known.
    pub parent_pid: u32,
}

/// Runs a script's handlers for records and timers, in time order.
pub struct Dispatcher {
    pub runner: Runner<Output>,
    pub time: u64,
    pub console: Console,
    /// `None` if the script has no probes in the kernel.
    pub kernel: Option<KernelHandlers>,
    resolved_points: Vec<ResolvedPoint>,
    /// By event type, from when it is first seen.
    handlers: Vec<Option<Handlers>>,
    has_matched: Vec<bool>,
    /// The open calls, each with its index in `entries`.
    calls: OpenCalls<u32>,
    entries: Entries,
    processes: Processes,
    /// `None` unless a program runs beside the script.
    binder: Option<Arc<Binder>>,
    lost: u64,
}

/// A record has only one path for its module, which on a merged /usr also goes by its old one.
fn is_in(resolved: &ResolvedPoint, path: &Path) -> bool {
    let old = Path::new("/").join(path.strip_prefix("/usr").unwrap_or(path));
    resolved.module.as_ref().is_none_or(|pattern| pattern.matches(&[path, &old]))
}

impl Dispatcher {
    /// Runs the script's `begin` probes. `program` is `None` unless one runs beside the script.
    pub fn new(
        mut runner: Runner<Output>,
        resolved_points: Vec<ResolvedPoint>,
        program: Option<LiveProgram>,
        console: Console,
    ) -> Self {
        runner.script().warnings().for_each(console.warn);
        runner.name_kernel_addresses_by(crate::kernel::symbol_at);
        runner.begin();
        let has_matched = vec![false; resolved_points.len()];
        let processes = Processes::new(program.as_ref().map_or(0, |it| it.parent_pid));
        Self {
            runner,
            time: 0,
            console,
            kernel: None,
            resolved_points,
            handlers: Vec::new(),
            has_matched,
            calls: OpenCalls::default(),
            entries: Entries::default(),
            processes,
            binder: program.map(|it| it.binder),
            lost: 0,
        }
    }

    /// Runs the timers up to `time`.
    #[inline]
    pub fn advance_to(&mut self, time: u64) {
        self.time = self.time.max(time);
        self.runner.advance(self.time);
    }

    /// The probes that name a type whose records have fields.
    fn bindings_by_name(&self, recording: &Recording, id: EventTypeId) -> Vec<Binding> {
        let definitions = &recording.definitions;
        let event = recording.definitions.event_type(id);
        let pair = definitions.pairs.iter().find(|pair| pair.function == id);
        let path =
            pair.map(|pair| definitions.module(definitions.frame(pair.entry).module).path.clone());
        let path = path.or(event.module.as_ref().map(PathBuf::from)).unwrap_or_default();
        let is_for = |resolved: &ResolvedPoint| {
            // A tracepoint has only the name of its module.
            let has_name = resolved
                .module
                .as_ref()
                .is_some_and(|it| Path::new(&it.to_string()).ends_with(&path));
            (self.binder.is_none() || resolved.in_code().is_none())
                && fields::is_named(resolved, recording, id)
                && (is_in(resolved, &path) || (!event.is_call() && has_name))
        };
        let probes = self.runner.script().probes().iter().zip(&self.resolved_points).enumerate();
        let probes = probes.filter(|(_, (probe, it))| {
            is_for(it)
                && !probe
                    .yields_to
                    .iter()
                    .any(|&it| self.has_matched[it] || is_for(&self.resolved_points[it]))
        });
        probes
            .map(|(index, (probe, resolved))| fields::bind(index, probe, resolved, event, &path))
            .collect()
    }

    #[cold]
    fn bind(&mut self, recording: &Recording, id: EventTypeId) {
        let bindings = self.binder.as_ref().and_then(|binder| binder.bindings_of(id));
        let bindings = bindings.unwrap_or_else(|| self.bindings_by_name(recording, id));
        bindings.iter().for_each(|binding| self.has_matched[binding.probe] = true);
        let event = recording.definitions.event_type(id);
        let is_timed_call = event.kind == EventKind::Call;
        let (mut at_return, at_event): (Vec<_>, _) =
            bindings.into_iter().partition(|binding| binding.is_return);
        at_return.retain(|_| is_timed_call);
        let keeps_entry = at_return.iter().any(|binding| binding.uses_entry);
        let probes = self.runner.script().probes();
        let pairs_calls = keeps_entry || at_return.iter().any(|it| probes[it.probe].uses.entry);
        self.handlers.resize_with(self.handlers.len().max(id.0 as usize + 1), || None);
        self.handlers[id.0 as usize] =
            Some(Handlers { at_event, at_return, keeps_entry, pairs_calls });
    }

    #[inline(always)]
    pub fn take(&mut self, recording: &Recording, record: &Record) -> io::Result<()> {
        self.advance_to(record.time);
        let (Body::Event { event_type, .. } | Body::Leave { event_type, .. }) = record.body else {
            self.take_lifecycle(recording, record);
            return self.console.flush(&mut self.runner);
        };
        if self.handlers.get(event_type.0 as usize).is_none_or(Option::is_none) {
            if let Some(kernel) = self.kernel.as_mut().filter(|kernel| kernel.has(event_type)) {
                // The copy is made only here, so that the hot path's record stays in registers.
                kernel.take(*record, &mut self.runner, &self.processes);
                return Ok(());
            }
            self.bind(recording, event_type);
        }
        self.take_event(recording, record, event_type);
        Ok(())
    }

    #[inline(always)]
    fn take_event(&mut self, recording: &Recording, record: &Record, event_type: EventTypeId) {
        let Self { runner, handlers, calls, entries, processes, console, .. } = self;
        let Some(handlers) = &handlers[event_type.0 as usize] else { return };
        let event = Some(recording.definitions.event_type(event_type));
        let hit = |binding, values, result, stack| RecordHit {
            recording,
            time: record.time,
            thread: record.thread,
            processes,
            binding,
            event,
            values,
            result,
            stack,
            put_value: console.put_value,
        };
        match record.body {
            Body::Event { values, stack, .. } => {
                for binding in &handlers.at_event {
                    runner.fire(
                        binding.probe,
                        EntryValues::NONE,
                        &hit(binding, values, None, stack),
                    );
                }
                if !handlers.pairs_calls {
                    return;
                }
                let (place, saved) = entries.add(handlers.at_return.len());
                if handlers.keeps_entry {
                    saved.keep(values, stack);
                }
                for (binding, kept) in handlers.at_return.iter().zip(&mut saved.of_handlers) {
                    runner.enter(binding.probe, kept, &hit(binding, values, None, stack));
                }
                calls.of(record.thread).enter(event_type, record.time, place);
            }
            Body::Leave { duration, unwound, ref result, .. } if !handlers.at_return.is_empty() => {
                let place = if handlers.pairs_calls {
                    calls.leave(record, event_type, duration)
                } else {
                    None
                };
                let returning = if unwound { &[] } else { &*handlers.at_return };
                for (index, binding) in returning.iter().enumerate() {
                    match place.map(|place| entries.at(place)) {
                        Some(it) => {
                            let values = Values { words: &it.words, data: &it.data };
                            runner.fire(
                                binding.probe,
                                &it.of_handlers[index],
                                &hit(binding, values, Some(result), it.stack),
                            );
                        }
                        None if binding.uses_entry => runner.miss_entry(binding.probe),
                        None => runner.fire(
                            binding.probe,
                            EntryValues::NONE,
                            &hit(binding, Values::default(), Some(result), None),
                        ),
                    }
                }
                place.into_iter().for_each(|place| entries.release(place));
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn take_lifecycle(&mut self, recording: &Recording, record: &Record) {
        self.processes.update(record);
        let Record { time, thread, body } = *record;
        let abandoned = self.calls.end(record).into_iter().flat_map(|thread| thread.into_open());
        abandoned.for_each(|call| self.entries.release(call.data));
        let change = match body {
            Body::Exec(_) | Body::Attach { .. } => Lifecycle::ProcessBegin,
            Body::Fork { parent } if parent.pid == thread.pid => Lifecycle::ThreadBegin,
            Body::Fork { .. } => Lifecycle::ProcessBegin,
            Body::Exit { .. } => Lifecycle::ProcessEnd,
            Body::ThreadExit => Lifecycle::ThreadEnd,
            Body::Lost { count, .. } => return self.lost = self.lost.saturating_add(count),
            _ => return,
        };
        let processes = &self.processes;
        let values = Values::default();
        for (probe, resolved) in self.resolved_points.iter().enumerate() {
            if matches!(resolved.kind, PointKind::Lifecycle(wanted) if wanted == change)
                && is_in(resolved, processes.program_of(recording, thread.pid))
            {
                let binding = &Binding {
                    probe,
                    point: self.runner.script().probes()[probe].point.to_string(),
                    ..<_>::default()
                };
                let hit = RecordHit {
                    recording,
                    time,
                    thread,
                    processes,
                    binding,
                    event: None,
                    values,
                    result: None,
                    stack: None,
                    put_value: self.console.put_value,
                };
                self.runner.fire(probe, EntryValues::NONE, &hit);
                self.has_matched[probe] = true;
            }
        }
        self.processes.remove_exited(record);
    }

    /// Warns of the probes for which a recording had nothing.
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

    /// What a live run lost or could not probe.
    pub fn final_warnings(&self, recording: &Recording) -> Vec<Diagnostic> {
        let lost = (self.lost > 0).then(|| {
            Diagnostic::new(
                format!("{} records were lost", self.lost),
                "the script's results lack them",
            )
        });
        let in_kernel = self.kernel.iter().filter_map(KernelHandlers::final_warning);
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
