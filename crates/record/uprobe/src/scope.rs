//! Decides in the kernel which threads a BPF program runs for.
//!
//! A target's descendants are kept in a map, by the addresses of their `task_struct`s. The
//! scheduler's tracepoints give those before a child runs, and no layout has to be known.

use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::prologue::load_ids;
use crate::bpf::stack;
use crate::bpf::translate::count;
use crate::ring::{Counters, Maps};
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::bpf::{self, MapSpec, Table};
use tracewright_kernel::procfs::{self, Namespace};

const MAX_THREADS: u32 = 64 << 10;
/// The first word of a thread's value in the map: it joins the scope at its next exec.
const AWAITS_EXEC: i32 = 0;
/// The first word of a thread's value in the map: probes fire in it.
pub const MEMBER: i32 = 1;

/// The threads that probes in the kernel fire in.
#[derive(Clone, PartialEq, Eq)]
pub enum Scope {
    /// Every process but this one.
    System,
    /// The running processes with these ids, and their future children.
    Processes(Vec<u32>),
    /// The command that the calling thread starts next, from its exec on, and its children.
    NextCommand,
}

/// Keeps the map of the threads in a scope up to date.
pub struct Filter {
    scope: Scope,
    arch: Arch,
    namespace: Option<Namespace>,
    threads: OwnedFd,
    value_size: usize,
    _links: Vec<OwnedFd>,
}

impl Filter {
    /// Each thread has a value of `value_size` bytes. All but its first word are the caller's, and
    /// start as zeros.
    pub fn start(
        mut scope: Scope,
        arch: Arch,
        maps: &Maps,
        value_size: usize,
    ) -> Result<Self, Diagnostic> {
        if let Scope::Processes(ids) = &mut scope {
            // The user may have given a thread's id.
            ids.iter_mut().for_each(|id| *id = procfs::Status::of(*id).map_or(*id, |it| it.pid));
        }
        let size = if scope == Scope::System { 1 } else { MAX_THREADS };
        let table = Table { key_size: 8, value_size: value_size as u32, max_entries: size };
        let threads = bpf::create_map(MapSpec::Hash(table)).map_err(crate::refusal::of_bpf)?;
        let namespace = procfs::nested_pid_namespace();
        let filter = Self { scope, arch, namespace, threads, value_size, _links: Vec::new() };
        if filter.scope == Scope::System {
            return Ok(filter);
        }
        let programs = [
            (filter.at_free(), c"sched_process_free"),
            (filter.at_exec(), c"sched_process_exec"),
            (filter.at_fork(maps), c"sched_process_fork"),
        ];
        let links = programs.into_iter().map(|(mut code, name)| {
            code.exit();
            bpf::link_raw_tracepoint(&code.assemble(), name).map_err(crate::refusal::of_bpf)
        });
        Ok(Self { _links: links.collect::<Result<_, _>>()?, ..filter })
    }

    /// Emits code that puts the thread's ids in `R0` and on the stack. They are 0 in a pid namespace
    /// that ours cannot see into.
    pub fn load_ids(&self, code: &mut Assembler) {
        load_ids(code, self.namespace, None);
    }

    /// Emits code that puts the address of the thread's value in `R0`, or exits if it can have none.
    pub fn find_thread(&self, code: &mut Assembler, maps: &Maps) {
        let found = code.label();
        self.look_up_current(code);
        code.jump_if(NotEqual, R0, 0, found);
        if matches!(self.scope, Scope::Processes(_)) {
            let is_named = code.label();
            self.jump_if_named(code, is_named);
            code.exit();
            code.place(is_named);
            code.set(Saved, MEMBER);
            code.call(Helper::GetCurrentTask);
            self.add_task(code, maps);
            self.look_up_current(code);
            code.jump_if(NotEqual, R0, 0, found);
        }
        code.exit();
        code.place(found);
    }

    /// The start of a probe's program, which exits outside the scope. With no `site`, the link's
    /// cookie is the site's number.
    pub fn prologue(&self, site: Option<u32>) -> Assembler {
        let mut code = Assembler::default();
        code.set(Context, R1);
        self.exit_outside(&mut code);
        match site {
            Some(site) => code.set_wide(R0, site.into()),
            None => {
                code.set(R1, Context);
                code.call(Helper::GetAttachCookie);
            }
        }
        code.store(Eight, Frame, stack::SITE_NUMBER, R0);
        code.set(R0, 0);
        code.store(Eight, Frame, stack::SITE_ADDRESS, R0);
        code
    }

    /// Emits code that exits outside the scope. It also puts the ids on the stack.
    pub fn exit_outside(&self, code: &mut Assembler) {
        let admitted = code.label();
        self.jump_if_in_scope(code, admitted);
        code.exit();
        code.place(admitted);
    }

    /// Emits the test of the current process's id. It also puts the ids on the stack.
    fn jump_if_named(&self, code: &mut Assembler, inside: Label) {
        self.load_ids(code);
        code.compute(ShiftRight, R0, 32);
        self.jump_if_pid_is_named(code, inside);
    }

    /// Emits the test of the process's id in `R0`.
    pub fn jump_if_pid_is_named(&self, code: &mut Assembler, inside: Label) {
        match &self.scope {
            Scope::System => code.jump_if(NotEqual, R0, std::process::id() as i32, inside),
            Scope::Processes(pids) => {
                pids.iter().for_each(|&pid| code.jump_if(Equal, R0, pid as i32, inside));
            }
            Scope::NextCommand => {}
        }
    }

    /// Emits the test of the current thread. It also puts the ids on the stack.
    pub fn jump_if_in_scope(&self, code: &mut Assembler, inside: Label) {
        self.jump_if_named(code, inside);
        code.call(Helper::GetCurrentTask);
        self.jump_if_member(code, inside);
    }

    /// Emits the test of whether the task in `R0` has joined the scope by its descent.
    pub fn jump_if_member(&self, code: &mut Assembler, inside: Label) {
        if self.scope == Scope::System {
            return;
        }
        let outside = code.label();
        self.pass_task(code);
        code.call(Helper::MapLookupElem);
        code.jump_if(Equal, R0, 0, outside);
        code.load(Eight, R0, R0, 0);
        code.jump_if(Equal, R0, MEMBER, inside);
        code.place(outside);
    }

    fn look_up_current(&self, code: &mut Assembler) {
        code.call(Helper::GetCurrentTask);
        self.pass_task(code);
        code.call(Helper::MapLookupElem);
    }

    /// Makes the map, and the task in `R0`, a helper's first arguments.
    fn pass_task(&self, code: &mut Assembler) {
        // The helper extends a 32-bit address by its sign, and a tracepoint with zeros.
        if self.arch.word_size() == 4 {
            code.compute(ShiftLeft, R0, 32);
        }
        code.store(Eight, Frame, stack::TASK, R0);
        code.set_map(R1, &self.threads);
        code.set_sum(R2, Frame, stack::TASK);
    }

    /// The program that decides whether a new thread is in the scope. Its tracepoint's arguments are the
    /// parent and the child.
    fn at_fork(&self, maps: &Maps) -> Assembler {
        let mut code = Assembler::default();
        let add = code.label();
        code.set(Context, R1);
        code.set(Saved, MEMBER);
        self.jump_if_in_scope(&mut code, add);
        if self.scope == Scope::NextCommand {
            code.set(Saved, AWAITS_EXEC);
            code.load(Four, R0, Frame, stack::IDS);
            code.jump_if(Equal, R0, rustix::thread::gettid().as_raw_pid(), add);
        }
        // Some kernels skip the program at a task's end now and then, and the child may have that task's address.
        code.load(Eight, R0, Context, 8);
        self.remove_task(&mut code);
        code.exit();

        code.place(add);
        code.load(Eight, R0, Context, 8);
        self.add_task(&mut code, maps);
        code
    }

    /// Emits code that adds the task in `R0`, with `Saved` as the first word of its value.
    fn add_task(&self, code: &mut Assembler, maps: &Maps) {
        let done = code.label();
        code.store(Eight, Frame, stack::THREAD_VALUE, Saved);
        code.set(R1, 0);
        for offset in (8..self.value_size as i16).step_by(8) {
            code.store(Eight, Frame, stack::THREAD_VALUE + offset, R1);
        }
        self.pass_task(code);
        code.set_sum(R3, Frame, stack::THREAD_VALUE);
        code.set(R4, 0);
        code.call(Helper::MapUpdateElem);
        code.jump_if(Equal, R0, 0, done);
        count(code, maps, offset_of!(Counters, unfollowed));
        code.place(done);
    }

    /// The program that makes a thread in the map a member.
    fn at_exec(&self) -> Assembler {
        let mut code = Assembler::default();
        self.look_up_current(&mut code);
        code.exit_unless(NotEqual, R0, 0);
        code.set(R1, MEMBER);
        code.store(Eight, R0, 0, R1);
        code
    }

    /// The program that removes a task, whose address is about to be free for another.
    fn at_free(&self) -> Assembler {
        let mut code = Assembler::default();
        code.load(Eight, R0, R1, 0);
        self.remove_task(&mut code);
        code
    }

    /// Emits code that removes the task in `R0`.
    fn remove_task(&self, code: &mut Assembler) {
        self.pass_task(code);
        code.call(Helper::MapDeleteElem);
    }
}
