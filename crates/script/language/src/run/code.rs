//! Chooses, ahead of the run, the function that evaluates each node as an integer. What a node does,
//! the types of its operands and the kinds of its keys are then not examined at a hit.

use super::RuntimeValue;
use super::expressions::calculate;
use super::machine::{Machine, State, is_wildcard};
use super::statistics::Statistics;
use super::table::{Key, Slot, Table};
use crate::error::ScriptResult;
use crate::library::Builtin;
use crate::parse::{Operator, Type};
use crate::program::{Lvalue, Node, Op, Program};

/// Evaluates the node that it was chosen for.
pub type Code = fn(&mut Machine, &Node) -> ScriptResult<i64>;

/// Binds the fields of the operation that a function was chosen for.
macro_rules! operands {
    ($pattern:pat = $node:expr) => {
        let $pattern = $node.op else { unreachable!("the code was chosen for another operation") };
    };
}

/// Gives every node of the program its code.
pub fn compile(program: &mut Program) {
    let Program { handlers, begin, end, error, timers, functions, types, .. } = program;
    let handlers = [handlers, begin, end, error].into_iter().flatten();
    for handler in handlers.chain(timers.iter_mut().map(|timer| &mut timer.handler)) {
        compile_all(&mut handler.entries, types);
        compile_all(&mut handler.body.statements, types);
    }
    functions.iter_mut().for_each(|body| compile_all(&mut body.statements, types));
}

fn compile_all(nodes: &mut [Node], types: &[Type]) {
    for node in nodes {
        compile_all(&mut node.children, types);
        node.is_text = types[node.type_id] == Type::Text;
        node.code = choose(node);
    }
}

/// Chooses the instance of a function that suits these keys.
macro_rules! by_keys {
    ($function:ident, $keys:expr) => {
        match $keys.iter().all(|key| !key.is_text).then_some($keys.len()) {
            Some(0) => $function::<[i64; 0]>,
            Some(1) => $function::<[i64; 1]>,
            Some(2) => $function::<[i64; 2]>,
            Some(3) => $function::<[i64; 3]>,
            _ => $function::<OnStack>,
        }
    };
}

/// Returns `None` for a statement that directs the flow, and for a string.
fn choose(node: &Node) -> Option<Code> {
    let children = &*node.children;
    let before_value = children.split_last().map_or(children, |(_, keys)| keys);
    let is_slice = children.iter().any(is_wildcard);
    Some(match node.op {
        Op::Delete(Lvalue::Global(_)) if !children.is_empty() && !is_slice => {
            by_keys!(delete, children)
        }
        Op::Block | Op::If | Op::Loop | Op::Foreach(_) | Op::Try(_) => return None,
        Op::Delete(_) | Op::Return | Op::Jump(_) => return None,
        _ if node.is_text => return None,
        Op::Integer(_) => constant,
        Op::Read(Lvalue::Local(_)) => read_local,
        Op::Read(Lvalue::Global(_)) => by_keys!(read_global, children),
        Op::Target(_) => target_value,
        Op::Entry(_) => entry_value,
        Op::Builtin(Builtin { read: Some(_), .. }) => infallible_builtin,
        Op::Not => |machine, node| Ok((machine.integer(&node.children[0])? == 0).into()),
        Op::And => short_circuit::<false>,
        Op::Or => short_circuit::<true>,
        Op::Binary(Operator::Add) => |machine, node| arithmetic(Operator::Add, machine, node),
        Op::Binary(Operator::Subtract) => {
            |machine, node| arithmetic(Operator::Subtract, machine, node)
        }
        Op::Binary(_) => any_arithmetic,
        Op::Compare(_) if !children[0].is_text => compare,
        Op::In(_) if !is_slice => by_keys!(contains, children),
        Op::Assign { lvalue: Lvalue::Local(_), .. } => assign_local,
        Op::Assign { .. } => by_keys!(assign_global, before_value),
        Op::Accumulate(_) => by_keys!(accumulate, before_value),
        _ => |machine, node| Ok(machine.evaluate_general(node)?.integer()),
    })
}

/// The evaluated keys of an array's entry.
pub trait Keys: Sized {
    type Key: Key;

    fn evaluate(machine: &mut Machine, nodes: &[Node]) -> ScriptResult<Self>;

    /// Calls `act` with them and the table of the global in `slot`.
    fn apply<T>(
        self,
        state: &mut State,
        slot: usize,
        act: impl FnOnce(&mut Table, &[Self::Key]) -> T,
    ) -> T;
}

impl<const COUNT: usize> Keys for [i64; COUNT] {
    type Key = i64;

    #[inline(always)]
    fn evaluate(machine: &mut Machine, nodes: &[Node]) -> ScriptResult<Self> {
        let mut keys = [0; COUNT];
        for (key, node) in keys.iter_mut().zip(&nodes[..COUNT]) {
            *key = machine.integer(node)?;
        }
        Ok(keys)
    }

    #[inline(always)]
    fn apply<T>(
        self,
        state: &mut State,
        slot: usize,
        act: impl FnOnce(&mut Table, &[i64]) -> T,
    ) -> T {
        act(&mut state.tables[slot], &self)
    }
}

/// Keys of any number and type, which lie on the machine's stack from this index on.
pub struct OnStack(usize);

impl Keys for OnStack {
    type Key = RuntimeValue;

    #[inline(always)]
    fn evaluate(machine: &mut Machine, nodes: &[Node]) -> ScriptResult<Self> {
        machine.push(nodes).map(Self)
    }

    #[inline(always)]
    fn apply<T>(
        self,
        state: &mut State,
        slot: usize,
        act: impl FnOnce(&mut Table, &[RuntimeValue]) -> T,
    ) -> T {
        let result = act(&mut state.tables[slot], &state.stack[self.0..]);
        state.stack.truncate(self.0);
        result
    }
}

fn constant(_: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Integer(number) = node);
    Ok(number)
}

fn read_local(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Read(lvalue @ Lvalue::Local(_)) = node);
    Ok(machine.scalar(lvalue).integer())
}

fn read_global<K: Keys>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Read(Lvalue::Global(slot)) = node);
    let keys = K::evaluate(machine, &node.children)?;
    Ok(keys.apply(machine.state, slot, |table, keys| {
        table.get(keys).map_or(0, |slot| slot.value.integer())
    }))
}

fn target_value(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Target(id) = node);
    machine.integer_target(id, node)
}

fn entry_value(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Entry(index) = node);
    machine.entry_values[index].as_ref().map(RuntimeValue::integer).map_err(Clone::clone)
}

fn infallible_builtin(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Builtin(&Builtin { read: Some(read), .. }) = node);
    Ok(read(machine))
}

/// Evaluates `||` if `DECIDES` is true, and otherwise `&&`.
fn short_circuit<const DECIDES: bool>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    if (machine.integer(&node.children[0])? != 0) == DECIDES {
        return Ok(DECIDES.into());
    }
    Ok((machine.integer(&node.children[1])? != 0).into())
}

#[inline(always)]
fn arithmetic(operator: Operator, machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    let left = machine.integer(&node.children[0])?;
    let right = machine.integer(&node.children[1])?;
    calculate(operator, left, right).map_err(|message| node.span.error(message))
}

fn any_arithmetic(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Binary(operator) = node);
    arithmetic(operator, machine, node)
}

fn compare(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Compare(comparison) = node);
    let left = machine.integer(&node.children[0])?;
    let right = machine.integer(&node.children[1])?;
    Ok(comparison.holds(left.cmp(&right)).into())
}

fn contains<K: Keys>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::In(slot) = node);
    let keys = K::evaluate(machine, &node.children)?;
    Ok(keys.apply(machine.state, slot, |table, keys| table.get(keys).is_some()).into())
}

fn delete<K: Keys>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Delete(Lvalue::Global(slot)) = node);
    K::evaluate(machine, &node.children)?
        .apply(machine.state, slot, |table, keys| table.remove(keys));
    Ok(0)
}

/// Carries out the assignment `node` of `value` to `cell`, and returns its result.
#[inline(always)]
fn store(cell: &mut RuntimeValue, value: i64, node: &Node) -> Result<i64, String> {
    operands!(Op::Assign { operator, returns_old, .. } = node);
    let old = cell.integer();
    let new = match operator {
        None => value,
        Some(Operator::Add) => old.wrapping_add(value),
        Some(operator) => calculate(operator, old, value)?,
    };
    cell.set_integer(new);
    Ok(if returns_old { old } else { new })
}

fn assign_local(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Assign { lvalue: lvalue @ Lvalue::Local(_), .. } = node);
    let value = machine.integer(&node.children[0])?;
    store(machine.scalar(lvalue), value, node).map_err(|message| node.span.error(message))
}

/// Evaluates the keys and then the value of `node`, and lets `change` put that in the global's slot.
#[inline(always)]
fn update<K: Keys>(
    machine: &mut Machine,
    slot: usize,
    node: &Node,
    change: impl FnOnce(&mut Slot, i64) -> Result<i64, String>,
) -> ScriptResult<i64> {
    let (keys, value) = node.children.split_at(node.children.len() - 1);
    let keys = K::evaluate(machine, keys)?;
    let value = machine.integer(&value[0])?;
    let global = &machine.program.globals[slot];
    let result = keys.apply(machine.state, slot, |table, keys| {
        table.update(global, keys, |slot| change(slot, value))
    });
    result.map_err(|message| node.span.error(message))
}

fn assign_global<K: Keys>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Assign { lvalue: Lvalue::Global(slot), .. } = node);
    update::<K>(machine, slot, node, |slot, value| store(&mut slot.value, value, node))
}

fn accumulate<K: Keys>(machine: &mut Machine, node: &Node) -> ScriptResult<i64> {
    operands!(Op::Accumulate(slot) = node);
    let scales = &machine.program.globals[slot].histograms;
    update::<K>(machine, slot, node, |slot, value| {
        let fresh = || Box::new(Statistics::new(value, scales));
        slot.statistics.get_or_insert_with(fresh).add(value, scales);
        Ok(value)
    })
}
