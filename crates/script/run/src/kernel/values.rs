//! What a handler can have in the kernel, where no DWARF is read, and what its probes take for it.

use super::KernelPoint;
use crate::value_planner::{MAX_STRING_SIZE, operator};
use tracewright_abi::Arch;
use tracewright_binary::{Convention, Term, Type};
use tracewright_capture::FetchRequests;
use tracewright_diagnostic::Diagnostic;
use tracewright_fetch::Program;
use tracewright_script::{Extent, Formula, Probe, Root, Script, Span, TargetValue};
use tracewright_uprobe::Scope;

pub fn convention() -> Convention {
    Convention::of(Arch::HOST)
}

/// The whole register.
pub fn result() -> Term {
    let word = Type::Integer { size: Arch::HOST.word_size(), is_signed: true, labels: Vec::new() };
    convention().result(&word).expect("every convention returns a word in a register")
}

pub fn is_result(need: &TargetValue) -> bool {
    matches!(need.root, Root::Return | Root::RawReturn)
        && need.path.is_empty()
        && !need.is_address
        && need.pretty == 0
        && !need.at_entry
}

pub fn is_defined(need: &TargetValue, is_return: bool) -> bool {
    need.root == Root::Name || (is_return && is_result(need))
}

/// None if the probe does not have it.
pub fn register(name: &str, is_at_exit: bool) -> Option<Term> {
    match (Arch::HOST, convention().register_named(name)?) {
        // The kernel does not save these at a return.
        (Arch::Arm, 12..) if is_at_exit => None,
        // It is as if a breakpoint had run.
        (Arch::X86_64, 16) if !is_at_exit => Some(Term::Bias.plus(-1)),
        (_, number) if number == convention().program_counter() => Some(Term::Bias),
        (_, number) => Some(Term::Register(number)),
    }
}

/// None if it uses a value that is not there, which the handler cannot get past either.
fn term(formula: &Formula, probe: &Probe, is_at_exit: bool) -> Option<Term> {
    let inner = |formula| term(formula, probe, is_at_exit);
    Some(match formula {
        Formula::Constant(number) => Term::Constant(number.cast_unsigned()),
        Formula::Argument(number) => convention().argument(*number as usize),
        Formula::Register(name) => register(name, is_at_exit)?,
        Formula::TargetValue(index) => {
            (is_at_exit && is_result(&probe.needs[*index])).then(result)?
        }
        Formula::Load { address, size } => inner(address)?.load(*size),
        Formula::Binary(arithmetic, a, b) => inner(a)?.with(operator(*arithmetic), inner(b)?),
    })
}

pub struct Fetches {
    pub entry: Program,
    pub exit: Option<Program>,
}

/// Refuses what the handler cannot have.
pub fn fetches(
    script: &Script,
    probe: &Probe,
    point: &KernelPoint,
    scope: &Scope,
) -> Result<Fetches, Diagnostic> {
    let is_return = point.is_return();
    let is_function = matches!(point, KernelPoint::Function { .. });
    let refuse = |span: Span, message: &str, advice: &str| {
        Err(script.error_at(span, message.into(), Some(advice.into())))
    };
    let mut named = probe.registers.iter().flatten();
    if let Some(need) = probe.needs.iter().find(|it| !it.is_optional && !is_defined(it, is_return))
    {
        let advice = "use `int_arg(1)` and its kin, `returnval()`, and `kernel_long` and its kin";
        return refuse(need.span, "this needs the kernel's DWARF, which is not read", advice);
    } else if probe.uses.stack || probe.uses.address {
        let message = "a probe in the kernel has no user stack or address";
        return refuse(probe.span, message, "probe the program's own function for those");
    } else if probe.uses.parent && *scope == Scope::System {
        return refuse(
            probe.span,
            "`ppid()` is known only in a target's processes",
            "add `-- COMMAND` or `-p PID`",
        );
    } else if !is_function && !probe.arguments.is_empty() {
        return refuse(
            probe.span,
            "only a function's entry has numbered arguments",
            "use `register()`",
        );
    } else if let Some(name) =
        named.find(|it| register(it, is_return && !probe.uses.entry).is_none())
    {
        return refuse(
            probe.span,
            &format!("there is no register `{name}` here"),
            "name one of this machine's general registers",
        );
    }
    let FetchRequests { entry, exit } = fetch_requests(probe, is_return);
    let entry = entry.compile();
    let exit = is_return.then(|| exit.compile());
    if exit.iter().chain([&entry]).any(|program| program.is_incomplete) {
        return refuse(
            probe.span,
            "this handler reads more than a probe can copy",
            "have it take fewer values, or shorter ones",
        );
    }
    Ok(Fetches { entry, exit })
}

fn fetch_requests(probe: &Probe, is_return: bool) -> FetchRequests {
    let mut fetch_requests = FetchRequests::default();
    for (wants, is_at_exit) in
        [(&mut fetch_requests.entry, false), (&mut fetch_requests.exit, true)]
    {
        // It pairs returns with their entries.
        wants.value(Term::Register(convention().stack_pointer()));
        for name in &probe.registers {
            match name {
                Some(name) => register(name, is_at_exit).into_iter().for_each(|it| wants.value(it)),
                None => {
                    let general =
                        convention().general_registers().iter().copied().map(Term::Register);
                    general.chain([Term::Bias]).for_each(|it| wants.value(it));
                }
            }
        }
        for read in probe.reads.iter().filter(|it| is_at_exit == (is_return && !it.at_entry)) {
            match (read.address.as_ref().map(|it| term(it, probe, is_at_exit)), read.extent) {
                (None, _) | (_, Extent::Bytes(None)) => wants.unknown(),
                (Some(None), _) => {}
                (Some(Some(at)), Extent::Integer(size)) => wants.value(at.load(size)),
                (Some(Some(at)), Extent::Text(max_length)) => {
                    wants.text(at, max_length.unwrap_or(MAX_STRING_SIZE))
                }
                (Some(Some(at)), Extent::Bytes(Some(length))) => wants.block(at, length),
            }
        }
    }
    probe
        .arguments
        .iter()
        .for_each(|&it| fetch_requests.entry.value(convention().argument(it as usize)));
    fetch_requests.exit.value(result());
    fetch_requests
}
