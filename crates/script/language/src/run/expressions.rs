//! Evaluates expressions.

use super::RuntimeValue;
use super::machine::{Machine, is_wildcard};
use super::statistics::Statistics;
use super::table::{Slot, Table};
use crate::error::ScriptResult;
use crate::format::{self, Piece};
use crate::library::Builtin;
use crate::parse::{Extractor, Operator, Type};
use crate::program::{Lvalue, Node, Op, TargetValueId};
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
        Operator::Concatenate => unreachable!("the checker gives `.` strings"),
    })
}

pub fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > limits::TEXT_BYTES {
        return Err(format!("this string is longer than {} bytes", limits::TEXT_BYTES));
    }
    Ok(())
}

fn combine(
    operator: Operator,
    left: &RuntimeValue,
    right: &RuntimeValue,
) -> Result<RuntimeValue, String> {
    if operator != Operator::Concatenate {
        return calculate(operator, left.integer(), right.integer()).map(RuntimeValue::Integer);
    }
    check_length(left.text().len() + right.text().len())?;
    Ok([left.text(), right.text()].concat().into())
}

impl Machine<'_> {
    #[inline]
    pub fn is_text(&self, node: &Node) -> bool {
        self.program.types[node.type_id] == Type::Text
    }

    /// Evaluates an expression. The result always has the node's type.
    #[inline(always)]
    pub fn evaluate(&mut self, node: &Node) -> ScriptResult<RuntimeValue> {
        if !self.is_text(node) {
            return self.integer(node).map(RuntimeValue::Integer);
        }
        Ok(match self.evaluate_general(node)? {
            RuntimeValue::Integer(_) => RuntimeValue::Text(Default::default()),
            text => {
                self.count_steps_for(&text, limits::COPIED_BYTES_PER_STEP);
                text
            }
        })
    }

    /// Evaluates `nodes` onto the stack, and returns the index of the first.
    #[inline(always)]
    pub fn push(&mut self, nodes: &[Node]) -> ScriptResult<usize> {
        let start = self.state.stack.len();
        for node in nodes {
            let value = self.evaluate(node)?;
            self.state.stack.push(value);
        }
        Ok(start)
    }

    /// Evaluates `keys`, and calls `act` with them and the table of the global in `slot`.
    #[inline]
    pub fn with_keys<T>(
        &mut self,
        slot: usize,
        keys: &[Node],
        act: impl FnOnce(&mut Table, &[RuntimeValue]) -> T,
    ) -> ScriptResult<T> {
        let start = self.push(keys)?;
        let result = act(&mut self.state.tables[slot], &self.state.stack[start..]);
        self.state.stack.truncate(start);
        Ok(result)
    }

    /// Evaluates an integer expression. Leaves are handled inline, since most operands are leaves.
    #[inline(always)]
    pub fn integer(&mut self, node: &Node) -> ScriptResult<i64> {
        match node.op {
            Op::Integer(number) => Ok(number),
            Op::Read(lvalue) if node.children.is_empty() => Ok(self.scalar(lvalue).integer()),
            Op::Target(target_value) => self.integer_target(target_value, node),
            Op::Builtin(Builtin { read: Some(read), .. }) => Ok(read(self)),
            Op::Entry(index) => {
                self.entry_values[index].as_ref().map(RuntimeValue::integer).map_err(Clone::clone)
            }
            _ => self.operation(node),
        }
    }

    /// Evaluates the common integer operations without making a `RuntimeValue`.
    fn operation(&mut self, node: &Node) -> ScriptResult<i64> {
        let children = &*node.children;
        let to_error = |message| node.span.error(message);
        Ok(match node.op {
            Op::Not => (self.integer(&children[0])? == 0).into(),
            Op::And => {
                (self.integer(&children[0])? != 0 && self.integer(&children[1])? != 0).into()
            }
            Op::Or => (self.integer(&children[0])? != 0 || self.integer(&children[1])? != 0).into(),
            Op::Binary(operator) => {
                let left = self.integer(&children[0])?;
                let right = self.integer(&children[1])?;
                calculate(operator, left, right).map_err(to_error)?
            }
            Op::Compare(comparison) if !self.is_text(&children[0]) => comparison
                .holds(self.integer(&children[0])?.cmp(&self.integer(&children[1])?))
                .into(),
            Op::Assign { lvalue, operator, returns_old } if children.len() == 1 => {
                let value = self.integer(&children[0])?;
                let cell = self.scalar(lvalue);
                let old = cell.integer();
                let new =
                    operator.map_or(Ok(value), |o| calculate(o, old, value)).map_err(to_error)?;
                *cell = RuntimeValue::Integer(new);
                if returns_old { old } else { new }
            }
            Op::Accumulate(slot) => self.accumulate(slot, node)?,

            Op::Builtin(builtin) => self.builtin(builtin, node)?.integer(),
            _ => self.evaluate_general(node)?.integer(),
        })
    }

    /// Evaluates strings, and the integer operations that have no fast path.
    #[inline(never)]
    pub fn evaluate_general(&mut self, node: &Node) -> ScriptResult<RuntimeValue> {
        let children = &*node.children;
        match node.op {
            Op::Text(ref text) => Ok(text.clone()),
            Op::Read(lvalue) if children.is_empty() => Ok(self.scalar(lvalue).clone()),
            Op::Read(Lvalue::Global(slot)) => self.with_keys(slot, children, |table, keys| {
                table.get(keys).map(|slot| slot.value.clone()).unwrap_or_default()
            }),
            Op::Target(target_value) => self.text_target(target_value, node),
            Op::Defined(target_value) => Ok(self
                .hit
                .is_some_and(|hit| hit.is_defined(self.target_value_index(target_value)))
                .into()),
            Op::Entry(index) => self.entry_values[index].clone(),
            Op::Call(function) => self.call(function, node),
            Op::Builtin(builtin) => self.builtin(builtin, node),
            Op::Print { ref pieces, returns_string } => self.print(pieces, returns_string, node),
            Op::Extractor(slot, extractor) => self.extract(slot, extractor, node),
            Op::Histogram(slot, index) => {
                let scale = self.program.globals[slot].histograms[index];
                self.with_keys(slot, children, |table, keys| {
                    let statistics = table.get(keys).and_then(|slot| slot.statistics.as_ref());
                    scale.draw(statistics.map_or(&[], |found| &found.histograms[index])).into()
                })
            }
            Op::Binary(operator) => {
                let left = self.evaluate(&children[0])?;
                let right = self.evaluate(&children[1])?;
                combine(operator, &left, &right).map_err(|message| node.span.error(message))
            }
            Op::Compare(comparison) => Ok(comparison
                .holds(self.evaluate(&children[0])?.cmp(&self.evaluate(&children[1])?))
                .into()),
            Op::Match(ref regex) => self.search(regex, node),
            Op::In(slot) if children.iter().any(is_wildcard) => {
                let slice = self.slice(slot, children, node.span)?;
                Ok(self.state.tables[slot].matching(&slice).next().is_some().into())
            }
            Op::In(slot) => {
                self.with_keys(slot, children, |table, keys| table.get(keys).is_some().into())
            }
            Op::Ternary => {
                let branch = if self.integer(&children[0])? != 0 { 1 } else { 2 };
                self.evaluate(&children[branch])
            }
            Op::Assign { lvalue, operator, returns_old } => {
                self.assign(lvalue, operator, returns_old, node)
            }
            _ => unreachable!("`integer` and `run` handle the other actions"),
        }
    }

    #[inline(never)]
    fn assign(
        &mut self,
        lvalue: Lvalue,
        operator: Option<Operator>,
        returns_old: bool,
        node: &Node,
    ) -> ScriptResult<RuntimeValue> {
        let start = self.push(&node.children)?;
        let value = self.state.stack.pop().unwrap_or_default();
        let change = |cell: &mut RuntimeValue| {
            let new = match operator {
                Some(operator) => combine(operator, cell, &value)?,
                None => value,
            };
            let old = std::mem::replace(cell, new);
            Ok(if returns_old { old } else { cell.clone() })
        };
        let result = match lvalue {
            Lvalue::Local(_) => change(self.scalar(lvalue)),
            Lvalue::Global(slot) => {
                let global = &self.program.globals[slot];
                let keys = &self.state.stack[start..];
                self.state.tables[slot].update(global, keys, |slot| change(&mut slot.value))
            }
        };
        self.state.stack.truncate(start);
        result.iter().for_each(|cell| self.count_steps_for(cell, limits::COPIED_BYTES_PER_STEP));
        result.map_err(|message| node.span.error(message))
    }

    #[inline(never)]
    fn accumulate(&mut self, slot: usize, node: &Node) -> ScriptResult<i64> {
        let (keys, value) = node.children.split_at(node.children.len() - 1);
        let start = self.push(keys)?;
        let value = self.integer(&value[0])?;
        let global = &self.program.globals[slot];
        let add = |slot: &mut Slot| {
            let fresh = || Box::new(Statistics::new(value, &global.histograms));
            slot.statistics.get_or_insert_with(fresh).add(value, &global.histograms);
            Ok(value)
        };
        let result = self.state.tables[slot].update(global, &self.state.stack[start..], add);
        self.state.stack.truncate(start);
        result.map_err(|message| node.span.error(message))
    }

    #[inline(never)]
    fn extract(
        &mut self,
        slot: usize,
        extractor: Extractor,
        node: &Node,
    ) -> ScriptResult<RuntimeValue> {
        let found = self.with_keys(slot, &node.children, |table, keys| {
            Some(table.get(keys)?.statistics.as_ref()?.extract(extractor))
        })?;
        let found = found.or(matches!(extractor, Extractor::Count | Extractor::Sum).then_some(0));
        found.map(RuntimeValue::Integer).ok_or_else(|| {
            let name = &self.program.globals[slot].name;
            node.span.error(format!("`{name}` has no values here")).advise("test its @count first")
        })
    }

    fn target_value_index(&self, target_value: TargetValueId) -> usize {
        self.handler.target_value_index(target_value, self.is_at_entry)
    }

    #[inline(always)]
    fn target(&mut self, target_value: TargetValueId, node: &Node) -> ScriptResult<Value> {
        let mut inputs = Vec::new();
        for part in &node.children {
            inputs.push(self.integer(part)?);
        }
        let to_error = |message| node.span.error(message);
        self.hit()
            .map_err(to_error)?
            .value(self.target_value_index(target_value), &inputs)
            .map_err(to_error)
    }

    #[inline(never)]
    fn integer_target(&mut self, target_value: TargetValueId, node: &Node) -> ScriptResult<i64> {
        match self.target(target_value, node)? {
            Value::Integer(number) => Ok(number),
            Value::Text(_) => Err(node.span.error("this is not an integer; add a `$` suffix")),
        }
    }

    #[inline(never)]
    fn text_target(
        &mut self,
        target_value: TargetValueId,
        node: &Node,
    ) -> ScriptResult<RuntimeValue> {
        Ok(match self.target(target_value, node)? {
            Value::Integer(number) => number.to_string().into(),
            Value::Text(text) => text.into(),
        })
    }

    #[inline(never)]
    fn builtin(&mut self, builtin: &Builtin, node: &Node) -> ScriptResult<RuntimeValue> {
        let result = if let Some(read) = builtin.read {
            Ok(read(self).into())
        } else if node.children.is_empty() {
            (builtin.run)(self, &[])
        } else {
            let mut arguments: [RuntimeValue; Builtin::MAX_PARAMETERS] = Default::default();
            for (argument, part) in arguments.iter_mut().zip(&node.children) {
                *argument = self.evaluate(part)?;
                self.count_steps_for(argument, limits::SCANNED_BYTES_PER_STEP);
            }
            (builtin.run)(self, &arguments[..node.children.len()])
        };
        result.map_err(|message| node.span.error(message))
    }

    #[inline(never)]
    fn search(&mut self, regex: &regex_lite::Regex, node: &Node) -> ScriptResult<RuntimeValue> {
        let subject = self.evaluate(&node.children[0])?;
        // A search may keep a state for each part of the pattern, at each byte.
        self.spend(subject.text().len() * regex.as_str().len().div_ceil(8), node.span)?;
        self.state.groups.clear();
        if let Some(groups) = regex.captures(subject.text()) {
            self.state.groups.extend(groups.iter().map(|g| g.map_or("", |g| g.as_str()).into()));
        }
        Ok((!self.state.groups.is_empty()).into())
    }

    #[inline(never)]
    fn print(
        &mut self,
        pieces: &[Piece],
        returns_string: bool,
        node: &Node,
    ) -> ScriptResult<RuntimeValue> {
        let start = self.push(&node.children)?;
        let mut line = std::mem::take(&mut self.state.line);
        line.clear();
        let read = |address, length| self.hit()?.read_bytes(address, length);
        format::render(pieces, &self.state.stack[start..], read, &mut line)
            .map_err(|message| node.span.error(message))?;
        self.state.stack.truncate(start);
        self.steps += line.len() / limits::COPIED_BYTES_PER_STEP;
        let mut result = RuntimeValue::default();
        if returns_string {
            check_length(line.len()).map_err(|message| node.span.error(message))?;
            result = line.as_str().into();
        } else {
            self.write(&line);
        }
        self.state.line = line;
        Ok(result)
    }
}
