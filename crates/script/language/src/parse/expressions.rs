//! Parses expressions.

use super::{AstKind, AstNode, Comparison, Operator, Parser, Token, leaf, number, tree};
use crate::Span;
use crate::error::ScriptResult;

fn precedence(symbol: &str) -> Option<u8> {
    Some(match symbol {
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
    pub(super) fn expression(&mut self) -> ScriptResult<AstNode> {
        self.nested(Self::assignment)
    }

    fn assignment(&mut self) -> ScriptResult<AstNode> {
        let left = self.binary(0)?;
        let span = self.span();
        if self.eat("?") {
            let then = self.expression()?;
            self.expect(":")?;
            return tree(AstKind::Ternary, vec![left, then, self.expression()?], span);
        }
        let kind = match self.peek() {
            "=" => AstKind::Assign(None),
            "<<<" => AstKind::Accumulate,
            symbol => match symbol.strip_suffix('=').and_then(Operator::from_symbol) {
                Some(operator) => AstKind::Assign(Some(operator)),
                None => return Ok(left),
            },
        };
        self.at += 1;
        tree(kind, vec![left, self.expression()?], span)
    }

    fn binary(&mut self, above: u8) -> ScriptResult<AstNode> {
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.peek()).filter(|&level| level > above) {
            let symbol = self.peek().to_owned();
            let span = self.span();
            self.at += 1;
            left = if symbol == "in" {
                self.membership(vec![left])?
            } else if symbol.ends_with('~') {
                let operand_span = self.span();
                let test = tree(AstKind::Match(self.text()?), vec![left], operand_span)?;
                if symbol == "!~" { tree(AstKind::Not, vec![test], span)? } else { test }
            } else {
                let kind = (Operator::from_symbol(&symbol).map(AstKind::Binary))
                    .or(Comparison::from_symbol(&symbol).map(AstKind::Compare))
                    .unwrap_or(if symbol == "&&" { AstKind::And } else { AstKind::Or });
                tree(kind, vec![left, self.nested(|parser| parser.binary(level))?], span)?
            };
        }
        Ok(left)
    }

    fn membership(&mut self, keys: Vec<AstNode>) -> ScriptResult<AstNode> {
        let array = self.name()?;
        tree(AstKind::In(array.text), keys, array.span)
    }

    pub(super) fn unary(&mut self) -> ScriptResult<AstNode> {
        let span = self.span();
        let (kind, operand) = match self.peek() {
            "!" => (AstKind::Not, None),
            "+" => (AstKind::Binary(Operator::Multiply), Some(1)),
            "-" => (AstKind::Binary(Operator::Multiply), Some(-1)),
            "~" => (AstKind::Binary(Operator::BitXor), Some(-1)),
            "++" => (AstKind::Assign(Some(Operator::Add)), Some(1)),
            "--" => (AstKind::Assign(Some(Operator::Add)), Some(-1)),
            "&" => {
                self.at += 1;
                return self.address_of(span);
            }
            _ => return self.postfix(),
        };
        self.at += 1;
        let mut children = vec![self.nested(Self::unary)?];
        children.extend(operand.map(|value| number(value, span)));
        tree(kind, children, span)
    }

    fn postfix(&mut self) -> ScriptResult<AstNode> {
        let mut value = self.primary()?;
        if self.peek() == "->" {
            value = self.through(value)?;
        }
        let span = self.span();
        let step = match self.peek() {
            "++" => 1,
            "--" => -1,
            _ => return Ok(value),
        };
        if !matches!(value.kind, AstKind::Variable(_) | AstKind::Target(_) | AstKind::Through(_)) {
            return Ok(value);
        }
        self.at += 1;
        tree(AstKind::PostIncrement(step), vec![value], span)
    }

    pub(super) fn primary(&mut self) -> ScriptResult<AstNode> {
        let span = self.span();
        match self.token() {
            Token::Integer(_) | Token::Text(_) => Ok(leaf(AstKind::Literal(self.literal()?), span)),
            Token::Symbol("(") => self.condition(),
            Token::Symbol("[") => {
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
                    return Err(span.error(format!("there is no macro `{name}`")));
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

    fn call(&mut self, name: String, span: Span) -> ScriptResult<AstNode> {
        let arguments = self.parenthesised(Self::expression)?;
        let is_bucket = name.starts_with("@hist_") && self.eat("[");
        let call = tree(AstKind::Call(name), arguments, span)?;
        if !is_bucket {
            return Ok(call);
        }
        let number = self.expression()?;
        self.expect("]")?;
        tree(AstKind::Bucket, vec![call, number], self.since(span))
    }

    pub(super) fn variable(&mut self) -> ScriptResult<AstNode> {
        let name = self.name()?;
        let keys = if self.peek() == "[" { self.keys()? } else { Vec::new() };
        tree(AstKind::Variable(name.text), keys, name.span)
    }

    fn keys(&mut self) -> ScriptResult<Vec<AstNode>> {
        self.expect("[")?;
        let keys = self.separated(|parser| {
            let span = parser.span();
            if parser.eat("*") { Ok(leaf(AstKind::Wildcard, span)) } else { parser.expression() }
        })?;
        self.expect("]")?;
        Ok(keys)
    }
}
