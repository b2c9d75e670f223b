//! The parser's state, and the tokens that all of the grammar shares.

use super::tree::{Id, Node, Part, Qualifiers, Tree};

/// The limit on nested rules of the grammar. Real names stay far below it, and a thread's stack has
/// room for it.
const MAX_DEPTH: u32 = 600;

pub struct Parser<'a> {
    rest: &'a str,
    pub tree: Tree<'a>,
    /// The nodes that back-references can name, in the order of their numbers.
    pub substitutions: Vec<Id>,
    /// Whether the scope in a dependent name is read as a type, which is how GCC writes it.
    pub scopes_are_types: bool,
    /// Whether this is the type of a conversion operator, where the arguments after a template's
    /// parameter are the operator's own.
    pub is_in_conversion: bool,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a str, scopes_are_types: bool) -> Self {
        Self {
            rest,
            tree: Tree::default(),
            substitutions: Vec::new(),
            scopes_are_types,
            is_in_conversion: false,
            depth: 0,
        }
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.peek_two()[0]
    }

    pub fn peek_two(&self) -> [u8; 2] {
        [0, 1].map(|index| self.rest.as_bytes().get(index).copied().unwrap_or(0))
    }

    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<&'a str> {
        self.take(self.rest.bytes().take_while(|&byte| is_wanted(byte)).count())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    pub fn digits(&mut self) -> Option<&'a str> {
        self.take_while(|byte| byte.is_ascii_digit()).filter(|digits| !digits.is_empty())
    }

    /// Parses a sequence number, in which `_` is 0, `0_` is 1, and so on.
    pub fn ordinal(&mut self, radix: u32) -> Option<usize> {
        let digits =
            self.take_while(|it| !it.is_ascii_lowercase() && char::from(it).is_digit(radix))?;
        self.expect("_")?;
        match digits {
            "" => Some(0),
            _ => Some(usize::from(u16::from_str_radix(digits, radix).ok()?) + 1),
        }
    }

    /// Parses a length, and then that many bytes.
    pub fn identifier(&mut self) -> Option<&'a str> {
        let length = self.digits()?.parse().ok()?;
        self.take(length)
    }

    pub fn qualifiers(&mut self) -> Qualifiers {
        let is_restrict = self.eat("r");
        let is_volatile = self.eat("V");
        Qualifiers { is_const: self.eat("K"), is_volatile, is_restrict }
    }

    /// Parses items up to `end`, which is consumed too.
    pub fn list(&mut self, end: &str, item: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Runs a rule one level deeper. Every cycle of the grammar passes through here.
    pub fn nested<T>(&mut self, rule: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.tree.add(node)
    }

    pub fn phrase(&mut self, parts: Vec<Part<'a>>) -> Id {
        self.add(Node::Phrase { parts, is_atom: false })
    }

    pub fn atom(&mut self, parts: Vec<Part<'a>>) -> Id {
        self.add(Node::Phrase { parts, is_atom: true })
    }

    /// Adds a node to those that back-references can name.
    pub fn add_substitution(&mut self, id: Id) -> Id {
        self.substitutions.push(id);
        id
    }
}
