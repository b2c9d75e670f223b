//! Finds where a module's copy of tokio spawns, polls and wakes its tasks.
//!
//! Polls and wakes go through vtables, so their functions are there whatever the compiler has inlined. A spawn has
//! no such function, but it draws its task's id from one counter.

mod futures;
mod presence;

pub use futures::FutureType;
pub use presence::TokioAbsence;

use crate::{Functions, HookTarget, Survey};
use std::collections::{BTreeMap, BTreeSet};
use tracewright_binary::{Binary, Convention, DebugSearch, Term};
use tracewright_channel::tasks::{Operation, vtable};

const POLL: &str = "tokio::runtime::task::raw::poll";
const NEXT_ID: &str = "tokio::runtime::task::id::Id::next::NEXT_ID";
/// The hooks that need nothing but their function's name.
const BY_NAME: [(&str, Operation); 9] = [
    ("tokio::runtime::task::waker::wake_by_val", Operation::Wake),
    ("tokio::runtime::task::waker::wake_by_ref", Operation::Wake),
    ("tokio::runtime::scheduler::defer::Defer::defer", Operation::Yield),
    ("tokio::util::wake::wake_arc_raw", Operation::WakeBlockOn),
    ("tokio::util::wake::wake_by_ref_arc_raw", Operation::WakeBlockOn),
    ("tokio::runtime::scheduler::current_thread::wake_by_val", Operation::WakeBlockOn),
    ("tokio::runtime::scheduler::current_thread::wake_by_ref", Operation::WakeBlockOn),
    ("tokio::runtime::park::wake", Operation::WakeBlockOn),
    ("tokio::runtime::park::wake_by_ref", Operation::WakeBlockOn),
];

/// A place to hook.
pub struct TaskHook {
    /// Where it is.
    pub aim: HookTarget,
    /// What happens there.
    pub operation: Operation,
    /// For a spawn, the DWARF number of the register that has the new id.
    pub register: u16,
    /// As in [`tracewright_channel::tasks::Hook`].
    pub boxed_at: u8,
}

/// The vtable of the tasks that have one type of future and one scheduler. Functions are known by their indices.
struct Vtable {
    poll: usize,
    schedule: u64,
    dealloc: usize,
    shutdown: usize,
    /// `tokio_unstable` puts a word between a task's id and its future.
    has_location: bool,
    /// The functions that drop such a task, whose symbols have the future's type.
    drop_glue: Vec<usize>,
}

/// What a module has of tokio.
pub struct Tokio {
    /// By their addresses.
    vtables: BTreeMap<u64, Vtable>,
    words: BTreeMap<u64, u64>,
    /// The addresses of the counters of ids. Each copy of tokio has one.
    pub counters: Vec<u64>,
    /// The places to hook.
    pub hooks: Vec<TaskHook>,
}

/// A function's name without its generic arguments, and without the brackets that v0 symbols put around a type.
fn path_of(name: &str) -> String {
    name.split("::<").next().unwrap_or(name).replace(['<', '>'], "")
}

impl Vtable {
    /// Returns `None` unless the words at that address are laid out as the agent expects.
    fn read(address: u64, words: &BTreeMap<u64, u64>, functions: &Functions) -> Option<Self> {
        let word = |index: usize| words.get(&address.checked_add(8 * index as u64)?).copied();
        let function = |index: usize| functions.starting_at(word(index)?);
        (0..=vtable::SHUTDOWN).try_for_each(|index| function(index).map(drop))?;
        let id = word(vtable::ID_OFFSET)?;
        let trailer = word(vtable::TRAILER_OFFSET)?;
        let is_in_order = word(vtable::SCHEDULER_OFFSET)? < id && id < trailer && trailer < 1 << 30;
        (is_in_order && id.is_multiple_of(8)).then_some(Self {
            poll: function(vtable::POLL)?,
            schedule: word(vtable::SCHEDULE)?,
            dealloc: function(vtable::DEALLOC)?,
            shutdown: function(vtable::SHUTDOWN)?,
            has_location: word(vtable::ID_OFFSET + 1) == Some(id + 8),
            drop_glue: Vec::new(),
        })
    }
}

impl Tokio {
    /// Finds the hooks of a module that has passed [`Self::check`].
    pub fn find(
        binary: &Binary,
        search: &DebugSearch,
        functions: &Functions,
        survey: &Survey,
    ) -> Result<Self, TokioAbsence> {
        let mut symbols = BTreeMap::<_, BTreeSet<_>>::new();
        for (address, name) in binary.symbols_with("5tokio", search) {
            symbols.entry(path_of(&name)).or_default().insert(address);
        }
        let named = |name: &str| symbols.get(name).into_iter().flatten().copied();
        let polls: BTreeSet<_> = named(POLL).collect();
        let words = binary.constant_words().map_err(|_| TokioAbsence::UnknownLayout)?;
        let mut vtables = BTreeMap::new();
        for (&address, _) in words.iter().filter(|(_, word)| polls.contains(word)) {
            let mut vtable =
                Vtable::read(address, &words, functions).ok_or(TokioAbsence::UnknownLayout)?;
            vtable.drop_glue =
                futures::CallGraph { functions, survey, words: &words }.drop_glue(&vtable);
            vtables.insert(address, vtable);
        }
        if vtables.is_empty() {
            return Err(TokioAbsence::UnknownLayout);
        }
        let mut tokio =
            Self { vtables, words, counters: named(NEXT_ID).collect(), hooks: Vec::new() };
        tokio.hook_vtables(functions);
        for (name, operation) in BY_NAME {
            for function in named(name).filter_map(|address| functions.starting_at(address)) {
                let aim = HookTarget::Calls(function);
                tokio.hooks.push(TaskHook { aim, operation, register: 0, boxed_at: 0 });
            }
        }
        let drawers = named(NEXT_ID.trim_end_matches("::NEXT_ID"));
        let drawers = drawers.filter_map(|address| functions.starting_at(address)).collect();
        tokio.hook_spawns(drawers, Convention::of(binary.arch()), functions, survey);
        Ok(tokio)
    }

    fn hook_vtables(&mut self, functions: &Functions) {
        // The compiler merges functions that are alike, so several vtables may have one.
        let mut wanted = BTreeMap::new();
        for vtable in self.vtables.values() {
            // The future starts with its stage's tag, and a box with its data.
            let words = 3 + u8::from(vtable.has_location);
            let boxed_at = if self.is_boxed(vtable, functions) { words } else { 0 };
            for (function, operation) in
                [(vtable.poll, Operation::Poll), (vtable.shutdown, Operation::Cancel)]
            {
                let (_, least) = wanted.entry(function).or_insert((operation, boxed_at));
                *least = boxed_at.min(*least);
            }
        }
        self.hooks.extend(wanted.into_iter().map(|(function, (operation, boxed_at))| TaskHook {
            aim: HookTarget::Calls(function),
            operation,
            register: 0,
            boxed_at,
        }));
    }

    /// `drawers` are the functions that return a new id, where those have not been inlined.
    fn hook_spawns(
        &mut self,
        mut drawers: BTreeSet<usize>,
        convention: Convention,
        functions: &Functions,
        survey: &Survey,
    ) {
        let mut points = Vec::new();
        for &counter in &self.counters {
            let slots = self.words.iter().filter(|&(_, &word)| word == counter);
            let slots: Vec<_> = slots.map(|(&address, _)| address).collect();
            points.extend(survey.draws_from(functions, counter, &slots));
        }
        for function in points.iter().filter_map(|&(address, _)| functions.around(address)) {
            drawers.remove(&function);
        }
        let word = tracewright_binary::Type::Pointer;
        if let Some(Term::Register(result)) = convention.result(&word) {
            let returns = drawers.into_iter().flat_map(|it| survey.returns_of(functions, it));
            points.extend(returns.map(|address| (address, result)));
        }
        self.hooks.extend(points.into_iter().map(|(address, register)| TaskHook {
            aim: HookTarget::Point { address, semaphore: None },
            operation: Operation::Spawn,
            register,
            boxed_at: 0,
        }));
    }
}
