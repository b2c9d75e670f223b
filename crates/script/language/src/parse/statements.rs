//! Parses statements.

use super::{Flow, Kind, Parser, Sort, SortBy, Summary, Tree, leaf, number, tree};
use crate::Span;
use crate::mistake::Outcome;

impl Parser {
    pub(super) fn block(&mut self) -> Outcome<Tree> {
        let (span, mut parts) = (self.span(), Vec::new());
        self.expect("{")?;
        while !self.eat("}") {
            if *self.token() == super::Token::End {
                return Err(span.fault("this `{` is never closed"));
            }
            parts.push(self.statement()?);
        }
        tree(Kind::Block, parts, span)
    }

    pub(super) fn condition(&mut self) -> Outcome<Tree> {
        self.expect("(")?;
        let test = self.expression()?;
        self.expect(")")?;
        Ok(test)
    }

    fn statement(&mut self) -> Outcome<Tree> {
        let statement = self.nested(Self::bare_statement)?;
        self.eat(";");
        Ok(statement)
    }

    fn bare_statement(&mut self) -> Outcome<Tree> {
        let parse: fn(&mut Self, Span) -> Outcome<Tree> = match self.peek() {
            "{" => return self.block(),
            ";" => return Ok(leaf(Kind::Block, self.span())),
            "if" => Self::branch,
            "while" => |parser, span| {
                let parts = vec![parser.condition()?, leaf(Kind::Block, span), parser.statement()?];
                tree(Kind::Loop, parts, span)
            },
            "for" => Self::counted_loop,
            "foreach" => Self::foreach,
            "try" => Self::attempt,
            "delete" => |parser, span| tree(Kind::Delete, vec![parser.variable()?], span),
            "return" => |parser, span| match parser.peek() {
                ";" | "}" => Ok(leaf(Kind::Return, span)),
                _ => tree(Kind::Return, vec![parser.expression()?], span),
            },
            "break" => |_, span| Ok(leaf(Kind::Jump(Flow::Break), span)),
            "continue" => |_, span| Ok(leaf(Kind::Jump(Flow::Continue), span)),
            "next" => |_, span| Ok(leaf(Kind::Jump(Flow::Leave), span)),
            _ => return self.expression(),
        };
        let span = self.span();
        self.at += 1;
        parse(self, span)
    }

    fn branch(&mut self, span: Span) -> Outcome<Tree> {
        let mut parts = vec![self.condition()?, self.statement()?];
        if self.eat("else") {
            parts.push(self.statement()?);
        }
        tree(Kind::If, parts, span)
    }

    fn counted_loop(&mut self, span: Span) -> Outcome<Tree> {
        self.expect("(")?;
        let mut clause = |end| -> Outcome<Tree> {
            let clause = if self.peek() == end { number(1, span) } else { self.expression()? };
            self.expect(end)?;
            Ok(clause)
        };
        let (start, test, step) = (clause(";")?, clause(";")?, clause(")")?);
        let turns = tree(Kind::Loop, vec![test, step, self.statement()?], span)?;
        tree(Kind::Block, vec![start, turns], span)
    }

    fn attempt(&mut self, span: Span) -> Outcome<Tree> {
        let (body, mut message) = (self.block()?, None);
        self.expect("catch")?;
        if self.eat("(") {
            message = Some(self.name()?);
            self.expect(")")?;
        }
        tree(Kind::Try(message), vec![body, self.block()?], span)
    }

    fn foreach(&mut self, span: Span) -> Outcome<Tree> {
        self.expect("(")?;
        let (mut value, mut sort) = (None, None);
        if self.tokens.get(self.at + 1).is_some_and(|next| next.0.spelling() == "=") {
            value = Some(self.name()?);
            self.expect("=")?;
        }
        let is_bracketed = self.eat("[");
        let mut index = 0;
        let keys = self.separated(|parser| {
            let name = parser.name()?;
            parser.direction(SortBy::Key(index), &mut sort)?;
            index += 1;
            Ok(name)
        })?;
        if is_bracketed {
            self.expect("]")?;
        }
        self.expect("in")?;
        if self.peek().starts_with("@hist_") {
            return Err(self.span().fault("`foreach` over a histogram is not supported"));
        }
        let array = self.variable()?;
        let summary = Summary::from_name(self.peek());
        self.at += usize::from(summary.is_some());
        if !self.direction(summary.map_or(SortBy::Value, SortBy::Summary), &mut sort)?
            && summary.is_some()
        {
            return Err(self.expected("`+` or `-`"));
        }
        let limit = if self.eat("limit") { self.expression()? } else { number(i64::MAX, span) };
        self.expect(")")?;
        tree(Kind::Foreach { keys, value, sort }, vec![array, limit, self.statement()?], span)
    }

    fn direction(&mut self, by: SortBy, sort: &mut Option<Sort>) -> Outcome<bool> {
        let (span, is_descending) = (self.span(), self.eat("-"));
        let is_sorted = is_descending || self.eat("+");
        if is_sorted && sort.replace(Sort { by, is_descending }).is_some() {
            return Err(span.fault("`foreach` sorts by one thing only"));
        }
        Ok(is_sorted)
    }
}
