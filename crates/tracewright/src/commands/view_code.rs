//! Finds the source and the instructions for `view --source`, as `report --view annotate` does.

use crate::views::code;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use tracewright_diagnostic::Diagnostic;
use tracewright_page::{Code, CodeReader, Survey};
use tracewright_recording::{CodeBytes, FrameId, Recording};

struct Reader<'a> {
    recording: &'a Recording,
    warnings: &'a mut Vec<Diagnostic>,
    /// Each file is read once, and so is warned of once. `None` if it is not there.
    files: HashMap<String, Option<String>>,
}

impl CodeReader for Reader<'_> {
    fn lines(&mut self, path: &str, lines: RangeInclusive<u32>) -> Option<Vec<(u32, String)>> {
        let read = || code::read_source(self.recording, path, self.warnings);
        let text = self.files.entry(path.into()).or_insert_with(read).as_ref()?;
        code::lines_around(text, *lines.start(), *lines.end())
    }

    fn piece_around(&self, frame: FrameId) -> Option<CodeBytes> {
        code::code_around(self.recording, frame)
    }

    fn disassemble(&self, piece: &CodeBytes) -> Vec<(u64, String)> {
        code::disassemble(piece)
    }
}

/// Reads the code of the survey's functions. It warns of each file that is newer than the recording.
pub fn gather(survey: &Survey, warnings: &mut Vec<Diagnostic>) -> Code {
    let mut reader = Reader { recording: survey.recording, warnings, files: HashMap::new() };
    Code::gather(survey, &mut reader)
}
