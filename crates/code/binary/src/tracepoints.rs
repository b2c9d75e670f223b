//! The tracepoints compiled into a file. `docs/reference/tracepoints.md` specifies their notes.

use crate::Binary;
use crate::elf::{NoteRun, c_string};
use crate::error::OrReport;
use bytes::Bytes;
use std::collections::{BTreeMap, BTreeSet};
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::EventType;
use tracewright_sort::SharedSort;

const OWNER: &str = "tracewright";
const SECTION: &str = ".note.tracewright";
const SITE_NOTE: u32 = 1;
const ENUMERATOR_NOTE: u32 = 2;
/// The signature of the site through which a program makes others.
const DEFINE: &str = "define";
const AGENT_VARIABLE: &[u8] = b"TRACEWRIGHT_AGENT\0";

/// One of Tracewright's own tracepoints, as a file's notes describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracepoint {
    /// Its name and fields.
    pub event: EventType,
    /// The address of its site, the structure in the module's data through which it is switched on.
    pub site: ElfAddress,
    /// The addresses of its USDT probes, in order. It is empty if the linker dropped the code, or
    /// if the probes' notes are gone.
    pub uses: Vec<ElfAddress>,
}

/// All of Tracewright's own tracepoints in one file.
#[derive(Clone, Debug, Default)]
pub struct Tracepoints {
    /// The tracepoints, in order of name.
    pub found: Vec<Tracepoint>,
    /// Whether the file defines further tracepoints as it runs.
    pub defines_more: bool,
    /// Warnings about notes that could not be read or understood.
    pub problems: Vec<Diagnostic>,
}

#[derive(Default)]
struct Declared<'a> {
    signatures: BTreeMap<u64, &'a str>,
    enumerators: Vec<(&'a str, u64)>,
}

fn text(bytes: &[u8], offset: usize) -> Option<&str> {
    str::from_utf8(c_string(bytes, offset)?).ok()
}

impl Binary {
    /// Whether the file has any of Tracewright's tracepoints. This reads nothing but notes.
    pub fn has_tracepoints(&self) -> bool {
        self.note_runs(SECTION).flatten().any(|run| run.owned_by(OWNER).next().is_some())
    }

    /// Whether the file is a static program that has tracepoints, but lacks the code that would
    /// load the agent.
    pub fn lacks_static_start(&self) -> bool {
        let is_static = self.is_program() && self.interpreter().is_none();
        // That code asks for this variable, and the text outlasts stripping.
        let is_variable = |text: &[u8]| text == AGENT_VARIABLE;
        let lacks_it = |data: Bytes| !data.windows(AGENT_VARIABLE.len()).any(is_variable);
        is_static
            && self.has_tracepoints()
            && self.read_section(".rodata").ok().flatten().is_some_and(lacks_it)
    }

    /// Reads the file's tracepoints from its notes.
    pub fn tracepoints(&self) -> Tracepoints {
        let mut all = Tracepoints::default();
        let runs = self.note_runs(SECTION).filter_map(|run| run.or_report(&mut all.problems));
        let runs: Vec<_> = runs.collect();
        let Declared { signatures, enumerators } = self.declared(&runs);
        let mut uses = self.uses_by_semaphore(&mut all.problems);
        let module = self.path().file_name().map(|name| name.to_string_lossy().into_owned());
        for (site, signature) in signatures {
            if signature == DEFINE {
                all.defines_more = true;
                continue;
            }
            let parsed = EventType::from_signature(signature, enumerators.iter().copied());
            let advice = "a newer tracewright may understand it";
            let parsed =
                parsed.map_err(|fault| Diagnostic::new(self.error(fault).to_string(), advice));
            let Some(event) = parsed.or_report(&mut all.problems) else { continue };
            let mut uses = uses.remove(&self.semaphore_of(site)).unwrap_or_default();
            uses.shared_sort();
            uses.dedup();
            let event = EventType { module: module.clone(), ..event };
            all.found.push(Tracepoint { event, site: ElfAddress(site), uses });
        }
        all.found.shared_sort_by(|a, b| a.event.name.cmp(&b.event.name));
        all
    }

    fn declared<'a>(&self, runs: &'a [NoteRun]) -> Declared<'a> {
        let mut declared = Declared::default();
        for (run, note) in runs.iter().flat_map(|run| run.owned_by(OWNER).map(move |n| (run, n))) {
            let mut fields = self.fields(note.contents);
            if note.kind == SITE_NOTE
                && let Some((distance, signature)) = fields.u32().zip(text(note.contents, 4))
            {
                let here = run.address.wrapping_add(note.offset as u64);
                let site = here.wrapping_add_signed((distance as i32).into());
                declared.signatures.insert(site, signature);
            } else if note.kind == ENUMERATOR_NOTE {
                declared.enumerators.extend(text(note.contents, 8).zip(fields.u64()));
            }
        }
        declared
    }

    fn semaphore_of(&self, site: u64) -> ElfAddress {
        ElfAddress(site.wrapping_add(self.arch().word_size().into()))
    }

    /// The addresses of the tracepoints' semaphores, which tell their USDT probes from others.
    pub(crate) fn tracepoint_semaphores(&self) -> BTreeSet<ElfAddress> {
        let runs: Vec<_> = self.note_runs(SECTION).flatten().collect();
        self.declared(&runs).signatures.into_keys().map(|site| self.semaphore_of(site)).collect()
    }

    fn uses_by_semaphore(
        &self,
        problems: &mut Vec<Diagnostic>,
    ) -> BTreeMap<ElfAddress, Vec<ElfAddress>> {
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        for note in self.mark_notes(problems) {
            if let Some(semaphore) = note.semaphore {
                uses.entry(semaphore).or_default().push(note.address);
            }
        }
        uses
    }
}
