//! The files that glibc's loader writes under `LD_PROFILE`: a histogram of one library's code, and
//! the calls that reached it through a PLT. They name neither the library nor its build.

use crate::whole_file::read_at_most;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::{Arch, ByteOrder};
use tracewright_binary::DebugSearch;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, Finder, Identity, KernelSymbols, ModuleFile};
use tracewright_recording::{
    Body, Ending, Frame, Info, Pair, Record, StackEnd, StackId, Thread, Writer,
};
use tracewright_schema::{EventKind, EventType, Level};

/// The version of the loader's files. A plain gmon.out has version 1.
const VERSION: u32 = 0x1ffff;
const HISTOGRAM_HEADER: usize = 24;
/// The table of calls has room for this many arcs for each 100 bytes of code. Which one depends on
/// glibc's version.
const DENSITIES: [u64; 2] = [2, 3];
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Each sample becomes a record. This is a week of CPU time, and a fuzzer has no time for that.
const MAX_SAMPLES: u64 = if cfg!(fuzzing) { 1000 } else { 60_000_000 };

/// Why a profile could not be imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read, or the recording could not be written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The library could not be opened, for this reason.
    #[error("{0}")]
    Library(String),
    /// The file has only this many bytes, and ends inside its header.
    #[error("it is cut short at byte {0}, inside its header")]
    Cut(usize),
    /// The file is too large to read into memory.
    #[error("it is over the limit of 1 GiB")]
    TooLarge,
    /// The file's contents are impossible, in this way.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// The profile does not fit the library that was named.
    #[error("it belongs to another build of the library than {}: {cause}", .library.display())]
    OtherBuild {
        /// The library that was named.
        library: PathBuf,
        /// What does not fit, such as the range of its code.
        cause: String,
    },
}

/// Whether a file that starts with these bytes is such a profile, in either byte order.
pub fn recognises(start: &[u8; 8]) -> bool {
    [VERSION.to_le_bytes(), VERSION.to_be_bytes()].iter().any(|version| start[4..] == *version)
        && start.starts_with(b"gmon")
}

/// Reads integers in the byte order of the library's architecture.
struct NumberReader<'a> {
    rest: &'a [u8],
    arch: Arch,
}

impl NumberReader<'_> {
    fn take(&mut self, size: usize) -> Option<u64> {
        let bytes = self.rest.split_off(..size)?.iter();
        let add = |sum, &byte: &u8| sum << 8 | u64::from(byte);
        Some(if self.arch.byte_order() == ByteOrder::Big {
            bytes.fold(0, add)
        } else {
            bytes.rfold(0, add)
        })
    }

    fn word(&mut self) -> Option<u64> {
        self.take(self.arch.word_size().into())
    }
}

struct Profile {
    code: Range<u64>,
    /// Samples a second.
    rate: u64,
    /// The histogram's buckets that have samples.
    samples: Vec<Bucket>,
    arcs: Vec<CallArc>,
    /// What is missing, if the file is cut short.
    cut: Option<&'static str>,
}

struct Bucket {
    address: u64,
    count: u64,
}

/// An edge of the call graph, with how often it was taken.
struct CallArc {
    /// The return address, or `None` if the caller is outside the library.
    from: Option<u64>,
    /// The address of the function that was called.
    to: u64,
    count: u64,
}

fn parse(bytes: &[u8], arch: Arch) -> Result<Profile, Error> {
    let mut numbers =
        NumberReader { rest: bytes.get(HISTOGRAM_HEADER..).unwrap_or_default(), arch };
    let cut_short = || Error::Cut(bytes.len());
    let code = numbers.word().ok_or_else(cut_short)?..numbers.word().ok_or_else(cut_short)?;
    let buckets = numbers.take(4).ok_or_else(cut_short)?;
    let rate = numbers.take(4).ok_or_else(cut_short)?;
    let _unit = numbers.take(16).ok_or_else(cut_short)?;
    let size = code.end.checked_sub(code.start).filter(|&size| size / 4 == buckets && rate > 0);
    let size = size.ok_or(Error::Damaged("its histogram does not fit its range of code"))?;
    let counts = (0..buckets).map_while(|bucket| {
        Some(Bucket { address: code.start + 4 * bucket, count: numbers.take(2)? })
    });
    let samples: Vec<_> = counts.filter(|bucket| bucket.count > 0).collect();
    if samples.iter().map(|bucket| bucket.count).sum::<u64>() > MAX_SAMPLES {
        return Err(Error::Damaged("it has more than 60 million samples"));
    }
    let stated = numbers.take(4).and_then(|_tag| numbers.take(4));
    let word = u64::from(arch.word_size());
    let table = numbers.rest.len() as u64;
    let place = |offset: u64| code.start.wrapping_add(offset);
    let arcs = (0..stated.unwrap_or(0)).map_while(|_| {
        Some(CallArc {
            from: Some(numbers.word()?).filter(|&from| from != 0).map(place),
            to: place(numbers.word()?),
            count: numbers.take(4)?,
        })
    });
    let arcs: Vec<_> = arcs.collect();
    let whole_table =
        |density: u64| (size * density / 100).clamp(50, 1 << 20) * 2 * word * (2 * word + 4);
    let cut = match stated {
        None => Some("samples may be missing, and all calls are"),
        Some(stated) if (arcs.len() as u64) < stated => Some("some calls are missing"),
        Some(_) if !DENSITIES.map(whole_table).contains(&table) => {
            Some("only unused room is missing")
        }
        Some(_) => None,
    };
    Ok(Profile { code, rate, samples, arcs, cut })
}

/// Converts the profile of `library` into a recording, and finishes `writer`. The caller has
/// already read `start` from `file`, which may be a pipe.
pub fn import(start: &[u8], file: File, library: &Path, writer: Writer) -> Result<(), Error> {
    let library = library.canonicalize().unwrap_or(library.into());
    let found = Finder::new(DebugSearch::default(), false).find(
        &library,
        &Identity::Unknown,
        std::iter::empty(),
    );
    let module = found.map_err(Error::Library)?;
    let written = file.metadata()?.modified()?;
    let bytes = read_at_most(MAX_FILE_BYTES, start, file)?.ok_or(Error::TooLarge)?;
    let profile = parse(&bytes, module.binary.arch())?;
    let names = name_callees(&profile, &module)
        .map_err(|cause| Error::OtherBuild { library: library.clone(), cause })?;

    let mut converter = Converter::new(writer, module.binary.arch(), KernelSymbols::OtherKernel);
    let (writer, modules) = converter.writer_and_modules();
    let weight = 1_000_000_000 / profile.rate;
    let thread = Thread::default();
    let machine = module.binary.arch().machine_name().into();
    writer.describe(&Info {
        machine,
        sample_period: Some(weight),
        counts_calls: true,
        ..Info::default()
    });
    if let Some(loss) = profile.cut {
        writer.warn(Diagnostic::new(
            format!("the profile is cut short at byte {}: {loss}", bytes.len()),
            "copy it again",
        ));
    }
    if library.metadata()?.modified()? > written {
        let message = "the library is newer than its profile, and may be another build";
        writer.warn(Diagnostic::new(message, "name the one that ran with --binary"));
    }
    writer.warn(Diagnostic::new(
        "LD_PROFILE counts only calls through a PLT, and names no caller outside the library",
        format!(
            "`tracewright record --count {}` sees them all",
            library.file_name().unwrap_or_default().display()
        ),
    ));
    let module = modules.of_file(writer, &module, &library);
    let mut frame_at = |writer: &mut Writer, address, is_return_address| {
        modules.frame(writer, Frame::new(module, address, is_return_address))
    };
    for &Bucket { address, count } in &profile.samples {
        let frame = frame_at(writer, address, false);
        let stack = writer.intern_stack(StackId::empty(StackEnd::NotRecorded), frame);
        (0..count).for_each(|_| {
            writer.record(&Record {
                time: 0,
                thread,
                body: Body::Sample { stack, weight, counted: None },
            })
        });
    }
    for (&CallArc { from, to, count }, name) in profile.arcs.iter().zip(names) {
        let fields = vec![EventType::pair_field()];
        let module_name = library.file_name().map(|it| it.to_string_lossy().into());
        let described = EventType {
            name,
            kind: EventKind::Entry,
            level: Level::DEBUG,
            module: module_name,
            fields,
            result: None,
        };
        let pair = Pair {
            function: writer.add_event_type(&described),
            entry: frame_at(writer, to, false),
            caller: from.map(|from| frame_at(writer, from, true)),
        };
        let pair = writer.intern_pair(pair);
        writer.record(&Record { time: 0, thread, body: Body::Calls { pair, count } });
    }
    Ok(converter.finish(None).finish(&Ending { time: 0, source_was_cut: profile.cut.is_some() })?)
}

/// Returns the name of the function that each arc calls. An error says what shows the library to be
/// another build.
fn name_callees(profile: &Profile, module: &Arc<ModuleFile>) -> Result<Vec<String>, String> {
    let binary = &module.binary;
    let code = module.binary.code_extent();
    let in_pages =
        |size: u64| code.start / size * size..code.end.div_ceil(size).saturating_mul(size);
    if ![4 << 10, 16 << 10, 64 << 10].map(in_pages).contains(&profile.code) {
        return Err(format!(
            "it covers {:#x?}, and that file's code is at {code:#x?}",
            profile.code
        ));
    }
    let symbols = binary.code_symbols(&module.search);
    let unnamed = binary.eh_frame_ranges();
    let name = |&CallArc { to, .. }: &CallArc| {
        let symbol = symbols
            .get(symbols.partition_point(|it| it.address < to))
            .filter(|it| it.address == to);
        let synthetic = || {
            unnamed
                .iter()
                .any(|it| it.start == to)
                .then(|| format!("{}+{to:#x}", binary.soname().unwrap_or_default()))
        };
        symbol
            .map(|it| it.name().to_owned())
            .or_else(synthetic)
            .ok_or(format!("it has calls to {to:#x}, where no function starts"))
    };
    profile.arcs.iter().map(name).collect()
}
