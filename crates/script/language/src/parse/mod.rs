//! Turns text into a syntax tree. This file has the cursor and the top-level declarations.

mod expressions;
mod points;
mod preprocess;
mod statements;
mod syntax;
mod targets;
mod tokens;

pub use preprocess::Macros;
pub use syntax::*;
pub use tokens::integer;

use crate::error::{ScriptError, ScriptResult, Text};
use crate::{Span, Value, limits};
use tokens::{Spanned, Token};

const KEYWORDS: &str = "probe global function private if else for foreach in limit while break \
                        continue next return delete try catch";

struct Parser {
    /// The last is `Token::End`, which the cursor never passes.
    tokens: Vec<Spanned>,
    /// The index of the next token.
    at: usize,
    depth: usize,
    is_embedded: bool,
}

pub fn parse(text: &Text, arguments: &[String], macros: &mut Macros) -> ScriptResult<File> {
    let tokens = preprocess::preprocess(text, arguments, macros)?;
    let mut parser = Parser { tokens, at: 0, depth: 0, is_embedded: text.is_embedded };
    let mut file = File::default();
    while *parser.token() != Token::End {
        parser.eat("private");
        if parser.eat("global") {
            file.globals.extend(parser.separated(Parser::global)?.into_iter().map(Into::into));
        } else if parser.eat("function") {
            file.functions.push(parser.function()?.into());
        } else if parser.eat("probe") {
            parser.probe(&mut file)?;
        } else if !parser.eat(";") {
            return Err(parser.expected("`probe`, `global` or `function`"));
        }
    }
    file.end = parser.span();
    Ok(file)
}

fn too_deep(span: Span) -> Box<ScriptError> {
    span.error(format!("this is nested more than {} deep", limits::NESTING))
}

fn tree(kind: AstKind, children: Vec<AstNode>, span: Span) -> ScriptResult<AstNode> {
    let height = 1 + children.iter().map(|part| part.height).max().unwrap_or(0);
    if height > limits::NESTING {
        Err(too_deep(span))
    } else {
        Ok(AstNode { kind, children, span, height })
    }
}

fn leaf(kind: AstKind, span: Span) -> AstNode {
    AstNode { kind, children: Vec::new(), span, height: 1 }
}

fn number(value: i64, span: Span) -> AstNode {
    leaf(AstKind::Literal(Value::Integer(value)), span)
}

impl Parser {
    fn token(&self) -> &Token {
        &self.tokens[self.at].0
    }

    fn peek(&self) -> &str {
        self.token().spelling()
    }

    fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    /// The span from `start` to the end of the last token that was consumed.
    fn since(&self, start: Span) -> Span {
        Span { start: start.start, end: self.tokens[self.at - 1].1.end.max(start.end) }
    }

    /// Consumes the next token if it has this spelling, and says whether it did.
    fn eat(&mut self, spelling: &str) -> bool {
        let is_next = self.peek() == spelling;
        self.at += usize::from(is_next);
        is_next
    }

    fn expected(&self, what: &str) -> Box<ScriptError> {
        self.span().error(format!("expected {what}, found {}", self.token()))
    }

    fn expect(&mut self, spelling: &str) -> ScriptResult<()> {
        if self.eat(spelling) { Ok(()) } else { Err(self.expected(&format!("`{spelling}`"))) }
    }

    fn nested(
        &mut self,
        parse: impl FnOnce(&mut Self) -> ScriptResult<AstNode>,
    ) -> ScriptResult<AstNode> {
        if self.depth == limits::NESTING {
            return Err(too_deep(self.span()));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> ScriptResult<T>,
    ) -> ScriptResult<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesised<T>(&mut self, item: fn(&mut Self) -> ScriptResult<T>) -> ScriptResult<Vec<T>> {
        self.expect("(")?;
        let items = if self.peek() == ")" { Vec::new() } else { self.separated(item)? };
        self.expect(")")?;
        Ok(items)
    }

    fn name(&mut self) -> ScriptResult<Name> {
        match self.token() {
            Token::Word(word)
                if !word.starts_with(['$', '@']) && !KEYWORDS.split(' ').any(|k| k == word) =>
            {
                let name = Name { text: word.clone(), span: self.span() };
                self.at += 1;
                Ok(name)
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// Parses a string. Adjacent literals are concatenated, as in C.
    fn text(&mut self) -> ScriptResult<String> {
        let mut whole = String::new();
        let start = self.at;
        while let Token::Text(text) = self.token() {
            whole += text;
            self.at += 1;
        }
        if self.at == start { Err(self.expected("a string")) } else { Ok(whole) }
    }

    fn literal(&mut self) -> ScriptResult<Value> {
        let sign = if self.eat("-") { -1 } else { 1 };
        match *self.token() {
            Token::Integer(value) => {
                self.at += 1;
                Ok(Value::Integer(value.wrapping_mul(sign)))
            }
            Token::Text(_) if sign == 1 => Ok(Value::Text(self.text()?)),
            _ => Err(self.expected("a number or a string")),
        }
    }

    fn global(&mut self) -> ScriptResult<Global> {
        let name = self.name()?;
        let wraps = self.eat("%");
        let mut size = None;
        if self.eat("[") {
            let span = self.span();
            let Value::Integer(entries @ 1..) = self.literal()? else {
                return Err(span.error("an array's size is a positive number"));
            };
            size = Some(entries as usize);
            self.expect("]")?;
        }
        let initial = if self.eat("=") { Some(self.literal()?) } else { None };
        Ok(Global { name, initial, size, wraps, is_embedded: self.is_embedded })
    }

    fn typed_name(&mut self) -> ScriptResult<(Name, Option<Type>)> {
        let name = self.name()?;
        if !self.eat(":") {
            Ok((name, None))
        } else if self.eat("long") {
            Ok((name, Some(Type::Integer)))
        } else if self.eat("string") {
            Ok((name, Some(Type::Text)))
        } else {
            Err(self.expected("`long` or `string`"))
        }
    }

    fn function(&mut self) -> ScriptResult<Function> {
        let (name, result) = self.typed_name()?;
        let parameters = self.parenthesised(Self::typed_name)?;
        let span = self.span();
        let priority = if self.eat(":") { self.literal()? } else { Value::Integer(1) };
        let Value::Integer(priority) = priority else {
            return Err(span.error("a function's priority is a number"));
        };
        Ok(Function {
            name,
            result,
            parameters,
            priority,
            body: self.block()?,
            is_embedded: self.is_embedded,
        })
    }

    fn probe(&mut self, file: &mut File) -> ScriptResult<()> {
        let specs = self.specs()?;
        let is_epilogue = self.eat("+=");
        if is_epilogue || self.eat("=") {
            let names = specs;
            let specs = self.specs()?;
            let first = Some(self.block()?);
            let (prologue, epilogue) = match is_epilogue {
                true => (None, first),
                false => (first, self.eat(",").then(|| self.block()).transpose()?),
            };
            file.aliases.push(
                Alias { names, specs, prologue, epilogue, is_embedded: self.is_embedded }.into(),
            );
        } else {
            file.handlers.push(Handler { specs, body: self.block()? }.into());
        }
        Ok(())
    }
}
