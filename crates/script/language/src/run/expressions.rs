//! Works out expressions.

use super::Cell;
use super::machine::{Machine, is_wildcard};
use super::statistics::Statistics;
use super::table::{Slot, Table};
use crate::format::{self, Piece};
use crate::library::Builtin;
use crate::mistake::Outcome;
use crate::parse::{Operator, Summary, Type};
use crate::program::{Action, NeedId, Node, Place};
use crate::{Value, limits};

#[inline(always)]
pub fn calculate(operator: Operator, left: i64, right: i64) -> Result<i64, String> {
    Ok(match operator {
        Operator::Add => left.wrapping_add(right),
        Operator::Subtract => left.wrapping_sub(right),
        Operator::Multiply => left.wrapping_mul(right),
        Operator::Divide | Operator::Remainder if right == 0 => return Err("division by 0".into()),
        Operator::Divide => left.wrapping_div(right),
        Operator::Remainder => left.wrapping_rem(right),
        Operator::BitAnd => left & right,
        Operator::BitOr => left | right,
        Operator::BitXor => left ^ right,
        Operator::ShiftLeft => left.wrapping_shl(right as u32),
        Operator::ShiftRight => left.wrapping_shr(right as u32),
        Operator::ShiftRightUnsigned => (left as u64).wrapping_shr(right as u32) as i64,
        Operator::Join => unreachable!("the checker gives `.` strings"),
    })
}

pub fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > limits::TEXT_BYTES {
        return Err(format!("this string is longer than {} bytes", limits::TEXT_BYTES));
    }
    Ok(())
}

fn combine(operator: Operator, left: &Cell, right: &Cell) -> Result<Cell, String> {
    if operator != Operator::Join {
        return calculate(operator, left.integer(), right.integer()).map(Cell::Integer);
    }
    check_length(left.text().len() + right.text().len())?;
    Ok([left.text(), right.text()].concat().into())
}

impl Machine<'_> {
    #[inline]
    pub fn is_text(&self, node: &Node) -> bool {
        self.program.types[node.type_id] == Type::Text
    }

    /// The value, always with the node's type.
    #[inline(always)]
    pub fn cell(&mut self, node: &Node) -> Outcome<Cell> {
        if !self.is_text(node) {
            return self.integer(node).map(Cell::Integer);
        }
        Ok(match self.general(node)? {
            Cell::Integer(_) => Cell::Text(Default::default()),
            text => {
                self.charge_for(&text, limits::COPIED_BYTES_A_STEP);
                text
            }
        })
    }

    /// Puts values on the stack, and says where they start.
    #[inline(always)]
    pub fn push(&mut self, nodes: &[Node]) -> Outcome<usize> {
        let start = self.state.stack.len();
        for node in nodes {
            let value = self.cell(node)?;
            self.state.stack.push(value);
        }
        Ok(start)
    }

    #[inline]
    pub fn with_keys<T>(
        &mut self,
        slot: usize,
        keys: &[Node],
        act: impl FnOnce(&mut Table, &[Cell]) -> T,
    ) -> Outcome<T> {
        let start = self.push(keys)?;
        let result = act(&mut self.state.tables[slot], &self.state.stack[start..]);
        self.state.stack.truncate(start);
        Ok(result)
    }

    /// Most operands are leaves, which are not worth a call.
    #[inline(always)]
    pub fn integer(&mut self, node: &Node) -> Outcome<i64> {
        match node.action {
            Action::Integer(number) => Ok(number),
            Action::Read(place) if node.parts.is_empty() => Ok(self.scalar(place).integer()),
            Action::Target(need) => self.integer_target(need, node),
            Action::Builtin(Builtin { read: Some(read), .. }) => Ok(read(self)),
            Action::Entry(index) => {
                self.entry_values[index].as_ref().map(Cell::integer).map_err(Clone::clone)
            }
            _ => self.operation(node),
        }
    }

    /// Works out the common integer operations without making a `Cell`.
    fn operation(&mut self, node: &Node) -> Outcome<i64> {
        let parts = &*node.parts;
        let placed = |message| node.span.fault(message);
        Ok(match node.action {
            Action::Not => (self.integer(&parts[0])? == 0).into(),
            Action::And => (self.integer(&parts[0])? != 0 && self.integer(&parts[1])? != 0).into(),
            Action::Or => (self.integer(&parts[0])? != 0 || self.integer(&parts[1])? != 0).into(),
            Action::Binary(operator) => {
                let (left, right) = (self.integer(&parts[0])?, self.integer(&parts[1])?);
                calculate(operator, left, right).map_err(placed)?
            }
            Action::Compare(comparison) if !self.is_text(&parts[0]) => {
                comparison.holds(self.integer(&parts[0])?.cmp(&self.integer(&parts[1])?)).into()
            }
            Action::Assign { place, operator, gives_old } if parts.len() == 1 => {
                let value = self.integer(&parts[0])?;
                let cell = self.scalar(place);
                let old = cell.integer();
                let new =
                    operator.map_or(Ok(value), |o| calculate(o, old, value)).map_err(placed)?;
                *cell = Cell::Integer(new);
                if gives_old { old } else { new }
            }
            Action::Accumulate(slot) => self.accumulate(slot, node)?,

            Action::Builtin(builtin) => self.builtin(builtin, node)?.integer(),
            _ => self.general(node)?.integer(),
        })
    }

    /// Works out strings, and the integers that `integer` leaves.
    #[inline(never)]
    pub fn general(&mut self, node: &Node) -> Outcome<Cell> {
        let parts = &*node.parts;
        match node.action {
            Action::Text(ref text) => Ok(text.clone()),
            Action::Read(place) if parts.is_empty() => Ok(self.scalar(place).clone()),
            Action::Read(Place::Global(slot)) => self.with_keys(slot, parts, |table, keys| {
                table.get(keys).map(|slot| slot.cell.clone()).unwrap_or_default()
            }),
            Action::Target(need) => self.text_target(need, node),
            Action::Defined(need) => {
                Ok(self.hit.is_some_and(|hit| hit.is_defined(self.need_index(need))).into())
            }
            Action::Entry(index) => self.entry_values[index].clone(),
            Action::Call(function) => self.call(function, node),
            Action::Builtin(builtin) => self.builtin(builtin, node),
            Action::Print { ref pieces, is_kept } => self.print(pieces, is_kept, node),
            Action::Summary(slot, summary) => self.summary(slot, summary, node),
            Action::Histogram(slot, index) => {
                let shape = self.program.globals[slot].histograms[index];
                self.with_keys(slot, parts, |table, keys| {
                    let statistics = table.get(keys).and_then(|slot| slot.statistics.as_ref());
                    shape.draw(statistics.map_or(&[], |found| &found.histograms[index])).into()
                })
            }
            Action::Binary(operator) => {
                let (left, right) = (self.cell(&parts[0])?, self.cell(&parts[1])?);
                combine(operator, &left, &right).map_err(|message| node.span.fault(message))
            }
            Action::Compare(comparison) => {
                Ok(comparison.holds(self.cell(&parts[0])?.cmp(&self.cell(&parts[1])?)).into())
            }
            Action::Match(ref regex) => self.search(regex, node),
            Action::In(slot) if parts.iter().any(is_wildcard) => {
                let slice = self.slice(slot, parts, node.span)?;
                Ok(self.state.tables[slot].matching(&slice).next().is_some().into())
            }
            Action::In(slot) => {
                self.with_keys(slot, parts, |table, keys| table.get(keys).is_some().into())
            }
            Action::Choose => {
                let branch = if self.integer(&parts[0])? != 0 { 1 } else { 2 };
                self.cell(&parts[branch])
            }
            Action::Assign { place, operator, gives_old } => {
                self.assign(place, operator, gives_old, node)
            }
            _ => unreachable!("`integer` and `run` handle the other actions"),
        }
    }

    #[inline(never)]
    fn assign(
        &mut self,
        place: Place,
        operator: Option<Operator>,
        gives_old: bool,
        node: &Node,
    ) -> Outcome<Cell> {
        let start = self.push(&node.parts)?;
        let value = self.state.stack.pop().unwrap_or_default();
        let change = |cell: &mut Cell| {
            let new = match operator {
                Some(operator) => combine(operator, cell, &value)?,
                None => value,
            };
            let old = std::mem::replace(cell, new);
            Ok(if gives_old { old } else { cell.clone() })
        };
        let result = match place {
            Place::Local(_) => change(self.scalar(place)),
            Place::Global(slot) => {
                let (global, keys) = (&self.program.globals[slot], &self.state.stack[start..]);
                self.state.tables[slot].update(global, keys, |slot| change(&mut slot.cell))
            }
        };
        self.state.stack.truncate(start);
        result.iter().for_each(|cell| self.charge_for(cell, limits::COPIED_BYTES_A_STEP));
        result.map_err(|message| node.span.fault(message))
    }

    #[inline(never)]
    fn accumulate(&mut self, slot: usize, node: &Node) -> Outcome<i64> {
        let (keys, value) = node.parts.split_at(node.parts.len() - 1);
        let (start, value) = (self.push(keys)?, self.integer(&value[0])?);
        let global = &self.program.globals[slot];
        let add = |slot: &mut Slot| {
            let fresh = || Box::new(Statistics::new(value, &global.histograms));
            slot.statistics.get_or_insert_with(fresh).add(value, &global.histograms);
            Ok(value)
        };
        let result = self.state.tables[slot].update(global, &self.state.stack[start..], add);
        self.state.stack.truncate(start);
        result.map_err(|message| node.span.fault(message))
    }

    #[inline(never)]
    fn summary(&mut self, slot: usize, summary: Summary, node: &Node) -> Outcome<Cell> {
        let found = self.with_keys(slot, &node.parts, |table, keys| {
            Some(table.get(keys)?.statistics.as_ref()?.summary(summary))
        })?;
        let found = found.or(matches!(summary, Summary::Count | Summary::Sum).then_some(0));
        found.map(Cell::Integer).ok_or_else(|| {
            let name = &self.program.globals[slot].name;
            node.span.fault(format!("`{name}` has no values here")).advise("test its @count first")
        })
    }

    fn need_index(&self, need: NeedId) -> usize {
        self.handler.need_index(need, self.is_at_entry)
    }

    #[inline(always)]
    fn target(&mut self, need: NeedId, node: &Node) -> Outcome<Value> {
        let mut inputs = Vec::new();
        for part in &node.parts {
            inputs.push(self.integer(part)?);
        }
        let placed = |message| node.span.fault(message);
        self.hit().map_err(placed)?.value(self.need_index(need), &inputs).map_err(placed)
    }

    #[inline(never)]
    fn integer_target(&mut self, need: NeedId, node: &Node) -> Outcome<i64> {
        match self.target(need, node)? {
            Value::Integer(number) => Ok(number),
            Value::Text(_) => Err(node.span.fault("this is not an integer; add a `$` suffix")),
        }
    }

    #[inline(never)]
    fn text_target(&mut self, need: NeedId, node: &Node) -> Outcome<Cell> {
        Ok(match self.target(need, node)? {
            Value::Integer(number) => number.to_string().into(),
            Value::Text(text) => text.into(),
        })
    }

    #[inline(never)]
    fn builtin(&mut self, builtin: &Builtin, node: &Node) -> Outcome<Cell> {
        let result = if let Some(read) = builtin.read {
            Ok(read(self).into())
        } else if node.parts.is_empty() {
            (builtin.run)(self, &[])
        } else {
            let mut arguments: [Cell; Builtin::MOST_PARAMETERS] = Default::default();
            for (argument, part) in arguments.iter_mut().zip(&node.parts) {
                *argument = self.cell(part)?;
                self.charge_for(argument, limits::EXAMINED_BYTES_A_STEP);
            }
            (builtin.run)(self, &arguments[..node.parts.len()])
        };
        result.map_err(|message| node.span.fault(message))
    }

    #[inline(never)]
    fn search(&mut self, regex: &regex_lite::Regex, node: &Node) -> Outcome<Cell> {
        let subject = self.cell(&node.parts[0])?;
        // A search may keep a state for each part of the pattern, at each byte.
        self.spend(subject.text().len() * regex.as_str().len().div_ceil(8), node.span)?;
        self.state.groups.clear();
        if let Some(groups) = regex.captures(subject.text()) {
            self.state.groups.extend(groups.iter().map(|g| g.map_or("", |g| g.as_str()).into()));
        }
        Ok((!self.state.groups.is_empty()).into())
    }

    #[inline(never)]
    fn print(&mut self, pieces: &[Piece], is_kept: bool, node: &Node) -> Outcome<Cell> {
        let start = self.push(&node.parts)?;
        let mut line = std::mem::take(&mut self.state.line);
        line.clear();
        let read = |address, length| self.hit()?.read_bytes(address, length);
        format::render(pieces, &self.state.stack[start..], read, &mut line)
            .map_err(|message| node.span.fault(message))?;
        self.state.stack.truncate(start);
        self.steps += line.len() / limits::COPIED_BYTES_A_STEP;
        let mut result = Cell::default();
        if is_kept {
            check_length(line.len()).map_err(|message| node.span.fault(message))?;
            result = line.as_str().into();
        } else {
            self.write(&line);
        }
        self.state.line = line;
        Ok(result)
    }
}
