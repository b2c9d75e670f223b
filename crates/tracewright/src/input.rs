//! Opens whatever a reading command is given as a recording, converting it if need be.

use crate::failure::Failure;
use crate::terminal::{progress, text};
use crate::{library_folders, symbols};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tracewright_binary::DebugSearch;
use tracewright_diagnostic::Diagnostic;
use tracewright_formats::ctf::CtfReader;
use tracewright_formats::{ld_profile, perf_data};
use tracewright_ingest::{ResymbolizeScope, better_names};
use tracewright_recording::{FrameId, MAGIC, Name, Recording, Writer};

/// The recording that commands write and read when no file is named.
pub const DEFAULT_FILE: &str = "trace.twr";

#[derive(clap::Args)]
pub struct Input {
    /// A recording, a perf.data, an LD_PROFILE file or an LTTng trace's folder, or - for standard input [default: trace.twr]
    pub file: Option<PathBuf>,
    /// The same as FILE, as perf spells it
    #[arg(short, long, value_name = "FILE", conflicts_with = "file", hide = true)]
    input: Option<PathBuf>,
    #[command(flatten)]
    library: Library,
    #[command(flatten)]
    frames: FrameChoice,
}

#[derive(Clone, Copy, clap::Args)]
pub struct FrameChoice {
    /// Also show the interpreter's own frames in stacks that have Python's
    #[arg(long)]
    interpreter_frames: bool,
}

impl FrameChoice {
    /// Applies it to the stacks that a recording has, and to those that it will get.
    pub fn apply(self, recording: &mut Recording) {
        if self.interpreter_frames {
            recording.definitions.stacks.show_interpreters_frames();
        }
    }
}

#[derive(Default, clap::Args)]
pub struct Library {
    /// The library that an LD_PROFILE file is about [default: found by the file's name]
    #[arg(long, value_name = "ELF")]
    binary: Option<PathBuf>,
    /// Look for binaries and debug files under this folder, which stands for another machine's /
    #[arg(long, value_name = "DIR", value_parser = folder)]
    sysroot: Option<PathBuf>,
}

/// Parses a flag's value as a folder that exists.
pub fn folder(text: &str) -> io::Result<PathBuf> {
    let path = Path::new(text).canonicalize()?;
    if path.is_dir() { Ok(path) } else { Err(io::ErrorKind::NotADirectory.into()) }
}

static SYSROOT: OnceLock<PathBuf> = OnceLock::new();

/// The `--sysroot` that the input was opened with, for views that read files.
pub fn sysroot() -> Option<&'static Path> {
    SYSROOT.get().map(PathBuf::as_path)
}

impl Library {
    /// Finds the library that an LD_PROFILE file is about. The loader names the file after the
    /// library's soname.
    fn of(&self, profile: &Path) -> Result<PathBuf, Failure> {
        let soname = profile.file_stem().unwrap_or_default();
        let near = [profile.parent().unwrap_or(profile).into(), ".".into()];
        let search = DebugSearch::within(self.sysroot.as_deref());
        let usual =
            library_folders::usual().into_iter().filter_map(|it| search.places_of(&it).next());
        let mut places = near.into_iter().chain(usual).map(|it: PathBuf| it.join(soname));
        self.binary
            .clone()
            .or_else(|| places.find(|place| place.is_file() && place != profile))
            .ok_or_else(|| {
                let cause = format!("its library, {}, was not found", soname.display());
                Failure::cannot("read", profile, cause).advise("name it with --binary")
            })
    }
}

impl Input {
    pub fn path(&self) -> &Path {
        self.file.as_deref().or(self.input.as_deref()).unwrap_or(DEFAULT_FILE.as_ref())
    }

    /// Opens the input as a recording.
    pub fn open(&self) -> Result<Recording, Failure> {
        self.open_another(self.path())
    }

    /// Opens another file, with the same `--binary` and `--sysroot`.
    pub fn open_another(&self, path: &Path) -> Result<Recording, Failure> {
        let mut recording = open_with(path, &self.library)?;
        self.frames.apply(&mut recording);
        recording.on_progress = progress::of_passes(format!("reading {}", path.display()));
        Ok(recording)
    }

    /// What to call the recording in a heading: its command, or else its path.
    pub fn title(&self, recording: &Recording) -> String {
        match recording.info.command.as_slice() {
            [] => self.path().display().to_string(),
            command => text::command_line(command),
        }
    }
}

/// Opens a file as a recording, with no `--binary` or `--sysroot`.
pub fn open(path: &Path) -> Result<Recording, Failure> {
    open_with(path, &Library::default())
}

fn open_with(path: &Path, library: &Library) -> Result<Recording, Failure> {
    let source = Source::open(path, library)?;
    let renaming = source.renaming();
    let file = match source {
        Source { contents: Contents::Recording(file), .. } if path.is_file() => file,
        source => {
            let scratch = std::env::temp_dir();
            let unwritable = |cause| Failure::cannot("write a file in", &scratch, cause);
            let converted = tempfile::tempfile().map_err(unwritable)?;
            source.convert(converted.try_clone().map_err(unwritable)?)?;
            converted
        }
    };
    let mut recording =
        Recording::open(file).map_err(|cause| Failure::cannot("read", path, cause))?;
    let renamed = find_names(&mut recording, renaming);
    recording.rename(&renamed);
    Ok(recording)
}

fn find_names(recording: &mut Recording, renaming: ResymbolizeScope) -> Vec<(FrameId, Vec<Name>)> {
    let search = symbols::downloading_search();
    progress::during("reading debug files", || None, || better_names(recording, &search, renaming))
}

/// Opens a recording that we have just written, and keeps in it any better names that are found.
pub fn complete(path: &Path, renaming: ResymbolizeScope) -> Result<Recording, Failure> {
    let unreadable = |cause: &dyn std::fmt::Display| Failure::cannot("read", path, cause);
    // Some file systems give every file to one user.
    let file = tracewright_privacy::open_own(path).or_else(|_| tracewright_privacy::open(path));
    let file = file.map_err(|cause| unreadable(&cause))?;
    let mut recording = Recording::open(file).map_err(|cause| unreadable(&cause))?;
    let renamed = find_names(&mut recording, renaming);
    if let Err(cause) = recording.store_names(&renamed) {
        let message = format!("cannot add names to {}: {cause}", path.display());
        recording.warnings.push(Diagnostic::new(message, "read it where the debug files are"));
    }
    recording.rename(&renamed);
    Ok(recording)
}

/// Opens a probe script. A script can run commands, so root takes none that another user could have
/// written.
pub fn open_script(path: &Path) -> Result<File, Failure> {
    let unreadable = |cause| Failure::cannot("read", path, cause);
    let file = tracewright_privacy::open(path).map_err(unreadable)?;
    let found = file.metadata().map_err(unreadable)?;
    if tracewright_privacy::is_root() && found.is_file() {
        tracewright_privacy::check_author(&found, &[]).map_err(|cause| {
            Failure::cannot("run", path, cause)
                .advise("a script can run commands as root; read it, and run a copy of your own")
        })?;
    }
    Ok(file)
}

/// An opened input, whose format is known.
pub struct Source<'a> {
    path: &'a Path,
    contents: Contents,
}

/// The formats that can be read. Each file has been read past its first eight bytes, which are
/// kept.
enum Contents {
    Recording(File),
    PerfData([u8; 8], File),
    Ctf(CtfReader),
    /// The path is that of the library that was profiled.
    LdProfile([u8; 8], File, PathBuf),
}

impl<'a> Source<'a> {
    /// Opens a file or a folder, and tells its format from its first bytes.
    pub fn open(path: &'a Path, library: &Library) -> Result<Self, Failure> {
        if let Some(folder) = &library.sysroot {
            SYSROOT.get_or_init(|| folder.clone());
        }
        let inner = perf_data::file_in_folder(path);
        if path.is_dir() && inner.is_none() {
            tracewright_privacy::open(path)
                .map_err(|cause| Failure::cannot("read", path, cause))?;
            let reader =
                CtfReader::open(path).map_err(|cause| Failure::cannot("read", path, cause));
            return Ok(Self { path, contents: Contents::Ctf(reader?) });
        }
        let opened = match path.to_str() {
            Some("-") => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            _ => tracewright_privacy::open(inner.as_deref().unwrap_or(path)),
        };
        let file = opened.map_err(|cause| {
            let failure = Failure::cannot("read", path, &cause);
            match cause.kind() {
                io::ErrorKind::NotFound if path == Path::new(DEFAULT_FILE) => {
                    failure.advise("make one with `tracewright record -- COMMAND`, or name a file")
                }
                _ => failure,
            }
        })?;
        let mut start = Vec::new();
        (&file)
            .take(8)
            .read_to_end(&mut start)
            .map_err(|cause| Failure::cannot("read", path, cause))?;
        match <[u8; 8]>::try_from(start.as_slice()) {
            Ok(MAGIC) => Ok(Self { path, contents: Contents::Recording(file) }),
            Ok(magic) if perf_data::recognises(&magic) => {
                Ok(Self { path, contents: Contents::PerfData(magic, file) })
            }
            Ok(magic) if ld_profile::recognises(&magic) => {
                Ok(Self { path, contents: Contents::LdProfile(magic, file, library.of(path)?) })
            }
            Ok(_) if start.starts_with(b"gmon") => Err(Failure::cannot(
                "read",
                path,
                "it is a gmon.out from -pg, not an LD_PROFILE file",
            )
            .advise("`tracewright record --count 'PROGRAM:*'` gives the same counts")),
            _ if start.is_empty() => Err(Failure::cannot("read", path, "it is empty")),
            _ if start.starts_with(b"\x7fELF") => {
                Err(Failure::cannot("read", path, "it is an ELF file, not a recording")
                    .advise("to profile a program, run `tracewright record -- COMMAND`"))
            }
            _ if MAGIC.starts_with(&start) || start.starts_with(b"gmon") => {
                Err(Failure::cannot("read", path, "it is cut short"))
            }
            _ => Err(Failure::cannot(
                "read",
                path,
                "it is neither a recording, a perf.data nor an LD_PROFILE file",
            )),
        }
    }

    /// Which frames to name again after the conversion. Converting another tool's file already
    /// names them as well as they can be.
    pub fn renaming(&self) -> ResymbolizeScope {
        match self.contents {
            Contents::Recording(_) => symbols::renaming(),
            _ => ResymbolizeScope::None,
        }
    }

    /// Writes the input to `out` as a recording, and shows its progress.
    pub fn convert(self, out: File) -> Result<(), Failure> {
        // A second handle shares the first one's place in the file.
        let handle = match &self.contents {
            Contents::Recording(file) | Contents::PerfData(_, file) => file.try_clone().ok(),
            Contents::Ctf(_) | Contents::LdProfile(..) => None,
        };
        let part = || {
            let mut file = handle.as_ref()?;
            Some(file.stream_position().ok()? as f64 / file.metadata().ok()?.len().max(1) as f64)
        };
        progress::during(&format!("converting {}", self.path.display()), part, || {
            self.write_recording(out)
        })
    }

    fn write_recording(self, mut out: File) -> Result<(), Failure> {
        let converted = match self.contents {
            Contents::Recording(mut file) => {
                let copied = out.write_all(&MAGIC).and_then(|()| io::copy(&mut file, &mut out));
                copied.map(drop).map_err(Into::into)
            }
            Contents::PerfData(magic, file) => {
                let writer = Writer::new(out).map_err(Into::into);
                let path = perf_data::file_in_folder(self.path).unwrap_or(self.path.into());
                writer.and_then(|writer| perf_data::import(&magic, file, &path, sysroot(), writer))
            }
            Contents::LdProfile(magic, file, library) => {
                let writer = Writer::new(out).map_err(Into::into);
                let converted =
                    writer.and_then(|writer| ld_profile::import(&magic, file, &library, writer));
                return converted.map_err(|cause| Failure::cannot("convert", self.path, cause));
            }
            Contents::Ctf(reader) => {
                Writer::new(out).and_then(|writer| reader.convert(writer)).map_err(Into::into)
            }
        };
        converted.map_err(|cause| Failure::cannot("convert", self.path, cause))
    }
}
