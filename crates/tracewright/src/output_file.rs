//! A file that takes its name only once there is something in it worth having.

use crate::failure::Failure;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tracewright_privacy::Destination;

pub fn check_is_apart(output: Option<&Path>, recording: &Path) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    match output.filter(|path| identity(path).is_some_and(|it| Some(it) == identity(recording))) {
        Some(path) => Err(Failure::cannot("write", path, "it is the recording that is being read")),
        None => Ok(()),
    }
}

pub struct OutputFile {
    path: PathBuf,
    destination: Destination,
}

impl OutputFile {
    /// The file is private to its user: a recording holds command lines and addresses.
    pub fn create(path: &Path) -> Result<(Self, File), Failure> {
        let (destination, file) =
            Destination::open(path).map_err(|cause| Failure::cannot("write", path, cause))?;
        Ok((Self { path: path.into(), destination }, file))
    }

    pub fn is_regular(&self) -> bool {
        matches!(self.destination, Destination::Draft(_))
    }

    /// Gives the file its name. One that had the name before is kept, with `.old` added.
    pub fn publish(self) -> Result<(), Failure> {
        let Destination::Draft(draft) = self.destination else { return Ok(()) };
        let old = self.path.with_added_extension("old");
        draft.set_aside(".old").map_err(|cause| Failure::cannot("write", &old, cause))?;
        draft.publish().map_err(|cause| Failure::cannot("write", &self.path, cause))
    }
}

/// To standard output if there is no path.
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
        Some(path) => tracewright_privacy::create(path)
            .and_then(|file| write_all(Box::new(file)))
            .map_err(|cause| Failure::cannot("write", path, cause)),
    }
}
