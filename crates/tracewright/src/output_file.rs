//! A file that takes its name only once there is something in it worth having.

use crate::failure::Failure;
use crate::terminal::notices;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tracewright_privacy::{Destination, Draft};

/// Fails if the output is the same file as the recording that is being read.
pub fn check_is_apart(output: Option<&Path>, recording: &Path) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    match output.filter(|path| identity(path).is_some_and(|it| Some(it) == identity(recording))) {
        Some(path) => Err(Failure::cannot("write", path, "it is the recording that is being read")),
        None => Ok(()),
    }
}

/// Whether the path stands for standard output.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// The file, pipe or device that a recording is written to.
pub struct OutputFile {
    /// Its path, with any links followed.
    pub path: PathBuf,
    /// The file before it has its name. `None` once it is published, and for a device or a pipe.
    draft: Option<Draft>,
    /// Whether it is a regular file, which can be read back.
    pub is_regular: bool,
    /// Holds the file's lock, by which other recorders know to leave the name alone.
    _file: File,
}

impl OutputFile {
    /// Creates the file. It is private to its user, since a recording holds command lines and
    /// addresses.
    pub fn create(path: &Path) -> Result<(Self, File), Failure> {
        let unwritable = |cause| Failure::cannot("write", path, cause);
        let (destination, file) = match is_dash(path) {
            true => (Destination::InPlace, take_standard_output().map_err(unwritable)?),
            false => Destination::open(path).map_err(unwritable)?,
        };
        let draft = if let Destination::Draft(draft) = destination { Some(draft) } else { None };
        let followed = draft.as_ref().filter(|_| path.is_symlink()).map(Draft::path);
        let output = Self {
            path: followed.unwrap_or_else(|| path.into()),
            is_regular: draft.is_some(),
            draft,
            _file: file.try_clone().map_err(unwritable)?,
        };
        Ok((output, file))
    }

    /// Gives the file its name, or another if a recorder is writing to that. A file that had the name
    /// before is kept, with `.old` added.
    pub fn publish(&mut self) -> Result<(), Failure> {
        let Some(draft) = self.draft.take() else { return Ok(()) };
        let name = draft.publish_beside_others();
        let name = name.map_err(|cause| Failure::cannot("write", &self.path, cause))?;
        if Some(&*name) != self.path.file_name() {
            let wanted = self.path.clone();
            self.path.set_file_name(name);
            notices::warning(&format!(
                "another recorder is writing {}, so this recording is {}",
                wanted.display(),
                self.path.display()
            ));
        }
        Ok(())
    }
}

/// Takes standard output for the recording. What a launched program prints goes to standard error
/// from now on.
fn take_standard_output() -> io::Result<File> {
    if io::stdout().is_terminal() {
        return Err(io::Error::other("a recording is not text, and this is a terminal"));
    }
    let file = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(file.into())
}

/// Writes a file, or standard output if there is no path. If that fails, a file that had the name
/// is kept.
pub fn write_to<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<T>,
) -> Result<T, Failure> {
    let write_all = |out: Box<dyn Write>| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|result| out.flush().map(|()| result))
    };
    match path {
        None => Ok(write_all(Box::new(io::stdout().lock()))?),
        Some(path) => Destination::open(path)
            .and_then(|(destination, file)| {
                let result = write_all(Box::new(file))?;
                destination.publish().map(|()| result)
            })
            .map_err(|cause| Failure::cannot("write", path, cause)),
    }
}
