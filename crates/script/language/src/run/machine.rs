//! The state of a running script, and its statements.

use super::Cell;
use super::table::Table;
use crate::library::{Commands, Random, Speculations};
use crate::mistake::Outcome;
use crate::parse::Flow;
use crate::program::{Action, Foreach, Handler, Node, Place, Program};
use crate::{Hit, Span, Surroundings, limits};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::{self, Write};

/// What lasts from one handler to the next.
#[derive(Default)]
pub struct State {
    pub tables: Vec<Table>,
    /// Locals, and above them keys and arguments as they are worked out.
    pub stack: Vec<Cell>,
    pub line: String,
    pub has_stopped: bool,
    pub write_error: Option<io::Error>,
    pub warnings: Vec<String>,
    /// Of the last `=~`.
    pub groups: Vec<Cell>,
    /// What `tokenize` has yet to split.
    pub untokenized: String,
    /// The depth and starting time of each thread's `thread_indent`.
    pub indents: FxHashMap<Option<u32>, (i64, u64)>,
    pub processes: FxHashSet<u32>,
    pub speculations: Speculations,
    pub commands: Commands,
    pub random: Random,
}

/// One run of a handler.
pub struct Machine<'a> {
    pub program: &'a Program,
    pub handler: &'a Handler,
    pub state: &'a mut State,
    pub surroundings: &'a Surroundings,
    pub out: &'a mut dyn Write,
    pub hit: Option<&'a dyn Hit>,
    pub time: u64,
    pub entry_values: &'a [Outcome<Cell>],
    pub is_at_entry: bool,
    /// Where the current locals start in the stack.
    pub frame: usize,
    pub result: Cell,
    pub steps: usize,
    pub call_depth: usize,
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

    /// The limit is checked at the next turn of a loop, or the next call.
    #[inline]
    pub fn charge_for(&mut self, value: &Cell, bytes_a_step: usize) {
        self.steps += value.text().len() / bytes_a_step;
    }

    pub fn spend(&mut self, steps: usize, span: Span) -> Outcome<()> {
        self.steps += steps;
        if self.steps > limits::STEPS {
            let message = format!(
                "the handler took over {} loop turns and calls, or as much work on strings",
                limits::STEPS
            );
            return Err(span.fault(message));
        }
        Ok(())
    }

    #[inline]
    pub fn run_all(&mut self, statements: &[Node]) -> Outcome<Flow> {
        for statement in statements {
            let flow = self.run(statement)?;
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    #[inline(always)]
    fn run(&mut self, node: &Node) -> Outcome<Flow> {
        match node.action {
            Action::Assign { .. } | Action::Accumulate(_) if !self.is_text(node) => {
                self.integer(node).map(|_| Flow::Onward)
            }
            _ => self.control(node),
        }
    }

    fn control(&mut self, node: &Node) -> Outcome<Flow> {
        let parts = &*node.parts;
        match &node.action {
            Action::Block => return self.run_all(parts),
            Action::If => {
                let branch = if self.integer(&parts[0])? != 0 { 1 } else { 2 };
                return parts.get(branch).map_or(Ok(Flow::Onward), |branch| self.run(branch));
            }
            Action::Loop => {
                while self.integer(&parts[0])? != 0 {
                    self.spend(1, node.span)?;
                    match self.run(&parts[2])? {
                        Flow::Break => break,
                        Flow::Leave => return Ok(Flow::Leave),
                        _ => self.run(&parts[1])?,
                    };
                }
            }
            Action::Foreach(foreach) => return self.foreach(foreach, node),
            Action::Try(message) => return self.attempt(*message, parts),
            Action::Delete(place) => self.delete(*place, node)?,
            Action::Return => {
                self.result =
                    parts.first().map_or(Ok(Cell::default()), |value| self.cell(value))?;
                return Ok(Flow::Leave);
            }
            Action::Jump(flow) => return Ok(*flow),
            _ if self.is_text(node) => drop(self.general(node)?),
            _ => _ = self.integer(node)?,
        }
        Ok(Flow::Onward)
    }

    #[inline]
    pub fn scalar(&mut self, place: Place) -> &mut Cell {
        match place {
            Place::Local(slot) => &mut self.state.stack[self.frame + slot],
            Place::Global(slot) => &mut self.state.tables[slot].scalar.cell,
        }
    }

    #[inline(never)]
    fn attempt(&mut self, message: Option<Place>, parts: &[Node]) -> Outcome<Flow> {
        let height = self.state.stack.len();
        match self.run(&parts[0]) {
            Err(fault) if self.steps <= limits::STEPS => {
                self.state.stack.truncate(height);
                if let Some(place) = message {
                    *self.scalar(place) = fault.message.into();
                }
                self.run(&parts[1])
            }
            other => other,
        }
    }

    /// Works out a slice of `array`, and charges for the search that follows.
    pub fn slice(&mut self, array: usize, keys: &[Node], span: Span) -> Outcome<Vec<Option<Cell>>> {
        self.spend(self.state.tables[array].len() / 16, span)?;
        keys.iter().map(|key| (!is_wildcard(key)).then(|| self.cell(key)).transpose()).collect()
    }

    #[inline(never)]
    fn delete(&mut self, place: Place, node: &Node) -> Outcome<()> {
        match place {
            Place::Local(_) => *self.scalar(place) = Cell::default(),
            Place::Global(slot) if node.parts.is_empty() => {
                self.state.tables[slot] = Table::default()
            }
            Place::Global(slot) if node.parts.iter().any(is_wildcard) => {
                let slice = self.slice(slot, &node.parts, node.span)?;
                let table = &mut self.state.tables[slot];
                let doomed: Vec<_> = table.matching(&slice).map(|(keys, _)| keys.clone()).collect();
                doomed.iter().for_each(|keys| table.remove(keys));
            }
            Place::Global(slot) => {
                self.with_keys(slot, &node.parts, |table, keys| table.remove(keys))?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn foreach(&mut self, foreach: &Foreach, node: &Node) -> Outcome<Flow> {
        let (slice, rest) = node.parts.split_at(node.parts.len() - 2);
        let slice = self.slice(foreach.array, slice, node.span)?;
        let limit = self.integer(&rest[0])?.max(0) as usize;
        // A copy, so that the body may change the array.
        let rows = self.state.tables[foreach.array].sorted(&slice, foreach.sort).into_iter();
        let rows: Vec<_> =
            rows.take(limit).map(|row| (row.0.clone(), row.1.cell.clone())).collect();
        for (keys, value) in rows {
            self.spend(1, node.span)?;
            for (&place, key) in foreach.keys.iter().zip(&*keys) {
                *self.scalar(place) = key.clone();
            }
            if let Some(place) = foreach.value {
                *self.scalar(place) = value;
            }
            match self.run(&rest[1])? {
                Flow::Break => break,
                Flow::Leave => return Ok(Flow::Leave),
                _ => {}
            }
        }
        Ok(Flow::Onward)
    }

    #[inline(never)]
    pub fn call(&mut self, function: usize, node: &Node) -> Outcome<Cell> {
        self.spend(1, node.span)?;
        let frame = self.push(&node.parts)?;
        let address = (&raw const frame).addr();
        if self.call_depth == 0 {
            self.first_call_address = address;
        }
        if self.call_depth == limits::CALL_DEPTH
            || address.abs_diff(self.first_call_address) > limits::STACK_BYTES
        {
            return Err(node.span.fault(format!("calls nest too deeply, at {}", self.call_depth)));
        }
        let body = &self.program.functions[function];
        self.state.stack.resize(frame + body.locals, Cell::default());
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
    matches!(node.action, Action::Wildcard)
}
