//! Writes types, which C++ wraps around the place of a name, as in `int (*name) [3]`.

use super::printer::{Printer, Result, Scope};
use super::tree::{Id, Node, Qualifiers, Signature};

/// A type that points or refers to another.
struct Indirection<'s> {
    target: Id,
    scope: Scope<'s>,
    /// `*`, `&` or `&&`, or `None` for a pointer to a member.
    sign: Option<&'static str>,
}

impl Printer<'_> {
    pub fn before_name(&mut self, id: Id, scope: Scope) -> Result {
        let (id, scope) = self.resolve(id, scope);
        self.nested(|printer| match printer.tree[id] {
            Node::Qualified(..) => {
                let (inner, scope, qualifiers) = printer.unqualified(id, scope)?;
                printer.before_name(inner, scope)?;
                printer.qualifiers(qualifiers)
            }
            Node::Array { element, .. } => printer.before_name(element, scope),
            Node::Signature(Signature { result: Some(result), .. }) => {
                printer.before_name(result, scope)?;
                let is_open = printer.is_inside_parentheses(result, scope)?;
                printer.text(if is_open { "" } else { " " })
            }
            _ => match printer.indirection(id, scope)? {
                Some(indirection) => printer.before_indirection(id, scope, indirection),
                None => printer.plain(id, scope),
            },
        })
    }

    pub fn after_name(&mut self, id: Id, scope: Scope) -> Result {
        let (id, scope) = self.resolve(id, scope);
        self.nested(|printer| match &printer.tree[id] {
            &Node::Qualified(inner, _) => printer.after_name(inner, scope),
            &Node::Array { element, length } => {
                printer.text(if printer.ends_with(&[']']) { "[" } else { " [" })?;
                length.into_iter().try_for_each(|length| printer.node(length, scope))?;
                printer.text("]")?;
                printer.after_name(element, scope)
            }
            Node::Signature(signature) => {
                printer.parameters(signature, scope)?;
                signature.result.into_iter().try_for_each(|it| printer.after_name(it, scope))
            }
            _ => {
                let Some(Indirection { target, scope, .. }) = printer.indirection(id, scope)?
                else {
                    return Ok(());
                };
                if printer.opening_for(target, scope)?.is_some() {
                    printer.text(")")?;
                }
                printer.after_name(target, scope)
            }
        })
    }

    /// Writes a function's parameters, and the qualifiers that follow them.
    pub fn parameters(&mut self, signature: &Signature, scope: Scope) -> Result {
        self.text("(")?;
        self.list(&signature.parameters, scope)?;
        self.text(")")?;
        self.qualifiers(signature.trailer.qualifiers)?;
        self.text(signature.trailer.reference)?;
        signature.trailer.exceptions.into_iter().try_for_each(|exceptions| {
            self.text(" ")?;
            self.node(exceptions, scope)
        })
    }

    fn before_indirection(&mut self, id: Id, scope: Scope, indirection: Indirection) -> Result {
        self.before_name(indirection.target, indirection.scope)?;
        let opening = self.opening_for(indirection.target, indirection.scope)?;
        let Node::MemberPointer { class, .. } = self.tree[id] else {
            self.text(opening.unwrap_or(""))?;
            return self.text(indirection.sign.unwrap_or(""));
        };
        self.text(opening.unwrap_or(" "))?;
        self.node(class, scope)?;
        self.text("::*")
    }

    fn qualifiers(
        &mut self,
        Qualifiers { is_const, is_volatile, is_restrict }: Qualifiers,
    ) -> Result {
        let all = [(is_const, " const"), (is_volatile, " volatile"), (is_restrict, " restrict")];
        all.into_iter().filter(|(is_there, _)| *is_there).try_for_each(|(_, word)| self.text(word))
    }

    /// Strips and merges a type's qualifiers. A parameter that stands for a qualified type may be
    /// qualified again.
    fn unqualified<'s>(&mut self, id: Id, scope: Scope<'s>) -> Result<(Id, Scope<'s>, Qualifiers)> {
        let (mut id, mut scope) = self.resolve(id, scope);
        let mut all = Qualifiers::default();
        while let Node::Qualified(inner, qualifiers) = self.tree[id] {
            self.step()?;
            all.is_const |= qualifiers.is_const;
            all.is_volatile |= qualifiers.is_volatile;
            all.is_restrict |= qualifiers.is_restrict;
            (id, scope) = self.resolve(inner, scope);
        }
        Ok((id, scope, all))
    }

    fn indirection<'s>(&mut self, id: Id, scope: Scope<'s>) -> Result<Option<Indirection<'s>>> {
        Ok(match self.tree[id] {
            Node::Pointer(target) => Some(Indirection { target, scope, sign: Some("*") }),
            Node::MemberPointer { member, .. } => {
                Some(Indirection { target: member, scope, sign: None })
            }
            Node::Reference { .. } => {
                // References to references collapse.
                let mut target = id;
                let mut scope = scope;
                let mut are_all_rvalues = true;
                while let Node::Reference { target: inner, is_rvalue } = self.tree[target] {
                    self.step()?;
                    are_all_rvalues &= is_rvalue;
                    (target, scope) = self.resolve(inner, scope);
                }
                let sign = Some(if are_all_rvalues { "&&" } else { "&" });
                Some(Indirection { target, scope, sign })
            }
            _ => None,
        })
    }

    /// What starts the parentheses around a pointer to that type, if it needs any.
    fn opening_for(&mut self, id: Id, scope: Scope) -> Result<Option<&'static str>> {
        let (id, ..) = self.unqualified(id, scope)?;
        Ok(match self.tree[id] {
            Node::Array { .. } => Some(" ("),
            Node::Signature(_) => Some("("),
            _ => None,
        })
    }

    /// Whether a name of that type stands in parentheses.
    fn is_inside_parentheses(&mut self, id: Id, scope: Scope) -> Result<bool> {
        let (mut id, mut scope, _) = self.unqualified(id, scope)?;
        while let Some(indirection) = self.indirection(id, scope)? {
            self.step()?;
            (id, scope, _) = self.unqualified(indirection.target, indirection.scope)?;
        }
        Ok(self.opening_for(id, scope)?.is_some())
    }
}
