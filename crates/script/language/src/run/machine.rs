//! The state of a running script, and the execution of its statements.

use super::RuntimeValue;
use super::table::Table;
use super::value::Names;
use crate::error::ScriptResult;
use crate::library::{Commands, Nesting, Random, Speculations};
use crate::parse::Flow;
use crate::program::{Foreach, Handler, Lvalue, Node, Op, Program};
use crate::{Hit, RunContext, Span, limits};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::{self, Write};

/// What lasts from one handler to the next.
#[derive(Default)]
pub struct State {
    /// The contents of each global, by its slot.
    pub tables: Vec<Table>,
    /// The locals, and above them the keys and arguments that are being evaluated.
    pub stack: Vec<RuntimeValue>,
    /// A buffer that `print` reuses.
    pub line: String,
    pub has_stopped: bool,
    pub write_error: Option<io::Error>,
    pub warnings: Vec<String>,
    /// The capture groups of the last `=~`.
    pub groups: Vec<RuntimeValue>,
    /// What `tokenize` has yet to split.
    pub untokenized: String,
    /// The nesting of each thread's `thread_indent`. The key `None` is for `indent`.
    pub indents: FxHashMap<Option<u32>, Nesting>,
    /// The ids of the processes that have hit a probe.
    pub processes: FxHashSet<u32>,
    pub speculations: Speculations,
    pub commands: Commands,
    pub random: Random,
    pub names: Names,
    pub find_kernel_symbol: Option<fn(u64) -> Option<crate::KernelSymbol>>,
}

/// One run of a handler.
pub struct Machine<'a> {
    pub program: &'a Program,
    pub handler: &'a Handler,
    pub state: &'a mut State,
    pub context: &'a RunContext,
    pub out: &'a mut dyn Write,
    /// `None` in a handler that no thread triggers, such as `begin` or a timer.
    pub hit: Option<&'a dyn Hit>,
    /// The id of the thread that has hit the probe, or else 0.
    pub tid: u32,
    /// Nanoseconds from the start of the run.
    pub time: u64,
    pub entry_values: &'a [ScriptResult<RuntimeValue>],
    pub is_at_entry: bool,
    /// Where the current locals start in the stack.
    pub frame: usize,
    /// The value that the current function is returning.
    pub result: RuntimeValue,
    pub steps: usize,
    pub call_depth: usize,
    /// An address on the host's stack at the outermost call, from which the stack's use is
    /// measured.
    pub first_call_address: usize,
}

impl Machine<'_> {
    #[inline]
    pub fn hit(&self) -> Result<&dyn Hit, String> {
        let name = &self.handler.point_name;
        self.hit.ok_or_else(|| format!("there is no thread to read from in `{name}`"))
    }

    pub fn write(&mut self, text: &str) {
        if let Err(error) = self.out.write_all(text.as_bytes()) {
            self.state.write_error.get_or_insert(error);
            self.state.has_stopped = true;
        }
    }

    /// Counts the work on a string as steps. The limit is checked at the next loop iteration or
    /// call.
    #[inline]
    pub fn count_steps_for(&mut self, value: &RuntimeValue, bytes_per_step: usize) {
        self.steps += value.text().len() / bytes_per_step;
    }

    /// Counts steps, and fails if the handler has taken too many.
    pub fn spend(&mut self, steps: usize, span: Span) -> ScriptResult<()> {
        self.steps += steps;
        if self.steps > limits::STEPS {
            let message = format!(
                "the handler took over {} loop turns and calls, or as much work on strings",
                limits::STEPS
            );
            return Err(span.error(message));
        }
        Ok(())
    }

    #[inline]
    pub fn run_all(&mut self, statements: &[Node]) -> ScriptResult<Flow> {
        for statement in statements {
            let flow = self.run(statement)?;
            if flow != Flow::Normal {
                return Ok(flow);
            }
        }
        Ok(Flow::Normal)
    }

    #[inline(always)]
    fn run(&mut self, node: &Node) -> ScriptResult<Flow> {
        match node.code {
            Some(code) => code(self, node).map(|_| Flow::Normal),
            None => self.control(node),
        }
    }

    fn control(&mut self, node: &Node) -> ScriptResult<Flow> {
        let children = &*node.children;
        match &node.op {
            Op::Block => return self.run_all(children),
            Op::If => {
                let branch = if self.integer(&children[0])? != 0 { 1 } else { 2 };
                return children.get(branch).map_or(Ok(Flow::Normal), |branch| self.run(branch));
            }
            Op::Loop => {
                while self.integer(&children[0])? != 0 {
                    self.spend(1, node.span)?;
                    match self.run(&children[2])? {
                        Flow::Break => break,
                        Flow::Exit => return Ok(Flow::Exit),
                        _ => self.run(&children[1])?,
                    };
                }
            }
            Op::Foreach(foreach) => return self.foreach(foreach, node),
            Op::Try(message) => return self.try_catch(*message, children),
            Op::Delete(lvalue) => self.delete(*lvalue, node)?,
            Op::Return => {
                self.result = children
                    .first()
                    .map_or(Ok(RuntimeValue::default()), |value| self.evaluate(value))?;
                return Ok(Flow::Exit);
            }
            Op::Jump(flow) => return Ok(*flow),
            _ => drop(self.evaluate_general(node)?),
        }
        Ok(Flow::Normal)
    }

    #[inline]
    pub fn scalar(&mut self, lvalue: Lvalue) -> &mut RuntimeValue {
        match lvalue {
            Lvalue::Local(slot) => &mut self.state.stack[self.frame + slot],
            Lvalue::Global(slot) => &mut self.state.tables[slot].scalar.value,
        }
    }

    #[inline(never)]
    fn try_catch(&mut self, message: Option<Lvalue>, children: &[Node]) -> ScriptResult<Flow> {
        let height = self.state.stack.len();
        match self.run(&children[0]) {
            Err(error) if self.steps <= limits::STEPS => {
                self.state.stack.truncate(height);
                if let Some(lvalue) = message {
                    *self.scalar(lvalue) = error.message.into();
                }
                self.run(&children[1])
            }
            other => other,
        }
    }

    /// Evaluates the keys of a slice of `array`, with `None` for `*`. It also counts the steps of
    /// the search that follows.
    pub fn slice(
        &mut self,
        array: usize,
        keys: &[Node],
        span: Span,
    ) -> ScriptResult<Vec<Option<RuntimeValue>>> {
        self.spend(self.state.tables[array].len() / 16, span)?;
        keys.iter().map(|key| (!is_wildcard(key)).then(|| self.evaluate(key)).transpose()).collect()
    }

    /// Deletes a whole variable, or a slice of an array.
    #[inline(never)]
    fn delete(&mut self, lvalue: Lvalue, node: &Node) -> ScriptResult<()> {
        match lvalue {
            Lvalue::Local(_) => *self.scalar(lvalue) = RuntimeValue::default(),
            Lvalue::Global(slot) if node.children.is_empty() => {
                self.state.tables[slot] = Table::default()
            }
            Lvalue::Global(slot) => {
                let slice = self.slice(slot, &node.children, node.span)?;
                let table = &mut self.state.tables[slot];
                let deleted: Vec<_> =
                    table.matching(&slice).map(|(keys, _)| keys.to_vec()).collect();
                deleted.iter().for_each(|keys| table.remove(keys));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn foreach(&mut self, foreach: &Foreach, node: &Node) -> ScriptResult<Flow> {
        let (slice, rest) = node.children.split_at(node.children.len() - 2);
        let slice = self.slice(foreach.array, slice, node.span)?;
        let limit = self.integer(&rest[0])?.max(0) as usize;
        // A copy, so that the body may change the array.
        let rows = self.state.tables[foreach.array].sorted(&slice, foreach.sort).into_iter();
        let rows: Vec<_> =
            rows.take(limit).map(|row| (row.0.to_vec(), row.1.value.clone())).collect();
        for (keys, value) in rows {
            self.spend(1, node.span)?;
            for (&lvalue, key) in foreach.keys.iter().zip(&*keys) {
                *self.scalar(lvalue) = key.clone();
            }
            if let Some(lvalue) = foreach.value {
                *self.scalar(lvalue) = value;
            }
            match self.run(&rest[1])? {
                Flow::Break => break,
                Flow::Exit => return Ok(Flow::Exit),
                _ => {}
            }
        }
        Ok(Flow::Normal)
    }

    #[inline(never)]
    pub fn call(&mut self, function: usize, node: &Node) -> ScriptResult<RuntimeValue> {
        self.spend(1, node.span)?;
        let frame = self.push(&node.children)?;
        let address = (&raw const frame).addr();
        if self.call_depth == 0 {
            self.first_call_address = address;
        }
        if self.call_depth == limits::CALL_DEPTH
            || address.abs_diff(self.first_call_address) > limits::STACK_BYTES
        {
            return Err(node.span.error(format!("calls nest too deeply, at {}", self.call_depth)));
        }
        let body = &self.program.functions[function];
        self.state.stack.resize(frame + body.locals, RuntimeValue::default());
        let caller = std::mem::replace(&mut self.frame, frame);
        self.call_depth += 1;
        let flow = self.run_all(&body.statements);
        self.call_depth -= 1;
        self.frame = caller;
        self.state.stack.truncate(frame);
        flow.map(|_| std::mem::take(&mut self.result))
    }
}

pub fn is_wildcard(node: &Node) -> bool {
    matches!(node.op, Op::Wildcard)
}
