//! Runs handlers when their probes are hit and their timers are due.

mod code;
mod expressions;
mod machine;
mod statistics;
mod table;
mod value;

pub use code::{Code, compile};
pub use expressions::{calculate, check_length};
pub use machine::Machine;
pub use statistics::HistogramScale;
pub use value::RuntimeValue;

use crate::error::{ScriptError, ScriptResult};
use crate::parse::{Extractor, Sort, SortBy, Type};
use crate::program::{Handler, Program, Timer};
use crate::{Hit, RunContext, Script, Span};
use machine::State;
use std::io::{self, Write};
use table::{Slot, Table};
use tracewright_diagnostic::Diagnostic;

/// The values of one probe's `@entry()` expressions, kept from a call's entry to its return. A
/// failed read is kept too, since it is an error only if the handler uses it.
#[derive(Default)]
pub struct EntryValues(Vec<ScriptResult<RuntimeValue>>);

impl EntryValues {
    /// For a probe that has no `@entry()`, or whose entry was not seen.
    pub const NONE: &Self = &Self(Vec::new());
}

/// Runs a script, and writes what it prints to `W`.
///
/// The host calls [`begin`](Self::begin) first and [`finish`](Self::finish) last. Between them it
/// calls [`fire`](Self::fire) for each hit, and [`advance`](Self::advance) as time passes. All
/// times are nanoseconds from the start of the run.
pub struct Runner<W: Write> {
    script: Script,
    engine: Engine<W>,
    /// When each timer is next due.
    due: Vec<u64>,
    /// The earliest of `due`, or `u64::MAX` if there is no timer.
    first_due: u64,
    has_missed_entry: bool,
    last_pid: Option<u32>,
}

/// The part of a runner that a handler may change.
struct Engine<W> {
    state: State,
    context: RunContext,
    out: W,
    /// The first error that no `try` caught.
    error: Option<Box<ScriptError>>,
}

impl<W: Write> Engine<W> {
    #[inline(always)]
    fn machine<'a>(
        &'a mut self,
        program: &'a Program,
        handler: &'a Handler,
        hit: Option<&'a dyn Hit>,
        time: u64,
    ) -> Machine<'a> {
        if !self.state.stack.is_empty() || handler.body.locals > 0 {
            self.state.stack.clear();
            self.state.stack.resize_with(handler.body.locals, RuntimeValue::default);
        }
        Machine {
            program,
            handler,
            state: &mut self.state,
            context: &self.context,
            out: &mut self.out,
            hit,
            tid: hit.map_or(0, Hit::tid),
            time,
            entry_values: &[],
            is_at_entry: false,
            frame: 0,
            result: RuntimeValue::default(),
            steps: 0,
            call_depth: 0,
            first_call_address: 0,
        }
    }

    fn run_at(&mut self, program: &Program, handler: &Handler, time: u64) {
        let mut machine = self.machine(program, handler, None, time);
        if let Err(error) = machine.run_all(&handler.body.statements) {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: Box<ScriptError>) {
        self.error.get_or_insert(error);
        self.state.has_stopped = true;
    }
}

impl<W: Write> Runner<W> {
    /// Gives the globals their initial values. No handler runs yet.
    pub fn new(script: Script, context: RunContext, out: W) -> Self {
        let mut state = State::default();
        for global in &script.program.globals {
            let mut table = Table::default();
            table.scalar.value = global.initial.clone();
            state.tables.push(table);
        }
        let due: Vec<_> = script
            .program
            .timers
            .iter()
            .map(|timer| state.random.next_period(timer.period))
            .collect();
        Self {
            script,
            engine: Engine { state, context, out, error: None },
            first_due: due.iter().copied().min().unwrap_or(u64::MAX),
            due,
            has_missed_entry: false,
            last_pid: None,
        }
    }

    /// Has `symname` and its kin name the kernel's addresses by `find`.
    pub fn name_kernel_addresses_by(&mut self, find: fn(u64) -> Option<crate::KernelSymbol>) {
        self.engine.state.find_kernel_symbol = Some(find);
    }

    /// The script that is being run.
    pub fn script(&self) -> &Script {
        &self.script
    }

    /// Runs the `begin` and `oneshot` probes.
    pub fn begin(&mut self) {
        let program = &self.script.program;
        for handler in &program.begin {
            if !self.engine.state.has_stopped {
                self.engine.run_at(program, handler, 0);
            }
        }
        self.engine.state.has_stopped |= program.begin.iter().any(|handler| handler.is_oneshot);
    }

    /// Runs the timers that are due by `time`. Each handler sees the time at which it was due.
    #[inline]
    pub fn advance(&mut self, time: u64) {
        while self.first_due <= time && self.first_due != u64::MAX && !self.has_stopped() {
            self.run_first_timers();
        }
    }

    fn run_first_timers(&mut self) {
        let program = &self.script.program;
        for (due, Timer { period, handler }) in self.due.iter_mut().zip(&program.timers) {
            if *due == self.first_due && !self.engine.state.has_stopped {
                self.engine.run_at(program, handler, *due);
                *due = due.saturating_add(self.engine.state.random.next_period(*period));
            }
        }
        self.first_due = self.due.iter().copied().min().unwrap_or(u64::MAX);
    }

    /// Evaluates the `@entry()` expressions of a return probe at a call's entry, and replaces
    /// `values` with the results. `probe` is an index into [`Script::probes`].
    #[inline]
    pub fn enter(&mut self, probe: usize, values: &mut EntryValues, hit: &impl Hit) {
        let program = &self.script.program;
        let handler = &program.handlers[probe];
        values.0.clear();
        if self.has_stopped() || handler.entries.is_empty() {
            return;
        }
        let mut machine = self.engine.machine(program, handler, Some(hit), hit.time());
        machine.is_at_entry = true;
        for entry in &handler.entries {
            values.0.push(machine.evaluate(entry));
        }
    }

    /// Runs the handler of the probe with this index in [`Script::probes`]. A handler that has
    /// `@entry()` is skipped, with a warning, if `values` lacks its results.
    #[inline]
    pub fn fire(&mut self, probe: usize, values: &EntryValues, hit: &impl Hit) {
        if self.has_stopped() {
            return;
        }
        if self.last_pid.replace(hit.pid()) != Some(hit.pid()) {
            self.engine.state.processes.insert(hit.pid());
        }
        let program = &self.script.program;
        let handler = &program.handlers[probe];
        if values.0.len() < handler.entries.len() {
            return self.miss_entry(probe);
        }
        let mut machine = self.engine.machine(program, handler, Some(hit), hit.time());
        machine.entry_values = &values.0;
        if let Err(error) = machine.run_all(&handler.body.statements) {
            self.engine.fail(error);
        }
    }

    /// Notes that a return probe was skipped because the call's entry was not seen. Only the first
    /// such call gives a warning.
    #[cold]
    pub fn miss_entry(&mut self, probe: usize) {
        if !std::mem::replace(&mut self.has_missed_entry, true) {
            let point = &self.script.program.probes[probe].point;
            let warning = format!("skipped `{point}` for a call whose entry was not seen");
            self.engine.state.warnings.push(warning);
        }
    }

    /// Whether the script has stopped: by `exit()` or a `oneshot` probe, by an uncaught error, or
    /// because its output could not be written.
    pub fn has_stopped(&self) -> bool {
        self.engine.state.has_stopped
    }

    /// Flushes the output. If an earlier write failed, it returns that error instead.
    pub fn flush(&mut self) -> io::Result<()> {
        self.engine.state.write_error.take().map_or_else(|| self.engine.out.flush(), Err)
    }

    /// Removes and returns the warnings so far, such as those from `warn()`.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.engine.state.warnings)
    }

    /// Runs the `end` probes, or the `error` probes after an uncaught error. Returns that error,
    /// and the warnings that have not been taken.
    pub fn finish(mut self, time: u64) -> (Result<(), Diagnostic>, Vec<String>) {
        self.advance(time);
        let program = &self.script.program;
        for handler in &program.end {
            if self.engine.error.is_none() {
                self.engine.run_at(program, handler, time);
            }
        }
        let mut written = Ok(());
        if self.engine.error.is_some() {
            program.error.iter().for_each(|handler| self.engine.run_at(program, handler, time));
        } else {
            written = print_unread(program, &self.engine.state.tables, &mut self.engine.out);
        }
        // A reader such as `head` may close the pipe early, which is not an error.
        if let Err(error) = written.and(self.flush())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.engine.fail(Span::default().error(format!("cannot write the output: {error}")));
        }
        self.engine.state.commands.wait();
        let Runner { script, engine, .. } = self;
        let diagnostic = engine.error.map(|error| error.locate(&script.texts));
        (diagnostic.map_or(Ok(()), Err), engine.state.warnings)
    }
}

/// Prints the globals that the script writes and never reads.
fn print_unread(program: &Program, tables: &[Table], out: &mut impl Write) -> io::Result<()> {
    let globals = program.globals.iter().zip(tables);
    for (global, table) in globals.filter(|(global, _)| global.is_written && !global.is_read) {
        let show = |slot: &Slot| match &slot.statistics {
            Some(statistics) => (Extractor::NAMED.iter())
                .filter(|(_, extractor)| *extractor != Extractor::Variance)
                .map(|(name, extractor)| format!(" {name}={}", statistics.extract(*extractor)))
                .collect(),
            None if global.is_aggregate => " @count=0".to_owned(),
            None if program.types[global.value] == Type::Text => {
                format!("={:?}", slot.value.text())
            }
            None => format!("={}", slot.value),
        };
        if global.keys.as_ref().is_some_and(Vec::is_empty) {
            writeln!(out, "{}{}", global.name, show(&table.scalar))?;
        }
        for (keys, slot) in table.sorted(&[], Some(Sort { by: SortBy::Value, is_descending: true }))
        {
            let keys: Vec<_> = keys.iter().map(RuntimeValue::to_string).collect();
            writeln!(out, "{}[{}]{}", global.name, keys.join(","), show(slot))?;
        }
    }
    Ok(())
}
