//! Plans the hooks in each module that has tokio, and names the futures that they report.

use super::module::Module;
use crate::sink::Sink;
use rustc_hash::FxHashMap;
use tracewright_channel::hooks::action;
use tracewright_channel::tasks::{Hook, Operation};
use tracewright_diagnostic::Diagnostic;
use tracewright_patch::{Capture, HookTarget, Refusal, Request, Tokio, TokioAbsence};
use tracewright_recording::{Frame, Future, Name, StackEnd, StackId, TaskKind, Writer};

/// The most futures that are remembered. Only a stray write makes so many.
const MAX_FUTURES: usize = 1 << 16;

/// The refusal of a module, or the warning about it.
pub fn absence(module: &str, absence: &TokioAbsence) -> Diagnostic {
    let (what, advice) = absence.explain();
    Diagnostic::new(format!("--tasks cannot follow `{module}`, which {what}"), advice)
}

#[derive(Default)]
pub struct TaskHooks {
    /// Each module that has tokio, after its number.
    copies: Vec<(usize, Tokio)>,
    /// For each number that a hook's label has: the place of its module in `copies`, and its function.
    numbered: Vec<(usize, usize)>,
    /// By a hook's number, and the distance that its message gives.
    futures: FxHashMap<(u64, u64), Future>,
    /// The first program that had no tokio.
    first_absence: Option<Diagnostic>,
    has_refused: bool,
}

impl TaskHooks {
    /// Returns where the module with that number gets hooks, with their labels.
    pub fn plan(
        &mut self,
        module: &Module,
        number: usize,
        writer: &mut Writer,
    ) -> Vec<(HookTarget, u32)> {
        if module.is_foreign() {
            return Vec::new();
        }
        let (binary, search) = (module.binary(), &module.file.search);
        let found = Tokio::check(binary, search).and_then(|()| {
            let survey = module.survey().map_err(|_| TokioAbsence::UnknownLayout)?;
            Tokio::find(binary, search, module.functions(), survey)
        });
        let tokio = match found {
            Ok(tokio) if self.numbered.len() + tokio.hooks.len() <= Hook::NUMBERS => tokio,
            Ok(_) => {
                self.has_refused = true;
                let message = format!(
                    "the tasks of {} are not recorded: there are over 16,000 types of future",
                    module.name()
                );
                writer.warn(Diagnostic::new(message, "record fewer programs at once"));
                return Vec::new();
            }
            Err(TokioAbsence::None) if !binary.is_program() => return Vec::new(),
            Err(cause @ TokioAbsence::None) => {
                self.first_absence.get_or_insert_with(|| absence(&module.name(), &cause));
                return Vec::new();
            }
            Err(cause) => {
                self.has_refused = true;
                writer.warn(absence(&module.name(), &cause));
                return Vec::new();
            }
        };
        let mut planned = Vec::new();
        for hook in &tokio.hooks {
            let number = match hook.aim {
                HookTarget::Calls(function) => {
                    self.numbered.push((self.copies.len(), function));
                    self.numbered.len() as u16 - 1
                }
                _ => hook.register,
            };
            let label = Hook { operation: hook.operation, number, boxed_at: hook.boxed_at };
            planned.push((hook.aim, action::OPERATION | label.encode()));
        }
        if tokio.hooks.iter().all(|hook| hook.operation != Operation::Spawn) {
            writer.warn(Diagnostic::new(
                format!(
                    "the spawns in {} were not found, so its tasks begin at their first polls",
                    module.name()
                ),
                "they have no spawn stacks, and their first wait for a worker is not counted",
            ));
        }
        self.copies.push((number, tokio));
        planned
    }

    pub fn requests<'a>(
        planned: &[(HookTarget, u32)],
        capture: &'a Capture,
    ) -> impl Iterator<Item = Request<'a>> {
        planned.iter().map(move |&(aim, label)| Request { aim, label, capture })
    }

    /// Warns if any of a module's requests was not met.
    pub fn note_outcomes(module: &Module, outcomes: &[Result<(), Refusal>], writer: &mut Writer) {
        let refusals: Vec<_> = outcomes.iter().filter_map(|it| it.err()).collect();
        if let Some(first) = refusals.first() {
            writer.warn(Diagnostic::new(
                format!(
                    "{} of tokio's places in {} cannot be hooked: {}",
                    refusals.len(),
                    module.name(),
                    first.reason()
                ),
                "some spawns, polls or wakes are missing",
            ));
        }
    }

    /// What tells the task at that address from those of another copy of tokio. `None` for an unknown hook.
    #[inline]
    pub fn scope(&self, number: u64, address: u64) -> Option<u64> {
        let &(copy, _) = self.numbered.get(number as usize)?;
        // Nothing says which of one module's copies a function is from.
        Some(if self.copies[copy].1.counters.len() > 1 { address } else { copy as u64 })
    }

    /// The future of a poll or a cancellation, if it has been described.
    #[inline]
    pub fn known_future(&self, number: u64, distance: u64) -> Option<Future> {
        self.futures.get(&(number, distance)).copied()
    }

    /// Names such a future. It is `None` if the agent cannot have sent those numbers.
    #[cold]
    pub fn describe(
        &mut self,
        number: u64,
        distance: u64,
        modules: &[Module],
        sink: &mut Sink,
    ) -> Option<Future> {
        let &(copy, function) =
            self.numbered.get(number as usize).filter(|_| self.futures.len() < MAX_FUTURES)?;
        let (module, tokio) = &self.copies[copy];
        let module = modules.get(*module)?;
        let table = module.functions().all[function].address.wrapping_add(distance);
        let code = (module.functions(), module.known_survey()?);
        let found =
            tokio.future(function, table, code, |it| module.symbolizer().declared_name(it))?;
        let kind = match found {
            _ if found.is_worker => TaskKind::Worker,
            _ if found.is_blocking => TaskKind::Blocking,
            _ => TaskKind::Async,
        };
        let place = format!("{}+{table:#x}", module.short_name);
        let function = match found.name {
            Some(name) if found.is_certain => name,
            Some(list) => format!("{list} ({place})"),
            None => format!("future {place}"),
        };
        if !found.is_certain && kind != TaskKind::Worker {
            sink.writer.warn(Diagnostic::new(
                format!(
                    "the symbols of {} do not tell some of its smallest futures apart",
                    module.name()
                ),
                "their spawn stacks do; for their names, build it with `debug = true`",
            ));
        }
        let id = sink.modules.of_file(sink.writer, &module.file, module.path());
        let name = Name { function: function.into(), ..Name::default() };
        let frame = sink.modules.frame_named(sink.writer, Frame::new(id, table, false), name);
        let name = sink.writer.intern_stack(StackId::empty(StackEnd::Complete), frame);
        self.futures.insert((number, distance), Future { name, kind });
        Some(Future { name, kind })
    }

    /// The warning for a recording in which no process had tokio.
    pub fn into_warning(self) -> Option<Diagnostic> {
        self.first_absence.filter(|_| self.copies.is_empty() && !self.has_refused)
    }
}
