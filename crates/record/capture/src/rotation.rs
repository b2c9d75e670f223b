//! Splits a long recording into files. The one being written keeps the recording's name, and those
//! before it are numbered.

use crate::clock;
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tracewright_privacy::{Draft, Folder};
use tracewright_recording::{Info, Writer};

/// When one file of a rotation ends and the next begins.
#[derive(Clone, Copy)]
pub enum RotationLimit {
    /// Once the file's records take this many bytes.
    Bytes(u64),
    /// Once the file covers this much time.
    Time(Duration),
}

/// The settings and the progress of a recording that is split into files.
pub struct Rotation {
    every: RotationLimit,
    /// How many files to keep, counting the one being written. `None` keeps all.
    keep: Option<u32>,
    /// The finished files that are still kept, oldest first.
    pub earlier: VecDeque<PathBuf>,
    last_number: Option<u64>,
}

impl Rotation {
    /// `keep` is how many files to keep, counting the one being written. `None` keeps all.
    pub fn new(every: RotationLimit, keep: Option<u32>) -> Self {
        Self { every, keep, earlier: VecDeque::new(), last_number: None }
    }

    /// Returns whether a file has been finished and another begun.
    pub fn has_rotated(&self) -> bool {
        self.last_number.is_some()
    }

    pub(crate) fn is_due(&self, info: &Info, writer: &Writer) -> bool {
        match self.every {
            RotationLimit::Bytes(size) => writer.stored_records() >= size,
            RotationLimit::Time(length) => clock::now() >= clock::after(info.start, length),
        }
    }

    /// Finishes the current file, numbers it, and starts the next, which `info` describes.
    pub(crate) fn rotate(
        &mut self,
        path: &Path,
        info: &Info,
        writer: &mut Writer,
    ) -> io::Result<()> {
        let whole = std::path::absolute(path)?;
        let folder = Folder::at(&whole.with_file_name(""))?;
        let name = whole.file_name().unwrap_or_default();
        let (draft, file) = Draft::new(&folder, name)?;
        let after = self.last_number.unwrap_or_else(|| highest_number(&folder, path));
        writer.rotate(file, info)?;
        self.last_number = Some(after);
        // The user may have moved the finished file away already.
        if let Ok((number, numbered)) = folder.rename_to_numbered(name, name, after) {
            self.last_number = Some(number);
            self.earlier.push_back(path.with_file_name(numbered));
        }
        draft.publish()?;
        let surplus =
            (self.earlier.len() + 1).saturating_sub(self.keep.map_or(usize::MAX, |it| it as usize));
        self.earlier
            .drain(..surplus)
            .for_each(|oldest| drop(folder.remove(oldest.file_name().unwrap_or_default())));
        Ok(())
    }
}

/// Files of an earlier run are left alone, and ours come after them.
fn highest_number(folder: &Folder, path: &Path) -> u64 {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let numbers = folder.names().into_iter().flatten().filter_map(|name| {
        name.to_str()?
            .strip_prefix(&*stem)?
            .strip_prefix('-')?
            .strip_suffix(".twr")?
            .parse::<u32>()
            .ok()
    });
    numbers.max().unwrap_or(0).into()
}
