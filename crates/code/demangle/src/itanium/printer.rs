//! Writes a tree's names, lists and expressions.

use super::tree::{Id, Node, Part, Tree};
use crate::bounded::Bounded;
use std::fmt::{Error, Write};

/// The result of printing, which fails only at a limit.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// The limit on nesting. Back-references make a tree deeper than its symbol.
const MAX_DEPTH: u32 = 1200;
/// The limit on work. Back-references can make a tree vast while it prints nothing.
const MAX_STEPS: u32 = 1 << 20;

/// What a template's parameters stand for, where a node is printed.
#[derive(Clone, Copy, Default)]
pub struct Scope<'s> {
    arguments: &'s [Id],
    /// Where the arguments themselves were written.
    outer: Option<&'s Scope<'s>>,
    /// Which element of a pack is meant, inside an expansion.
    element: Option<usize>,
    /// In a lambda's signature: how many parameters it declares. The others are its `auto`s.
    lambda_parameters: Option<usize>,
}

pub struct Printer<'t> {
    pub tree: &'t Tree<'t>,
    pub output: Bounded,
    /// How many more levels of template arguments are shown.
    levels_left: u32,
    depth: u32,
    steps: u32,
}

/// Prints a tree with `levels` levels of template arguments, or returns `None` if that is too long.
pub fn print(tree: &Tree, root: Id, levels: u32) -> Option<String> {
    let mut printer =
        Printer { tree, output: Bounded::default(), levels_left: levels, depth: 0, steps: 0 };
    printer.node(root, Scope::default()).ok()?;
    Some(printer.output.0)
}

impl<'t> Printer<'t> {
    pub fn text(&mut self, text: &str) -> Result {
        self.output.write_str(text)
    }

    pub fn ends_with(&self, letters: &[char]) -> bool {
        self.output.0.ends_with(letters)
    }

    /// Prints one level deeper. Every recursion passes through here.
    pub fn nested(&mut self, print: impl FnOnce(&mut Self) -> Result) -> Result {
        self.step()?;
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH).ok_or(Error)?;
        print(self)?;
        self.depth -= 1;
        Ok(())
    }

    pub fn step(&mut self) -> Result {
        self.steps += 1;
        if self.steps <= MAX_STEPS { Ok(()) } else { Err(Error) }
    }

    /// What a template's parameter stands for. Any other node stands for itself.
    pub fn resolve<'s>(&self, mut id: Id, mut scope: Scope<'s>) -> (Id, Scope<'s>) {
        while let (&Node::Parameter(position), None) = (&self.tree[id], scope.lambda_parameters)
            && let Some((&argument, &outer)) = scope.arguments.get(position).zip(scope.outer)
        {
            id = match (&self.tree[argument], scope.element) {
                (Node::Pack(all), Some(index)) => all.get(index).copied().unwrap_or(argument),
                _ => argument,
            };
            scope = outer;
        }
        (id, scope)
    }

    pub fn node(&mut self, id: Id, scope: Scope) -> Result {
        self.before_name(id, scope)?;
        self.after_name(id, scope)
    }

    /// A node that is no pointer, reference, array or function type.
    pub fn plain(&mut self, id: Id, scope: Scope) -> Result {
        match &self.tree[id] {
            Node::Word(text) | Node::Builtin(text, _) | Node::Abbreviation { short: text, .. } => {
                self.text(text)
            }
            &Node::Scoped(outer, inner) | &Node::Local(outer, inner) => {
                self.node(outer, scope)?;
                self.text("::")?;
                self.node(inner, scope)
            }
            Node::Template(name, arguments) => self.template(*name, arguments, scope),
            &Node::Tagged(name, tag) => {
                self.node(name, scope)?;
                write!(self.output, "[abi:{tag}]")
            }
            &Node::Structor { class, is_destructor, .. } => {
                self.text(if is_destructor { "~" } else { "" })?;
                let name = self.tree.last_part(class);
                match self.tree[name] {
                    Node::Abbreviation { template, .. } => self.text(template),
                    _ => self.node(name, scope),
                }
            }
            &Node::Conversion(target) => {
                self.text("operator ")?;
                self.node(target, scope)
            }
            Node::Closure { template_parameters, parameters, number } => {
                self.closure(template_parameters, parameters, scope)?;
                write!(self.output, "#{number}}}")
            }
            &Node::Function { name, signature } => self.function(name, signature, false, scope),
            &Node::Declaration { name, signature } => self.function(name, signature, true, scope),
            &Node::Thunk(target) => self.node(target, scope),
            &Node::Parameter(position) => match scope.lambda_parameters {
                Some(template_parameters) if position < template_parameters => {
                    write!(self.output, "$T{position}")
                }
                _ => write!(self.output, "auto:{}", position + 1),
            },
            Node::Pack(elements) => self.list(elements, scope),
            &Node::Expansion(pattern) => self.expansion(pattern, scope),
            &Node::PackSize(pack) => {
                let size = self.pack_size(pack, scope)?.unwrap_or(0);
                write!(self.output, "{size}")
            }
            Node::Phrase { parts, .. } => parts.iter().try_for_each(|part| self.part(part, scope)),
            _ => Err(Error),
        }
    }

    fn function(&mut self, name: Id, kind: Id, with_result: bool, scope: Scope) -> Result {
        let Node::Signature(signature) = &self.tree[kind] else { return Err(Error) };
        let own = |arguments| Scope { arguments, outer: Some(&scope), ..Scope::default() };
        let own = self.tree.arguments_of(name).map_or(scope, own);
        if with_result && signature.result.is_some() {
            self.before_name(kind, own)?;
            self.node(name, scope)?;
            return self.after_name(kind, own);
        }
        self.node(name, scope)?;
        self.parameters(signature, own)
    }

    fn template(&mut self, name: Id, arguments: &[Id], scope: Scope) -> Result {
        // A conversion's type may use the arguments that follow it.
        let is_conversion = matches!(self.tree[self.tree.last_part(name)], Node::Conversion(_));
        let own = Scope { arguments, outer: Some(&scope), ..Scope::default() };
        self.node(name, if is_conversion { own } else { scope })?;
        self.text(if self.ends_with(&['<']) { " <" } else { "<" })?;
        let Some(fewer) = self.levels_left.checked_sub(1) else { return self.text("...>") };
        self.levels_left = fewer;
        self.list(arguments, scope)?;
        self.levels_left += 1;
        self.text(if self.ends_with(&['>']) { " >" } else { ">" })
    }

    fn closure(&mut self, template_parameters: &[Id], parameters: &[Id], scope: Scope) -> Result {
        let scope = Scope { lambda_parameters: Some(template_parameters.len()), ..scope };
        self.text("{lambda")?;
        for (position, &head) in template_parameters.iter().enumerate() {
            self.text(if position == 0 { "<" } else { ", " })?;
            self.node(head, scope)?;
            write!(self.output, " $T{position}")?;
        }
        self.text(if template_parameters.is_empty() { "(" } else { ">(" })?;
        self.list(parameters, scope)?;
        self.text(")")
    }

    pub fn list(&mut self, items: &[Id], scope: Scope) -> Result {
        self.separated(items.iter().map(|&item| (item, scope)))
    }

    /// Prints items with commas between. An empty pack takes no comma.
    fn separated<'s>(&mut self, items: impl Iterator<Item = (Id, Scope<'s>)>) -> Result {
        let start = self.output.0.len();
        for (item, scope) in items {
            let before_comma = self.output.0.len();
            self.text(if before_comma > start { ", " } else { "" })?;
            let after_comma = self.output.0.len();
            self.node(item, scope)?;
            if self.output.0.len() == after_comma {
                self.output.0.truncate(before_comma);
            }
        }
        Ok(())
    }

    fn expansion(&mut self, pattern: Id, scope: Scope) -> Result {
        let Some(size) = self.pack_size(pattern, scope)? else {
            self.part(&Part::Operand(pattern), scope)?;
            return self.text("...");
        };
        self.separated((0..size).map(|index| (pattern, Scope { element: Some(index), ..scope })))
    }

    /// The size of the first pack in the pattern, or `None` if it has none.
    fn pack_size(&mut self, pattern: Id, scope: Scope) -> Result<Option<usize>> {
        let mut pending = vec![pattern];
        while let Some(id) = pending.pop().filter(|_| scope.lambda_parameters.is_none()) {
            self.step()?;
            if let Node::Parameter(position) = self.tree[id]
                && let Some(Node::Pack(all)) =
                    scope.arguments.get(position).map(|&it| &self.tree[it])
            {
                return Ok(Some(all.len()));
            }
            pending.extend(self.tree.children(id).into_iter().rev());
        }
        Ok(None)
    }

    fn part(&mut self, part: &Part, scope: Scope) -> Result {
        match part {
            Part::Text(text) => self.text(text),
            Part::Number(number) => write!(self.output, "{number}"),
            Part::Node(id) => self.node(*id, scope),
            Part::List(items) => self.list(items, scope),
            Part::Operand(id) => match self.tree[*id] {
                Node::Word(_) | Node::Scoped(..) | Node::Phrase { is_atom: true, .. } => {
                    self.node(*id, scope)
                }
                _ => {
                    self.text("(")?;
                    self.node(*id, scope)?;
                    self.text(")")
                }
            },
        }
    }
}
