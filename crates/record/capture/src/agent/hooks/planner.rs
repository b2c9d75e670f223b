//! Keeps the modules that processes load, and answers the agent's question about each with a plan.

use super::kernel::Kernel;
use super::missed_targets::{self, MissedTargets};
use super::module::Module;
use super::planting::Planned;
use super::probes::{Hook, PointHook, ProbeBuilder};
use super::sites::{Progress, Sites};
use super::tasks::TaskHooks;
use super::{Engine, HookOptions, ProbeAction, ProbeRequest};
use crate::agent::Rule;
use crate::procfs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::{LoadBias, RuntimeAddress};
use tracewright_binary::{Binary, Mark};
use tracewright_channel::body::{HookOutcome, Hooked};
use tracewright_channel::counters::Pair;
use tracewright_channel::syscalls::CallPlan;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{ModuleFile, Planted};
use tracewright_recording::Writer;
use tracewright_schema::EventType;

/// Their marks would come with every program, so a wildcard for the provider leaves them out.
const RUNTIMES: [&str; 6] = ["libc", "libm", "libpthread", "rtld", "libgcc", "libstdcxx"];

/// With one of these marks on, Ruby 3.1 uses a class's name that it has freed, and may crash.
fn crashes_program(module: &Module, mark: &Mark) -> bool {
    let name = module.name();
    let version = name.strip_prefix("libruby").and_then(|rest| rest.split_once(".so."));
    mark.provider == "ruby"
        && matches!(mark.name.as_str(), "cmethod__entry" | "cmethod__return")
        && version.is_some_and(|(_, version)| version.split('.').take(2).eq(["3", "1"]))
}

/// What the rules make of a USDT mark.
enum MarkChoice {
    On,
    Off,
    /// A wildcard matches it, but it has to be named exactly. The warning says why.
    LeftOut(Diagnostic),
}

/// The agent stands in front of functions with such names too, but leaves no frame there.
const JUMPED_TO: [&str; 6] = ["prctl", "exec", "spawn", "longjmp", "vfork", "clone"];

pub struct Planner {
    pub options: HookOptions,
    pub modules: Vec<Module>,
    pub hooks: Vec<Hook>,
    pub points: Vec<PointHook>,
    pub kernel: Kernel,
    /// The USDT marks that were not planted, until they are registered as tracepoints.
    pub idle_marks: Vec<EventType>,
    /// What the agent does at each system call. It is empty if it traces none.
    pub syscall_plans: Vec<CallPlan>,
    pub hooks_allocators: bool,
    /// `None` unless tasks are recorded.
    pub tasks: Option<TaskHooks>,
    /// The plan of each module. It is `None` for one that is only known as a caller.
    plans: Vec<Option<Planned>>,
    /// Marks that these turn on are recorded as tracepoints.
    rules: Vec<Rule>,
    progress: Vec<Progress>,
    missed_targets: MissedTargets,
}

fn real_path(file: &ModuleFile) -> PathBuf {
    file.binary.path().canonicalize().unwrap_or(file.binary.path().into())
}

impl HookOptions {
    /// Matches the requests against one file before the program starts. Returns the index of each
    /// request for that file that matches nothing, with a warning.
    pub fn match_before_start(&mut self, path: &Path) -> Result<Vec<(usize, Diagnostic)>, String> {
        let (file, real) = Module::open(path, &[], 0)?;
        let module = Module::new(file, real, &self.requests);
        let mut progress = vec![Progress::default(); self.requests.len()];
        let sites = Sites::find(&module, self, &mut progress)?;
        ProbeBuilder { module: &module, number: 0, options: self, is_for_kernel: false }
            .probes(sites);
        let missed = self.missed(&progress).filter(|(_, request)| module.is_for(request));
        let missed = missed
            .map(|(index, request)| {
                (index, missed_targets::unmatched(request, std::slice::from_ref(&module)))
            })
            .collect();
        self.known_modules.push(module);
        Ok(missed)
    }

    pub(super) fn missed(
        &self,
        progress: &[Progress],
    ) -> impl Iterator<Item = (usize, &ProbeRequest)> {
        self.requests.iter().enumerate().filter(|&(index, request)| {
            !request.is_optional
                && !request.yields_to.iter().chain([&index]).any(|&it| progress[it].has_matched)
        })
    }
}

impl Planner {
    pub fn new(options: HookOptions, rules: Vec<Rule>, kernel: Kernel) -> Self {
        let progress = vec![Progress::default(); options.requests.len()];
        Self {
            options,
            modules: Vec::new(),
            hooks: Vec::new(),
            points: Vec::new(),
            kernel,
            idle_marks: Vec::new(),
            syscall_plans: Vec::new(),
            hooks_allocators: false,
            tasks: None,
            plans: Vec::new(),
            rules,
            progress,
            missed_targets: MissedTargets::default(),
        }
    }

    pub fn is_wanted_caller(&self, module: &Module) -> bool {
        let callers = &self.options.callers;
        callers.is_empty() || callers.iter().any(|pattern| pattern.matches(&module.paths))
    }

    fn choose(&self, module: &Module, mark: &Mark) -> MarkChoice {
        let name = format!("{}:{}", mark.provider, mark.name);
        let provider = mark.provider.as_str();
        let rule =
            self.rules.iter().rfind(|rule| rule.glob.matches(&name)).filter(|rule| rule.is_on);
        let is_meant = |rule: &Rule| {
            !RUNTIMES.contains(&provider) || !rule.glob.matches(&format!(":{}", mark.name))
        };
        match rule.filter(|rule| !mark.is_own && rule.takes_marks && is_meant(rule)) {
            None => MarkChoice::Off,
            Some(rule) if rule.glob.to_string() != name && crashes_program(module, mark) => {
                MarkChoice::LeftOut(Diagnostic::new(
                    format!("`{name}` stays off: under any tracer, it can crash Ruby 3.1"),
                    "to record it all the same, name it exactly with `-e`",
                ))
            }
            Some(_) => MarkChoice::On,
        }
    }

    /// Whether only the kernel can probe that program, and there may be something to probe.
    pub fn needs_kernel(&self, file: &Arc<ModuleFile>) -> bool {
        let module = Module::new(file.clone(), real_path(file), &[]);
        file.binary.is_program()
            && file.binary.interpreter().is_none()
            && file.binary.soname().is_none()
            && (self
                .options
                .requests
                .iter()
                .any(|request| request.action != ProbeAction::Lock && module.is_for(request))
                || module
                    .marks()
                    .iter()
                    .any(|it| matches!(self.choose(&module, it), MarkChoice::On)))
    }

    /// Returns the encoded plan for a module that the agent has loaded. An empty plan makes the
    /// agent ask again, with its pid.
    pub fn answer(
        &mut self,
        path: &Path,
        mut rest: Fields,
        writer: &mut Writer,
    ) -> Result<&[u8], Short> {
        let run_as = rest.text()?;
        let pid = rest.u64()? as u32;
        let length = rest.take(1)?[0];
        let build_id = rest.take(length.into())?;
        let open = |pid| Module::open(path, build_id, procfs::live_thread(pid));
        // The pid may be one of another namespace, whose files are other ones too.
        let opened = open(pid).or_else(|cause| self.kernel.outer_pid(pid).map_or(Err(cause), open));
        let (file, real) = match opened {
            Ok(opened) => opened,
            Err(cause) => {
                let is_wanted = |it: &ProbeRequest| {
                    it.action != ProbeAction::Lock
                        && it.module.as_ref().is_none_or(|it| it.matches(&[path]))
                };
                if pid != 0
                    && (self.options.requests.iter().any(is_wanted)
                        || !self.syscall_plans.is_empty()
                        || self.hooks_allocators
                        || self.tasks.is_some())
                {
                    let message =
                        format!("no function is hooked in a module that cannot be read: {cause}");
                    writer.warn(Diagnostic::new(message, "keep the file in place and readable"));
                }
                return Ok(&[]);
            }
        };
        // A program that was running already is known by the name that `ps` shows.
        let comm =
            (pid != 0 && run_as.is_empty() && file.binary.is_program()).then(|| procfs::comm(pid));
        let names = [path.into(), comm.flatten().map_or(PathBuf::from(run_as), PathBuf::from)]
            .into_iter()
            .filter(|name| name != Path::new(""));
        let number = self.register_module(
            file,
            real,
            names.collect(),
            self.kernel.engine != Engine::Kernel,
            writer,
        );
        let Planned { bytes, set, .. } = self.plans[number].as_ref().expect("it was planned");
        match *set {
            Some(_) if pid == 0 => return Ok(&[]),
            Some(set) => self.kernel.attach_for_agent(pid, set, writer),
            None => {}
        }
        Ok(bytes)
    }

    /// For a process that has no agent. Says whether the module is new, and has probes.
    pub fn attach(&mut self, pid: u32, file: Arc<ModuleFile>, writer: &mut Writer) -> bool {
        let known = self.modules.len();
        let number =
            self.register_module(file.clone(), real_path(&file), Vec::new(), false, writer);
        let set = self.plans[number].as_ref().and_then(|planned| planned.set);
        set.inspect(|&set| self.kernel.attach(pid, set, writer)).is_some() && number == known
    }

    /// The number of a module that has made a call.
    pub fn caller(&mut self, file: &Arc<ModuleFile>, callee: usize) -> usize {
        let known = [callee]
            .into_iter()
            .chain(0..self.modules.len())
            .find(|&it| self.modules[it].is_of(file));
        known.unwrap_or_else(|| {
            self.modules.push(Module::new(file.clone(), real_path(file), &[]));
            self.plans.push(None);
            self.modules.len() - 1
        })
    }

    /// Returns the module's number, and plans its probes if it is new. `names` are its other names.
    fn register_module(
        &mut self,
        file: Arc<ModuleFile>,
        real: PathBuf,
        names: Vec<PathBuf>,
        has_agent: bool,
        writer: &mut Writer,
    ) -> usize {
        // The kernel's probes belong to the file, whatever it is called.
        let is_it = |(module, planned): (&Module, &Option<Planned>)| {
            planned.as_ref().is_some_and(|it| it.has_agent == has_agent)
                && module.is_of(&file)
                && (!has_agent || module.paths.ends_with(&names))
        };
        if let Some(number) = self.modules.iter().zip(&self.plans).position(is_it) {
            return number;
        }
        let known = self.options.known_modules.extract_if(.., |module| module.is_of(&file)).next();
        let mut module = known.unwrap_or_else(|| Module::new(file, real, &self.options.requests));
        module.paths.extend(names);
        let planned = self.plan(&module, has_agent, writer);
        self.modules.push(module);
        self.plans.push(Some(planned));
        self.modules.len() - 1
    }

    fn plan(&mut self, module: &Module, has_agent: bool, writer: &mut Writer) -> Planned {
        // The agent reads the clock there, and the stack may grow into the memory next to it.
        let sites = match module.path() == Path::new("[vdso]") {
            true => Ok(Sites::default()),
            false => Sites::find(module, &self.options, &mut self.progress),
        };
        let sites = sites.and_then(|sites| {
            let most = (self.hooks.len() + sites.calls.chosen.len())
                .max(self.points.len() + sites.points.len());
            (most <= Pair::MAX_FUNCTIONS as usize)
                .then_some(sites)
                .ok_or("more than 1,048,576 places match in all".into())
        });
        let mut sites = sites.unwrap_or_else(|cause| {
            let message = format!("no function of {} is hooked: {cause}", module.name());
            writer.warn(Diagnostic::new(message, "name fewer functions, or rebuild the file"));
            Sites::default()
        });
        self.missed_targets.look_for_inlined(module, &self.options, !sites.calls.chosen.is_empty());
        let refused = std::mem::take(&mut sites.calls.refused);
        let number = self.modules.len();
        let builder =
            ProbeBuilder { module, number, options: &self.options, is_for_kernel: !has_agent };
        let (hooks, mut points) = builder.probes(sites);
        if self.rules.iter().any(|rule| rule.is_on && rule.takes_marks) && !module.is_foreign() {
            for mark in module.marks().iter().filter(|mark| !mark.is_own) {
                match self.choose(module, mark) {
                    MarkChoice::On => points.push(builder.for_event(mark)),
                    MarkChoice::Off => self.idle_marks.push(builder.for_event(mark).event),
                    MarkChoice::LeftOut(warning) => writer.warn(warning),
                }
            }
        }
        missed_targets::of_shared_code(module, &hooks).into_iter().for_each(|it| writer.warn(it));
        let first = (self.hooks.len(), self.points.len());
        self.hooks.extend(hooks);
        self.points.extend(points);
        self.plant(module, first, &refused, has_agent, writer)
    }

    /// Takes the agent's report on a plan. Returns the installed stubs, or warns and returns `None`.
    pub fn planted(&self, report: Hooked, writer: &mut Writer) -> Result<Option<Planted>, Short> {
        let number = report.module as usize;
        let planned = self.plans.get(number).and_then(Option::as_ref).ok_or(Short)?;
        let (cause, advice) = match report.outcome {
            HookOutcome::Installed => {
                let start = RuntimeAddress(report.stubs);
                let bias = LoadBias(report.bias);
                return Ok(Some(Planted { start, bias, stubs: planned.stubs.clone() }));
            }
            HookOutcome::CodeDiffers => {
                ("its code differs from its file", "remove any breakpoints and uprobes from it")
            }
            HookOutcome::NoRoom => ("there is no free memory near it", "raise `ulimit -v`"),
            HookOutcome::ShadowStack => {
                ("the process has a shadow stack", "use only --count, or turn that off")
            }
            HookOutcome::Forbidden => (
                "a sandbox or a policy forbids changing code",
                "load it before the sandbox starts, or lift the policy",
            ),
        };
        let name = self.modules[number].name();
        let message = format!("in at least one process, no function of {name} is hooked: {cause}");
        writer.warn(Diagnostic::new(message, advice));
        Ok(None)
    }

    /// The agent that watches waits calls some functions on the program's behalf.
    pub fn through_the_agent(&self, agent: &[u8]) -> Option<Diagnostic> {
        let exported = Binary::from_bytes(agent.into(), "agent".as_ref()).ok()?.exported_names();
        let is_taken_over = |name: &&str| exported.iter().any(|it| it == name.as_bytes());
        let name = self
            .hooks
            .iter()
            .map(|hook| hook.chosen.name())
            .filter(is_taken_over)
            .filter(|name| !JUMPED_TO.iter().any(|it| name.contains(it)))
            .min()?;
        Some(Diagnostic::new(
            format!(
                "calls of `{name}` and its kin go through the agent, which shows as their caller, and tries a lock before it waits"
            ),
            "hook them in a recording without --locks and --off-cpu",
        ))
    }

    pub fn finish(self, writer: &mut Writer) {
        let warnings =
            self.missed_targets.into_warnings(&self.options, &self.progress, &self.modules);
        let of_tasks = self.tasks.and_then(TaskHooks::into_warning);
        warnings.into_iter().chain(of_tasks).for_each(|warning| writer.warn(warning));
    }
}
