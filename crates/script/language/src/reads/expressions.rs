//! Turns expressions into formulas, and notes the reads among them.

use super::Walker;
use super::values::{Values, extend};
use crate::format::{self, Length, Piece};
use crate::library::Fetch;
use crate::program::{Action, Node};
use crate::{Extent, Formula, limits};

/// The greatest that a length can be, if it is constant.
fn most_bytes(length: &Values) -> Option<usize> {
    let most = length.constants()?.into_iter().max()?;
    Some(most.clamp(0, limits::TEXT_BYTES as i64) as usize)
}

impl Walker<'_> {
    pub(super) fn values(&mut self, nodes: &[Node]) -> Vec<Values> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    pub(super) fn value(&mut self, node: &Node) -> Values {
        self.depth += 1;
        let parts = &*node.parts;
        let values = match node.action {
            Action::Choose => {
                self.value(&parts[0]);
                let (one, other) =
                    self.either(|this| this.value(&parts[1]), |this| this.value(&parts[2]));
                one.or(&other)
            }
            Action::And | Action::Or => {
                let left = self.value(&parts[0]).is_true();
                let right = self.either(|this| this.value(&parts[1]).is_true(), |_| ()).0;
                let decisive = Some(matches!(node.action, Action::Or));
                Values::truth(if left == decisive || right == decisive {
                    decisive
                } else {
                    left.and(right)
                })
            }
            _ => {
                let operands = self.values(parts);
                self.operation(node, operands)
            }
        };
        self.steps += 1 + values.formulas().map_or(0, <[_]>::len);
        self.depth -= 1;
        values
    }

    fn operation(&mut self, node: &Node, operands: Vec<Values>) -> Values {
        match node.action {
            Action::Integer(number) => Values::constant(number),
            Action::Read(place) => self.frame.get(place),
            Action::Binary(operator) => operands[0].combine(operator, &operands[1]),
            Action::Not => Values::truth(operands[0].is_true().map(|truth| !truth)),
            Action::Compare(comparison) => {
                let both = operands[0].only_constant().zip(operands[1].only_constant());
                Values::truth(both.map(|(left, right)| comparison.holds(left.cmp(&right))))
            }
            Action::Defined(_) | Action::In(_) | Action::Match(_) => Values::truth(None),
            Action::Assign { place, operator, gives_old } => {
                let (old, given) = (self.frame.get(place), &operands[operands.len() - 1]);
                let new = operator.map_or_else(|| given.clone(), |it| old.combine(it, given));
                self.frame.set(place, new.clone());
                if gives_old { old } else { new }
            }
            Action::Target(need) => {
                let index = self.handler.need_index(need, self.at_entry);
                self.findings.inputs(index, &operands);
                Values::one(Formula::Need(index))
            }
            Action::Call(function) => self.call(function, operands),
            Action::Builtin(builtin) => {
                builtin.fetch.map_or(Values::Unknown, |fetch| self.fetch(fetch, node, &operands))
            }
            Action::Print { ref pieces, .. } => {
                self.dumps(pieces, node, &operands);
                Values::Unknown
            }
            _ => Values::Unknown,
        }
    }

    fn dumps(&mut self, pieces: &[Piece], node: &Node, operands: &[Values]) {
        for dump in format::dumps(pieces) {
            let extent = Extent::Bytes(match dump.length {
                Length::Fixed(length) => most_bytes(&Values::constant(length)),
                Length::Value(position) => most_bytes(&operands[position]),
            });
            let span = node.parts[dump.address].span;
            self.findings.read(&operands[dump.address], extent, self.at_entry, span);
        }
    }

    fn fetch(&mut self, fetch: Fetch, node: &Node, operands: &[Values]) -> Values {
        let source = &operands[0];
        let mut read = |extent| self.findings.read(source, extent, self.at_entry, node.span);
        match fetch {
            Fetch::Text => {
                read(Extent::Text(None));
                Values::Unknown
            }
            Fetch::ShortText => {
                read(Extent::Text(most_bytes(&operands[1])));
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
                self.findings.arguments.extend(numbers.into_iter().filter_map(valid));
                source.map(|number| {
                    let Formula::Constant(number) = *number else { return None };
                    Some(extend(Formula::Argument(valid(number)?), bytes, is_signed))
                })
            }
            Fetch::Register => {
                let name = match &node.parts[0].action {
                    Action::Text(name) => Some(name.text().to_owned()),
                    _ => None,
                };
                self.findings.registers.insert(name.clone());
                name.map_or(Values::Unknown, |name| Values::one(Formula::Register(name)))
            }
        }
    }
}
