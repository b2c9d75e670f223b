//! Parses expressions.

use super::{Comparison, Kind, Operator, Parser, Token, Tree, leaf, number, tree};
use crate::Span;
use crate::mistake::Outcome;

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

    pub(super) fn unary(&mut self) -> Outcome<Tree> {
        let span = self.span();
        let (kind, operand) = match self.peek() {
            "!" => (Kind::Not, None),
            "+" => (Kind::Binary(Operator::Multiply), Some(1)),
            "-" => (Kind::Binary(Operator::Multiply), Some(-1)),
            "~" => (Kind::Binary(Operator::BitXor), Some(-1)),
            "++" => (Kind::Assign(Some(Operator::Add)), Some(1)),
            "--" => (Kind::Assign(Some(Operator::Add)), Some(-1)),
            "&" => {
                self.at += 1;
                return self.address_of(span);
            }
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
        if !matches!(value.kind, Kind::Variable(_) | Kind::Target(_)) {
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
}
