//! Which of the program's values a handler can have, as far as that is known before it starts.

use super::points::{Moment, Subject};
use crate::commands::list::functions;
use crate::failure::Failure;
use std::sync::Arc;
use tracewright_binary::{Binary, Chain, DeadEnd, DebugSearch, EntryPoint, Role, Step, Symbolizer};
use tracewright_pattern::nearest;
use tracewright_script::{self as script, Need, Root, Script};

/// None unless it starts at a variable, and each index is a number.
pub fn chain_of(need: &Need) -> Option<Chain> {
    let Root::Variable(name) = &need.root else { return None };
    let steps = need.path.iter().map(|step| match step {
        script::Step::Member(name) => Some(Step::Member(name.clone())),
        script::Step::Index(number) => number.map(Step::Element),
    });
    Some(Chain { parameter: name.clone(), steps: steps.collect::<Option<_>>()? })
}

pub fn refusal(need: &Need, moment: &Moment) -> Option<(&'static str, &'static str)> {
    const VALUES: &str = "a probe has its parameters, what they point to, and `$return`";
    let (is_return, is_tracepoint) =
        (matches!(moment, Moment::Return(_)), matches!(moment, Moment::Tracepoint(_)));
    match need.root {
        Root::Cast { .. } => Some(("`@cast` is not supported", VALUES)),
        Root::Variable(_) if chain_of(need).is_none() => {
            Some(("this index is not known before the probe fires", "write it as a number"))
        }
        _ if !need.path.is_empty() && (is_tracepoint || chain_of(need).is_none()) => {
            Some(("only a function's parameter has members and elements", VALUES))
        }
        Root::Variables | Root::Locals if !is_tracepoint => {
            Some(("local variables cannot be read", VALUES))
        }
        Root::Return | Root::ReturnText if !is_return && !need.is_optional => {
            Some(("there is no result here", "add `.return` to the point"))
        }
        _ => None,
    }
}

/// Finds the mistakes that would otherwise show only once the program is running.
pub fn check_against_files(script: &Script, subjects: &[Subject]) -> Result<(), Failure> {
    for (probe, subject) in
        script.probes().iter().zip(subjects).filter(|(it, _)| !it.point.is_optional)
    {
        let (Moment::Entry(glob) | Moment::Return(glob), Some(file)) =
            (&subject.moment, &subject.file)
        else {
            continue;
        };
        let binary = Binary::open(file).map_err(|error| {
            Failure::cannot("probe", file, error.cause())
                .advise("name the program that has the function, as in process(\"PATH\")")
        })?;
        let place = script.mistake(probe.span, String::new(), None).excerpt;
        let found = functions::matching(&binary, &glob.to_string())
            .map_err(|failure| failure.showing(place))?;
        let needs = probe.needs.iter().filter(|need| !need.is_optional);
        let chains: Vec<_> = needs.filter_map(|need| Some((need.span, chain_of(need)?))).collect();
        if chains.is_empty() {
            continue;
        }
        let mut symbolizer = Symbolizer::new(Arc::new(binary), &DebugSearch::default());
        let is_written = |it: &&EntryPoint| {
            it.role == Role::Function && !tracewright_binary::is_from_c_runtime(it.name.as_bytes())
        };
        for function in found.iter().filter(is_written) {
            for (span, chain) in &chains {
                check(&mut symbolizer, function, chain)
                    .map_err(|(message, advice)| script.mistake(*span, message, advice))?;
            }
        }
    }
    Ok(())
}

/// The error is a message, and advice.
fn check(
    symbolizer: &mut Symbolizer,
    function: &EntryPoint,
    chain: &Chain,
) -> Result<(), (String, Option<String>)> {
    let missing = format!("`{}` has no parameter `${}`", function.name, chain.parameter);
    let Some(prototype) = symbolizer.prototype(function.start) else {
        return Err((
            missing,
            Some("it has no DWARF; build it with -g, or use `int_arg(1)` and its kin".into()),
        ));
    };
    let names: Vec<_> = prototype.parameters.into_iter().map(|(name, _)| name).collect();
    if !names.contains(&chain.parameter) {
        return Err((missing, offer("$", &[&chain.parameter], &names)));
    }
    match (!chain.steps.is_empty()).then(|| symbolizer.route(function.start, chain)) {
        Some(Err(DeadEnd { cause, members })) => {
            let typed: Vec<_> = chain
                .steps
                .iter()
                .filter_map(|step| if let Step::Member(name) = step { Some(name) } else { None })
                .collect();
            Err((
                format!("`{chain}` cannot be read in `{}`: {cause}", function.name),
                offer("", &typed, &members),
            ))
        }
        _ => Ok(()),
    }
}

/// The names that are near any of those typed, or else all.
fn offer(prefix: &str, typed: &[&String], names: &[String]) -> Option<String> {
    let all = || names.iter().map(String::as_str);
    let near = typed.iter().rev().map(|name| nearest(name, all())).find(|near| !near.is_empty());
    let shown =
        near.unwrap_or_else(|| all().collect()).into_iter().map(|name| format!("`{prefix}{name}`"));
    (!names.is_empty()).then(|| format!("it has {}", shown.collect::<Vec<_>>().join(", ")))
}
