//! The `stapsdt` notes of a file, with their arguments still as text.

use crate::Binary;
use crate::error::OrReport;
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;
use tracewright_sort::SharedSort;

const USDT_NOTE: u32 = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MarkNote {
    pub provider: String,
    pub name: String,
    pub address: ElfAddress,
    pub semaphore: Option<ElfAddress>,
    pub arguments: String,
}

impl Binary {
    /// The file's USDT notes, sorted and without duplicates.
    pub(crate) fn mark_notes(&self, problems: &mut Vec<Diagnostic>) -> Vec<MarkNote> {
        let mut notes = Vec::new();
        for run in self.note_runs(".note.stapsdt") {
            let Some(run) = run.or_report(problems) else { continue };
            for note in run.owned_by("stapsdt").filter(|note| note.kind == USDT_NOTE) {
                let parsed = self.mark_note(note.contents);
                let parsed = parsed.ok_or_else(|| self.error("corrupt: a USDT note is cut short"));
                notes.extend(parsed.or_report(problems));
            }
        }
        // A note can outlive its code, and then has an address near zero.
        let code = self.code_ranges();
        notes.retain(|note| code.find(note.address.0).is_some());
        notes.shared_sort();
        notes.dedup();
        notes
    }

    fn mark_note(&self, contents: &[u8]) -> Option<MarkNote> {
        let mut fields = self.fields(contents);
        let address = fields.word()?;
        let base = fields.word()?;
        let semaphore = fields.word()?;
        // Prelinking moves the sections, and leaves the notes as they were.
        let section = self.section(".stapsdt.base").filter(|_| base != 0);
        let shift = section.map_or(0, |section| section.address.wrapping_sub(base));
        let moved = |address: u64| ElfAddress(address.wrapping_add(shift));
        let texts = fields.bytes(fields.remaining())?.split(|&byte| byte == 0);
        let mut texts = texts.map(|text| String::from_utf8_lossy(text).into_owned());
        Some(MarkNote {
            provider: texts.next()?,
            name: texts.next()?,
            address: moved(address),
            semaphore: (semaphore != 0).then(|| moved(semaphore)),
            arguments: texts.next()?,
        })
    }
}
