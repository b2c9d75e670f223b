//! Which records a command is about, and the one pass over a recording that finds them.

use crate::during::{Stretches, lasts};
use crate::health::Tally;
use crate::metric::{WaitKinds, Weigher};
use crate::named::named_modules;
use crate::{Glob, Health, Measure, Named, Profile, ProfilesByComm, nearest};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, EventTypeId, FrameId, LockKind, Pair, Record, Recording, StackId, State, Step, Thread,
    ThreadNames, Wait,
};

/// A record has to pass each kind of selector that is given, by any one of that kind.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub pids: Vec<u32>,
    pub tids: Vec<u32>,
    pub comms: Vec<Glob>,
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// Stacks that go through such a function.
    pub functions: Vec<Glob>,
    /// Stacks that go through such a module, cut back to its innermost frame.
    pub modules: Vec<Glob>,
    /// What happened inside such calls or spans, or with only `min_duration`, inside any.
    pub during: Vec<Glob>,
    pub min_duration: Option<u64>,
    /// None for what the recording has most to say about.
    pub measure: Option<Measure>,
}

pub struct Seen<'a> {
    /// As the selectors leave it, and as it was recorded.
    pub record: &'a Record<'a>,
    pub whole: &'a Record<'a>,
    /// For a wait.
    pub wait_kind: Option<LockKind>,
    pub comm: Option<&'a Arc<str>>,
    pub is_selected: bool,
    /// It would be selected but for `--since` and `--until`.
    pub is_eligible: bool,
}

impl<'a> Seen<'a> {
    pub fn of(record: &'a Record<'a>, comm: Option<&'a Arc<str>>) -> Self {
        Self { record, whole: record, wait_kind: None, comm, is_selected: true, is_eligible: true }
    }
}

/// The part of a wait or a sleep that lies between two times.
fn clip<'a>(record: &Record<'a>, since: u64, until: u64) -> Option<Record<'a>> {
    let mut part = Record { time: record.time.min(until), ..*record };
    let (Body::Wait(Wait { duration, .. }) | Body::Stretch { duration, .. }) = &mut part.body
    else {
        return None;
    };
    *duration = part.time.checked_sub(record.time.saturating_sub(*duration).max(since))?;
    Some(part)
}

impl Selection {
    /// Shows `visitor` every record in time order, selected or not.
    pub fn visit<E>(
        &self,
        recording: &Recording,
        visitor: impl FnMut(&Seen) -> Result<(), E>,
    ) -> Result<Health, E> {
        self.visit_some(recording, true, visitor)
    }

    /// It is quicker if `visitor` need not see every timed call.
    pub fn visit_some<E>(
        &self,
        recording: &Recording,
        shows_calls: bool,
        mut visitor: impl FnMut(&Seen) -> Result<(), E>,
    ) -> Result<Health, E> {
        let (mut names, mut tally) = (ThreadNames::default(), Tally::new(recording, self));
        let stacks = self.stack_filter(recording);
        let mut threads = BTreeSet::<(Thread, Option<Arc<str>>)>::new();
        let mut current: Option<(Thread, Option<Arc<str>>, bool)> = None;
        let (since, until) = self.window().into_inner();
        let stretches = self
            .selects_stretches()
            .then(|| Stretches::find(recording, &self.during, self.min_duration.unwrap_or(0)));
        let (has_hooks, selects_times) = (recording.has_hooks(), self.selects_times());
        let callees = self.callees(recording);
        let mut any_selected = false;
        let measure = self.measure.unwrap_or(Measure::fitting(&recording.info));
        let (mut weigher, mut wait_kinds) =
            (Weigher { measure, ..Weigher::default() }, WaitKinds::default());
        let counts_locks = self.counts_locks();
        let hurries = !shows_calls && !selects_times && stacks.is_none();
        let damage = recording.visit_steps(
            #[inline(always)]
            |step| {
                let record = match (step, &current) {
                    (Step::Record(record), _) => record,
                    (Step::Calls(plain), Some((thread, comm, true))) if hurries => {
                        tally.calls.add_plain(plain, *thread, comm.as_ref(), &mut tally.events);
                        return Ok(());
                    }
                    _ => return Ok(()),
                };
                let (whole, mut record, thread) = (record, record, record.thread);
                let (mut clipped, mut trimmed, mut wait_kind) = (None, None, None);
                if selects_times && let Some(part) = clip(record, since, until) {
                    record = clipped.insert(part);
                }
                if names.update(record) || current.as_ref().is_none_or(|known| known.0 != thread) {
                    let comm = names.of(thread).cloned();
                    if self.selects_threads() {
                        threads.insert((thread, comm.clone()));
                    }
                    let matches = self.matches_thread(thread, comm.as_deref());
                    current = Some((thread, comm, matches));
                }
                let (_, comm, matches) = current.as_ref().expect("it was just set");
                let mut is_eligible = *matches;
                if selects_times {
                    // Sums have no times.
                    is_eligible &= !matches!(
                        record.body,
                        Body::Calls { .. } | Body::Stretch { state: State::Unsampled, .. }
                    ) && stretches.as_ref().is_none_or(|it| it.hold(record));
                }
                let mut is_selected = is_eligible && (since..=until).contains(&record.time);
                match record.body {
                    Body::Wait(wait) => wait_kind = Some(wait_kinds.of(recording, &wait)),
                    Body::Acquired { .. } => is_selected &= counts_locks,
                    _ => {}
                }
                if measure != Measure::Cpu && is_selected {
                    let keep = |stack: StackId| {
                        stacks.as_ref().map_or(Some(stack), |it| it[stack.0 as usize])
                    };
                    weigher.add(record, wait_kind, &names, keep);
                }
                if has_hooks && is_eligible {
                    tally.calls.add(record, comm.as_ref(), is_selected);
                }
                if let Body::Exit { status: Some(status) } = record.body {
                    tally.status = Some(status);
                }
                if let Some(stacks) = &stacks {
                    let trimmed = trimmed.insert(*record);
                    let kept = trimmed.body.stack_mut().and_then(|stack| {
                        *stack = stacks[stack.0 as usize]?;
                        Some(())
                    });
                    is_eligible &= match record.body {
                        Body::Calls { pair, .. } => {
                            callees.contains(&recording.definitions.pairs[pair.0 as usize].function)
                        }
                        Body::Event { event_type, .. } | Body::Leave { event_type, .. }
                            if callees.contains(&event_type) =>
                        {
                            true
                        }
                        _ => kept.is_some(),
                    };
                    is_selected &= is_eligible;
                    record = trimmed;
                }
                any_selected |= is_selected;
                // What was lost may have been what the selectors ask for.
                if is_selected || matches!(record.body, Body::Lost { .. }) {
                    tally.add(record, wait_kind);
                }
                visitor(&Seen {
                    record,
                    whole,
                    wait_kind,
                    comm: comm.as_ref(),
                    is_selected,
                    is_eligible,
                })
            },
        )?;
        tally.calls.finish(until.min(recording.duration()));
        let mut unmatched = self.unmatched(recording, &threads);
        if unmatched.is_empty()
            && !any_selected
            && weigher.by_comm.is_empty()
            && !self.is_everything()
        {
            let seconds = recording.duration() as f64 / 1e9;
            unmatched.push(Diagnostic::new(
                "the selectors together matched nothing",
                format!("loosen one of them; the recording is {seconds:.3}s long"),
            ));
        }
        if selects_times && recording.info.counts_calls {
            let message = "counted calls have no times, so a selection by time leaves them out";
            unmatched.push(Diagnostic::new(message, "record with --calls to select them by time"));
        }
        unmatched.extend(self.measure.and_then(|it| it.lacks_source(&recording.info)));
        let is_whole = self.is_everything() && damage.is_empty();
        let warnings = [unmatched, recording.warnings.clone(), damage.clone()].concat();
        Ok(tally.into_health(recording, warnings, damage.is_empty(), is_whole).weighed_by(weigher))
    }

    /// The measured stacks of each thread name. The recording gains those of its timed calls.
    pub fn profiles_by_comm(&self, recording: &mut Recording) -> (ProfilesByComm, Health) {
        let mut profiles = ProfilesByComm::new();
        let Ok(mut health) = self.visit_some(recording, false, |seen| {
            if let (Body::Sample { stack, weight }, true) = (seen.record.body, seen.is_selected) {
                profiles.entry(seen.comm.cloned()).or_default().add(stack, weight);
            }
            Ok::<_, Infallible>(())
        });
        if health.measure != Measure::Cpu {
            profiles = std::mem::take(&mut health.by_comm);
        } else if !health.is_sampled {
            self.add_timed_calls(recording, &mut health);
            profiles.extend(std::mem::take(&mut health.timed_by_comm));
        }
        (profiles, health)
    }

    /// Fills in the timed calls' part of what [`Selection::visit`] gave.
    pub fn add_timed_calls(&self, recording: &mut Recording, health: &mut Health) {
        let grafted = health.calls.graft(recording);
        let filter = (!grafted.is_empty()).then(|| self.stack_filter(recording)).flatten();
        for (comm, whole) in grafted {
            let mut profile = Profile::default();
            for (stack, mut weight) in whole.stacks() {
                let Some(kept) = filter.as_ref().map_or(Some(stack), |it| it[stack.0 as usize])
                else {
                    continue;
                };
                // A stack that was cut back has its callee's time, but not its calls.
                weight.samples *= u64::from(kept == stack);
                [&mut profile, &mut health.timed]
                    .into_iter()
                    .for_each(|it| it.add_weight(kept, weight));
            }
            health.timed_by_comm.push((comm, profile));
        }
        if !health.is_sampled {
            health.profile = health.timed.clone();
        }
    }

    /// A call has no stack, so `--function` and `--module` look at the function that was called.
    pub(crate) fn callees(&self, recording: &Recording) -> FxHashSet<EventTypeId> {
        let (definitions, named) = (&recording.definitions, self.named_functions(recording));
        let modules = named_modules(recording, &self.modules);
        let is_selected = |pair: &&Pair| {
            let module = definitions.frame(pair.entry).module;
            (self.functions.is_empty() || named.has_type(pair.function))
                && (self.modules.is_empty() || modules[module.0 as usize])
        };
        definitions.pairs.iter().filter(is_selected).map(|pair| pair.function).collect()
    }

    pub(crate) fn window(&self) -> RangeInclusive<u64> {
        self.since.unwrap_or(0)..=self.until.unwrap_or(u64::MAX)
    }

    pub(crate) fn selects_all_but_a_window(&self) -> bool {
        !self.selects_threads() && !self.selects_stacks() && !self.selects_stretches()
    }

    /// For what was under way as the file began, when threads have no names yet.
    pub(crate) fn selects_from_the_start(&self, thread: Thread) -> bool {
        self.matches_thread(thread, None) && !self.selects_stretches()
    }

    /// Acquisitions are counted for a process as a whole.
    pub fn counts_locks(&self) -> bool {
        self.tids.is_empty()
            && self.comms.is_empty()
            && !self.selects_times()
            && !self.selects_stacks()
    }

    /// The selectors as they would be typed, if there are any.
    pub fn flags(&self) -> Option<String> {
        fn each(flag: &str, values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
            values.into_iter().map(|value| format!("--{flag} {value}")).collect()
        }
        let time = |time: Option<u64>| time.map(|time| format!("{}s", time as f64 / 1e9));
        let flags = [
            each("only-pid", &self.pids),
            each("tid", &self.tids),
            each("comm", &self.comms),
            each("since", time(self.since)),
            each("until", time(self.until)),
            each("function", &self.functions),
            each("module", &self.modules),
            each("during", &self.during),
            each("min-duration", time(self.min_duration)),
        ];
        (!self.is_everything()).then(|| flags.concat().join(" "))
    }

    fn selects_stretches(&self) -> bool {
        !self.during.is_empty() || self.min_duration.is_some()
    }

    fn selects_times(&self) -> bool {
        self.selects_stretches() || self.since.or(self.until).is_some()
    }

    fn selects_threads(&self) -> bool {
        !(self.pids.is_empty() && self.tids.is_empty() && self.comms.is_empty())
    }

    fn selects_stacks(&self) -> bool {
        !(self.functions.is_empty() && self.modules.is_empty())
    }

    fn is_everything(&self) -> bool {
        !self.selects_threads() && !self.selects_stacks() && !self.selects_times()
    }

    fn matches_thread(&self, thread: Thread, comm: Option<&str>) -> bool {
        (self.pids.is_empty() || self.pids.contains(&thread.pid))
            && (self.tids.is_empty() || self.tids.contains(&thread.tid))
            && (self.comms.is_empty()
                || comm.is_some_and(|comm| self.comms.iter().any(|glob| glob.matches(comm))))
    }

    /// Those that `--function` names.
    pub fn named_functions(&self, recording: &Recording) -> Named {
        Named::functions(recording, &self.functions)
    }

    /// For each stack, what is kept of it.
    fn stack_filter(&self, recording: &Recording) -> Option<Vec<Option<StackId>>> {
        if !self.selects_stacks() {
            return None;
        }
        let Recording { definitions, names, .. } = recording;
        let functions = self.named_functions(recording);
        let modules = named_modules(recording, &self.modules);
        let in_function =
            |frame| names.locations(frame).iter().any(|at| functions.has_function(at.function));
        let in_module = |frame: FrameId| {
            self.modules.is_empty() || modules[definitions.frame(frame).module.0 as usize]
        };
        let mut found = Vec::<(bool, Option<StackId>)>::with_capacity(definitions.stacks.count());
        for stack in (0..definitions.stacks.count() as u32).map(StackId) {
            found.push(match definitions.stacks.split(stack) {
                None => (self.functions.is_empty(), None),
                Some((frame, caller)) => {
                    let (through, kept) = found[caller.0 as usize];
                    (
                        through || in_function(frame),
                        if in_module(frame) { Some(stack) } else { kept },
                    )
                }
            });
        }
        Some(found.into_iter().map(|(through, kept)| kept.filter(|_| through)).collect())
    }

    /// A warning for each selector that nothing in the whole recording matches.
    fn unmatched(
        &self,
        recording: &Recording,
        threads: &BTreeSet<(Thread, Option<Arc<str>>)>,
    ) -> Vec<Diagnostic> {
        let Recording { definitions, names, .. } = recording;
        let mut warnings = Vec::new();
        let mut warn = |flag: &str, typed: String, view: &str, candidates: Vec<&str>| {
            let list = format!("`tracewright report --view {view}` lists what there is");
            let advice = match nearest(&typed, candidates.into_iter()).join("`, `") {
                near if near.is_empty() => list,
                near => format!("the recording has `{near}`; {list}"),
            };
            warnings.push(Diagnostic::new(format!("`--{flag} {typed}` matched nothing"), advice));
        };
        for pid in self.pids.iter().filter(|&&pid| threads.iter().all(|(t, _)| t.pid != pid)) {
            warn("only-pid", pid.to_string(), "processes", Vec::new());
        }
        for tid in self.tids.iter().filter(|&&tid| threads.iter().all(|(t, _)| t.tid != tid)) {
            warn("tid", tid.to_string(), "threads", Vec::new());
        }
        let comms = || threads.iter().filter_map(|(_, comm)| comm.as_deref());
        for glob in self.comms.iter().filter(|glob| !comms().any(|comm| glob.matches(comm))) {
            warn("comm", glob.to_string(), "threads", comms().collect());
        }
        let types = || definitions.event_types.iter();
        let called = || types().filter(|it| it.is_call()).map(|it| it.name.as_str());
        let functions =
            || names.functions().iter().map(|function| names.string(function.name)).chain(called());
        let lasting = || types().filter(|it| lasts(it)).map(|it| it.name.as_str());
        for glob in &self.during {
            if Named::types(recording, std::slice::from_ref(glob), lasts).is_empty() {
                warn("during", glob.to_string(), "slowest", lasting().collect());
            }
        }
        for glob in &self.functions {
            if Named::functions(recording, std::slice::from_ref(glob)).is_empty() {
                warn("function", glob.to_string(), "flat", functions().collect());
            }
        }
        for glob in &self.modules {
            if !named_modules(recording, std::slice::from_ref(glob)).contains(&true) {
                let modules: Vec<_> = definitions.modules.iter().map(|m| m.name()).collect();
                warn("module", glob.to_string(), "modules", modules.iter().map(|m| &**m).collect());
            }
        }
        warnings
    }
}
