//! Parses target values, such as `$order->items[i]` and `@cast(p, "order")`.

use super::{AstKind, AstNode, Parser, Target, Token, tree};
use crate::error::ScriptResult;
use crate::{Root, Span, Step};

/// Splits the `$` or `$$` from the end of a name.
fn without_suffix(word: &str) -> (&str, u8) {
    let name = word.trim_end_matches('$');
    (name, (word.len() - name.len()).min(2) as u8)
}

fn variable(text: &str, module: Option<String>, span: Span) -> ScriptResult<Root> {
    let (name, file) = text.split_once('@').map_or((text, None), |(name, file)| (name, Some(file)));
    if name.is_empty() || file == Some("") {
        return Err(span.error("`@var` takes \"name\" or \"name@file\""));
    }
    Ok(match (name.to_owned(), file.map(str::to_owned), module) {
        (name, None, None) => Root::Variable(name),
        (name, file, module) => Root::Global { name, file, module },
    })
}

impl Parser {
    /// Parses the operand of `&`.
    pub(super) fn address_of(&mut self, span: Span) -> ScriptResult<AstNode> {
        let mut operand = self.nested(Self::unary)?;
        match &mut operand.kind {
            AstKind::Target(Target { root, pretty: 0, is_address: is_address @ false, .. })
            | AstKind::Through(Target {
                root, pretty: 0, is_address: is_address @ false, ..
            }) if !root.is_text() => *is_address = true,
            _ => return Err(span.error("`&` takes a `$variable`, `@var` or `@cast`")),
        }
        Ok(AstNode { span: self.since(span), ..operand })
    }

    pub(super) fn target(&mut self, span: Span) -> ScriptResult<AstNode> {
        let word = self.peek().to_owned();
        self.at += 1;
        let (name, pretty) = without_suffix(&word);
        let mut inputs = Vec::new();
        let root = self.root(name, span, &mut inputs)?;
        let target = self.steps(root, pretty, &mut inputs)?;
        if name.starts_with("$$") && !target.path.is_empty() {
            return Err(span.error(format!("`{name}` is a string, and has no members")));
        }
        tree(AstKind::Target(target), inputs, self.since(span))
    }

    /// Parses the `->` that follows `pointer`, and all further steps.
    pub(super) fn through(&mut self, pointer: AstNode) -> ScriptResult<AstNode> {
        let span = pointer.span;
        let mut inputs = vec![pointer];
        let target = self.steps(Root::Return, 0, &mut inputs)?;
        tree(AstKind::Through(target), inputs, self.since(span))
    }

    fn steps(
        &mut self,
        root: Root,
        mut pretty: u8,
        inputs: &mut Vec<AstNode>,
    ) -> ScriptResult<Target> {
        let mut path = Vec::new();
        while pretty == 0 {
            if self.eat("->") {
                let Token::Word(word) = self.token() else { return Err(self.expected("a member")) };
                let (member, suffix) = without_suffix(word);
                path.push(Step::Member(member.to_owned()));
                pretty = suffix;
                self.at += 1;
            } else if self.eat("[") {
                path.push(Step::Index);
                inputs.push(self.expression()?);
                self.expect("]")?;
            } else if self.eat("$") {
                pretty = 1;
            } else if self.eat("$$") {
                pretty = 2;
            } else {
                break;
            }
        }
        Ok(Target { root, path, pretty, is_address: false })
    }

    fn root(&mut self, name: &str, span: Span, inputs: &mut Vec<AstNode>) -> ScriptResult<Root> {
        Ok(match name {
            "$return" => Root::Return,
            "$$parms" => Root::Parameters,
            "$$vars" => Root::Variables,
            "$$locals" => Root::Locals,
            "$$return" => Root::ReturnText,
            "$$name" => Root::Name,
            "$$provider" => Root::Provider,
            "@var" => match self.parenthesised(Self::text)?.as_slice() {
                [name] => variable(name, None, span)?,
                [name, module] => variable(name, Some(module.clone()), span)?,
                _ => return Err(span.error("`@var` takes a name, and may take a module")),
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
            "" => return Err(span.error("expected a name after `$`")),
            _ if name.starts_with("$$") => {
                let known = ["$$parms", "$$vars", "$$locals", "$$return", "$$name", "$$provider"];
                let error = span.error(format!("`{name}` is not supported"));
                return Err(error.suggest(name, known.into_iter()));
            }
            _ => Root::Variable(name[1..].to_owned()),
        })
    }
}
