//! Checks calls: of the script's functions, the library, the print family and `@` operators.

use super::histograms::Histogram;
use super::variables::Access;
use super::{Checker, INTEGER, TEXT, types};
use crate::error::ScriptResult;
use crate::format::{self, Piece};
use crate::library::{self, Builtin};
use crate::parse::{AstKind, AstNode, Extractor, Operator};
use crate::program::{Callee, Node, Op, TypeId};
use crate::{Root, Span, Value};

const PRINTERS: &str =
    "print println printd printdln printf sprint sprintln sprintd sprintdln sprintf";
const OPERATORS: &str = "@count @sum @min @max @avg @variance @hist_log @hist_linear @entry \
                         @defined @choose_defined @cast @var";

pub(super) fn check_count(
    name: &str,
    given: usize,
    min: usize,
    max: usize,
    span: Span,
) -> ScriptResult<()> {
    let wanted = match (min, max) {
        _ if (min..=max).contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        _ if min == max => format!("{min} arguments"),
        _ => format!("{min} to {max} arguments"),
    };
    Err(span.error(format!("`{name}` takes {wanted}, and was given {given}")))
}

pub(super) fn constant(tree: &AstNode) -> ScriptResult<i64> {
    match tree.kind {
        AstKind::Literal(Value::Integer(number)) => Ok(number),
        AstKind::Binary(Operator::Multiply) => {
            Ok(constant(&tree.children[0])?.wrapping_mul(constant(&tree.children[1])?))
        }
        _ => Err(tree.span.error("expected a literal number")),
    }
}

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: &[AstNode],
        span: Span,
    ) -> ScriptResult<Node> {
        let takes = |min, max| check_count(name, arguments.len(), min, max, span);
        if let Some(overloads) = self.overloads.get(name) {
            let function = self.overload(name, arguments.len()).unwrap_or(overloads[0]);
            let signature = self.signatures[function].clone();
            takes(signature.parameters.len(), signature.parameters.len())?;
            self.scope.callees.push(Callee { function, at_entry: self.scope.is_in_entry });
            let children = self.arguments(arguments, signature.parameters)?;
            return Ok(Node::new(Op::Call(function), children, signature.result, span));
        }
        if let Some(builtin) = library::all().find(|builtin| builtin.name == name) {
            takes(builtin.required, builtin.parameters.len())?;
            return self.builtin(builtin, arguments, span);
        }
        if let Some(extractor) = Extractor::from_name(name) {
            // The second argument of @variance tunes a precision that is always full here.
            takes(1, if extractor == Extractor::Variance { 2 } else { 1 })?;
            arguments.get(1).map(constant).transpose()?;
            let (slot, keys) = self.aggregate(&arguments[0], Access::Read)?;
            return Ok(Node::new(Op::Extractor(slot, extractor), keys, INTEGER, span));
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
                Err(span.error("a histogram can only be printed, indexed, or given to `foreach`"))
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
                let error = span.error(format!("there is no function `{name}`"));
                Err(error
                    .advise("no tapset here has it; `-I DIR` adds your own")
                    .suggest(name, names))
            }
        }
    }

    fn arguments(&mut self, trees: &[AstNode], types: Vec<TypeId>) -> ScriptResult<Vec<Node>> {
        trees.iter().zip(types).map(|(tree, type_id)| self.typed(tree, type_id)).collect()
    }

    fn builtin(
        &mut self,
        builtin: &'static Builtin,
        trees: &[AstNode],
        span: Span,
    ) -> ScriptResult<Node> {
        self.scope.uses.include(builtin.uses);
        self.scope.has_fetches |= builtin.fetch.is_some();
        let children =
            self.arguments(trees, builtin.parameters.iter().copied().map(types::known).collect())?;
        Ok(Node::new(Op::Builtin(builtin), children, types::known(builtin.result), span))
    }

    fn print(&mut self, name: &str, mut trees: &[AstNode], span: Span) -> ScriptResult<Node> {
        let returns_string = name.starts_with('s');
        let mut literal = "";
        if name.contains(['f', 'd']) {
            let [AstNode { kind: AstKind::Literal(Value::Text(text)), .. }, rest @ ..] = trees
            else {
                return Err(span.error(format!("`{name}` takes a literal string first")));
            };
            literal = text;
            trees = rest;
        }
        let mut pieces = Vec::new();
        let mut children = Vec::new();
        if name.ends_with('f') {
            pieces = format::parse(literal).map_err(|message| span.error(message))?;
            self.scope.has_fetches |= format::dumps(&pieces).next().is_some();
            let types: Vec<_> = pieces.iter().flat_map(Piece::takes).map(types::known).collect();
            if types.len() != trees.len() {
                let wanted = types.len();
                let given = trees.len();
                return Err(
                    span.error(format!("values: the format takes {wanted}, and was given {given}"))
                );
            }
            children = self.arguments(trees, types)?;
        } else {
            for tree in trees {
                if !children.is_empty() {
                    pieces.push(Piece::Literal(literal.to_owned()));
                }
                pieces.push(Piece::Plain);
                children.push(match &tree.kind {
                    _ if tree.is_histogram() => {
                        let Histogram { slot, index, keys } = self.histogram(tree)?;
                        Node::new(Op::Histogram(slot, index), keys, TEXT, tree.span)
                    }
                    _ => self.expression(tree)?,
                });
            }
            pieces.extend(name.ends_with("ln").then(|| Piece::Literal("\n".to_owned())));
        }
        let type_id = if returns_string { TEXT } else { INTEGER };
        Ok(Node::new(Op::Print { pieces, returns_string }, children, type_id, span))
    }
}
