//! The source and the instructions that go into a page, if the user asks for them.

use crate::paths::FunctionIds;
use crate::stacks::Stacks;
use crate::survey::Survey;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use tracewright_analysis::Profile;
use tracewright_recording::{CodeBytes, FrameId, FunctionId, ModuleKind, StringId};

const MOST_SOURCE_BYTES: usize = 6_000_000;
const MOST_CHARACTERS_IN_A_LINE: usize = 500;
/// Each piece of code that the recording does not hold takes a reading of its binary.
const MOST_PIECES: usize = 100;
const MOST_INSTRUCTIONS: usize = 100_000;

/// Finds code on the user's machine.
pub trait CodeReader {
    /// These lines of a file and a few around them, with their numbers. `None` if it is not there.
    fn lines(&mut self, path: &str, lines: RangeInclusive<u32>) -> Option<Vec<(u32, String)>>;
    /// The piece of machine code that holds a frame. `None` if it cannot be found or shown.
    fn piece_around(&self, frame: FrameId) -> Option<CodeBytes>;
    /// The address and the text of each instruction of a piece.
    fn disassemble(&self, piece: &CodeBytes) -> Vec<(u64, String)>;
}

#[derive(Serialize)]
struct Instruction {
    address: String,
    text: String,
}

/// The lines of one file that are shown for a function.
struct Excerpt {
    function: FunctionId,
    file: StringId,
    lines: RangeInclusive<u32>,
}

/// The code of a recording's heaviest functions.
#[derive(Default)]
pub struct Code {
    /// The text of each line that is in any excerpt, by file and number.
    lines: BTreeMap<StringId, BTreeMap<u32, String>>,
    excerpts: Vec<Excerpt>,
    /// The instructions of all pieces, one piece after another.
    instructions: Vec<Instruction>,
    /// How many instructions there are up to the end of each piece.
    piece_ends: Vec<usize>,
    /// The instruction that each frame is at, counted from 1.
    numbers: FxHashMap<FrameId, u32>,
}

impl Code {
    /// Reads the code of the survey's functions, the heaviest first, until a page has no more room.
    pub fn gather(survey: &Survey, reader: &mut dyn CodeReader) -> Self {
        let mut code = Self::default();
        code.add_source(survey, reader);
        code.add_instructions(survey, reader);
        code
    }

    fn add_source(&mut self, survey: &Survey, reader: &mut dyn CodeReader) {
        let mut order = Vec::new();
        let mut spans = FxHashMap::<_, RangeInclusive<u32>>::default();
        for (at, _) in profiles(survey).flat_map(|it| it.by_line(survey.recording)) {
            let Some((file, line)) = at.file.zip(at.line) else { continue };
            let span = spans.entry((at.function, file)).or_insert_with_key(|&key| {
                order.push(key);
                line..=line
            });
            *span = line.min(*span.start())..=line.max(*span.end());
        }
        let mut bytes = 0;
        for key @ (function, file) in order {
            if bytes > MOST_SOURCE_BYTES {
                break;
            }
            let path = survey.recording.names.string(file);
            let found = reader.lines(path, spans[&key].clone()).unwrap_or_default();
            let Some((first, last)) = found.first().zip(found.last()) else { continue };
            if found.iter().map(|(_, text)| text.len() + 1).sum::<usize>() > MOST_SOURCE_BYTES {
                continue;
            }
            self.excerpts.push(Excerpt { function, file, lines: first.0..=last.0 });
            for (number, text) in found {
                self.lines.entry(file).or_default().entry(number).or_insert_with(|| {
                    bytes += text.len() + 1;
                    crate::names::cut(&text, MOST_CHARACTERS_IN_A_LINE).into_owned()
                });
            }
        }
    }

    fn add_instructions(&mut self, survey: &Survey, reader: &dyn CodeReader) {
        let definitions = &survey.recording.definitions;
        let mut seen = FxHashSet::default();
        let frames: Vec<_> = profiles(survey)
            .flat_map(|profile| profile.by_frame_key(survey.recording, Some))
            .map(|(frame, _)| frame)
            .filter(|&it| definitions.module(definitions.frame(it).module).kind == ModuleKind::Elf)
            .filter(|&frame| seen.insert(frame))
            .collect();
        let mut tries = 0;
        for &frame in &frames {
            if tries == MOST_PIECES || self.instructions.len() > MOST_INSTRUCTIONS {
                break;
            }
            if self.numbers.contains_key(&frame) {
                continue;
            }
            tries += 1;
            let Some(piece) = reader.piece_around(frame) else { continue };
            let listing = reader.disassemble(&piece);
            for &inside in frames.iter().filter(|&&it| piece.holds(definitions.frame(it))) {
                let address = definitions.frame(inside).instruction();
                if let position @ 1.. = listing.partition_point(|(start, _)| *start <= address) {
                    let number = (self.instructions.len() + position) as u32;
                    self.numbers.entry(inside).or_insert(number);
                }
            }
            let instruction =
                |(address, text)| Instruction { address: format!("{address:#x}"), text };
            self.instructions.extend(listing.into_iter().map(instruction));
            self.piece_ends.push(self.instructions.len());
        }
    }

    /// The instruction that a frame is at, counted from 1. `None` if the page does not have it.
    pub(crate) fn instruction_of(&self, frame: FrameId) -> Option<u32> {
        self.numbers.get(&frame).copied()
    }

    /// The code as `web/source.mjs` reads it, with the page's numbers for files and functions.
    pub(crate) fn describe(&self, ids: &FunctionIds, stacks: &mut Stacks) -> Value {
        let mut excerpts = BTreeMap::<u32, Vec<Value>>::new();
        for Excerpt { function, file, lines } in &self.excerpts {
            let Some(&id) = ids.on_stacks.get(function) else { continue };
            let excerpt =
                json!({"file": stacks.file(*file), "first": lines.start(), "last": lines.end()});
            excerpts.entry(id).or_default().push(excerpt);
        }
        let lines: BTreeMap<_, _> =
            self.lines.iter().map(|(&file, lines)| (stacks.file(file), lines)).collect();
        json!({
            "lines": lines,
            "excerpts": excerpts,
            "instructions": self.instructions,
            "pieceEnds": self.piece_ends,
        })
    }
}

/// The profile that the page opens with, and then all the others.
fn profiles<'a>(survey: &'a Survey) -> impl Iterator<Item = &'a Profile> {
    let all = [&survey.summary.profile].into_iter().chain(&survey.stacks);
    all.filter(|profile| profile.sum().count > 0)
}
