//! Parses expressions.

use super::{Comparison, Kind, Operator, Parser, Token, Tree, leaf, number, tree};
use crate::mistake::Outcome;
use crate::{Root, Span, Step};

fn precedence(sign: &str) -> Option<u8> {
    Some(match sign {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "in" => 6,
        "<" | "<=" | "==" | "!=" | ">=" | ">" | "=~" | "!~" => 7,
        "<<" | ">>" | ">>>" => 8,
        "." => 9,
        "+" | "-" => 10,
        "*" | "/" | "%" => 11,
        _ => return None,
    })
}

/// Splits the `$` or `$$` from the end of a name.
fn without_suffix(word: &str) -> (&str, u8) {
    let name = word.trim_end_matches('$');
    (name, (word.len() - name.len()).min(2) as u8)
}

impl Parser {
    pub(super) fn expression(&mut self) -> Outcome<Tree> {
        self.nested(Self::assignment)
    }

    fn assignment(&mut self) -> Outcome<Tree> {
        let left = self.binary(0)?;
        let span = self.span();
        if self.eat("?") {
            let then = self.expression()?;
            self.expect(":")?;
            return tree(Kind::Choose, vec![left, then, self.expression()?], span);
        }
        let kind = match self.peek() {
            "=" => Kind::Assign(None),
            "<<<" => Kind::Accumulate,
            sign => match sign.strip_suffix('=').and_then(Operator::from_sign) {
                Some(operator) => Kind::Assign(Some(operator)),
                None => return Ok(left),
            },
        };
        self.at += 1;
        tree(kind, vec![left, self.expression()?], span)
    }

    fn binary(&mut self, above: u8) -> Outcome<Tree> {
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.peek()).filter(|&level| level > above) {
            let (sign, span) = (self.peek().to_owned(), self.span());
            self.at += 1;
            left = if sign == "in" {
                self.membership(vec![left])?
            } else if sign.ends_with('~') {
                let place = self.span();
                let test = tree(Kind::Match(self.text()?), vec![left], place)?;
                if sign == "!~" { tree(Kind::Not, vec![test], span)? } else { test }
            } else {
                let kind = (Operator::from_sign(&sign).map(Kind::Binary))
                    .or(Comparison::from_sign(&sign).map(Kind::Compare))
                    .unwrap_or(if sign == "&&" { Kind::And } else { Kind::Or });
                tree(kind, vec![left, self.nested(|parser| parser.binary(level))?], span)?
            };
        }
        Ok(left)
    }

    fn membership(&mut self, keys: Vec<Tree>) -> Outcome<Tree> {
        let array = self.name()?;
        tree(Kind::In(array.text), keys, array.span)
    }

    fn unary(&mut self) -> Outcome<Tree> {
        let span = self.span();
        let (kind, operand) = match self.peek() {
            "!" => (Kind::Not, None),
            "+" => (Kind::Binary(Operator::Multiply), Some(1)),
            "-" => (Kind::Binary(Operator::Multiply), Some(-1)),
            "~" => (Kind::Binary(Operator::BitXor), Some(-1)),
            "++" => (Kind::Assign(Some(Operator::Add)), Some(1)),
            "--" => (Kind::Assign(Some(Operator::Add)), Some(-1)),
            "&" => return Err(span.fault("taking an address with `&` is not supported")),
            _ => return self.postfix(),
        };
        self.at += 1;
        let mut parts = vec![self.nested(Self::unary)?];
        parts.extend(operand.map(|value| number(value, span)));
        tree(kind, parts, span)
    }

    fn postfix(&mut self) -> Outcome<Tree> {
        let value = self.primary()?;
        let span = self.span();
        let step = match self.peek() {
            "++" => 1,
            "--" => -1,
            "->" => return Err(span.fault("`->` is only supported after a `$variable` or `@cast`")),
            _ => return Ok(value),
        };
        if !matches!(value.kind, Kind::Variable(_) | Kind::Target { .. }) {
            return Ok(value);
        }
        self.at += 1;
        tree(Kind::AddAfter(step), vec![value], span)
    }

    fn primary(&mut self) -> Outcome<Tree> {
        let span = self.span();
        match self.token() {
            Token::Integer(_) | Token::Text(_) => Ok(leaf(Kind::Literal(self.literal()?), span)),
            Token::Sign("(") => self.condition(),
            Token::Sign("[") => {
                let keys = self.keys()?;
                self.expect("in")?;
                self.membership(keys)
            }
            Token::Word(word) if word.starts_with('$') || word == "@cast" || word == "@var" => {
                self.target(span)
            }
            Token::Word(word) if word.starts_with('@') => {
                let name = word.clone();
                self.at += 1;
                if self.peek() != "(" {
                    return Err(span.fault(format!("there is no macro `{name}`")));
                }
                self.call(name, span)
            }
            Token::Word(_) if self.tokens[self.at + 1].0.spelling() == "(" => {
                let name = self.name()?.text;
                self.call(name, span)
            }
            Token::Word(_) => self.variable(),
            _ => Err(self.expected("a value")),
        }
    }

    fn call(&mut self, name: String, span: Span) -> Outcome<Tree> {
        let arguments = self.parenthesised(Self::expression)?;
        if name.starts_with("@hist_") && self.peek() == "[" {
            return Err(self.span().fault("indexing a histogram is not supported"));
        }
        tree(Kind::Call(name), arguments, span)
    }

    pub(super) fn variable(&mut self) -> Outcome<Tree> {
        let name = self.name()?;
        let keys = if self.peek() == "[" { self.keys()? } else { Vec::new() };
        tree(Kind::Variable(name.text), keys, name.span)
    }

    fn keys(&mut self) -> Outcome<Vec<Tree>> {
        self.expect("[")?;
        let keys = self.separated(|parser| {
            let span = parser.span();
            if parser.eat("*") { Ok(leaf(Kind::Wildcard, span)) } else { parser.expression() }
        })?;
        self.expect("]")?;
        Ok(keys)
    }

    fn target(&mut self, span: Span) -> Outcome<Tree> {
        let word = self.peek().to_owned();
        self.at += 1;
        let (name, mut pretty) = without_suffix(&word);
        let (mut inputs, mut path) = (Vec::new(), Vec::new());
        let root = self.root(name, span, &mut inputs)?;
        while pretty == 0 {
            if self.eat("->") {
                let Token::Word(word) = self.token() else { return Err(self.expected("a member")) };
                let (member, suffix) = without_suffix(word);
                path.push(Step::Member(member.to_owned()));
                pretty = suffix;
                self.at += 1;
            } else if self.eat("[") {
                let index = self.expression()?;
                path.push(Step::Index(match index.kind {
                    Kind::Literal(crate::Value::Integer(number)) => Some(number),
                    _ => None,
                }));
                inputs.push(index);
                self.expect("]")?;
            } else if self.eat("$") {
                pretty = 1;
            } else if self.eat("$$") {
                pretty = 2;
            } else {
                break;
            }
        }
        if name.starts_with("$$") && !path.is_empty() {
            return Err(span.fault(format!("`{name}` is a string, and has no members")));
        }
        tree(Kind::Target { root, path, pretty }, inputs, self.since(span))
    }

    fn root(&mut self, name: &str, span: Span, inputs: &mut Vec<Tree>) -> Outcome<Root> {
        Ok(match name {
            "$return" => Root::Return,
            "$$parms" => Root::Parameters,
            "$$vars" => Root::Variables,
            "$$locals" => Root::Locals,
            "$$return" => Root::ReturnText,
            "$$name" => Root::Name,
            "@var" => match self.parenthesised(Self::text)?.as_slice() {
                [name] => Root::Variable(name.clone()),
                _ => return Err(span.fault("`@var` is only supported with one name")),
            },
            "@cast" => {
                self.expect("(")?;
                inputs.push(self.expression()?);
                self.expect(",")?;
                let type_name = self.text()?;
                let module = if self.eat(",") { Some(self.text()?) } else { None };
                self.expect(")")?;
                Root::Cast { type_name, module }
            }
            "" => return Err(span.fault("expected a name after `$`")),
            _ if name.starts_with("$$") => {
                let known = ["$$parms", "$$vars", "$$locals", "$$return", "$$name"];
                let fault = span.fault(format!("`{name}` is not supported"));
                return Err(fault.suggest(name, known.into_iter()));
            }
            _ => Root::Variable(name[1..].to_owned()),
        })
    }
}
