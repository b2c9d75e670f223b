//! Which records a command is about, and the one pass over a recording that finds them.

use crate::health::Tally;
use crate::{Glob, Health, nearest};
use std::collections::BTreeSet;
use std::sync::Arc;
use tracewright_recording::{
    Body, FrameId, FunctionId, Record, Recording, StackId, Thread, ThreadNames, Warning,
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
}

pub struct Seen<'a> {
    pub record: &'a Record<'a>,
    pub comm: Option<&'a Arc<str>>,
    pub is_selected: bool,
}

impl Selection {
    /// Shows `visitor` every record in time order, selected or not.
    pub fn visit<E>(
        &self,
        recording: &Recording,
        mut visitor: impl FnMut(&Seen) -> Result<(), E>,
    ) -> Result<Health, E> {
        let (mut names, mut tally) = (ThreadNames::default(), Tally::new(recording));
        let stacks = self.stack_filter(recording);
        let mut threads = BTreeSet::<(Thread, Option<Arc<str>>)>::new();
        let mut current: Option<(Thread, Option<Arc<str>>, bool)> = None;
        let (since, until) = (self.since.unwrap_or(0), self.until.unwrap_or(u64::MAX));
        let mut any_selected = false;
        let damage = recording.visit(|record| {
            let (mut record, thread, mut trimmed) = (record, record.thread, None);
            if names.update(record) || current.as_ref().is_none_or(|known| known.0 != thread) {
                let comm = names.of(thread).cloned();
                if self.selects_threads() {
                    threads.insert((thread, comm.clone()));
                }
                let matches = self.matches_thread(thread, comm.as_deref());
                current = Some((thread, comm, matches));
            }
            let (_, comm, matches) = current.as_ref().expect("it was just set");
            let mut is_selected = *matches && (since..=until).contains(&record.time);
            if let Some(stacks) = &stacks {
                let trimmed = trimmed.insert(*record);
                let kept = trimmed.body.stack_mut().and_then(|stack| {
                    *stack = stacks[stack.0 as usize]?;
                    Some(())
                });
                is_selected &= kept.is_some();
                record = trimmed;
            }
            any_selected |= is_selected;
            // What was lost may have been what the selectors ask for.
            if is_selected || matches!(record.body, Body::Lost { .. }) {
                tally.add(record);
            }
            visitor(&Seen { record, comm: comm.as_ref(), is_selected })
        })?;
        let mut unmatched = self.unmatched(recording, &threads);
        if unmatched.is_empty() && !any_selected && !self.is_everything() {
            let seconds = recording.duration() as f64 / 1e9;
            unmatched.push(Warning::new(
                "the selectors together matched nothing",
                format!("loosen one of them; the recording is {seconds:.3}s long"),
            ));
        }
        let is_whole = self.is_everything() && damage.is_empty();
        let warnings = [unmatched, recording.warnings.clone(), damage.clone()].concat();
        Ok(tally.into_health(recording, warnings, damage.is_empty(), is_whole))
    }

    fn selects_threads(&self) -> bool {
        !(self.pids.is_empty() && self.tids.is_empty() && self.comms.is_empty())
    }

    fn selects_stacks(&self) -> bool {
        !(self.functions.is_empty() && self.modules.is_empty())
    }

    fn is_everything(&self) -> bool {
        !self.selects_threads() && !self.selects_stacks() && self.since.or(self.until).is_none()
    }

    fn matches_thread(&self, thread: Thread, comm: Option<&str>) -> bool {
        (self.pids.is_empty() || self.pids.contains(&thread.pid))
            && (self.tids.is_empty() || self.tids.contains(&thread.tid))
            && (self.comms.is_empty()
                || comm.is_some_and(|comm| self.comms.iter().any(|glob| glob.matches(comm))))
    }

    /// For each function, whether `--function` names it.
    pub fn named_functions(&self, recording: &Recording) -> Vec<bool> {
        let names = &recording.names;
        let is_named = |name| self.functions.iter().any(|glob| glob.matches_function(name));
        names.functions().iter().map(|function| is_named(names.string(function.name))).collect()
    }

    /// For each stack, what is kept of it.
    fn stack_filter(&self, recording: &Recording) -> Option<Vec<Option<StackId>>> {
        if !self.selects_stacks() {
            return None;
        }
        let Recording { definitions, names, .. } = recording;
        let functions = self.named_functions(recording);
        let modules = definitions.modules.iter();
        let modules: Vec<_> = modules
            .map(|module| self.modules.iter().any(|glob| glob.matches_module(&module.path)))
            .collect();
        let is_named = |FunctionId(function)| functions[function as usize];
        let in_function = |frame| names.locations(frame).iter().any(|at| is_named(at.function));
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
    ) -> Vec<Warning> {
        let Recording { definitions, names, .. } = recording;
        let mut warnings = Vec::new();
        let mut warn = |flag: &str, typed: String, view: &str, candidates: Vec<&str>| {
            let list = format!("`tracewright report --view {view}` lists what there is");
            let advice = match nearest(&typed, candidates.into_iter()).join("`, `") {
                near if near.is_empty() => list,
                near => format!("the recording has `{near}`; {list}"),
            };
            warnings.push(Warning::new(format!("`--{flag} {typed}` matched nothing"), advice));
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
        let functions = || names.functions().iter().map(|function| names.string(function.name));
        for glob in &self.functions {
            if !functions().any(|name| glob.matches_function(name)) {
                warn("function", glob.to_string(), "flat", functions().collect());
            }
        }
        for glob in &self.modules {
            if !definitions.modules.iter().any(|module| glob.matches_module(&module.path)) {
                let modules: Vec<_> = definitions.modules.iter().map(|m| m.name()).collect();
                warn("module", glob.to_string(), "modules", modules.iter().map(|m| &**m).collect());
            }
        }
        warnings
    }
}
