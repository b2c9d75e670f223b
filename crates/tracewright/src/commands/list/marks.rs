//! The USDT marks that a point names.

use super::{Place, no_match};
use crate::failure::Failure;
use crate::terminal::notices;
use tracewright_analysis::Glob;
use tracewright_binary::{Binary, Mark, Point, ValuePlan};

pub fn places(binary: &Binary, provider: Option<&str>, name: &str) -> Result<Vec<Place>, Failure> {
    let (all, problems) = binary.marks();
    for problem in problems {
        notices::warnings(&[problem]);
    }
    if all.is_empty() {
        return Err(Failure::new(format!("{} has no marks", binary.path().display()))
            .advise("list its libraries one by one, or add some with <sys/sdt.h>"));
    }
    let [of_provider, of_name] = [provider.unwrap_or("*"), name].map(Glob::from);
    let provided: Vec<_> = all.iter().filter(|mark| of_provider.matches(&mark.provider)).collect();
    if let (Some(provider), []) = (provider, &provided[..]) {
        let providers = all.iter().map(|mark| &*mark.provider);
        return Err(no_match::among(binary, no_match::PROVIDER, provider, providers));
    }
    let matching = provided.iter().filter(|mark| of_name.matches(&mark.name));
    let places: Vec<_> = matching.map(|mark| place(mark)).collect();
    if places.is_empty() {
        let names = provided.iter().map(|mark| &*mark.name);
        return Err(no_match::among(binary, no_match::MARK, name, names));
    }
    Ok(places)
}

pub fn place(mark: &Mark) -> Place {
    let variable = |(number, argument): (u32, &ValuePlan)| match argument {
        ValuePlan::Number { kind, .. } => format!("arg{number}: {kind}"),
        _ => format!("arg{number}: unknown"),
    };
    let point = Point::Mark { provider: Some(mark.provider.clone()), name: mark.name.clone() };
    let variables = (1..).zip(&mark.arguments).map(variable).collect();
    Place { variables, ..Place::new(point, "mark", Some(mark.address)) }
}
