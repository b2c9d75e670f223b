//! Parses types, and the declarations that name them.

use super::tokens::{Parsed, Token, Tokens};
use crate::ctf::read::metadata::types::{MAX_TYPE_DEPTH, too_deep};
use crate::ctf::read::metadata::{
    Integer, Length, Location, Meaning, Member, ParseError, Type, TypeKind,
};
use std::collections::HashMap;
use std::rc::Rc;
use tracewright_schema::Label;

const COMPOUNDS: [&str; 3] = ["struct", "variant", "enum"];

/// Whether a name follows a type, as `x` does in `unsigned long x`.
#[derive(Clone, Copy, PartialEq)]
pub enum Declarator {
    /// The last of several words is not part of the type.
    Follows,
    Absent,
}

enum NumberKind {
    Integer,
    Float,
}

pub struct Parser<'a> {
    pub tokens: Tokens<'a>,
    /// Aliases, and the likes of `struct packet_context`; the innermost scope is last.
    scopes: Vec<HashMap<String, Rc<Type>>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { tokens: Tokens::new(text), scopes: vec![HashMap::new()], depth: 0 }
    }

    /// Takes `{ ... }`, where `entry` parses all but aliases, up to each semicolon.
    pub fn braces(&mut self, mut entry: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.tokens.expect("{")?;
        self.scopes.push(HashMap::new());
        while !self.tokens.eat("}") {
            if !self.alias()? {
                entry(self)?;
            }
            self.tokens.expect(";")?;
        }
        self.scopes.pop();
        Ok(())
    }

    /// Takes a `typealias` or a `typedef`, if one is next.
    pub fn alias(&mut self) -> Parsed<bool> {
        if self.tokens.eat("typealias") {
            let declared = self.specifier(Declarator::Absent)?;
            self.tokens.expect(":=")?;
            let name = self.words(Declarator::Absent)?;
            self.define(name, declared);
        } else if self.tokens.eat("typedef") {
            for new in self.members()? {
                self.define(new.name.unwrap_or_default(), new.declared);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether a structure, a variant or an enum comes next.
    pub fn is_at_compound(&self) -> bool {
        matches!(&self.tokens.current, Token::Name(word) if COMPOUNDS.contains(&word.as_str()))
    }

    /// Parses a type.
    pub fn specifier(&mut self, declarator: Declarator) -> Parsed<Rc<Type>> {
        self.depth += 1;
        let declared = if self.depth > MAX_TYPE_DEPTH {
            Err(self.tokens.error(too_deep()))
        } else if self.tokens.eat("integer") {
            self.number(NumberKind::Integer)
        } else if self.tokens.eat("floating_point") {
            self.number(NumberKind::Float)
        } else if self.tokens.eat("string") {
            if self.tokens.current == Token::Symbol("{") {
                self.braces(|parser| parser.attribute().map(drop))?;
            }
            self.make(TypeKind::String, 8)
        } else if let Some(keyword) = COMPOUNDS.into_iter().find(|keyword| self.tokens.eat(keyword))
        {
            self.compound(keyword)
        } else {
            let offset = self.tokens.offset();
            self.words(declarator).and_then(|name| self.find(&name, offset))
        };
        self.depth -= 1;
        declared
    }

    fn attribute(&mut self) -> Parsed<(String, String)> {
        let key = self.tokens.name()?;
        self.tokens.expect("=")?;
        Ok((key, self.tokens.value()?))
    }

    fn number(&mut self, number_kind: NumberKind) -> Parsed<Rc<Type>> {
        let mut integer = Integer::default();
        let mut alignment = None;
        let start = self.tokens.offset();
        self.braces(|parser| {
            let offset = parser.tokens.offset();
            let (key, value) = parser.attribute()?;
            let bad = || ParseError { offset, message: format!("`{key}` cannot be {value}") };
            match (&*key, &*value) {
                ("size" | "exp_dig" | "mant_dig", _) => {
                    integer.size = integer.size.saturating_add(value.parse().map_err(|_| bad())?);
                }
                ("align", _) => alignment = Some(value.parse().map_err(|_| bad())?),
                ("signed", _) => integer.is_signed = matches!(&*value, "1" | "true" | "TRUE"),
                ("byte_order", "be" | "network") => integer.is_big_endian = Some(true),
                ("byte_order", "le") => integer.is_big_endian = Some(false),
                ("byte_order", order) if order != "native" => return Err(bad()),
                ("base", "16" | "hex" | "hexadecimal" | "x" | "X" | "p") => integer.is_hex = true,
                ("encoding", encoding) if encoding != "none" => {
                    integer.meaning = Meaning::Character
                }
                ("map", path) => {
                    integer.clock = Some(path.split('.').nth(1).unwrap_or(path).into())
                }
                _ => {}
            }
            Ok(())
        })?;
        let alignment = alignment.unwrap_or(if integer.size.is_multiple_of(8) { 8 } else { 1 });
        let kind = match (number_kind, integer.size) {
            (NumberKind::Float, 32 | 64) => Ok(TypeKind::Float(integer)),
            (NumberKind::Float, _) => Err("a float must have 32 or 64 bits"),
            (NumberKind::Integer, 1..=64) => Ok(TypeKind::Integer(integer)),
            (NumberKind::Integer, _) => Err("an integer must have 1 to 64 bits"),
        };
        let kind = kind.map_err(|message| ParseError { offset: start, message: message.into() })?;
        self.make(kind, alignment)
    }

    fn compound(&mut self, keyword: &str) -> Parsed<Rc<Type>> {
        let offset = self.tokens.offset();
        let name = self.tokens.optional_name().map(|name| format!("{keyword} {name}"));
        let mut tag = None;
        if keyword == "variant" && self.tokens.eat("<") {
            tag = Some(Location::Nearest(self.tokens.name()?));
            self.tokens.expect(">")?;
        }
        if let Some(name) = &name
            && !matches!(self.tokens.current, Token::Symbol("{" | ":"))
        {
            let found = self.find(name, offset)?;
            return match &found.kind {
                TypeKind::Variant { options, .. } if tag.is_some() => {
                    self.make(TypeKind::Variant { tag, options: options.clone() }, 1)
                }
                _ => Ok(found),
            };
        }
        let declared = match keyword {
            "enum" => self.enumeration()?,
            "variant" => {
                let options = self.body()?;
                self.make(TypeKind::Variant { tag, options }, 1)?
            }
            _ => {
                let members = self.body()?;
                let mut alignment = 1;
                if self.tokens.eat("align") {
                    self.tokens.expect("(")?;
                    alignment = self.tokens.number()? as u64;
                    self.tokens.expect(")")?;
                }
                self.make(TypeKind::Struct(members), alignment)?
            }
        };
        name.into_iter().for_each(|name| self.define(name, declared.clone()));
        Ok(declared)
    }

    fn enumeration(&mut self) -> Parsed<Rc<Type>> {
        let container = match self.tokens.eat(":") {
            true => self.specifier(Declarator::Absent)?,
            false => self.find("int", self.tokens.offset())?,
        };
        let TypeKind::Integer(integer) = container.kind.clone() else {
            return Err(self.tokens.error("an enum must be based on an integer"));
        };
        self.tokens.expect("{")?;
        let mut labels = Vec::new();
        let mut next = 0;
        while !self.tokens.eat("}") {
            let name = self.tokens.value()?;
            let first = if self.tokens.eat("=") { self.tokens.number()? } else { next };
            let last = if self.tokens.eat("...") { self.tokens.number()? } else { first };
            labels.push(Label { name, first: first as u64, last: last as u64 });
            next = last + 1;
            if self.tokens.current != Token::Symbol("}") {
                self.tokens.expect(",")?;
            }
        }
        self.make(TypeKind::Enum(integer, labels), container.alignment)
    }

    fn body(&mut self) -> Parsed<Vec<Member>> {
        let mut members = Vec::new();
        self.braces(|parser| parser.members().map(|more| members.extend(more)))?;
        Ok(members)
    }

    /// Parses one declaration of members, such as `int a, b[2][n]`.
    fn members(&mut self) -> Parsed<Vec<Member>> {
        let base = self.specifier(Declarator::Follows)?;
        let mut members = Vec::new();
        while self.tokens.current != Token::Symbol(";") {
            if !members.is_empty() && !self.tokens.eat(",") {
                return Err(self.tokens.expected("`;`"));
            }
            let name = self.tokens.name()?;
            let mut lengths = Vec::new();
            while self.tokens.eat("[") {
                lengths.push(self.tokens.value()?);
                self.tokens.expect("]")?;
            }
            let declared = lengths.into_iter().try_rfold(base.clone(), |element, length| {
                let length = match length.parse() {
                    Ok(count) => Length::Fixed(count),
                    Err(_) => Length::At(Location::Nearest(length)),
                };
                self.make(TypeKind::Array(element, length), 1)
            })?;
            // Writers put an underscore first, to avoid keywords.
            let shown = name.strip_prefix('_').unwrap_or(&name).to_owned();
            members.push(Member { name: Some(name), shown, declared, tags: None });
        }
        Ok(members)
    }

    /// The name of a type, such as `unsigned long`.
    fn words(&mut self, declarator: Declarator) -> Parsed<String> {
        let mut words = self.tokens.name()?;
        loop {
            let mut ahead = self.tokens.clone();
            let Token::Name(word) = ahead.advance() else { return Ok(words) };
            if declarator == Declarator::Follows && !matches!(ahead.current, Token::Name(_)) {
                return Ok(words);
            }
            words.extend([" ", &word]);
            self.tokens = ahead;
        }
    }

    fn make(&self, kind: TypeKind, alignment: u64) -> Parsed<Rc<Type>> {
        Type::new(kind, alignment).map_err(|message| self.tokens.error(message))
    }

    fn define(&mut self, name: String, declared: Rc<Type>) {
        self.scopes.last_mut().expect("the outermost scope stays").insert(name, declared);
    }

    fn find(&self, name: &str, offset: usize) -> Parsed<Rc<Type>> {
        let found = self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned();
        found.ok_or_else(|| ParseError { offset, message: format!("no type is called `{name}`") })
    }
}
