//! Answers the agent's question about each module with a plan.

use super::choice::{Choice, Chosen, Wanted, choose};
use super::findings::Findings;
use super::module::Module;
use super::prototypes::{Prototypes, Signature};
use super::{HookOptions, Work};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::{LoadBias, RuntimeAddress};
use tracewright_binary::DebugSearch;
use tracewright_channel::counters::Pair;
use tracewright_channel::hooks::{action, outcome};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Finder, Identity, ModuleFile, Planted, Stubs};
use tracewright_patch::{Plan, Request};
use tracewright_recording::{Hooked, Remark, Warning, Writer};

pub struct Hook {
    pub module: usize,
    /// Its place among the module's functions.
    pub function: usize,
    pub chosen: Chosen,
    pub signature: Option<Signature>,
}

pub struct Planner {
    pub options: HookOptions,
    pub modules: Vec<Module>,
    pub hooks: Vec<Hook>,
    wanted: Vec<Wanted>,
    findings: Findings,
}

/// By its path, or else through the process that has it.
fn open(path: &Path, build_id: &[u8], pid: u64) -> Result<(Arc<ModuleFile>, PathBuf), String> {
    let identity =
        if build_id.is_empty() { Identity::Unknown } else { Identity::BuildId(build_id.into()) };
    let process = PathBuf::from(format!("/proc/{pid}"));
    let mut finder = Finder::new(DebugSearch::default(), true);
    let place = path.strip_prefix("/proc/self").map_or(path.into(), |rest| process.join(rest));
    let real = place.canonicalize().unwrap_or(place);
    let inside = process.join("root").join(path.strip_prefix("/").unwrap_or(path));
    let elsewhere = [inside, process.join("exe")].into_iter().filter(|_| !build_id.is_empty());
    finder.find(&real, &identity, elsewhere).map(|file| (file, real))
}

impl Planner {
    pub fn new(options: HookOptions) -> Self {
        let wanted = options.wishes.iter().map(|wish| {
            let actions = match wish.work {
                Work::Count => action::COUNT,
                Work::Enter => action::ENTER,
                Work::Time => action::ENTER | action::RETURN,
            };
            Wanted { wish: wish.clone(), actions, has_matched_module: false, has_matched: false }
        });
        let (wanted, (modules, hooks, findings)) = (wanted.collect(), <_>::default());
        Self { options, modules, hooks, wanted, findings }
    }

    /// No plan makes the agent ask again, with its pid.
    pub fn plan(
        &mut self,
        path: &Path,
        mut rest: Fields,
        writer: &mut Writer,
    ) -> Result<&[u8], Short> {
        let (run_as, pid, length) = (rest.text()?, rest.u64()?, rest.take(1)?[0]);
        let (file, real) = match open(path, rest.take(length.into())?, pid) {
            Ok(opened) => opened,
            Err(cause) => {
                let is_wanted = |it: &Wanted| {
                    it.wish.target.module.as_ref().is_none_or(|it| it.matches(&[path]))
                };
                if pid != 0 && self.wanted.iter().any(is_wanted) {
                    let message =
                        format!("no function is hooked in a module that cannot be read: {cause}");
                    writer.warn(Warning::new(message, "keep the file in place and readable"));
                }
                return Ok(&[]);
            }
        };
        let soname = file.binary.soname().map(PathBuf::from);
        let run_as = Some(PathBuf::from(run_as)).filter(|name| name != Path::new(""));
        let paths: Vec<_> = [real, path.into()].into_iter().chain(soname).chain(run_as).collect();
        let is_wanted_caller = self.options.callers.is_empty()
            || self.options.callers.iter().any(|pattern| pattern.matches(&paths));
        let mut module = Module::new(file, paths, is_wanted_caller);
        let (number, mut plan) = (self.modules.len(), self.hook(&module, writer));
        module.plan = plan.to_bytes(number as u32, is_wanted_caller);
        let (places, islands) =
            (std::mem::take(&mut plan.places), std::mem::take(&mut plan.islands));
        module.stubs = Arc::new(Stubs { size: plan.stubs_size(), places, islands });
        self.modules.push(module);
        Ok(&self.modules[number].plan)
    }

    fn hook(&mut self, module: &Module, writer: &mut Writer) -> Plan {
        let applies = |it: &&mut Wanted| {
            it.wish.target.module.as_ref().is_none_or(|it| it.matches(&module.paths))
        };
        let mut wanted: Vec<_> = self.wanted.iter_mut().filter(applies).collect();
        wanted.iter_mut().for_each(|wanted| wanted.has_matched_module = true);
        // The agent reads the clock there, and the stack may grow into the memory next to it.
        if wanted.is_empty() || module.path() == Path::new("[vdso]") {
            return Plan::default();
        }
        let choice = choose(module, &mut wanted).map_err(ToString::to_string).and_then(|choice| {
            let fits = self.hooks.len() + choice.chosen.len() <= Pair::MOST_FUNCTIONS as usize;
            fits.then_some(choice).ok_or("more than 1,048,576 functions match in all".into())
        });
        let Choice { chosen, refused } = choice.unwrap_or_else(|cause| {
            let message = format!("no function of {} is hooked: {cause}", module.name());
            writer.warn(Warning::new(message, "name fewer functions, or rebuild the file"));
            Choice::default()
        });
        let named =
            wanted.iter().filter_map(|wanted| wanted.wish.target.function.clone()).collect();
        self.findings.look_for_inlined(module, named, !chosen.is_empty());
        let Some(survey) = module.known_survey() else { return Plan::default() };

        let (first, mut prototypes) = (self.hooks.len(), Prototypes::new(module, &self.options));
        for (function, mut chosen) in chosen {
            if survey.reads_return_address(function) && chosen.actions & action::RETURN != 0 {
                (chosen.actions, chosen.is_entry_only) = (chosen.actions & !action::RETURN, true);
            }
            let has_values =
                self.options.string_size.is_some() && chosen.actions & action::ENTER != 0;
            let signature = has_values.then(|| prototypes.signature(function, chosen.name()));
            self.hooks.push(Hook { module: self.modules.len(), function, chosen, signature });
        }
        let as_caller = if module.is_wanted_caller { action::IS_WANTED_CALLER } else { 0 };
        let requests = self.hooks.iter().enumerate().skip(first).map(|(number, hook)| Request {
            function: hook.function,
            label: number as u32 | hook.chosen.actions | as_caller,
            capture: hook.signature.as_ref().map(|signature| &signature.capture),
        });
        let plan = Plan::new(module.functions(), survey, &requests.collect::<Vec<_>>());

        let remark = |function: &str, reason: &str| Remark {
            function: function.into(),
            reason: reason.into(),
        };
        let mut coverage =
            Hooked { path: module.path().display().to_string(), ..Hooked::default() };
        coverage
            .skipped
            .extend(refused.iter().map(|(name, refusal)| remark(name, refusal.reason())));
        for (Hook { chosen, .. }, outcome) in self.hooks[first..].iter().zip(&plan.outcomes) {
            match outcome {
                Err(refusal) => coverage.skipped.push(remark(chosen.name(), refusal.reason())),
                Ok(()) => coverage.hooked += 1,
            }
            if outcome.is_ok() && chosen.is_entry_only {
                coverage.entry_only.push(remark(chosen.name(), "it reads its own return address"));
            }
        }
        writer.describe_hooks(&coverage);
        plan
    }

    /// Takes the agent's word on a plan.
    pub fn planted(&self, mut body: Fields, writer: &mut Writer) -> Result<Option<Planted>, Short> {
        let (module, ended) = (self.modules.get(body.u64()? as usize).ok_or(Short)?, body.u64()?);
        let (start, bias) = (RuntimeAddress(body.u64()?), LoadBias(body.u64()?));
        let (cause, advice) = match ended {
            outcome::PLANTED => {
                return Ok(Some(Planted { start, bias, stubs: module.stubs.clone() }));
            }
            outcome::CODE_DIFFERS => {
                ("its code differs from its file", "remove any breakpoints and uprobes from it")
            }
            outcome::NO_ROOM => ("there is no free memory near it", "raise `ulimit -v`"),
            outcome::SHADOW_STACK => {
                ("the process has a shadow stack", "use only --count, or turn that off")
            }
            _ => (
                "a sandbox or a policy forbids changing code",
                "load it before the sandbox starts, or lift the policy",
            ),
        };
        let message =
            format!("in at least one process, no function of {} is hooked: {cause}", module.name());
        writer.warn(Warning::new(message, advice));
        Ok(None)
    }

    pub fn finish(self, writer: &mut Writer) {
        let warnings = self.findings.into_warnings(&self.wanted, &self.options, &self.modules);
        warnings.into_iter().for_each(|warning| writer.warn(warning));
    }
}
