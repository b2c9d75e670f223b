//! Functions that share a name. The number of arguments chooses among them, and `next` passes a call
//! on to the following one that has as many parameters.

use super::{Checker, Signature, TEXT, types};
use crate::Span;
use crate::error::ScriptResult;
use crate::library;
use crate::parse::{AstKind, Flow, Function, Type};
use crate::program::{Callee, Lvalue, Node, Op};

impl<'a> Checker<'a> {
    pub(super) fn declare_function(&mut self, function: &'a Function) -> ScriptResult<()> {
        let name = &function.name;
        let mut id = |of: Option<Type>| of.map_or_else(|| self.types.unknown(), types::known);
        let parameters = function.parameters.iter().map(|parameter| id(parameter.1)).collect();
        let signature = Signature { parameters, result: id(function.result) };
        if let Some(first) = self.overload(&name.text, function.parameters.len()) {
            let first = &self.signatures[first];
            let types = first.parameters.iter().zip(&signature.parameters);
            for (&expected, &found) in types.chain([(&first.result, &signature.result)]) {
                self.types.unify(expected, found, name.span)?;
            }
        }
        let overloads = self.overloads.entry(&name.text).or_default();
        let place =
            overloads.partition_point(|&it| self.file.functions[it].priority <= function.priority);
        overloads.insert(place, self.signatures.len());
        self.signatures.push(signature);
        Ok(())
    }

    /// The functions of this name that take so many arguments, in the order in which they are tried.
    pub(super) fn chain(&self, name: &str, arguments: usize) -> impl Iterator<Item = usize> {
        let named = self.overloads.get(name).into_iter().flatten().copied();
        named.filter(move |&function| self.signatures[function].parameters.len() == arguments)
    }

    pub(super) fn overload(&self, name: &str, arguments: usize) -> Option<usize> {
        self.chain(name, arguments).next()
    }

    /// A function with `next` may change its parameters first, so it starts by copying them. The copies
    /// are the locals that follow the parameters.
    pub(super) fn keep_arguments(&mut self, function: &Function) -> Vec<Node> {
        let mut has_next = false;
        function.body.walk(&mut |node| has_next |= matches!(node.kind, AstKind::Jump(Flow::Exit)));
        let span = function.name.span;
        let copy = |slot: usize| {
            let type_id = self.scope.locals[slot].type_id;
            let copy = self.hidden_local(type_id, span);
            Node::assign(
                copy,
                None,
                Node::new(Op::Read(Lvalue::Local(slot)), Vec::new(), type_id, span),
            )
        };
        (0..if has_next { function.parameters.len() } else { 0 }).map(copy).collect()
    }

    /// What `next` in the function `current` returns.
    pub(super) fn next_overload(&mut self, current: usize, span: Span) -> ScriptResult<Node> {
        if self.scope.is_in_try {
            return Err(span.error("a function cannot use `next` inside `try`"));
        }
        let name = &self.file.functions[current].name.text;
        let Signature { parameters, result } = self.signatures[current].clone();
        let following = self.chain(name, parameters.len()).skip_while(|&it| it != current).nth(1);
        let Some(function) = following else {
            let error = library::all().find(|it| it.name == "error").expect("it is built in");
            let message = format!("`next` has left the last function `{name}`");
            let message = Node::new(Op::Text(message.into()), Vec::new(), TEXT, span);
            return Ok(Node::new(Op::Builtin(error), vec![message], result, span));
        };
        self.scope.callees.push(Callee { function, at_entry: false });
        let copies = (parameters.len()..).zip(&parameters);
        let read =
            |(slot, &type_id)| Node::new(Op::Read(Lvalue::Local(slot)), Vec::new(), type_id, span);
        Ok(Node::new(Op::Call(function), copies.map(read).collect(), result, span))
    }
}
