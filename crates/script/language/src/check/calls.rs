//! Checks calls: of the script's functions, the library, the print family and `@` operators.

use super::variables::Access;
use super::{Checker, INTEGER, TEXT, types};
use crate::format::{self, Piece};
use crate::library::{self, Builtin};
use crate::mistake::Outcome;
use crate::parse::{Kind, Operator, Summary, Tree};
use crate::program::{Action, Node, TypeId};
use crate::run::Shape;
use crate::{Root, Span, Value, limits};

const PRINTERS: &str =
    "print println printd printdln printf sprint sprintln sprintd sprintdln sprintf";
const OPERATORS: &str = "@count @sum @min @max @avg @variance @hist_log @hist_linear @entry \
                         @defined @choose_defined @cast @var";

fn check_count(name: &str, given: usize, least: usize, most: usize, span: Span) -> Outcome<()> {
    let wanted = match (least, most) {
        _ if (least..=most).contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        _ if least == most => format!("{least} arguments"),
        _ => format!("{least} to {most} arguments"),
    };
    Err(span.fault(format!("`{name}` takes {wanted}, and was given {given}")))
}

fn constant(tree: &Tree) -> Outcome<i64> {
    match tree.kind {
        Kind::Literal(Value::Integer(number)) => Ok(number),
        Kind::Binary(Operator::Multiply) => {
            Ok(constant(&tree.parts[0])?.wrapping_mul(constant(&tree.parts[1])?))
        }
        _ => Err(tree.span.fault("expected a literal number")),
    }
}

impl Checker<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Tree], span: Span) -> Outcome<Node> {
        let takes = |least, most| check_count(name, arguments.len(), least, most, span);
        if let Some(&function) = self.function_slots.get(name) {
            let signature = self.signatures[function].clone();
            takes(signature.parameters.len(), signature.parameters.len())?;
            self.scope.callees.push((function, self.scope.is_in_entry));
            let parts = self.arguments(arguments, signature.parameters)?;
            return Ok(Node::new(Action::Call(function), parts, signature.result, span));
        }
        if let Some(builtin) = library::all().find(|builtin| builtin.name == name) {
            takes(builtin.required, builtin.parameters.len())?;
            return self.builtin(builtin, arguments, span);
        }
        if let Some(summary) = Summary::from_name(name) {
            // The second argument of @variance tunes a precision that is always full here.
            takes(1, if summary == Summary::Variance { 2 } else { 1 })?;
            arguments.get(1).map(constant).transpose()?;
            let (slot, keys) = self.aggregate(&arguments[0], Access::Read)?;
            return Ok(Node::new(Action::Summary(slot, summary), keys, INTEGER, span));
        }
        match name {
            "@entry" => {
                takes(1, 1).and_then(|()| self.at_entry(span, |c| c.expression(&arguments[0])))
            }
            "@defined" => takes(1, 1).and_then(|()| self.defined(&arguments[0])),
            "@choose_defined" => {
                takes(2, 2).and_then(|()| self.choose_defined(&arguments[0], &arguments[1]))
            }
            "returnval" => {
                takes(0, 0)?;
                self.target(&Root::RawReturn.into(), &[], span)
            }
            "@hist_log" | "@hist_linear" => {
                Err(span.fault("a histogram can only be given to `print`, `sprint` and their kin"))
            }
            _ if PRINTERS.split(' ').any(|printer| printer == name) => {
                self.print(name, arguments, span)
            }
            _ => {
                let own = self.file.functions.iter().map(|function| function.name.text.as_str());
                let special = PRINTERS.split(' ').chain(OPERATORS.split(' '));
                let names = own
                    .chain(special)
                    .chain(library::all().map(|builtin| -> &str { builtin.name }));
                Err(span.fault(format!("there is no function `{name}`")).suggest(name, names))
            }
        }
    }

    fn arguments(&mut self, trees: &[Tree], types: Vec<TypeId>) -> Outcome<Vec<Node>> {
        trees.iter().zip(types).map(|(tree, type_id)| self.typed(tree, type_id)).collect()
    }

    fn builtin(&mut self, builtin: &'static Builtin, trees: &[Tree], span: Span) -> Outcome<Node> {
        self.scope.uses.include(builtin.uses);
        self.scope.has_fetches |= builtin.fetch.is_some();
        let parts =
            self.arguments(trees, builtin.parameters.iter().copied().map(types::known).collect())?;
        Ok(Node::new(Action::Builtin(builtin), parts, types::known(builtin.result), span))
    }

    fn print(&mut self, name: &str, mut trees: &[Tree], span: Span) -> Outcome<Node> {
        let is_kept = name.starts_with('s');
        let mut literal = "";
        if name.contains(['f', 'd']) {
            let [Tree { kind: Kind::Literal(Value::Text(text)), .. }, rest @ ..] = trees else {
                return Err(span.fault(format!("`{name}` takes a literal string first")));
            };
            (literal, trees) = (text, rest);
        }
        let (mut pieces, mut parts) = (Vec::new(), Vec::new());
        if name.ends_with('f') {
            pieces = format::parse(literal).map_err(|message| span.fault(message))?;
            self.scope.has_fetches |= format::dumps(&pieces).next().is_some();
            let types: Vec<_> = pieces.iter().flat_map(Piece::takes).map(types::known).collect();
            if types.len() != trees.len() {
                let (wanted, given) = (types.len(), trees.len());
                return Err(
                    span.fault(format!("values: the format takes {wanted}, and was given {given}"))
                );
            }
            parts = self.arguments(trees, types)?;
        } else {
            for tree in trees {
                if !parts.is_empty() {
                    pieces.push(Piece::Literal(literal.to_owned()));
                }
                pieces.push(Piece::Plain);
                parts.push(match &tree.kind {
                    Kind::Call(name) if name == "@hist_log" || name == "@hist_linear" => {
                        self.histogram(name, &tree.parts, tree.span)?
                    }
                    _ => self.expression(tree)?,
                });
            }
            pieces.extend(name.ends_with("ln").then(|| Piece::Literal("\n".to_owned())));
        }
        let type_id = if is_kept { TEXT } else { INTEGER };
        Ok(Node::new(Action::Print { pieces, is_kept }, parts, type_id, span))
    }

    fn histogram(&mut self, name: &str, trees: &[Tree], span: Span) -> Outcome<Node> {
        let count = if name == "@hist_log" { 1 } else { 4 };
        check_count(name, trees.len(), count, count, span)?;
        let shape = match trees {
            [_, low, high, width] => {
                Shape::linear(constant(low)?, constant(high)?, constant(width)?)
            }
            _ => Some(Shape::Logarithmic),
        };
        let shape = shape.ok_or_else(|| {
            let most = limits::LINEAR_BUCKETS;
            span.fault(format!("`{name}` takes a low, a high and a width for 1 to {most} buckets"))
        })?;
        let (slot, keys) = self.aggregate(&trees[0], Access::Read)?;
        let shapes = &mut self.globals[slot].histograms;
        let index = shapes.iter().position(|known| *known == shape).unwrap_or_else(|| {
            shapes.push(shape);
            shapes.len() - 1
        });
        Ok(Node::new(Action::Histogram(slot, index), keys, TEXT, span))
    }
}
