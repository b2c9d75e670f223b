//! Opens a recording: loads what records refer to, and notes where the records are.

use crate::chunk::{self, FILE_HEADER_SIZE, HEADER_SIZE, Header, kind};
use crate::info::EndChunk;
use crate::wire::{Decoded, Input, Malformed};
use crate::{Counts, Definitions, Hooked, Info, Names, Record, Step, visit};
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use tracewright_diagnostic::Diagnostic;
use tracewright_sort::SharedSort;

/// Why a file cannot be read as a recording at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file does not start with [`crate::MAGIC`].
    #[error("it is not a Tracewright recording")]
    NotARecording,
    /// The file ends inside its header.
    #[error("it is cut short inside its first {FILE_HEADER_SIZE} bytes")]
    CutHeader,
    /// The file has this version, which is above [`crate::FORMAT_VERSION`].
    #[error("its format, version {0}, needs a newer Tracewright")]
    NewerFormat(u32),
    /// The definitions would take too much memory.
    #[error("its stacks, names and other definitions are over the limit of 2 GiB")]
    TooLarge,
}

/// All that is not a record stays in memory, and a small file can unpack to any size.
const MAX_DEFINITION_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy)]
pub(crate) struct StoredChunk {
    pub header: Header,
    pub offset: u64,
}

impl StoredChunk {
    pub fn load(&self, file: &File, room: Vec<u8>) -> Decoded<Vec<u8>> {
        let mut stored = vec![0; self.header.stored_size as usize];
        file.read_exact_at(&mut stored, self.offset + HEADER_SIZE as u64)
            .map_err(|_| Malformed("a chunk cannot be read"))?;
        self.header.unpack(&stored, room)
    }
}

/// An open recording. Its definitions and names are in memory, and its records are streamed.
#[derive(Default)]
pub struct Recording {
    /// The version that the file's header gives.
    pub format_version: u32,
    /// Where, when and how it was made.
    pub info: Info,
    /// The tables that its records refer to.
    pub definitions: Definitions,
    /// What its frames are called.
    pub names: Names,
    /// What the recorder noted, and what is wrong with the file outside its records.
    pub warnings: Vec<Diagnostic>,
    /// For each module with hooks, which functions could be hooked.
    pub hooked: Vec<Hooked>,
    /// Called with the part of each pass over the records that is done, from 0 to 1.
    pub on_progress: Option<Box<dyn Fn(f64) + Send + Sync>>,
    end: Option<EndChunk>,
    skips_events: bool,
    /// None while it is being followed as it is made.
    pub(crate) file: Option<File>,
    /// Sorted by first time.
    pub(crate) record_chunks: Vec<StoredChunk>,
}

impl Recording {
    /// Loads all but the records. Damage is no error: what comes before it is kept, with a warning.
    pub fn open(file: File) -> Result<Self, OpenError> {
        let mut start = [0; FILE_HEADER_SIZE];
        let read = file.read_at(&mut start, 0)?;
        let [magic @ .., a, b, c, d] = start;
        if magic != chunk::MAGIC {
            return Err(OpenError::NotARecording);
        } else if read < FILE_HEADER_SIZE {
            return Err(OpenError::CutHeader);
        }
        let version = u32::from_le_bytes([a, b, c, d]);
        if version > chunk::FORMAT_VERSION {
            return Err(OpenError::NewerFormat(version));
        }
        let size = file.metadata()?.len();
        let mut recording = Self { format_version: version, ..Self::default() };
        recording.scan(&file, size)?;
        recording.name_calls();
        recording.file = Some(file);
        recording.record_chunks.shared_sort_by_key(|chunk| chunk.header.first_time);
        Ok(recording)
    }

    /// Whether it has its end, and was not converted from a file that was cut short.
    pub fn ended_cleanly(&self) -> bool {
        self.end.as_ref().is_some_and(|end| !end.ending.source_was_cut)
    }

    /// Whether calls of functions were counted or timed.
    pub fn has_hooks(&self) -> bool {
        self.info.counts_calls || self.info.times_calls
    }

    /// The time from its start to its end or its last record, in nanoseconds.
    pub fn duration(&self) -> u64 {
        let last_record = self.record_chunks.iter().map(|chunk| chunk.header.last_time).max();
        let end = last_record.max(self.end.as_ref().map(|end| end.ending.time));
        end.unwrap_or(0).saturating_sub(self.info.start)
    }

    /// What the writer counted, or `None` if the recording was not finished.
    pub fn counts(&self) -> Option<&Counts> {
        self.end.as_ref().map(|end| &end.counts)
    }

    /// Makes [`Recording::visit`] leave out the events, if [`Recording::counts`] stands for them.
    pub fn skip_events(&mut self) {
        if self.end.is_some() {
            self.record_chunks.retain(|chunk| chunk.header.kind != kind::EVENTS);
            self.skips_events = true;
        }
    }

    /// How many bytes the records of async tasks take, before compression.
    pub fn size_of_tasks(&self) -> u64 {
        let chunks = self.record_chunks.iter().filter(|chunk| chunk.header.kind == kind::TASKS);
        chunks.map(|chunk| u64::from(chunk.header.size)).sum()
    }

    /// Makes it read as if tasks had not been recorded.
    pub fn skip_tasks(&mut self) {
        self.record_chunks.retain(|chunk| chunk.header.kind != kind::TASKS);
        self.info.has_tasks = false;
    }

    /// Whether [`Recording::skip_events`] has taken effect.
    pub fn skips_events(&self) -> bool {
        self.skips_events
    }

    /// Streams every record in time order, and returns a warning for each damaged chunk.
    pub fn visit<E>(
        &self,
        mut visitor: impl FnMut(&Record) -> Result<(), E>,
    ) -> Result<Vec<Diagnostic>, E> {
        visit::visit(self, |step| step.record().map_or(Ok(()), &mut visitor))
    }

    /// Like [`Recording::visit`], but also offers a faster way to read blocks, and calls that have no values.
    pub fn visit_steps<E>(
        &self,
        visitor: impl FnMut(Step) -> Result<(), E>,
    ) -> Result<Vec<Diagnostic>, E> {
        visit::visit(self, visitor)
    }

    fn scan(&mut self, file: &File, size: u64) -> Result<(), OpenError> {
        let (chunks, mut damage) = list_chunks(file, size);
        let defining = chunks.iter().filter(|chunk| !holds_records(chunk.header.kind));
        if defining.map(|chunk| u64::from(chunk.header.size)).sum::<u64>() > MAX_DEFINITION_BYTES {
            return Err(OpenError::TooLarge);
        }
        for chunk in chunks {
            let kind = chunk.header.kind;
            if holds_records(kind) {
                self.record_chunks.push(chunk);
            } else if let Err(cause) =
                chunk.load(file, Vec::new()).and_then(|it| self.define(kind, &it))
            {
                damage = Some((chunk.offset, cause));
                break;
            }
        }
        if let Some((offset, cause)) = damage {
            self.warnings.push(Diagnostic::new(
                format!("the recording is damaged at byte {offset}: {cause}"),
                "everything before the damage is shown; copy or record the file again",
            ));
        } else if self.end.is_none() {
            self.warnings.push(Diagnostic::new(
                format!("the recording is cut short after {size} bytes"),
                "everything before the cut is shown; the recorder is still running, was killed \
                 or ran out of disk, or the file was only partly copied",
            ));
        }
        Ok(())
    }

    /// Takes in a chunk that holds no records.
    pub(crate) fn define(&mut self, kind: u16, payload: &[u8]) -> Decoded<()> {
        let Self { definitions: defined, names, .. } = self;
        let each = |read: &mut dyn FnMut(&mut Input) -> Decoded<()>| {
            let mut input = Input(payload);
            while !input.is_empty() {
                read(&mut input)?;
            }
            Ok(())
        };
        match kind {
            kind::INFO => self.info = json(payload)?,
            kind::WARNING => self.warnings.push(json(payload)?),
            kind::END => {
                let end: EndChunk = json(payload)?;
                check_countable(end.counts.events.iter().flat_map(|&(all, leaves)| [all, leaves]))?;
                self.end = Some(end);
            }
            kind::MODULES => each(&mut |input| defined.read_module(input))?,
            kind::SEGMENTS => each(&mut |input| defined.read_segment(input))?,
            kind::FRAMES => each(&mut |input| defined.read_frame(input))?,
            kind::STACKS => each(&mut |input| defined.stacks.read(input, &defined.frames))?,
            kind::CODE => each(&mut |input| defined.read_code(input))?,
            kind::EVENT_TYPES => each(&mut |input| defined.read_event_type(input))?,
            kind::PAIRS => each(&mut |input| defined.read_pair(input))?,
            kind::LOCKS => each(&mut |input| defined.read_lock(input))?,
            kind::HOOKED => {
                let hooked: Hooked = json(payload)?;
                check_countable(self.hooked.iter().chain([&hooked]).map(|module| module.hooked))?;
                self.hooked.retain(|earlier| earlier.path != hooked.path);
                self.hooked.push(hooked);
            }
            kind::NAMES => each(&mut |input| names.read(input, defined))?,
            _ => {}
        }
        Ok(())
    }
}

const FIRST_UNKNOWN_KIND: u16 = kind::LAST + 1;

/// The whole chunks of known kinds, and the place and cause of any damage that ended the list.
fn list_chunks(file: &File, size: u64) -> (Vec<StoredChunk>, Option<(u64, Malformed)>) {
    let mut chunks = Vec::new();
    let mut offset = FILE_HEADER_SIZE as u64;
    let mut bytes = [0; HEADER_SIZE];
    while file.read_exact_at(&mut bytes, offset).is_ok() {
        let header = match Header::parse(&bytes) {
            Ok(header) => header,
            Err(cause) => return (chunks, Some((offset, cause))),
        };
        let next = offset + HEADER_SIZE as u64 + u64::from(header.stored_size);
        match header.kind {
            _ if next > size => {}
            0 | FIRST_UNKNOWN_KIND.. => {}
            _ if !header.is_supported() => {
                return (chunks, Some((offset, Malformed("a chunk needs a newer Tracewright"))));
            }
            _ => chunks.push(StoredChunk { header, offset }),
        }
        offset = next;
    }
    (chunks, None)
}

pub(crate) fn holds_records(kind: u16) -> bool {
    matches!(
        kind,
        kind::RECORDS
            | kind::SAMPLES
            | kind::EVENTS
            | kind::WAITS
            | kind::TALLIES
            | kind::HEAP
            | kind::TASKS
    )
}

/// Readers add up and scale the counts that a file states, as they do those that they make.
fn check_countable(counts: impl Iterator<Item = u64>) -> Decoded<()> {
    let is_possible = counts.fold(0, u64::saturating_add) < 1 << 48;
    is_possible.then_some(()).ok_or(Malformed("a count is larger than any recording's"))
}

fn json<T: DeserializeOwned>(payload: &[u8]) -> Decoded<T> {
    serde_json::from_slice(payload).map_err(|_| Malformed("a chunk's JSON is invalid"))
}
