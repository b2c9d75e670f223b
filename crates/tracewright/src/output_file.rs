//! A file that takes its name only once there is something in it worth having.

use crate::failure::Failure;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub fn check_is_apart(output: Option<&Path>, recording: &Path) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    match output.filter(|path| identity(path).is_some_and(|it| Some(it) == identity(recording))) {
        Some(path) => Err(Failure::cannot("write", path, "it is the recording that is being read")),
        None => Ok(()),
    }
}

pub struct OutputFile {
    path: PathBuf,
    /// None for a device or a pipe, which is written in place.
    draft: Option<TempPath>,
}

impl OutputFile {
    /// The file is private to its user: a recording holds command lines and addresses.
    pub fn create(path: &Path) -> Result<(Self, File), Failure> {
        let unwritable = |cause| Failure::cannot("write", path, cause);
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            let file = File::options().write(true).open(path).map_err(unwritable)?;
            return Ok((Self { path: path.into(), draft: None }, file));
        }
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
        let draft = tempfile::Builder::new().prefix(".tracewright-").tempfile_in(folder);
        // The library's message names the draft, which means nothing to the user.
        let (file, draft) = draft.map_err(|cause| unwritable(cause.kind().into()))?.into_parts();
        Ok((Self { path: path.into(), draft: Some(draft) }, file))
    }

    pub fn is_regular(&self) -> bool {
        self.draft.is_some()
    }

    /// Gives the file its name. One that had the name before is kept, with `.old` added.
    pub fn publish(self) -> Result<(), Failure> {
        let Some(draft) = self.draft else { return Ok(()) };
        if self.path.exists() {
            let old = self.path.with_added_extension("old");
            fs::rename(&self.path, &old).map_err(|cause| Failure::cannot("write", &old, cause))?;
        }
        draft.persist(&self.path).map_err(|cause| Failure::cannot("write", &self.path, cause.error))
    }
}
