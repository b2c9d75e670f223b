//! Probes as the kernel's uprobes. A return is probed where it happens, since the kernel's own way
//! replaces the return address, and that aborts a C++ throw.

use super::module::Module;
use super::probes::{Hook, PointHook};
use super::ptrace_users::PtraceUsers;
use super::{Engine, kernel_stack};
use crate::agent::{Waker, has_our_segment};
use crate::procfs;
use std::collections::BTreeMap;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{Convention, Term};
use tracewright_channel::hooks::action;
use tracewright_diagnostic::Diagnostic;
use tracewright_fetch::FetchRequest;
use tracewright_patch::{Exit, Survey};
use tracewright_recording::Writer;
use tracewright_uprobe::{SetId, Uprobes};

/// What a hit at a uprobe means. The variants are in the order in which they happen at one address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A call has returned here.
    AfterCall,
    /// A hook's function is entered. `loops` says whether a loop in it comes back to its first
    /// instruction.
    Entry {
        hook: u32,
        loops: bool,
    },
    Point(u32),
    /// A function with such a loop is left.
    LoopExit,
    Return,
}

/// One uprobe that has been planned.
pub struct UprobeSite {
    pub role: Role,
    pub place: Exit,
    /// The hooks that it is for.
    pub owners: Vec<u32>,
    module: String,
}

#[derive(Default)]
struct Pending {
    place: Exit,
    wants: FetchRequest,
    semaphore: Option<u64>,
    owners: Vec<u32>,
}

/// Collects the uprobes of one module.
pub struct UprobeSetBuilder<'a> {
    module: &'a Module,
    survey: &'a Survey,
    /// What the agent runs elsewhere, where a breakpoint would never be reached.
    moved: &'a [u64],
    sites: BTreeMap<(u64, Role), Pending>,
}

impl<'a> UprobeSetBuilder<'a> {
    pub fn new(module: &'a Module, survey: &'a Survey, moved: &'a [u64]) -> Self {
        Self { module, survey, moved, sites: BTreeMap::new() }
    }

    fn add(
        &mut self,
        sites: Vec<(Exit, Role, &FetchRequest)>,
        owner: usize,
        semaphore: Option<u64>,
    ) -> Result<(), String> {
        if sites.iter().any(|(it, ..)| self.moved.binary_search(&it.address).is_ok()) {
            return Err("another probe has moved its code".into());
        }
        for (place, role, wants) in sites {
            let site = self.sites.entry((place.address, role)).or_default();
            place.condition.iter().for_each(|it| site.wants.value(it.clone()));
            site.place = place;
            site.wants.include(wants);
            site.semaphore = semaphore;
            site.owners.push(owner as u32);
        }
        Ok(())
    }

    /// Says whether all returns that are wanted will be seen.
    pub fn add_hook(&mut self, number: usize, hook: &Hook) -> Result<bool, String> {
        let functions = self.module.functions();
        let survey = self.survey;
        let nothing = FetchRequest::default();
        let entry = survey.check_breakpoint(functions, functions.all[hook.function].entry);
        let entry =
            survey.check_is_entry(functions, hook.function).and(entry).map_err(|it| it.reason())?;
        let loop_exits = survey.loop_exits(functions, hook.function);
        let exits = match hook.actions & action::RETURN {
            0 => <_>::default(),
            _ => survey.exits(functions, hook.function),
        };
        let mut sites = vec![(
            Exit { address: entry, ..Exit::default() },
            Role::Entry { hook: number as u32, loops: loop_exits.is_some() },
            &hook.fetches.entry,
        )];
        sites.extend(loop_exits.into_iter().flatten().map(|at| (at, Role::LoopExit, &nothing)));
        sites.extend(exits.returns.into_iter().map(|at| (at, Role::Return, &hook.fetches.exit)));
        sites.extend(
            exits.after_calls.into_iter().map(|at| (at, Role::AfterCall, &hook.fetches.exit)),
        );
        self.add(sites, number, None).map(|()| !exits.is_partial)
    }

    pub fn add_point(&mut self, number: usize, point: &PointHook) -> Result<bool, String> {
        let address = self
            .survey
            .check_breakpoint(self.module.functions(), point.address)
            .map_err(|it| it.reason())?;
        self.add(
            vec![(Exit { address, ..Exit::default() }, Role::Point(number as u32), &point.wants)],
            number,
            point.semaphore,
        )
        .map(|()| true)
    }
}

pub struct Kernel {
    pub engine: Engine,

    pub with_stacks: bool,
    pub uprobe_sites: Vec<UprobeSite>,
    /// Opened when it is first needed.
    uprobes: Option<Result<Uprobes, Diagnostic>>,
    waker: Waker,
    /// The channel's System V id.
    channel: i32,
    problems: Vec<Diagnostic>,
    ptrace_users: PtraceUsers,
}

impl Kernel {
    pub fn new(engine: Engine, with_stacks: bool, waker: Waker, channel: i32) -> Self {
        Self {
            engine,
            with_stacks,
            uprobe_sites: Vec::new(),
            uprobes: None,
            waker,
            channel,
            problems: Vec::new(),
            ptrace_users: PtraceUsers::default(),
        }
    }

    pub fn open(&mut self) -> Result<&mut Uprobes, Diagnostic> {
        let waker = self.waker;
        let uprobes =
            self.uprobes.get_or_insert_with(|| Uprobes::open(Box::new(move || waker.wake())));
        uprobes.as_mut().map_err(|refusal| refusal.clone())
    }

    pub fn running(&mut self) -> Option<&mut Uprobes> {
        self.uprobes.as_mut()?.as_mut().ok()
    }

    pub fn add(
        &mut self,
        UprobeSetBuilder { module, sites, .. }: UprobeSetBuilder,
    ) -> Option<SetId> {
        let binary = module.binary();
        let convention = Convention::of(Arch::HOST);
        let offset = |at| Some(binary.file_offset(ElfAddress(at))?.0);
        let mut prepared = Vec::new();
        for ((address, role), Pending { place, wants: own, semaphore, owners }) in sites {
            let mut wants = FetchRequest::default();
            wants.value(Term::Register(convention.stack_pointer()));
            if let Role::Entry { .. } = role {
                wants.value(convention.return_address());
            }
            wants.include(&own);
            if self.with_stacks && matches!(role, Role::Entry { .. } | Role::Point(_)) {
                kernel_stack::want(convention, &mut wants);
            }
            let number = self.uprobe_sites.len() as u32;
            let steps = wants.compile().steps;
            let file_offset = offset(address)?;
            let semaphore_offset = semaphore.and_then(offset);
            prepared.push(tracewright_uprobe::Site {
                number,
                address,
                file_offset,
                semaphore_offset,
                steps,
            });
            self.uprobe_sites.push(UprobeSite { role, place, owners, module: module.name() });
        }
        let file = binary.file().filter(|_| !prepared.is_empty())?.try_clone();
        let file = file.map_err(|cause| Diagnostic {
            message: cause.to_string(),
            advice: "raise `ulimit -n`".into(),
            ..Diagnostic::default()
        });
        let added = file.and_then(|file| self.open()?.add(file, prepared));
        let warning = |it: Diagnostic| {
            Diagnostic::new(
                format!("the kernel probes nothing in {}: {}", module.name(), it.message),
                it.advice,
            )
        };
        added.map_err(|refusal| self.problems.push(warning(refusal))).ok()
    }

    /// Our id for a process of the recording's that has this one in its own namespace.
    pub fn outer_pid(&self, inner: u32) -> Option<u32> {
        let is_it = |&pid: &u32| {
            procfs::id_in_own_namespace(pid) == Some(inner) && has_our_segment(pid, self.channel)
        };
        (inner != 0).then(procfs::younger_processes)?.into_iter().find(is_it)
    }

    /// The pid is only the program's word, so it has to be of a process that has our channel.
    pub fn attach_for_agent(&mut self, pid: u32, set: SetId, writer: &mut Writer) {
        if has_our_segment(pid, self.channel) {
            self.attach(pid, set, writer);
        } else {
            let message =
                "the kernel's probes are missing in a process that was not found by its pid";
            writer.warn(Diagnostic::new(
                message,
                "if it is in another pid namespace, run tracewright there",
            ));
        }
    }

    /// Keeps ptrace off a process that cannot bear it, and says whether this is one.
    pub fn spare_if_need_be(&mut self, pid: u32, writer: &mut Writer) -> bool {
        if procfs::is_valgrind(pid) {
            self.running().into_iter().for_each(|uprobes| uprobes.abandon(pid));
            let name = procfs::comm(pid).unwrap_or_default();
            writer.warn(Diagnostic::new(
                format!("`{name}` is Valgrind, so the kernel's probes are left out of it and its children"),
                "it would take their breakpoints for the program's own; launch it with `--engine agent`",
            ));
            return true;
        }
        let Some(obstacle) = self.ptrace_users.obstacle(pid) else { return false };
        if self.running().is_some_and(|uprobes| uprobes.probe_without_following(pid)) {
            let name = procfs::comm(pid).unwrap_or_default();
            writer.warn(Diagnostic::new(
                format!(
                    "`{name}` {obstacle}, so the kernel's probes may be missing in its children"
                ),
                "they follow children with ptrace, and the agent's probes need none",
            ));
        }
        true
    }

    pub fn attach(&mut self, pid: u32, set: SetId, writer: &mut Writer) {
        self.spare_if_need_be(pid, writer);
        let refused = self.running().map(|uprobes| uprobes.attach(pid, set)).unwrap_or_default();
        if let Some((site, cause)) = refused.first() {
            let UprobeSite { place: Exit { address, .. }, module, .. } =
                &self.uprobe_sites[*site as usize];
            let count = refused.len();
            let message = format!(
                "the kernel refused {count} of the probes in {module}, whose hits are missing"
            );
            writer.warn(Diagnostic::new(message, format!("the first is at {address:#x}: {cause}")));
        }
    }

    pub fn write_problems(&mut self, writer: &mut Writer) {
        let found = self.running().map(Uprobes::take_problems).unwrap_or_default();
        let found = found
            .into_iter()
            .map(|it| Diagnostic::new(it, "some of the kernel's probes may have missed hits"));
        found.chain(self.problems.drain(..)).for_each(|warning| writer.warn(warning));
    }
}
