//! A function's source, or else its instructions, with the weight beside each line.

use super::code;
use super::listing::{self, Line, Listing};
use super::sheet::{SELF, Sheet, TOTAL, costed};
use crate::terminal::table::Need;
use std::collections::BTreeMap;
use tracewright_analysis::{Cost, Profile, Selection};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{FrameId, FunctionId, ModuleKind, Recording};

const MOST_FUNCTIONS: usize = 20;

fn costed_line<'a>(cost: Cost) -> Line<'a> {
    Line { figures: costed(cost, []), heat: cost.total.value, ..Line::default() }
}

/// The `annotate` view. It warns of each function that it cannot show.
pub fn annotate<'a>(
    recording: &'a Recording,
    profile: &Profile,
    selection: &Selection,
    warnings: &mut Vec<Diagnostic>,
) -> Sheet<'a> {
    let by_line = profile.by_line(recording);
    let ranked = profile.by_function(recording).into_iter().map(|(function, _)| function);
    let mut listings = Vec::new();
    for function in chosen(recording, ranked, selection, warnings) {
        let own = by_line.iter().filter(|(at, _)| at.function == function).map(|&(at, cost)| {
            let file = at.file.map(|file| recording.names.string(file));
            Line { file, number: at.line, ..costed_line(cost) }
        });
        let cold = || costed_line(Cost::default());
        let lines = with_source(recording, own.clone(), cold, warnings)
            .or_else(|| instructions(recording, profile, function));
        let lines = lines.unwrap_or_else(|| {
            warnings.push(nothing_to_show(recording, function));
            own.collect()
        });
        listings.push(Listing { function: recording.names.function_name(function).into(), lines });
    }
    listing::sheet(&[SELF, TOTAL.need(Need::Essential)], listings)
}

fn nothing_to_show(recording: &Recording, function: FunctionId) -> Diagnostic {
    let name = recording.names.function_name(function);
    let machine = &recording.info.machine;
    match code::can_disassemble(recording) {
        true => Diagnostic::new(
            format!("`{name}` has neither source nor instructions here"),
            "run `report` where its source or its binary is, or give `--sysroot`",
        ),
        false => Diagnostic::new(
            format!("`{name}` has no source here, and there is no disassembler for {machine}"),
            "run `report` where its source is, or look up the addresses from `print` with objdump",
        ),
    }
}

/// Of some functions, those that `--function` names, or else the first that is in a file.
pub fn chosen(
    recording: &Recording,
    ranked: impl Iterator<Item = FunctionId>,
    selection: &Selection,
    warnings: &mut Vec<Diagnostic>,
) -> Vec<FunctionId> {
    if selection.functions.is_empty() {
        let module =
            |id: &FunctionId| recording.definitions.module(recording.names.function(*id).module);
        return ranked
            .filter(|id| matches!(module(id).kind, ModuleKind::Elf | ModuleKind::Python))
            .take(1)
            .collect();
    }
    let named = selection.named_functions(recording);
    let mut functions: Vec<_> = ranked.filter(|&id| named.has_function(id)).collect();
    if functions.len() > MOST_FUNCTIONS {
        warnings.push(Diagnostic::new(
            format!("{} functions match; the hottest {MOST_FUNCTIONS} are shown", functions.len()),
            "give `--function` a narrower pattern",
        ));
        functions.truncate(MOST_FUNCTIONS);
    }
    functions
}

/// Gives a function's lines their text, and adds the `cold` lines between and around them. `None`
/// if a file is missing, or too short to be the right one.
pub fn with_source<'a>(
    recording: &Recording,
    own: impl Iterator<Item = Line<'a>>,
    cold: impl Fn() -> Line<'a>,
    warnings: &mut Vec<Diagnostic>,
) -> Option<Vec<Line<'a>>> {
    let mut files = BTreeMap::<&str, BTreeMap<u32, Line>>::new();
    let mut lines = Vec::new();
    for line in own {
        match line.file.zip(line.number) {
            Some((file, number)) => drop(files.entry(file).or_default().insert(number, line)),
            None => lines.push(line),
        }
    }
    if files.is_empty() {
        return None;
    }
    for (file, mut known) in files {
        let source = code::read_source(recording, file, warnings)?;
        let first = *known.first_key_value()?.0;
        let last = *known.last_key_value()?.0;
        for (number, text) in code::lines_around(&source, first, last)? {
            let line = known.remove(&number).unwrap_or_else(&cold);
            lines.push(Line { file: Some(file), number: Some(number), text: Some(text), ..line });
        }
    }
    Some(lines)
}

/// The instructions of the heaviest piece of code that is, or has inlined, `function`.
fn instructions<'a>(
    recording: &'a Recording,
    profile: &Profile,
    function: FunctionId,
) -> Option<Vec<Line<'a>>> {
    let Recording { definitions, names, .. } = recording;
    let location_in =
        |frame: FrameId| names.locations(frame).iter().find(|at| at.function == function);
    let frames = profile.by_frame_key(recording, |frame| location_in(frame).map(|_| frame));
    let code = code::code_around(recording, frames.first()?.0)?;
    let listing = code::disassemble(&code);
    let position_of = |frame: FrameId| {
        let frame = Some(definitions.frame(frame)).filter(|frame| code.holds(frame))?;
        listing.partition_point(|(address, _)| *address <= frame.instruction()).checked_sub(1)
    };
    let mut costs = vec![Cost::default(); listing.len()];
    for (position, cost) in profile.by_frame_key(recording, position_of) {
        costs[position] = cost;
    }
    let lines = listing.iter().zip(costs).map(|((address, text), cost)| Line {
        address: Some(*address),
        text: Some(text.clone()),
        ..costed_line(cost)
    });
    let mut lines: Vec<_> = lines.collect();
    for (frame, _) in frames {
        if let Some((position, at)) = position_of(frame).zip(location_in(frame)) {
            lines[position].file = at.file.map(|file| names.string(file));
            lines[position].number = at.line;
        }
    }
    Some(lines)
}
