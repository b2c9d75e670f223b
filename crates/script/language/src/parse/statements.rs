//! Parses statements.

use super::{AstKind, AstNode, Extractor, Flow, Parser, Sort, SortBy, leaf, number, tree};
use crate::Span;
use crate::error::ScriptResult;

impl Parser {
    pub(super) fn block(&mut self) -> ScriptResult<AstNode> {
        let span = self.span();
        let mut children = Vec::new();
        self.expect("{")?;
        while !self.eat("}") {
            if *self.token() == super::Token::End {
                return Err(span.error("this `{` is never closed"));
            }
            children.push(self.statement()?);
        }
        tree(AstKind::Block, children, span)
    }

    pub(super) fn condition(&mut self) -> ScriptResult<AstNode> {
        self.expect("(")?;
        let test = self.expression()?;
        self.expect(")")?;
        Ok(test)
    }

    fn statement(&mut self) -> ScriptResult<AstNode> {
        let statement = self.nested(Self::bare_statement)?;
        self.eat(";");
        Ok(statement)
    }

    fn bare_statement(&mut self) -> ScriptResult<AstNode> {
        let parse: fn(&mut Self, Span) -> ScriptResult<AstNode> = match self.peek() {
            "{" => return self.block(),
            ";" => return Ok(leaf(AstKind::Block, self.span())),
            "if" => Self::if_statement,
            "while" => |parser, span| {
                let children =
                    vec![parser.condition()?, leaf(AstKind::Block, span), parser.statement()?];
                tree(AstKind::Loop, children, span)
            },
            "for" => Self::for_loop,
            "foreach" => Self::foreach,
            "try" => Self::try_catch,
            "delete" => |parser, span| tree(AstKind::Delete, vec![parser.variable()?], span),
            "return" => |parser, span| match parser.peek() {
                ";" | "}" => Ok(leaf(AstKind::Return, span)),
                _ => tree(AstKind::Return, vec![parser.expression()?], span),
            },
            "break" => |_, span| Ok(leaf(AstKind::Jump(Flow::Break), span)),
            "continue" => |_, span| Ok(leaf(AstKind::Jump(Flow::Continue), span)),
            "next" => |_, span| Ok(leaf(AstKind::Jump(Flow::Exit), span)),
            _ => return self.expression(),
        };
        let span = self.span();
        self.at += 1;
        parse(self, span)
    }

    fn if_statement(&mut self, span: Span) -> ScriptResult<AstNode> {
        let mut children = vec![self.condition()?, self.statement()?];
        if self.eat("else") {
            children.push(self.statement()?);
        }
        tree(AstKind::If, children, span)
    }

    fn for_loop(&mut self, span: Span) -> ScriptResult<AstNode> {
        self.expect("(")?;
        let mut clause = |end| -> ScriptResult<AstNode> {
            let clause = if self.peek() == end { number(1, span) } else { self.expression()? };
            self.expect(end)?;
            Ok(clause)
        };
        let start = clause(";")?;
        let test = clause(";")?;
        let step = clause(")")?;
        let repetition = tree(AstKind::Loop, vec![test, step, self.statement()?], span)?;
        tree(AstKind::Block, vec![start, repetition], span)
    }

    fn try_catch(&mut self, span: Span) -> ScriptResult<AstNode> {
        let body = self.block()?;
        let mut message = None;
        self.expect("catch")?;
        if self.eat("(") {
            message = Some(self.name()?);
            self.expect(")")?;
        }
        tree(AstKind::Try(message), vec![body, self.block()?], span)
    }

    fn foreach(&mut self, span: Span) -> ScriptResult<AstNode> {
        self.expect("(")?;
        let mut value = None;
        let mut sort = None;
        let ahead =
            |count: usize| self.tokens.get(self.at + count).map_or("", |it| it.0.spelling());
        if let ["=", _] | ["+" | "-", "="] = [ahead(1), ahead(2)] {
            value = Some(self.name()?);
            self.direction(SortBy::Value, &mut sort)?;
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
        let is_histogram = self.peek().starts_with("@hist_");
        let array = if is_histogram { self.primary()? } else { self.variable()? };
        let extractor = Extractor::from_name(self.peek());
        self.at += usize::from(extractor.is_some());
        if !self.direction(extractor.map_or(SortBy::Value, SortBy::Extractor), &mut sort)?
            && extractor.is_some()
        {
            return Err(self.expected("`+` or `-`"));
        }
        let limit = if self.eat("limit") { self.expression()? } else { number(i64::MAX, span) };
        self.expect(")")?;
        tree(AstKind::Foreach { keys, value, sort }, vec![array, limit, self.statement()?], span)
    }

    fn direction(&mut self, by: SortBy, sort: &mut Option<Sort>) -> ScriptResult<bool> {
        let span = self.span();
        let is_descending = self.eat("-");
        let is_sorted = is_descending || self.eat("+");
        if is_sorted && sort.replace(Sort { by, is_descending }).is_some() {
            return Err(span.error("`foreach` sorts by one thing only"));
        }
        Ok(is_sorted)
    }
}
