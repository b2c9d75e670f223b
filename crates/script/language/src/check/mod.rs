//! Resolves names and infers types, to turn a syntax tree into a [`Program`]. This file checks the
//! declarations.

mod calls;
mod expressions;
mod histograms;
mod overloads;
mod pointers;
mod probes;
mod statements;
mod target_values;
mod types;
mod variables;

use crate::error::{ScriptError, ScriptResult};
use crate::parse::{self, AstNode, File, Type};
use crate::program::{Body, Callee, Global, Lvalue, Node, Program, TypeId};
use crate::run::RuntimeValue;
use crate::{Span, TargetValue, Uses, Value, limits};
use rustc_hash::FxHashMap;
use types::{INTEGER, TEXT, Types};

struct Checker<'a> {
    file: &'a File,
    types: Types,
    globals: Vec<Global>,
    global_slots: FxHashMap<&'a str, usize>,
    /// Where each global was first used as a plain value.
    plain_uses: Vec<Option<Span>>,
    /// The functions of each name, in the order in which they are tried.
    overloads: FxHashMap<&'a str, Vec<usize>>,
    /// The statements of the function or handler that is being checked.
    trees: Vec<&'a AstNode>,
    signatures: Vec<Signature>,
    /// The scopes of the functions that have been checked so far.
    scopes: Vec<Scope>,
    /// The scope of the function or handler that is being checked.
    scope: Scope,
    /// How many nodes have been checked, which [`limits::NODES`] bounds.
    nodes: usize,
    warnings: Vec<ScriptError>,
}

#[derive(Clone)]
struct Signature {
    parameters: Vec<TypeId>,
    result: TypeId,
}

/// What is known of one function or handler.
#[derive(Default)]
struct Scope {
    /// The function's index, or `None` for a handler.
    function: Option<usize>,
    locals: Vec<Local>,
    needs: Vec<TargetValue>,
    uses: Uses,
    /// Whether it reads memory, arguments or registers, or has a target value with inputs.
    has_fetches: bool,
    /// The functions that it calls directly.
    callees: Vec<Callee>,
    /// The expressions inside its `@entry()` operators.
    entries: Vec<Node>,
    /// Whether it may name target values, which handlers such as `begin` and timers may not.
    is_program_probe: bool,
    is_return_probe: bool,
    is_in_entry: bool,
    is_in_loop: bool,
    is_in_try: bool,
    /// Whether the current code is under a condition that has `@defined` in it.
    is_guarded: bool,
    /// How many `@defined` operators have been seen so far.
    defined_tests: usize,
}

struct Local {
    name: String,
    type_id: TypeId,
    span: Span,
    is_assigned: bool,
}

/// `settings` are initial values for globals, each as a name and a value.
pub fn check(file: &File, settings: &[(String, String)]) -> ScriptResult<Program> {
    let mut checker = Checker {
        file,
        types: Types::new(),
        globals: Vec::new(),
        global_slots: FxHashMap::default(),
        plain_uses: vec![None; file.globals.len()],
        overloads: FxHashMap::default(),
        trees: Vec::new(),
        signatures: Vec::new(),
        scopes: Vec::new(),
        scope: Scope::default(),
        nodes: 0,
        warnings: Vec::new(),
    };
    let mut program = Program::default();
    file.globals.iter().try_for_each(|global| checker.declare_global(global))?;
    file.functions.iter().try_for_each(|function| checker.declare_function(function))?;
    for index in 0..file.functions.len() {
        program.functions.push(checker.function(index)?);
    }
    checker.probes(&mut program)?;
    checker.check_globals()?;
    program.globals = checker.globals;
    program.warnings = checker.warnings;
    program.types = checker.types.resolve();
    settings.iter().try_for_each(|(name, value)| set_global(file, &mut program, name, value))?;
    Ok(program)
}

fn set_global(file: &File, program: &mut Program, name: &str, value: &str) -> ScriptResult<()> {
    let names = || file.globals.iter().map(|global| global.name.text.as_str());
    let Some(slot) = names().position(|declared| declared == name) else {
        let error = Span::default().error(format!("the script has no global `{name}` to set"));
        return Err(error.suggest(name, names()));
    };
    let global = &mut program.globals[slot];
    let span = file.globals[slot].name.span;
    if global.is_aggregate || global.keys.as_ref().is_some_and(|keys| !keys.is_empty()) {
        return Err(span.error(format!("`{name}` cannot be set: it is not an integer or a string")));
    }
    global.initial = match (program.types[global.value], parse::integer(value)) {
        (Type::Integer, Some(number)) => RuntimeValue::Integer(number),
        (Type::Text, _) => value.into(),
        _ => return Err(span.error(format!("`{name}` is an integer, and `{value}` is not"))),
    };
    Ok(())
}

impl<'a> Checker<'a> {
    fn declare_global(&mut self, global: &'a parse::Global) -> ScriptResult<()> {
        let name = &global.name;
        let slot = self.globals.len();
        if self.global_slots.insert(&name.text, slot).is_some() {
            return Err(name.span.error(format!("`{}` is declared twice", name.text)));
        }
        let (initial, value) = match &global.initial {
            Some(Value::Integer(number)) => (RuntimeValue::Integer(*number), INTEGER),
            Some(Value::Text(text)) => (text.as_str().into(), TEXT),
            None => (RuntimeValue::default(), self.types.unknown()),
        };
        self.plain_uses[slot] = global.initial.as_ref().map(|_| name.span);
        self.globals.push(Global {
            name: name.text.clone(),
            initial,
            capacity: global.size.unwrap_or(limits::ARRAY_ENTRIES),
            wraps: global.wraps,
            value,
            keys: global.initial.as_ref().map(|_| Vec::new()),
            is_aggregate: false,
            histograms: Vec::new(),
            is_read: global.is_embedded,
            is_written: false,
        });
        Ok(())
    }

    fn check_globals(&self) -> ScriptResult<()> {
        for (slot, global) in self.globals.iter().enumerate() {
            let name = &global.name;
            let declared = &self.file.globals[slot];
            if let Some(span) = self.plain_uses[slot].filter(|_| global.is_aggregate) {
                let error = span.error(format!("`{name}` holds statistics, not a plain value"));
                return Err(
                    error.advise("add to it with <<<, and read it with @count, @sum or @avg")
                );
            }
            let is_scalar = global.keys.as_ref().is_some_and(Vec::is_empty);
            if is_scalar && (declared.wraps || declared.size.is_some()) {
                let message = format!("`{name}` is declared as an array, but has no keys");
                return Err(declared.name.span.error(message));
            }
        }
        Ok(())
    }

    fn function(&mut self, index: usize) -> ScriptResult<Body> {
        let function = &self.file.functions[index];
        self.scope.function = Some(index);
        let types = &self.signatures[index].parameters;
        for ((name, _), &type_id) in function.parameters.iter().zip(types) {
            let span = name.span;
            let name = name.text.clone();
            if self.scope.locals.iter().any(|local| local.name == name) {
                return Err(span.error(format!("`{name}` is declared twice")));
            }
            self.scope.locals.push(Local { name, type_id, span, is_assigned: true });
        }
        let copies = self.keep_arguments(function);
        let mut body = self.body(&[&function.body])?;
        body.statements.splice(0..0, copies);
        self.scopes.push(std::mem::take(&mut self.scope));
        Ok(body)
    }

    /// Adds a local that the script cannot name.
    fn hidden_local(&mut self, type_id: TypeId, span: Span) -> Lvalue {
        self.scope.locals.push(Local { name: String::new(), type_id, span, is_assigned: true });
        Lvalue::Local(self.scope.locals.len() - 1)
    }

    fn body(&mut self, trees: &[&'a AstNode]) -> ScriptResult<Body> {
        self.trees = trees.to_vec();
        let mut statements = Vec::new();
        for tree in trees {
            match tree.kind {
                parse::AstKind::Block => statements.extend(self.statement(tree)?.children),
                _ => statements.push(self.statement(tree)?),
            }
        }
        let locals = &self.scope.locals;
        for Local { name, span, .. } in locals.iter().filter(|local| !local.is_assigned) {
            let assigned = locals.iter().filter(|local| local.is_assigned).map(|l| l.name.as_str());
            let names = assigned.chain(self.globals.iter().map(|global| global.name.as_str()));
            if self.warnings.len() < limits::UNSET_WARNINGS
                && self.warnings.iter().all(|it| it.span != *span)
            {
                let message = format!("`{name}` is never given a value, so it is 0 or empty");
                self.warnings.push(*span.error(message).suggest(name, names));
            }
        }
        Ok(Body { statements, locals: locals.len() })
    }
}
