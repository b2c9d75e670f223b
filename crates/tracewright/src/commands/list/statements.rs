//! The statements that a point names.

use super::{Place, functions, no_match};
use crate::failure::Failure;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Lines, Point, SourcePattern, SourcePlace, Symbolizer};

pub fn places(symbolizer: &mut Symbolizer, source: &SourcePattern) -> Result<Vec<Place>, Failure> {
    no_match::needs_dwarf(symbolizer, "statements")?;
    let found = symbolizer.statements(source);
    if found.is_empty() {
        return Err(explain(symbolizer, source));
    }
    let place = |found: SourcePlace| {
        let exact = SourcePattern {
            function: found.function.to_string(),
            file: found.file.as_deref().map(Into::into),
            lines: found.line.map(|line| Lines::Absolute(vec![line..=line])),
        };
        Place::in_source(Point::Statement(exact), "statement", found, symbolizer)
    };
    Ok(found.into_iter().map(place).collect())
}

pub fn at(symbolizer: &Symbolizer, address: u64) -> Result<Vec<Place>, Failure> {
    let binary = symbolizer.binary();
    if binary.code_around(ElfAddress(address), 1).is_none() {
        let shown = binary.path().display();
        return Err(Failure::new(format!("{shown} has no code at {address:#x}"))
            .advise("give the address of an instruction as `objdump -d` shows it"));
    }
    Ok(vec![Place::new(Point::StatementAt(address), "statement", Some(ElfAddress(address)))])
}

fn explain(symbolizer: &mut Symbolizer, source: &SourcePattern) -> Failure {
    let shown = symbolizer.binary().path().display().to_string();
    let failure = Failure::new(format!("`{source}` matches no statement in {shown}"));
    let near = symbolizer.statement_lines_near(source);
    if !near.is_empty() {
        return failure.advise(no_match::near_lines(&near));
    }
    match functions::where_declared(symbolizer, source) {
        Ok(advice) => failure.advise(advice),
        Err(no_such_function) => no_such_function,
    }
}
