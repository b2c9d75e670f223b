//! Evaluates strings, and the integer expressions that have no code of their own.

use super::RuntimeValue;
use super::code::{Keys, OnStack};
use super::machine::Machine;
use super::table::Table;
use crate::error::ScriptResult;
use crate::format::{self, Piece};
use crate::library::Builtin;
use crate::parse::{Extractor, Operator};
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
        // SystemTap does not shift by a negative count.
        Operator::ShiftLeft | Operator::ShiftRight | Operator::ShiftRightUnsigned if right < 0 => {
            left
        }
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

fn concatenate(left: &RuntimeValue, right: &RuntimeValue) -> Result<RuntimeValue, String> {
    check_length(left.text().len() + right.text().len())?;
    Ok([left.text(), right.text()].concat().into())
}

impl Machine<'_> {
    /// Evaluates an expression. The result always has the node's type.
    #[inline(always)]
    pub fn evaluate(&mut self, node: &Node) -> ScriptResult<RuntimeValue> {
        if !node.is_text {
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
        Ok(OnStack::evaluate(self, keys)?.apply(self.state, slot, act))
    }

    /// Evaluates an integer expression.
    #[inline(always)]
    pub fn integer(&mut self, node: &Node) -> ScriptResult<i64> {
        node.code.expect("each integer has its code")(self, node)
    }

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
            Op::Bucket(slot, index) => self.bucket(slot, index, node),
            Op::Binary(_) => {
                let left = self.evaluate(&children[0])?;
                let right = self.evaluate(&children[1])?;
                concatenate(&left, &right).map_err(|message| node.span.error(message))
            }
            Op::Compare(comparison) => Ok(comparison
                .holds(self.evaluate(&children[0])?.cmp(&self.evaluate(&children[1])?))
                .into()),
            Op::Match(ref regex) => self.search(regex, node),
            Op::In(slot) => {
                let slice = self.slice(slot, children, node.span)?;
                Ok(self.state.tables[slot].matching(&slice).next().is_some().into())
            }
            Op::Ternary => {
                let branch = if self.integer(&children[0])? != 0 { 1 } else { 2 };
                self.evaluate(&children[branch])
            }
            Op::Assign { lvalue, operator, .. } => self.assign_text(lvalue, operator, node),
            _ => unreachable!("`integer` and `run` handle the other actions"),
        }
    }

    #[inline(never)]
    fn assign_text(
        &mut self,
        lvalue: Lvalue,
        operator: Option<Operator>,
        node: &Node,
    ) -> ScriptResult<RuntimeValue> {
        let start = self.push(&node.children)?;
        let value = self.state.stack.pop().unwrap_or_default();
        let change = |cell: &mut RuntimeValue| {
            *cell = if operator.is_some() { concatenate(cell, &value)? } else { value };
            Ok(cell.clone())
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
    fn bucket(&mut self, slot: usize, index: usize, node: &Node) -> ScriptResult<RuntimeValue> {
        let (number, keys) = node.children.split_last().expect("a bucket has a number");
        let number = self.integer(number)?;
        let buckets = self.program.globals[slot].histograms[index].buckets();
        let Some(bucket) = usize::try_from(number).ok().filter(|&bucket| bucket < buckets) else {
            let last = buckets - 1;
            return Err(node.span.error(format!("there is no bucket {number}, only 0 to {last}")));
        };
        self.with_keys(slot, keys, |table, keys| {
            let statistics = table.get(keys).and_then(|slot| slot.statistics.as_ref());
            statistics.map_or(0, |found| found.histograms[index][bucket] as i64).into()
        })
    }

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

    #[inline]
    pub fn integer_target(
        &mut self,
        target_value: TargetValueId,
        node: &Node,
    ) -> ScriptResult<i64> {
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
        let result = if node.children.is_empty() {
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
