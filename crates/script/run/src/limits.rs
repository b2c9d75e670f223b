//! What a handler cannot have at its kind of point, or from its kind of source.

use crate::console::Console;
use crate::points::{PointKind, ResolvedPoint};
use tracewright_diagnostic::Diagnostic;
use tracewright_script::{Extent, Formula, Probe, Read, Root, Script, Span, Step, TargetValue};

/// What supplies a script's hits in user space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Agent,
    Kernel,
    Recording,
}

/// Whether a return probe sees the value as it was at the entry.
pub fn is_from_entry(need: &TargetValue) -> bool {
    let is_variable =
        matches!(need.root, Root::Variable(_) | Root::Parameters | Root::Variables | Root::Locals);
    let gives_only_type = need.path.iter().any(|step| matches!(step, Step::At { .. }));
    need.at_entry || (is_variable && !gives_only_type)
}

/// Whether a return probe's own values settle it.
fn is_known_at_return(formula: &Formula, probe: &Probe) -> bool {
    let needs = &probe.needs;
    match formula {
        Formula::Constant(_) | Formula::Register(_) => true,
        // The kernel keeps a system call's arguments until it returns.
        Formula::Argument(_) => {
            probe.point.components.get(1).is_some_and(|it| it.name == "syscall")
        }
        Formula::TargetValue(index) => {
            let need = &needs[*index];
            !is_from_entry(need)
                && need.inputs.iter().flatten().all(|it| is_known_at_return(it, probe))
        }
        Formula::Load { address, .. } => is_known_at_return(address, probe),
        Formula::Binary(_, a, b) => is_known_at_return(a, probe) && is_known_at_return(b, probe),
    }
}

/// The first read of memory for which the thread has to wait.
fn waiting_read(probe: &Probe, is_return: bool) -> Option<Span> {
    let is_known =
        |it: &Formula, is_early: bool| is_early || !is_return || is_known_at_return(it, probe);
    let is_late = |read: &&Read| {
        read.extent == Extent::Bytes(None)
            || !read.address.as_ref().is_some_and(|it| is_known(it, read.at_entry))
    };
    let lacks_input = |need: &&TargetValue| {
        let is_open = |input: &Vec<Formula>| {
            input.is_empty() || !input.iter().all(|it| is_known(it, is_from_entry(need)))
        };
        !need.is_address && need.inputs.iter().any(is_open)
    };
    probe.reads.iter().find(is_late).map(|it| it.span).or(probe
        .needs
        .iter()
        .find(lacks_input)
        .map(|it| it.span))
}

/// A record has its fields, and a string's text.
fn beyond_fields(probe: &Probe) -> Option<Span> {
    let is_string = |read: &&Read| {
        matches!((read.extent, &read.address), (Extent::Text(_), Some(Formula::TargetValue(_))))
    };
    let is_field = |need: &&TargetValue| {
        need.is_optional
            || (need.path.is_empty()
                && !need.is_address
                && !matches!(need.root, Root::Cast { .. } | Root::Global { .. }))
    };
    let read = probe.reads.iter().find(|it| !is_string(it)).map(|it| it.span);
    read.or(probe.needs.iter().find(|it| !is_field(it)).map(|it| it.span))
}

/// Refuses a handler that reads what its point or source cannot give. It also tells the user if the
/// program will have to wait.
pub fn check(
    script: &Script,
    resolved_points: &[ResolvedPoint],
    source: Source,
    console: Console,
) -> Result<(), Diagnostic> {
    let refuse = |span, message: &str, advice: &str| {
        Err(script.error_at(span, message.into(), Some(advice.into())))
    };
    let mut first_wait = None;
    for (probe, resolved) in script.probes().iter().zip(resolved_points) {
        let is_return = resolved.is_return();
        let is_in_kernel = resolved.in_kernel().is_some();
        if source == Source::Recording && is_in_kernel && !probe.point.is_optional {
            return refuse(probe.span, "a recording has no kernel functions", "leave out `-i`");
        } else if probe.uses.kernel_memory && resolved.is_in_program() {
            let advice = "use `user_string` and its kin for the program's memory";
            return refuse(
                probe.span,
                "only a probe in the kernel can read the kernel's memory",
                advice,
            );
        } else if matches!(resolved.kind, PointKind::Never) {
            continue;
        }
        let has_fields =
            !is_in_kernel && (source == Source::Recording || resolved.in_code().is_none());
        let is_result = |need: &&TargetValue| {
            !need.is_optional
                && matches!(need.root, Root::Return | Root::RawReturn | Root::ReturnText)
        };
        let is_too_late = |need: &&TargetValue| {
            is_return
                && !need.at_entry
                && is_from_entry(need)
                && need.inputs.iter().any(Vec::is_empty)
        };
        if let Some(need) = probe.needs.iter().find(is_result).filter(|_| !is_return) {
            return refuse(need.span, "there is no result here", "add `.return` to the point");
        } else if let Some(span) = beyond_fields(probe).filter(|_| has_fields) {
            let advice = "a recording and a tracepoint have only their fields and strings; probe a running program's code";
            return refuse(span, "this memory is not recorded", advice);
        } else if let Some(need) = probe.needs.iter().find(is_too_late) {
            return refuse(
                need.span,
                "this is read at the entry, before its index is known",
                "put it inside `@entry()`",
            );
        }
        match waiting_read(probe, is_return).filter(|_| !has_fields) {
            Some(span) if is_in_kernel || source == Source::Kernel => {
                let advice = match is_in_kernel {
                    true => {
                        "work it out from the probe's own values; in a return probe, put the read inside `@entry()`"
                    }
                    false => {
                        "use the agent, which makes the thread wait; or in a return probe, put the read inside `@entry()`"
                    }
                };
                return refuse(
                    span,
                    "the kernel cannot read this, as its address is not known when the probe fires",
                    advice,
                );
            }
            found => first_wait = first_wait.or(found),
        }
    }
    if let Some(span) = first_wait {
        let message =
            "each hit waits for its handler, as this address is not known when the probe fires";
        (console.note)(script.error_at(span, message.into(), None));
    }
    Ok(())
}
