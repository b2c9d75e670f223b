//! What a symbol says, as nodes that refer to earlier ones.

use super::Variant;
use std::ops::Index;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id(usize);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
}

/// What follows a function's parameters.
#[derive(Clone, Copy, Default)]
pub struct Trailer {
    pub qualifiers: Qualifiers,
    /// ` &`, ` &&` or nothing.
    pub reference: &'static str,
    pub exceptions: Option<Id>,
}

pub struct Signature {
    pub result: Option<Id>,
    pub parameters: Vec<Id>,
    pub trailer: Trailer,
}

/// A piece of a [`Node::Phrase`].
pub enum Part<'a> {
    Text(&'a str),
    Number(usize),
    Node(Id),
    /// An operand, which is put in parentheses unless it is a name.
    Operand(Id),
    /// Nodes with commas between.
    List(Vec<Id>),
}

pub enum Node<'a> {
    Word(&'a str),
    /// A built-in type, with the suffix of its literals if they need no cast.
    Builtin(&'static str, Option<&'static str>),
    /// A class of the standard library's, by its short name and its template's.
    Abbreviation {
        short: &'static str,
        whole: &'static str,
        template: &'static str,
    },
    Scoped(Id, Id),
    /// A function, and something that is declared inside it.
    Local(Id, Id),
    Template(Id, Vec<Id>),
    Tagged(Id, &'a str),
    /// A constructor or a destructor.
    Structor {
        class: Id,
        is_destructor: bool,
        variant: Variant,
    },
    Conversion(Id),
    Closure {
        template_parameters: Vec<Id>,
        parameters: Vec<Id>,
        number: usize,
    },
    Function {
        name: Id,
        signature: Id,
    },
    /// A function that an expression names, which is shown with its result.
    Declaration {
        name: Id,
        signature: Id,
    },
    Thunk(Id),
    Signature(Signature),
    Qualified(Id, Qualifiers),
    Pointer(Id),
    Reference {
        target: Id,
        is_rvalue: bool,
    },
    Array {
        element: Id,
        length: Option<Id>,
    },
    MemberPointer {
        class: Id,
        member: Id,
    },
    /// A template's parameter, by its position.
    Parameter(usize),
    Pack(Vec<Id>),
    /// A pattern, which stands once for each element of the pack in it.
    Expansion(Id),
    PackSize(Id),
    /// Whatever is only a row of parts, as expressions are. An atom needs no parentheses.
    Phrase {
        parts: Vec<Part<'a>>,
        is_atom: bool,
    },
}

#[derive(Default)]
pub struct Tree<'a>(Vec<Node<'a>>);

impl<'a> Index<Id> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: Id) -> &Node<'a> {
        &self.0[id.0]
    }
}

impl<'a> Tree<'a> {
    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.0.push(node);
        Id(self.0.len() - 1)
    }

    /// A name without its scopes, arguments and tags.
    pub fn last_part(&self, mut name: Id) -> Id {
        while let Node::Scoped(_, inner)
        | Node::Local(_, inner)
        | Node::Template(inner, _)
        | Node::Tagged(inner, _) = self[name]
        {
            name = inner;
        }
        name
    }

    /// The template arguments of a name, or `None` unless it names a template's instance.
    pub fn arguments_of(&self, mut name: Id) -> Option<&[Id]> {
        loop {
            match &self[name] {
                Node::Template(_, arguments) => return Some(arguments),
                Node::Local(_, inner) | Node::Scoped(_, inner) => name = *inner,
                _ => return None,
            }
        }
    }

    /// The nodes in which a pack that is being expanded may lie.
    pub fn children(&self, id: Id) -> Vec<Id> {
        match &self[id] {
            Node::Scoped(first, second) | Node::MemberPointer { class: first, member: second } => {
                vec![*first, *second]
            }
            Node::Template(name, arguments) => [&[*name], &arguments[..]].concat(),
            Node::Signature(Signature { result, parameters, trailer }) => {
                result.iter().chain(parameters).chain(&trailer.exceptions).copied().collect()
            }
            Node::Array { element, length } => length.iter().chain([element]).copied().collect(),
            Node::Tagged(inner, _)
            | Node::Conversion(inner)
            | Node::Qualified(inner, _)
            | Node::Pointer(inner)
            | Node::Reference { target: inner, .. } => vec![*inner],
            Node::Pack(elements) => elements.clone(),
            Node::Phrase { parts, .. } => parts.iter().flat_map(Part::nodes).copied().collect(),
            _ => Vec::new(),
        }
    }
}

impl Part<'_> {
    fn nodes(&self) -> &[Id] {
        match self {
            Self::Text(_) | Self::Number(_) => &[],
            Self::Node(id) | Self::Operand(id) => std::slice::from_ref(id),
            Self::List(ids) => ids,
        }
    }
}
