//! Finds a recording's source files and instructions.

use crate::{input, symbols};
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use std::fs;
use std::time::{Duration, UNIX_EPOCH};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::instructions_from_disk;
use tracewright_recording::{CodeBytes, FrameId, Recording};

const CONTEXT_LINES: u32 = 4;
const LARGEST_SOURCE: u64 = 256 << 20;

/// Reads a source file, from under `--sysroot` if it is there. It warns if the file is newer than
/// the recording.
pub fn read_source(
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

/// The numbered lines from `first` to `last`, and a few around them. `None` if the text is too
/// short to be the right file.
pub fn lines_around(text: &str, first: u32, last: u32) -> Option<Vec<(u32, String)>> {
    if text.lines().count() < last as usize {
        return None;
    }
    let shown = first.saturating_sub(CONTEXT_LINES)..=last.saturating_add(CONTEXT_LINES);
    let numbered = (1..).zip(text.lines()).filter(|(line, _)| shown.contains(line));
    Some(numbered.map(|(line, text)| (line, text.to_owned())).collect())
}

/// Whether there is a disassembler for the recording's architecture.
pub fn can_disassemble(recording: &Recording) -> bool {
    recording.info.machine == "x86_64"
}

/// The piece of code that holds a frame, from the recording or else from the binary. `None` if it
/// is in neither, or could not be disassembled.
pub fn code_around(recording: &Recording, frame: FrameId) -> Option<CodeBytes> {
    let definitions = &recording.definitions;
    let frame = Some(definitions.frame(frame)).filter(|_| can_disassemble(recording))?;
    let kept = definitions.code.iter().find(|code| code.holds(frame)).cloned();
    kept.or_else(|| instructions_from_disk(recording, frame, &symbols::downloading_search()))
}

/// Each instruction's address and text.
pub fn disassemble(code: &CodeBytes) -> Vec<(u64, String)> {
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
