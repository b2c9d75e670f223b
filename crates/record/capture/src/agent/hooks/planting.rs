//! Gives each of a module's probes to the agent or to the kernel, or says why neither can have it.

use super::Engine;
use super::allocators::Allocators;
use super::choice::Match;
use super::kernel::UprobeSetBuilder;
use super::module::Module;
use super::planner::Planner;
use super::syscall_sites::SyscallSites;
use super::tasks::TaskHooks;
use std::sync::Arc;
use tracewright_abi::Arch;
use tracewright_channel::hooks::action;
use tracewright_diagnostic::Diagnostic;
use tracewright_fetch::FetchRequest;
use tracewright_ingest::Stubs;
use tracewright_patch::{Capture, HookTarget, Plan, Refusal, Request, Survey, Task};
use tracewright_recording::{HookProblem, Hooked, Writer};
use tracewright_uprobe::SetId;

pub struct Planned {
    pub has_agent: bool,
    /// As the agent reads it.
    pub bytes: Vec<u8>,
    pub stubs: Arc<Stubs>,
    pub set: Option<SetId>,
}

struct Probe {
    aim: HookTarget,
    /// Among the hooks or the points.
    number: usize,
    name: String,
    actions: u32,
    capture: Capture,
    /// The kernel is slow, so it is not brought in for a recording's wildcard.
    is_worth_the_kernel: bool,
}

fn remark(function: &str, reason: &str) -> HookProblem {
    HookProblem { function: function.into(), reason: reason.into() }
}

impl Planner {
    /// `first` are the numbers of the module's first hook and first point.
    pub(super) fn plant(
        &mut self,
        module: &Module,
        first: (usize, usize),
        refused: &[(Match, Refusal)],
        has_agent: bool,
        writer: &mut Writer,
    ) -> Planned {
        let mut plan = Plan::default();
        let mut set = None;
        let has_probes = first != (self.hooks.len(), self.points.len()) || !refused.is_empty();
        let mut syscalls =
            SyscallSites::find(module, if has_agent { &self.syscall_plans } else { &[] });
        let wants_allocators = has_agent && self.hooks_allocators;
        let mut allocators =
            if wants_allocators { Allocators::find(module) } else { Allocators::default() };
        let tasks = self.tasks.as_mut().filter(|_| has_agent);
        let tasks = tasks.map_or(Vec::new(), |it| it.plan(module, self.modules.len(), writer));
        match (has_probes || !syscalls.is_empty() || !allocators.is_empty() || !tasks.is_empty())
            .then(|| module.survey())
        {
            Some(Ok(survey)) => {
                let mut coverage =
                    Hooked { path: module.path().display().to_string(), ..Hooked::default() };
                coverage
                    .skipped
                    .extend(refused.iter().map(|(it, refusal)| remark(&it.name, refusal.reason())));
                coverage.skipped.dedup();
                coverage.has_points = first.1 < self.points.len();
                let probes = self.probes(survey, first, has_agent, &mut coverage);
                if has_agent {
                    let nothing = Capture::default();
                    let operations =
                        TaskHooks::requests(&tasks, &nothing).chain(allocators.requests(&nothing));
                    plan = self.for_agent(
                        module,
                        survey,
                        &probes,
                        operations.collect(),
                        &mut syscalls,
                    );
                    let (of_tasks, others) = plan.outcomes[probes.len()..].split_at(tasks.len());
                    TaskHooks::note_outcomes(module, of_tasks, writer);
                    allocators.note_outcomes(module, others);
                }
                set = self.for_kernel(
                    module,
                    survey,
                    &probes,
                    has_agent.then_some(&plan),
                    &mut coverage,
                );
                coverage.entry_only.retain(|it| {
                    coverage.skipped.iter().all(|other| other.function != it.function)
                });
                if has_probes {
                    writer.describe_hooks(&coverage);
                }
            }
            Some(Err(cause)) => {
                writer.warn(Diagnostic::new(
                    format!("nothing in {} is probed: {cause}", module.name()),
                    "rebuild the file",
                ));
            }
            None => {}
        }
        syscalls
            .warnings(module)
            .chain(allocators.warnings)
            .for_each(|warning| writer.warn(warning));
        let bytes = plan.to_bytes(self.modules.len() as u32, self.is_wanted_caller(module));
        let stubs = Stubs {
            size: plan.stubs_size(),
            places: plan.places,
            islands: plan.islands,
            moved: plan.moved,
        };
        Planned { has_agent, bytes, stubs: stubs.into(), set }
    }

    fn probes(
        &mut self,
        survey: &Survey,
        first: (usize, usize),
        has_agent: bool,
        coverage: &mut Hooked,
    ) -> Vec<Probe> {
        let options = &self.options;
        let mut probes = Vec::new();
        let is_script = options.binder().is_some();
        let task = |wants: &FetchRequest| {
            let program = wants.compile();
            Task { waits: program.is_incomplete && is_script, steps: program.steps }
        };
        for (number, hook) in self.hooks.iter_mut().enumerate().skip(first.0) {
            let name = hook.chosen.name();
            if has_agent
                && Arch::HOST != Arch::Arm
                && survey.reads_return_address(hook.function)
                && hook.actions & action::RETURN != 0
            {
                hook.actions &= !action::RETURN;
                coverage.entry_only.push(remark(name, "it reads its own return address"));
            }
            let is_spelt_out = |it: &Match| {
                options.requests[it.request]
                    .named_function()
                    .is_some_and(|glob| !glob.to_string().contains('*'))
            };
            probes.push(Probe {
                aim: HookTarget::Calls(hook.function),
                number,
                name: name.into(),
                actions: hook.actions,
                capture: Capture {
                    entry: task(&hook.fetches.entry),
                    exit: task(&hook.fetches.exit),
                },
                is_worth_the_kernel: is_script
                    || Arch::HOST == Arch::Arm
                    || hook.chosen.matches.iter().any(is_spelt_out),
            });
        }
        probes.extend(self.points.iter().enumerate().skip(first.1).map(|(number, point)| Probe {
            aim: HookTarget::Point { address: point.address, semaphore: point.semaphore },
            number,
            name: point.event.name.clone(),
            actions: 0,
            capture: Capture { entry: task(&point.wants), exit: Task::default() },
            is_worth_the_kernel: true,
        }));
        probes
    }

    fn for_agent(
        &self,
        module: &Module,
        survey: &Survey,
        probes: &[Probe],
        operations: Vec<Request>,
        syscalls: &mut SyscallSites,
    ) -> Plan {
        let as_caller = if self.is_wanted_caller(module) { action::IS_WANTED_CALLER } else { 0 };
        let requests = probes.iter().map(|probe| Request {
            aim: probe.aim,
            label: probe.number as u32 | probe.actions | as_caller,
            capture: &probe.capture,
        });
        // An operation's hook comes last, so that a probe at the same place sees the real caller.
        let nothing = Capture::default();
        let requests: Vec<_> = requests.chain(operations).collect();
        syscalls.plan(&requests, &nothing, |requests| {
            Plan::new(module.binary(), module.functions(), survey, requests)
        })
    }

    /// Takes what the agent's plan has left, and completes the account of the module.
    fn for_kernel(
        &mut self,
        module: &Module,
        survey: &Survey,
        probes: &[Probe],
        plan: Option<&Plan>,
        coverage: &mut Hooked,
    ) -> Option<SetId> {
        let mut builder =
            UprobeSetBuilder::new(module, survey, plan.map_or(&[], |plan| &plan.moved));
        for (index, probe) in probes.iter().enumerate() {
            let refusal = match plan.map(|plan| plan.outcomes[index]) {
                Some(Ok(())) => {
                    coverage.hooked += 1;
                    continue;
                }
                outcome => outcome.and_then(Result::err),
            };
            let may_fall_back = |it: Refusal| {
                it.allows_breakpoint()
                    && probe.is_worth_the_kernel
                    && self.kernel.engine == Engine::Auto
            };
            let added = match probe.aim {
                _ if !refusal.is_none_or(may_fall_back) => Err(String::new()),
                _ if probe.capture.entry.waits || probe.capture.exit.waits => {
                    Err("the kernel cannot hold a thread while the script reads its memory".into())
                }
                _ if let Err(cause) = self.kernel.open() => Err(cause.message),
                HookTarget::Calls(_) => builder.add_hook(probe.number, &self.hooks[probe.number]),
                HookTarget::Point { .. } | HookTarget::BeforeSyscall(_) => {
                    builder.add_point(probe.number, &self.points[probe.number])
                }
            };
            match (added, refusal.map(Refusal::reason)) {
                (Ok(has_all_returns), reason) => {
                    coverage.hooked += 1;
                    coverage.by_kernel.extend(reason.map(|reason| remark(&probe.name, reason)));
                    let partial = "it may end by a jump out of its module, where the kernel does not see it return";
                    coverage
                        .entry_only
                        .extend((!has_all_returns).then(|| remark(&probe.name, partial)));
                }
                (Err(cause), reason) => {
                    let causes: Vec<_> =
                        reason.into_iter().chain([&*cause]).filter(|it| !it.is_empty()).collect();
                    coverage.skipped.push(remark(&probe.name, &causes.join(", and ")));
                }
            }
        }
        self.kernel.add(builder)
    }
}
