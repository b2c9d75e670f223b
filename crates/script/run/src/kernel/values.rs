//! Works out what a handler can have at one place in the kernel, and what its probes take for it.

use super::point::Match;
use super::syscall;
use super::target::{Target, convention};
use super::types::{BTF_ADVICE, NO_BTF, Typed};
use crate::formulas::Operands;
use crate::limits::is_from_entry;
use crate::value_planner::MAX_STRING_SIZE;
use std::cell::LazyCell;
use tracewright_abi::Arch;
use tracewright_binary::{Term, Type};
use tracewright_capture::FetchRequests;
use tracewright_diagnostic::Diagnostic;
use tracewright_fetch::Program;
use tracewright_script::{Extent, Probe, Root, Script, Span, Step, TargetValue};
use tracewright_syscalls::Signature;
use tracewright_uprobe::Scope;
use tracewright_uprobe::kprobes::{Btf, Shape, TypeId, pseudo};

/// Room for 64 frames of the kernel's stack.
pub const STACK_BYTES: usize = 64 * 8;

/// How a target value follows from a snapshot.
pub enum Extraction {
    Number(Term),
    Text(String),
    /// Several numbers by name, as `$$parms` gives them.
    List(Vec<(String, Term)>),
    SyscallArguments(&'static Signature),
    SyscallResult(&'static Signature),
}

/// What the probes at one place take, and what the handler makes of that.
pub struct Plan {
    /// For each of the probe's needs, or why it is missing here.
    pub values: Vec<Result<Extraction, String>>,
    /// The id of the process's parent, if the handler wants it and the kernel's types tell.
    pub parent: Option<Term>,
    /// A system call's return has no probe at its entry, unless it uses something from there.
    pub entry: Option<Program>,
    pub exit: Option<Program>,
}

pub struct Planner<'a> {
    pub probe: &'a Probe,
    pub place: &'a Match,
    pub is_return: bool,
    pub kernel_types: &'a LazyCell<Btf>,
    /// Those of the place's module, which include the kernel's.
    pub module_types: Option<&'a Btf>,
}

impl Planner<'_> {
    fn types(&self) -> &Btf {
        self.module_types.unwrap_or_else(|| self.kernel_types)
    }

    /// The parameters of a function or a tracepoint, each with its type and its word.
    fn parameters(&self) -> Result<Vec<(&str, TypeId, Term)>, String> {
        let types = self.types();
        let name = &self.place.name;
        let missing =
            || if types.is_empty() { NO_BTF } else { "the kernel's BTF does not describe it" };
        Ok(match self.place.target {
            Target::Tracepoint => {
                let words = (pseudo::FIRST_ARGUMENT..).map(Term::Register);
                let all = types.tracepoint_parameters(name).ok_or_else(missing)?.into_iter();
                all.zip(words).map(|((name, type_id), word)| (name, type_id, word)).collect()
            }
            Target::Function(_) => {
                // After a larger one, a parameter's number no longer says where it is.
                let word = Arch::HOST.word_size().into();
                let is_small =
                    |it: &(&str, TypeId)| types.size_of(it.1).is_some_and(|size| size <= word);
                let small =
                    types.parameters_of(name).ok_or_else(missing)?.into_iter().take_while(is_small);
                small
                    .zip(1..)
                    .map(|(it, number)| (it.0, it.1, convention().argument(number)))
                    .collect()
            }
            _ => return Err("this kind of point has no parameters".into()),
        })
    }

    fn syscall_number(signature: &Signature, need: &TargetValue) -> Result<Term, String> {
        let found = match &need.root {
            _ if !need.path.is_empty() || need.is_address => {
                return Err("it is only a number; use `@cast`".into());
            }
            Root::Variable(name) if name == "syscall_nr" => {
                Some(Term::Constant(signature.number.into()))
            }
            Root::Variable(name) => {
                signature.parameters.iter().find(|it| it.name == name).and_then(syscall::parameter)
            }
            _ => Some(syscall::result()),
        };
        found.ok_or_else(|| offer(signature.parameters.iter().map(|parameter| parameter.name)))
    }

    fn number(&self, need: &TargetValue, inputs: Vec<Term>) -> Result<Term, String> {
        let mut inputs = inputs.into_iter();
        let mut input = || inputs.next().unwrap_or(Term::Constant(0));
        let mut value = match (&need.root, &self.place.target) {
            (Root::Return | Root::RawReturn, _) if !self.is_at_exit(need) => {
                return Err("there is no result here".into());
            }
            (Root::Cast { type_name, .. }, _) => self.cast(type_name, input())?,
            (Root::Global { .. } | Root::Provider, _) => {
                return Err("it needs the kernel's DWARF, which is not read".into());
            }
            (_, Target::Syscall(signature)) => return Self::syscall_number(signature, need),
            (Root::Variable(name), _) => {
                let all = self.parameters()?;
                let found = all.iter().find(|it| it.0 == name);
                let (_, type_id, word) = found.ok_or_else(|| offer(all.iter().map(|it| it.0)))?;
                Typed::in_word(self.types(), *type_id, word.clone())
            }
            _ => {
                let types = self.types();
                let is_scalar = |it: &TypeId| {
                    matches!(types.shape(*it), Shape::Integer { .. } | Shape::Pointer(_))
                };
                match types.result_of(&self.place.name).filter(is_scalar) {
                    Some(type_id)
                        if !need.path.is_empty()
                            || !matches!(types.shape(type_id), Shape::Pointer(_)) =>
                    {
                        Typed::in_word(types, type_id, result_word())
                    }
                    _ if need.path.is_empty() && !need.is_address => return Ok(result_word()),
                    _ => return Err("the type of its result is not known".into()),
                }
            }
        };
        for step in &need.path {
            value = value.follow(step, &mut input)?;
        }
        if need.is_address { value.address() } else { value.number() }
    }

    fn cast(&self, type_name: &str, address: Term) -> Result<Typed<'_>, String> {
        let types = self.types();
        let missing = || {
            if types.is_empty() {
                NO_BTF.into()
            } else {
                format!("the kernel has no type `{type_name}`")
            }
        };
        Ok(Typed::at(types, types.type_named(type_name).ok_or_else(missing)?, address))
    }

    fn extraction(&self, need: &TargetValue) -> Result<Extraction, String> {
        Ok(match (&need.root, &self.place.target) {
            _ if need.pretty > 0 => return Err("the kernel's values are not pretty-printed".into()),
            (Root::Name, _) => Extraction::Text(self.place.name.clone()),
            (Root::ReturnText, _) if !self.is_at_exit(need) => {
                return Err("there is no result here".into());
            }
            (Root::ReturnText, Target::Syscall(signature)) => Extraction::SyscallResult(signature),
            (Root::ReturnText, _) => {
                Extraction::List(vec![("return".into(), self.number(need, Vec::new())?)])
            }
            (Root::Locals, _) => {
                return Err("it needs the kernel's DWARF, which is not read".into());
            }
            (Root::Parameters | Root::Variables, Target::Syscall(signature)) => {
                Extraction::SyscallArguments(signature)
            }
            (Root::Parameters | Root::Variables, _) => {
                let each = self.parameters()?.into_iter().filter_map(|(name, type_id, word)| {
                    Some((
                        name.to_owned(),
                        Typed::in_word(self.types(), type_id, word).number().ok()?,
                    ))
                });
                Extraction::List(each.collect())
            }
            _ => Extraction::Number(
                self.number(need, (0..need.inputs.len() as u8).map(Term::Input).collect())?,
            ),
        })
    }

    /// A need's term for each choice of its inputs. None if those are not known at the probe.
    fn numbers(&self, need: &TargetValue) -> Option<Vec<Term>> {
        let choices = self.choices(need)?.into_iter();
        Some(choices.filter_map(|inputs| self.number(need, inputs).ok()).collect())
    }

    fn parent(&self) -> Option<Term> {
        let task = self.cast("task_struct", Term::Register(pseudo::TASK));
        let steps = ["real_parent", "tgid"].map(|name| Step::Member(name.into()));
        let found = task.and_then(|task| {
            steps.iter().try_fold(task, |it, step| it.follow(step, || Term::Constant(0)))
        });
        found.and_then(Typed::number).ok()
    }

    /// Refuses what the handler cannot have.
    pub fn plan(&self, script: &Script, scope: &Scope) -> Result<Plan, Diagnostic> {
        let Self { probe, place, is_return, .. } = *self;
        let refuse = |span: Span, message: &str, advice: &str| {
            Err(script.error_at(span, message.into(), Some(advice.into())))
        };
        let values: Vec<_> = probe.needs.iter().map(|need| self.extraction(need)).collect();
        let parent = probe.uses.parent.then(|| self.parent()).flatten();
        let mut named = probe.registers.iter().flatten();
        let needed = probe.needs.iter().zip(&values).filter(|(need, _)| !need.is_optional);
        if let Some((need, cause)) =
            needed.filter_map(|(need, it)| Some((need, it.as_ref().err()?))).next()
        {
            let advice = match &**cause {
                NO_BTF => BTF_ADVICE,
                _ => {
                    "test for it with `@defined`, or use `int_arg(1)`, `kernel_long` and their kin"
                }
            };
            return refuse(
                need.span,
                &format!("this cannot be read in `{}`: {cause}", place.point),
                advice,
            );
        } else if probe.uses.stack || probe.uses.address {
            let message = "a probe in the kernel has no user stack or address";
            return refuse(probe.span, message, "probe the program's own function for those");
        } else if probe.uses.parent && parent.is_none() && *scope == Scope::System {
            return refuse(
                probe.span,
                "`ppid()` is known only in a target's processes",
                "add `-- COMMAND` or `-p PID`",
            );
        } else if probe.arguments.iter().any(|&number| place.target.argument(number).is_none()) {
            return refuse(
                probe.span,
                "only a function's entry has numbered arguments",
                "use `register()`, or a `$parameter`",
            );
        } else if let Some(name) =
            named.find(|it| place.target.register(it, is_return && !probe.uses.entry).is_none())
        {
            return refuse(
                probe.span,
                &format!("there is no register `{name}` here"),
                "name one of this machine's general registers",
            );
        }
        let FetchRequests { entry, exit } = self.requests(&values, &parent);
        let is_paired = matches!(place.target, Target::Function(_))
            || probe.uses.entry
            || !probe.arguments.is_empty()
            || probe.needs.iter().any(is_from_entry);
        let entry = (!is_return || is_paired).then(|| entry.compile());
        let exit = is_return.then(|| exit.compile());
        if entry.iter().chain(&exit).any(|program| program.is_incomplete) {
            return refuse(
                probe.span,
                "this handler reads more than a probe can copy",
                "have it take fewer values, or shorter ones",
            );
        }
        Ok(Plan { values, parent, entry, exit })
    }

    fn requests(
        &self,
        values: &[Result<Extraction, String>],
        parent: &Option<Term>,
    ) -> FetchRequests {
        let Self { probe, place: Match { target, .. }, is_return, .. } = *self;
        let mut requests = FetchRequests::default();
        for (wants, is_at_exit) in [(&mut requests.entry, false), (&mut requests.exit, true)] {
            // It pairs returns with their entries.
            wants.value(Term::Register(convention().stack_pointer()));
            parent.iter().for_each(|term| wants.value(term.clone()));
            if probe.uses.kernel_stack {
                wants.block(Term::Constant(pseudo::STACK_ADDRESS), STACK_BYTES);
            }
            for name in &probe.registers {
                match name {
                    Some(name) => {
                        target.register(name, is_at_exit).into_iter().for_each(|it| wants.value(it))
                    }
                    None => {
                        let general =
                            convention().general_registers().iter().copied().map(Term::Register);
                        general.chain([Term::Bias]).for_each(|it| wants.value(it));
                    }
                }
            }
            for (need, value) in
                probe.needs.iter().zip(values).filter(|it| self.is_at_exit(it.0) == is_at_exit)
            {
                match value {
                    Ok(Extraction::Number(_)) => match self.numbers(need) {
                        Some(terms) => terms.into_iter().for_each(|term| wants.value(term)),
                        None if need.is_address => {}
                        None => wants.unknown(),
                    },
                    Ok(Extraction::List(terms)) => {
                        terms.iter().for_each(|it| wants.value(it.1.clone()))
                    }
                    Ok(Extraction::SyscallArguments(signature)) => {
                        syscall::request_arguments(signature, wants)
                    }
                    Ok(Extraction::SyscallResult(_)) => wants.value(syscall::result()),
                    Ok(Extraction::Text(_)) | Err(_) => {}
                }
            }
            for read in probe.reads.iter().filter(|it| is_at_exit == (is_return && !it.at_entry)) {
                let addresses = read.address.as_ref().and_then(|it| self.terms(it, is_at_exit));
                addresses.is_none().then(|| wants.unknown());
                for at in addresses.into_iter().flatten() {
                    match read.extent {
                        Extent::Integer(size) => wants.value(at.load(size)),
                        Extent::Text(most) => wants.text(at, most.unwrap_or(MAX_STRING_SIZE)),
                        Extent::Bytes(Some(length)) => wants.block(at, length),
                        Extent::Bytes(None) => wants.unknown(),
                    }
                }
            }
        }
        probe
            .arguments
            .iter()
            .filter_map(|&it| target.argument(it))
            .for_each(|it| requests.entry.value(it));
        requests
    }
}

impl Operands for Planner<'_> {
    fn is_return(&self) -> bool {
        self.is_return
    }

    /// At a return, only a system call's arguments are asked for.
    fn argument(&self, number: u32, is_at_exit: bool) -> Option<Vec<Term>> {
        let moved = (number == 1 && is_at_exit).then(syscall::first_at_return);
        Some(Vec::from_iter(moved.or(self.place.target.argument(number))))
    }

    fn register(&self, name: &str, is_at_exit: bool) -> Option<Term> {
        self.place.target.register(name, is_at_exit)
    }

    fn target_value(&self, index: usize, _is_at_exit: bool) -> Option<Vec<Term>> {
        self.numbers(&self.probe.needs[index])
    }
}

/// The whole register that has a function's result.
fn result_word() -> Term {
    let word = Type::Integer { size: Arch::HOST.word_size(), is_signed: true, labels: Vec::new() };
    convention().result(&word).expect("every convention returns a word in a register")
}

fn offer<'a>(parameters: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = parameters.map(|name| format!("`${name}`")).collect();
    if names.is_empty() {
        "it has no parameters".into()
    } else {
        format!("it has only {}", names.join(", "))
    }
}
