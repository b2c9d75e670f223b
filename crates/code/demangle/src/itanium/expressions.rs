//! The grammar of expressions, as they stand in templates' arguments and in `decltype`.

use super::operators;
use super::parser::Parser;
use super::tree::Part::{self, List, Number, Operand, Text};
use super::tree::{Id, Node, Qualifiers, Signature};

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| match &parser.peek_two() {
            [b'L', _] => parser.literal(),
            [b'T', _] => parser.template_parameter(),
            [b'0'..=b'9', _] | b"on" | b"dn" => parser.dependent_name(None),
            [b'u', _] => {
                parser.take(1)?;
                let name = Text(parser.identifier()?);
                let arguments = List(parser.list("E", Self::template_argument)?);
                Some(parser.phrase(vec![name, Text("("), arguments, Text(")")]))
            }
            _ => {
                let code = parser.take(2)?;
                parser.operation(code)
            }
        })
    }

    fn operation(&mut self, code: &str) -> Option<Id> {
        let parts = match code {
            "sr" => return self.scoped_name(),
            "fp" => return self.function_parameter(),
            "fL" if self.digits().is_some() => {
                return self.expect("p").and_then(|()| self.function_parameter());
            }
            "sp" | "sZ" => {
                let pack = self.expression()?;
                let node = if code == "sp" { Node::Expansion(pack) } else { Node::PackSize(pack) };
                return Some(self.add(node));
            }
            "il" => {
                let elements = List(self.list("E", Self::expression)?);
                return Some(self.atom(vec![Text("{"), elements, Text("}")]));
            }
            "tl" => {
                let kind = Part::Node(self.any_type()?);
                let elements = List(self.list("E", Self::expression)?);
                return Some(self.atom(vec![kind, Text("{"), elements, Text("}")]));
            }
            "fl" | "fr" | "fL" | "fR" => self.fold(code)?,
            "nw" | "na" => self.allocation()?,
            "rq" | "rQ" => self.requirements(code)?,
            "cv" | "dc" | "sc" | "cc" | "rc" => self.cast(code)?,
            "gs" => vec![Text("::"), Part::Node(self.expression()?)],
            "tr" => vec![Text("throw")],
            "st" => vec![Text("sizeof ("), Part::Node(self.any_type()?), Text(")")],
            "at" => vec![Text("alignof ("), Part::Node(self.any_type()?), Text(")")],
            "ti" => vec![Text("typeid ("), Part::Node(self.any_type()?), Text(")")],
            "sP" => {
                vec![Text("sizeof...("), List(self.list("E", Self::template_argument)?), Text(")")]
            }
            "di" => vec![Text("."), Text(self.identifier()?), Text("="), self.operand()?],
            "dx" => vec![Text("["), Part::Node(self.expression()?), Text("]="), self.operand()?],
            "ix" => vec![self.operand()?, Text("["), Part::Node(self.expression()?), Text("]")],
            "qu" => vec![self.operand()?, Text("?"), self.operand()?, Text(" : "), self.operand()?],
            "cl" => {
                let callee = self.expression()?;
                let callee = Operand(self.name_if_function(callee));
                vec![callee, Text("("), List(self.list("E", Self::expression)?), Text(")")]
            }
            "ad" => {
                let object = self.expression()?;
                vec![Text("&"), Operand(self.name_if_enough(object).unwrap_or(object))]
            }
            _ => self.arithmetic(code)?,
        };
        Some(self.phrase(parts))
    }

    fn operand(&mut self) -> Option<Part<'a>> {
        self.expression().map(Operand)
    }

    fn name_if_function(&self, id: Id) -> Id {
        if let Node::Declaration { name, .. } = self.tree[id] { name } else { id }
    }

    /// The name alone of a function in a scope, unless it has qualifiers that set it apart from its
    /// overloads.
    fn name_if_enough(&self, id: Id) -> Option<Id> {
        let Node::Declaration { name, signature } = self.tree[id] else { return None };
        let Node::Signature(Signature { trailer, .. }) = self.tree[signature] else { return None };
        let is_plain = trailer.qualifiers == Qualifiers::default() && trailer.reference.is_empty();
        (is_plain && matches!(self.tree[name], Node::Scoped(..))).then_some(name)
    }

    fn arithmetic(&mut self, code: &str) -> Option<Vec<Part<'a>>> {
        let (spelling, operands) = operators::find(code)?;
        let operator = Text(spelling);
        Some(match (spelling, operands) {
            ("++" | "--", _) if !self.eat("_") => vec![self.operand()?, operator],
            (_, 1) => vec![operator, self.operand()?],
            // It would look like the end of the template's arguments.
            (">", _) => vec![Text("("), self.operand()?, operator, self.operand()?, Text(")")],
            _ => vec![self.operand()?, operator, self.operand()?],
        })
    }

    fn fold(&mut self, code: &str) -> Option<Vec<Part<'a>>> {
        let (operator, _) = operators::find(self.take(2)?)?;
        let first = self.operand()?;
        Some(match code {
            "fl" => vec![Text("(..."), Text(operator), first, Text(")")],
            "fr" => vec![Text("("), first, Text(operator), Text("...)")],
            _ => {
                let second = self.operand()?;
                vec![
                    Text("("),
                    first,
                    Text(operator),
                    Text("..."),
                    Text(operator),
                    second,
                    Text(")"),
                ]
            }
        })
    }

    fn cast(&mut self, code: &str) -> Option<Vec<Part<'a>>> {
        let kind = Part::Node(self.any_type()?);
        let keyword = match code {
            "dc" => "dynamic_cast<",
            "sc" => "static_cast<",
            "cc" => "const_cast<",
            "rc" => "reinterpret_cast<",
            _ if self.eat("_") => {
                let values = List(self.list("E", Self::expression)?);
                return Some(vec![Text("("), kind, Text(")("), values, Text(")")]);
            }
            _ => return Some(vec![Text("("), kind, Text(")"), self.operand()?]),
        };
        Some(vec![Text(keyword), kind, Text(">("), Part::Node(self.expression()?), Text(")")])
    }

    fn allocation(&mut self) -> Option<Vec<Part<'a>>> {
        let mut parts = vec![Text("new ")];
        let placement = self.list("_", Self::expression)?;
        if !placement.is_empty() {
            parts.extend([Text("("), List(placement), Text(") ")]);
        }
        parts.push(Part::Node(self.any_type()?));
        if self.eat("pi") {
            parts.extend([Text("("), List(self.list("E", Self::expression)?), Text(")")]);
        } else if !self.eat("E") {
            parts.push(Part::Node(self.expression()?));
        }
        Some(parts)
    }

    /// Parses a `requires` expression. Its parts are not shown, but back-references may need them.
    fn requirements(&mut self, code: &str) -> Option<Vec<Part<'a>>> {
        if code == "rQ" {
            self.list("_", Self::any_type)?;
        }
        self.list("E", |parser| match parser.take(1)? {
            "T" => parser.any_type(),
            "Q" => parser.expression(),
            "X" => {
                let expression = parser.expression()?;
                let _is_noexcept = parser.eat("N");
                if parser.eat("R") { Some(parser.name()?.0) } else { Some(expression) }
            }
            _ => None,
        })?;
        Some(vec![Text("requires {...}")])
    }

    fn function_parameter(&mut self) -> Option<Id> {
        if self.eat("T") {
            return Some(self.add(Node::Word("this")));
        }
        self.qualifiers();
        let number = Number(self.ordinal(10)? + 1);
        Some(self.atom(vec![Text("{parm#"), number, Text("}")]))
    }

    fn scoped_name(&mut self) -> Option<Id> {
        let is_path = self.peek().is_ascii_digit() && !self.scopes_are_types;
        let scope = if is_path { self.path(false)? } else { self.any_type()? };
        self.dependent_name(Some(scope))
    }

    fn dependent_name(&mut self, scope: Option<Id>) -> Option<Id> {
        if self.eat("dn") {
            let class = if self.peek().is_ascii_digit() {
                self.dependent_name(None)?
            } else {
                self.any_type()?
            };
            let destructor = self.atom(vec![Text("~"), Part::Node(class)]);
            return Some(scope.map_or(destructor, |it| self.add(Node::Scoped(it, destructor))));
        }
        let _is_operator = self.eat("on");
        let name = self.name_in(scope)?;
        self.with_any_arguments(name)
    }

    fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            let entity = self.encoding().filter(|_| self.eat("E"))?;
            let Node::Function { name, signature } = self.tree[entity] else { return Some(entity) };
            return Some(self.add(Node::Declaration { name, signature }));
        }
        let kind = self.any_type()?;
        let sign = Text(if self.eat("n") { "-" } else { "" });
        let digits = self.take_while(|byte| byte != b'E')?;
        self.expect("E")?;
        let cast = [Text("("), Part::Node(kind), Text(")")].into_iter();
        let parts = match (&self.tree[kind], digits) {
            (Node::Builtin("decltype(nullptr)", _), "") => return Some(kind),
            (Node::Builtin("bool", _), "0") => vec![Text("false")],
            (Node::Builtin("bool", _), "1") => vec![Text("true")],
            (Node::Builtin(_, Some(suffix)), _) => vec![sign, Text(digits), Text(suffix)],
            (Node::Builtin("float" | "double" | "long double" | "__float128", _), _) => {
                cast.chain([sign, Text("["), Text(digits), Text("]")]).collect()
            }
            _ => cast.chain([sign, Text(digits)]).collect(),
        };
        Some(self.phrase(parts))
    }
}
