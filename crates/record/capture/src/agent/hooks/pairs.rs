//! From the agent's pair, a function and a return address, to the recording's, which names who called.

use super::planner::Planner;
use super::probes::Hook;
use crate::sink::Sink;
use rustc_hash::FxHashMap;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Import, Role};
use tracewright_channel::counters::{self, Caller, Counters};
use tracewright_patch::Called;
use tracewright_recording::{EventTypeId, Frame, FrameId, Pair, PairId, RunType};
use tracewright_schema::{EventKind, EventType, Level};

#[derive(Clone, Copy)]
pub struct Call {
    pub pair: PairId,
    pub function: EventTypeId,
    /// Its place in [`Planner::hooks`].
    pub hook: u32,
    /// Its records have no values.
    pub is_plain: bool,
}

#[derive(Clone, Copy, Default)]
enum Known {
    #[default]
    NotYet,
    /// It came by a name or from a module that was not asked for.
    Unwanted,
    Wanted(Call),
}

#[derive(Default)]
pub struct Pairs {
    /// By the agent's number: those that are not timed, and those that are.
    known: [Vec<Known>; 2],
    types: FxHashMap<(u32, String, bool), EventTypeId>,
    /// For each of those types, by its id.
    run_types: Vec<Option<RunType>>,
    /// Whether the records of any pair have values.
    pub has_values: bool,
}

#[derive(Clone, Copy)]
struct Place {
    module: usize,
    address: u64,
    is_return_address: bool,
    /// A function may have been called from there that then jumped to the hooked one.
    is_indirect: bool,
}

impl Place {
    fn start_of(planner: &Planner, module: usize, function: usize) -> Self {
        let address = planner.modules[module].functions().all[function].address;
        Self { module, address, is_return_address: false, is_indirect: false }
    }

    fn instruction(&self) -> u64 {
        self.address.wrapping_sub(self.is_return_address.into())
    }
}

impl Pairs {
    /// Only if it has been resolved already.
    #[inline(always)]
    pub fn timed(&self, number: u32) -> Option<Call> {
        match self.known[1].get(number as usize)? {
            Known::Wanted(call) => Some(*call),
            _ => None,
        }
    }

    /// None if no run takes that function's records.
    #[inline(always)]
    pub fn run_type(&self, function: EventTypeId) -> Option<RunType> {
        *self.run_types.get(function.0 as usize)?
    }

    #[inline]
    pub fn resolve(
        &mut self,
        number: u32,
        is_timed: bool,
        counters: &Counters,
        planner: &Planner,
        sink: &mut Sink,
    ) -> Option<Call> {
        let table = usize::from(is_timed);
        let index = number as usize;
        if let Known::NotYet = self.known[table].get(index).copied().unwrap_or_default() {
            let call = self.describe(counters.pair(number)?, is_timed, planner, sink);
            let known = &mut self.known[table];
            known.resize(known.len().max(index + 1), Known::NotYet);
            known[index] = call.map_or(Known::Unwanted, Known::Wanted);
        }
        if let Known::Wanted(call) = self.known[table][index] { Some(call) } else { None }
    }

    #[cold]
    fn describe(
        &mut self,
        pair: counters::Pair,
        is_timed: bool,
        planner: &Planner,
        sink: &mut Sink,
    ) -> Option<Call> {
        let hook = planner.hooks.get(pair.function() as usize)?;
        let (name, caller) = trace_back(planner, hook, pair.caller());
        let is_unwanted = |caller: Place| {
            !planner.is_wanted_caller(&planner.modules[caller.module])
                || is_same_call(planner, hook, caller)
        };
        if caller.is_some_and(is_unwanted) {
            return None;
        }
        let module = &planner.modules[hook.module];
        let key = (pair.function(), name?.to_owned(), is_timed);
        let function = *self.types.entry(key).or_insert_with_key(|(_, name, _)| {
            let event_type = EventType {
                name: name.clone(),
                kind: if is_timed { EventKind::Call } else { EventKind::Entry },
                level: Level::DEBUG,
                module: Some(module.name()),
                fields: [EventType::pair_field()]
                    .into_iter()
                    .chain(hook.signature.fields())
                    .collect(),
                result: hook
                    .signature
                    .result
                    .as_ref()
                    .filter(|_| is_timed)
                    .map(|it| it.field.clone()),
            };
            let id = sink.writer.add_event_type(&event_type);
            self.run_types.resize(self.run_types.len().max(id.0 as usize + 1), None);
            self.run_types[id.0 as usize] = RunType::of(id, &event_type);
            if let Some(binder) = planner.options.binder() {
                binder.route(
                    id,
                    hook.chosen.matches_for(name).map(|(index, _)| hook.bindings[index]).collect(),
                );
            }
            id
        });
        self.has_values |= !hook.signature.is_empty();
        let mut frame = |place| frame_at(place, planner, sink);
        let entry = frame(Place::start_of(planner, hook.module, hook.function));
        let described = Pair { function, entry, caller: caller.map(frame) };
        Some(Call {
            pair: sink.writer.intern_pair(described),
            function,
            hook: pair.function(),
            is_plain: hook.signature.is_empty(),
        })
    }
}

fn frame_at(place: Place, planner: &Planner, sink: &mut Sink) -> FrameId {
    let Place { address, is_return_address, is_indirect, .. } = place;
    let module = &planner.modules[place.module];
    let id = sink.modules.of_file(sink.writer, &module.file, module.path());
    for path in &module.paths {
        sink.writer.add_module_alias(id, &path.to_string_lossy());
    }
    let frame = Frame { guessed: is_indirect, ..Frame::new(id, address, is_return_address) };
    let Some(name) = module.name_at(place.instruction()) else {
        return sink.modules.frame(sink.writer, frame);
    };
    let briefly_named = sink.modules.frame_named(sink.writer, frame, name);
    // A script would have to wait for the DWARF, and has no use for it.
    match planner.options.binder().is_none() && module.has_identity_at(place.instruction()) {
        true => sink.modules.frame(sink.writer, frame),
        false => briefly_named,
    }
}

/// Whether the caller is another piece of the function, whose hook has seen this call already.
fn is_same_call(planner: &Planner, hook: &Hook, caller: Place) -> bool {
    let module = &planner.modules[hook.module];
    let functions = module.functions();
    let outer = functions.around(caller.instruction()).filter(|_| caller.module == hook.module);
    let symbol = |function: usize| functions.all[function].symbols.first();
    let Some((outer, inner)) = outer.and_then(symbol).zip(symbol(hook.function)) else {
        return false;
    };
    // A destructor that has inlined another may destroy further objects of its class.
    let is_from_inlined_code =
        || module.symbolizer().resolve(ElfAddress(caller.instruction())).len() > 1;
    outer.continues_in(inner)
        && (inner.role == Role::Part || !caller.is_return_address || !is_from_inlined_code())
}

/// The name that the function was called by, if that was asked for, and who called it.
fn trace_back<'a>(
    planner: &'a Planner,
    hook: &'a Hook,
    caller: Caller,
) -> (Option<&'a str>, Option<Place>) {
    let usual_name = Some(hook.chosen.name());
    let own = planner.modules[hook.module].functions();
    // Some function other than ours was called, so that one, or one that it jumped to, jumped here.
    let jumper = |module: usize, first: usize| {
        let functions = planner.modules[module].functions();
        let survey = planner.modules[module].known_survey();
        let survey = survey.filter(|_| module == hook.module);
        let last = survey.and_then(|it| it.last_jumper(functions, first, hook.function));
        let is_indirect = last.is_none() || survey.is_some_and(|it| it.may_jump_by_pointer(first));
        let place = Place::start_of(planner, module, last.unwrap_or(first));
        (usual_name, Some(Place { is_indirect, ..place }))
    };
    let (number, address, module) = match caller {
        Caller::Tail(jumped) if let Some(first) = planner.hooks.get(jumped as usize) => {
            return jumper(first.module, first.function);
        }
        Caller::Module(number, address)
            if let Some(module) = planner.modules.get(number as usize) =>
        {
            (number as usize, u64::from(address), module)
        }
        _ => return (usual_name, None),
    };
    let called = module.functions().called_before(&module.file.binary, address);
    let is_return_address = called != Called::Nothing;
    let is_indirect = called == Called::Pointer;
    let site = Some(Place { module: number, address, is_return_address, is_indirect });
    let resolver = hook.chosen.resolvers.iter().find(|&&resolver| match called {
        Called::Import(Import::Named(name)) => own.all[resolver].has_name(name),
        Called::Import(&Import::ChosenBy { resolver: address }) => {
            own.all[resolver].address == address
        }
        _ => false,
    });
    match called {
        _ if let Some(&resolver) = resolver => (hook.chosen.name_through(resolver), site),
        _ if own.all[hook.function].import.is_some() => (usual_name, site),
        Called::Function(first) if (number, first) != (hook.module, hook.function) => {
            jumper(number, first)
        }
        Called::Import(Import::Named(name)) if !own.all[hook.function].has_name(name) => {
            let mut modules = [hook.module].into_iter().chain(0..planner.modules.len());
            let first = modules.find_map(|module| {
                Some((module, planner.modules[module].functions().named(name)?))
            });
            first.map_or((usual_name, site), |(module, first)| jumper(module, first))
        }
        _ => (usual_name, site),
    }
}
