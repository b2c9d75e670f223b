//! A function's source, or else its instructions, with the weight beside each line.

use super::functions::name;
use super::sheet::{Cell, Look, SELF, Shape, Sheet, TOTAL, column, costed, json_only};
use crate::{input, symbols};
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, UNIX_EPOCH};
use tracewright_analysis::{Cost, Profile, Selection};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::instructions_from_disk;
use tracewright_recording::{
    CodeBytes, FrameId, FunctionId, Location, ModuleKind, Recording, StringId,
};

const CONTEXT_LINES: u32 = 4;
const MOST_FUNCTIONS: usize = 20;
const LARGEST_SOURCE: u64 = 256 << 20;

struct Line {
    at: Location,
    address: Option<u64>,
    text: Option<String>,
    cost: Cost,
}

/// The `annotate` view. It warns of each function that it cannot show.
pub fn annotate<'a>(
    recording: &'a Recording,
    profile: &Profile,
    selection: &Selection,
    warnings: &mut Vec<Diagnostic>,
) -> Sheet<'a> {
    let by_line = profile.by_line(recording);
    let mut lines = Vec::new();
    let functions = chosen(recording, profile, selection, warnings);
    for &function in &functions {
        let own: Vec<_> =
            by_line.iter().copied().filter(|(at, _)| at.function == function).collect();
        let listing = source(recording, &own, warnings)
            .or_else(|| instructions(recording, profile, function));
        lines.extend(listing.unwrap_or_else(|| {
            warnings.push(nothing_to_show(recording, function));
            own.iter().map(|&(at, cost)| Line { at, address: None, text: None, cost }).collect()
        }));
    }
    let mut previous = None;
    let rows = lines.into_iter().map(move |Line { at, address, text, cost }| {
        let file = Cell::text(at.file.map(|file| recording.names.string(file)));
        let address = Cell::text(address.map(|address| format!("{address:#x}")));
        let is_first = previous.replace(at.function) != Some(at.function);
        let heading = if is_first { name(recording, at.function) } else { Cell::Unknown };
        let function = name(recording, at.function);
        costed(cost, [Cell::id(at.line), address, Cell::text(text), heading, file, function])
    });
    let columns = vec![
        SELF,
        TOTAL,
        column("line", "line", Look::Number),
        column("address", "address", Look::Number),
        column("text", "code", Look::Name),
        column("", "function", Look::Aside),
        json_only("file"),
        json_only("function"),
    ];
    Sheet { shape: Shape::Listing, ..Sheet::new(columns, rows) }
}

fn can_disassemble(machine: &str) -> bool {
    machine == "x86_64"
}

fn nothing_to_show(recording: &Recording, function: FunctionId) -> Diagnostic {
    let name = recording.names.function_name(function);
    let machine = &recording.info.machine;
    match can_disassemble(machine) {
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

/// The functions that `--function` names, or else the heaviest one.
fn chosen(
    recording: &Recording,
    profile: &Profile,
    selection: &Selection,
    warnings: &mut Vec<Diagnostic>,
) -> Vec<FunctionId> {
    let functions = profile.by_function(recording).into_iter().map(|(function, _)| function);
    if selection.functions.is_empty() {
        let module =
            |id: &FunctionId| recording.definitions.module(recording.names.function(*id).module);
        return functions.filter(|id| module(id).kind == ModuleKind::Elf).take(1).collect();
    }
    let named = selection.named_functions(recording);
    let mut functions: Vec<_> = functions.filter(|&id| named.has_function(id)).collect();
    if functions.len() > MOST_FUNCTIONS {
        warnings.push(Diagnostic::new(
            format!("{} functions match; the hottest {MOST_FUNCTIONS} are shown", functions.len()),
            "give `--function` a narrower pattern",
        ));
        functions.truncate(MOST_FUNCTIONS);
    }
    functions
}

/// The source around a function's lines. `None` if a file is missing, or too short to be the right
/// one.
fn source(
    recording: &Recording,
    own: &[(Location, Cost)],
    warnings: &mut Vec<Diagnostic>,
) -> Option<Vec<Line>> {
    let function = own.first()?.0.function;
    let mut files = BTreeMap::<StringId, BTreeMap<u32, Cost>>::new();
    let mut lines = Vec::new();
    for &(at, cost) in own {
        match at.file.zip(at.line) {
            Some((file, line)) => drop(files.entry(file).or_default().insert(line, cost)),
            None => lines.push(Line { at, address: None, text: None, cost }),
        }
    }
    for (&file, costs) in &files {
        let source = read_source(recording, recording.names.string(file), warnings)?;
        let first = *costs.first_key_value()?.0;
        let last = *costs.last_key_value()?.0;
        if source.lines().count() < last as usize {
            return None;
        }
        let shown = first.saturating_sub(CONTEXT_LINES)..=last.saturating_add(CONTEXT_LINES);
        let numbered = (1..).zip(source.lines()).filter(|(line, _)| shown.contains(line));
        lines.extend(numbered.map(|(line, text)| Line {
            at: Location { function, file: Some(file), line: Some(line) },
            address: None,
            text: Some(text.to_owned()),
            cost: costs.get(&line).copied().unwrap_or_default(),
        }));
    }
    (!files.is_empty()).then_some(lines)
}

fn read_source(
    recording: &Recording,
    path: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Option<String> {
    let rooted = input::sysroot().map(|root| root.join(path.trim_start_matches('/')));
    let place = rooted.filter(|it| it.is_file()).unwrap_or_else(|| path.into());
    let metadata =
        fs::metadata(&place).ok().filter(|it| it.is_file() && it.len() <= LARGEST_SOURCE)?;
    let recorded = recording.info.unix_start.map(|start| UNIX_EPOCH + Duration::from_nanos(start));
    if metadata.modified().ok().zip(recorded).is_some_and(|(changed, recorded)| changed > recorded)
    {
        let advice = "its lines may have moved; build and record again";
        warnings.push(Diagnostic::new(format!("{path} has changed since the recording"), advice));
    }
    let text = String::from_utf8_lossy(&fs::read(&place).ok()?).into_owned();
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// The instructions of the heaviest piece of code that is, or has inlined, `function`.
fn instructions(
    recording: &Recording,
    profile: &Profile,
    function: FunctionId,
) -> Option<Vec<Line>> {
    let Recording { definitions, names, info, .. } = recording;
    let location_in =
        |frame: FrameId| names.locations(frame).iter().find(|at| at.function == function);
    let frames = profile.by_frame_key(recording, |frame| location_in(frame).map(|_| frame));
    let hottest = definitions.frame(frames.first().filter(|_| can_disassemble(&info.machine))?.0);
    let kept = definitions.code.iter().find(|code| code.holds(hottest)).cloned();
    let code = kept
        .or_else(|| instructions_from_disk(recording, hottest, &symbols::downloading_search()))?;

    let listing = disassemble(&code);
    let position_of = |frame: FrameId| {
        let frame = Some(definitions.frame(frame)).filter(|frame| code.holds(frame))?;
        listing.partition_point(|(address, _)| *address <= frame.instruction()).checked_sub(1)
    };
    let nowhere = Location { function, file: None, line: None };
    let mut lines: Vec<_> = (listing.iter().cloned())
        .map(|(address, text)| Line {
            at: nowhere,
            address: Some(address),
            text: Some(text),
            cost: Cost::default(),
        })
        .collect();
    for (position, cost) in profile.by_frame_key(recording, position_of) {
        lines[position].cost = cost;
    }
    for (frame, _) in frames {
        if let Some((position, at)) = position_of(frame).zip(location_in(frame)) {
            lines[position].at = *at;
        }
    }
    Some(lines)
}

fn disassemble(code: &CodeBytes) -> Vec<(u64, String)> {
    let mut formatter = GasFormatter::new();
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_first_operand_char_index(8);
    let decoder = Decoder::with_ip(64, &code.bytes, code.start, DecoderOptions::NONE);
    let listing = decoder.into_iter().map(|instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip(), text)
    });
    listing.collect()
}
