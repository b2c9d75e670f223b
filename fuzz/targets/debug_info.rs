//! An ELF file, asked about its symbols, its lines and its variables.
#![no_main]

use libfuzzer_sys::fuzz_target;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{
    Access, Binary, Convention, DebugSearch, Expression, Form, Origin, ProbePosition,
    SourcePattern, Symbolizer, Term, ValuePlan,
};
use tracewright_fetch::{FetchRequest, Snapshot, pretty};
use tracewright_fuzz::Repeated;

/// Of each kind of question, so that a run stays short.
const MAX_ASKED: usize = 6;

fn ask_about(symbolizer: &mut Symbolizer, spot: ProbePosition, origin: Origin, memory: &Repeated) {
    let mut read =
        |path, form| symbolizer.read(spot, &Expression { origin: origin.clone(), path, form });
    let mut readings = vec![
        read(vec![], Form::Pretty { is_deep: true }),
        read(vec![], Form::Address),
        read(vec![Access::Element(Term::Constant(3))], Form::Number),
    ];
    if let Ok(ValuePlan::Members(members)) = readings[0].clone() {
        let paths = members.into_iter().take(MAX_ASKED).map(|it| vec![Access::Member(it.0)]);
        readings.extend(paths.map(|path| read(path, Form::Number)));
    }
    let mut wants = FetchRequest::default();
    for reading in readings.iter().flatten() {
        wants.reading(reading);
        _ = pretty(reading, &Snapshot { memory: Some(memory), ..Snapshot::default() });
    }
    wants.compile();
}

fn ask_at(symbolizer: &mut Symbolizer, spot: ProbePosition, memory: &Repeated) {
    for variable in symbolizer.variables(spot).into_iter().take(MAX_ASKED) {
        _ = variable.kind.to_string();
        symbolizer.is_readable_only_after_prologue(spot, &variable.name);
        let is_result = matches!(spot, ProbePosition::Return { .. });
        let origin = if is_result { Origin::Result } else { Origin::Variable(variable.name) };
        ask_about(symbolizer, spot, origin, memory);
    }
}

fn ask_about_function(symbolizer: &mut Symbolizer, start: ElfAddress, memory: &Repeated) {
    for offset in [0, 9, 30] {
        symbolizer.resolve(ElfAddress(start.0.wrapping_add(offset)));
    }
    symbolizer.function_range(start);
    symbolizer.declaration(start);
    symbolizer.after_prologue(start);
    symbolizer.name_data(start);
    if let Some(prototype) = symbolizer.prototype(start) {
        Convention::of(symbolizer.binary().arch()).parameters(&prototype);
    }
    ask_at(symbolizer, ProbePosition::Entry { start, entry: start }, memory);
    ask_at(symbolizer, ProbePosition::Return { start }, memory);
}

/// A wrong name is answered with the right ones.
fn ask_about_globals(symbolizer: &mut Symbolizer, spot: ProbePosition, memory: &Repeated) {
    let cast = |type_name| Origin::Cast { type_name, address: Term::Constant(64) };
    let origins: [fn(String) -> Origin; 2] = [Origin::Variable, cast];
    for origin in origins {
        let wrong = Expression { origin: origin("?".into()), path: vec![], form: Form::Number };
        let choices = symbolizer.read(spot, &wrong).err().and_then(|misfit| misfit.choices);
        for name in choices.into_iter().flat_map(|it| it.1).take(MAX_ASKED) {
            ask_about(symbolizer, spot, origin(name), memory);
        }
    }
}

fuzz_target!(|input: &[u8]| {
    let Ok(binary) = Binary::from_bytes(input.to_vec(), "fuzzed".as_ref()) else { return };
    let (search, memory) = (DebugSearch::within(Some("/nonexistent".as_ref())), &Repeated(input));
    let symbols = binary.code_symbols(&search);
    let symbolizer = &mut Symbolizer::new(Arc::new(binary), &search);
    // The size picks them, so that a corpus covers all.
    let skipped = input.len() % symbols.len().max(1);
    for symbol in symbols.iter().cycle().skip(skipped).take(MAX_ASKED.min(symbols.len())) {
        ask_about_function(symbolizer, ElfAddress(symbol.address), memory);
    }
    let all: SourcePattern = "*@*:*".parse().expect("it is a pattern");
    symbolizer.inlined();
    symbolizer.inlined_copies(&all);
    symbolizer.statement_lines_near(&all);
    let places = symbolizer.statements(&all);
    let spots = places
        .iter()
        .map(|it| ProbePosition::Inside { address: it.address, scope: Some(it.scope) });
    for spot in spots.clone().step_by(places.len() / MAX_ASKED + 1) {
        ask_at(symbolizer, spot, memory);
    }
    spots.take(1).for_each(|spot| ask_about_globals(symbolizer, spot, memory));
});
