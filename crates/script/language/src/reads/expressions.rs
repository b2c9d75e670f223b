//! Turns expressions into formulas, and notes the reads among them.

use super::Analyzer;
use super::values::{Values, extend};
use crate::format::{self, Length, Piece};
use crate::library::Fetch;
use crate::program::{Node, Op};
use crate::{Extent, Formula, limits};

/// The greatest that a length can be, if it is constant.
fn max_bytes(length: &Values) -> Option<usize> {
    let max = length.constants()?.into_iter().max()?;
    Some(max.clamp(0, limits::TEXT_BYTES as i64) as usize)
}

impl Analyzer<'_> {
    pub(super) fn values(&mut self, nodes: &[Node]) -> Vec<Values> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    pub(super) fn value(&mut self, node: &Node) -> Values {
        self.depth += 1;
        let children = &*node.children;
        let values = match node.op {
            Op::Ternary => {
                self.value(&children[0]);
                let (one, other) =
                    self.either(|this| this.value(&children[1]), |this| this.value(&children[2]));
                one.union(&other)
            }
            Op::And | Op::Or => {
                let left = self.value(&children[0]).is_true();
                let right = self.either(|this| this.value(&children[1]).is_true(), |_| ()).0;
                let decisive = Some(matches!(node.op, Op::Or));
                Values::truth(if left == decisive || right == decisive {
                    decisive
                } else {
                    left.and(right)
                })
            }
            _ => {
                let operands = self.values(children);
                self.operation(node, operands)
            }
        };
        self.steps += 1 + values.formulas().map_or(0, <[_]>::len);
        self.depth -= 1;
        values
    }

    fn operation(&mut self, node: &Node, operands: Vec<Values>) -> Values {
        match node.op {
            Op::Integer(number) => Values::constant(number),
            Op::Read(lvalue) => self.frame.get(lvalue),
            Op::Binary(operator) => operands[0].combine(operator, &operands[1]),
            Op::Not => Values::truth(operands[0].is_true().map(|truth| !truth)),
            Op::Compare(comparison) => {
                let both = operands[0].only_constant().zip(operands[1].only_constant());
                Values::truth(both.map(|(left, right)| comparison.holds(left.cmp(&right))))
            }
            Op::Defined(_) | Op::In(_) | Op::Match(_) => Values::truth(None),
            Op::Assign { lvalue, operator, returns_old } => {
                let old = self.frame.get(lvalue);
                let given = &operands[operands.len() - 1];
                let new = operator.map_or_else(|| given.clone(), |it| old.combine(it, given));
                self.frame.set(lvalue, new.clone());
                if returns_old { old } else { new }
            }
            Op::Target(target_value) => {
                let index = self.handler.target_value_index(target_value, self.at_entry);
                self.read_set.inputs(index, &operands);
                Values::one(Formula::TargetValue(index))
            }
            Op::Entry(index) => self.entries[index].clone(),
            Op::Call(function) => self.call(function, operands),
            Op::Builtin(builtin) => {
                builtin.fetch.map_or(Values::Unknown, |fetch| self.fetch(fetch, node, &operands))
            }
            Op::Print { ref pieces, .. } => {
                self.dumps(pieces, node, &operands);
                Values::Unknown
            }
            _ => Values::Unknown,
        }
    }

    fn dumps(&mut self, pieces: &[Piece], node: &Node, operands: &[Values]) {
        for dump in format::dumps(pieces) {
            let extent = Extent::Bytes(match dump.length {
                Length::Fixed(length) => max_bytes(&Values::constant(length)),
                Length::Value(position) => max_bytes(&operands[position]),
            });
            let span = node.children[dump.address].span;
            self.read_set.read(&operands[dump.address], extent, self.at_entry, span);
        }
    }

    fn fetch(&mut self, fetch: Fetch, node: &Node, operands: &[Values]) -> Values {
        let source = &operands[0];
        let mut read = |extent| self.read_set.read(source, extent, self.at_entry, node.span);
        match fetch {
            Fetch::Text => {
                read(Extent::Text(None));
                Values::Unknown
            }
            Fetch::ShortText => {
                read(Extent::Text(max_bytes(&operands[1])));
                Values::Unknown
            }
            Fetch::Integer { bytes, is_signed } => {
                read(Extent::Integer(bytes));
                source.map(|address| {
                    let load = Formula::Load { address: Box::new(address.clone()), size: bytes };
                    Some(if is_signed { extend(load, bytes, true) } else { load })
                })
            }
            Fetch::Argument { bytes, is_signed } => {
                let valid = |number: i64| u32::try_from(number).ok().filter(|&number| number > 0);
                let numbers = source.constants().unwrap_or_else(|| (1..=6).collect());
                self.read_set.arguments.extend(numbers.into_iter().filter_map(valid));
                source.map(|number| {
                    let Formula::Constant(number) = *number else { return None };
                    Some(extend(Formula::Argument(valid(number)?), bytes, is_signed))
                })
            }
            Fetch::Register => {
                let name = match &node.children[0].op {
                    Op::Text(name) => Some(name.text().to_owned()),
                    _ => None,
                };
                self.read_set.registers.insert(name.clone());
                name.map_or(Values::Unknown, |name| Values::one(Formula::Register(name)))
            }
        }
    }
}
