//! Parses lists of probe points.

use super::{AstKind, Flow, Parser, PointSpec, Token, leaf, too_deep, tree};
use crate::error::ScriptResult;
use crate::{Component, Point, limits};
use std::rc::Rc;

impl Parser {
    pub(super) fn specs(&mut self) -> ScriptResult<Vec<PointSpec>> {
        Ok(self.separated(Self::guarded_points)?.into_iter().flatten().collect())
    }

    fn guarded_points(&mut self) -> ScriptResult<Vec<PointSpec>> {
        let start = self.span();
        let points = self.points(0)?;
        let span = self.since(start);
        let mut guard = None;
        if self.eat("if") {
            let leave = leaf(AstKind::Jump(Flow::Exit), span);
            let children = vec![self.condition()?, leaf(AstKind::Block, span), leave];
            guard = Some(Rc::new(tree(AstKind::If, children, span)?));
        }
        Ok(points
            .into_iter()
            .map(|point| PointSpec { point, guard: guard.clone(), span })
            .collect())
    }

    /// Parses one point, which expands to several if it has choices, as `a.{b,c}` does.
    fn points(&mut self, mut depth: usize) -> ScriptResult<Vec<Point>> {
        let mut points = vec![Point::default()];
        loop {
            depth += 1;
            if depth > limits::NESTING {
                return Err(too_deep(self.span()));
            }
            let choices = if self.eat("{") {
                let choices = self.separated(|parser| parser.points(depth))?.concat();
                self.expect("}")?;
                choices
            } else {
                vec![Point { components: vec![self.component()?], ..Point::default() }]
            };
            if points.len() * choices.len() > limits::POINTS {
                let message = format!("there are over {} probe points", limits::POINTS);
                return Err(self.span().error(message));
            }
            let join = |start: &Point, end: &Point| Point {
                components: [&start.components[..], &end.components].concat(),
                is_optional: start.is_optional || end.is_optional,
                is_sufficient: start.is_sufficient || end.is_sufficient,
            };
            points = points.iter().flat_map(|a| choices.iter().map(move |b| join(a, b))).collect();
            if !self.eat(".") {
                break;
            }
        }
        let is_sufficient = self.eat("!");
        if is_sufficient || self.eat("?") {
            for point in &mut points {
                point.is_optional = true;
                point.is_sufficient |= is_sufficient;
            }
        }
        Ok(points)
    }

    fn component(&mut self) -> ScriptResult<Component> {
        let mut name = String::new();
        loop {
            let may_be_word = name.is_empty() || (name.ends_with('*') && self.peek() != "if");
            match self.token() {
                Token::Word(word) if may_be_word => name += word,
                Token::Symbol("*") => name.push('*'),
                _ if name.is_empty() => return Err(self.expected("a probe point")),
                _ => break,
            }
            self.at += 1;
        }
        let mut argument = None;
        if self.eat("(") {
            argument = Some(self.literal()?);
            self.expect(")")?;
        }
        Ok(Component { name, argument })
    }
}
