//! Finds the traces below a folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use tracewright_sort::SharedSort;

const MAX_FOLDER_DEPTH: usize = 32;

pub struct Folder {
    pub metadata: PathBuf,
    pub streams: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Search {
    /// The traces in the order of their paths. For a rotated session that is their order in time.
    pub found: Vec<Folder>,
    pub problems: Vec<String>,
}

impl Search {
    pub fn below(directory: &Path) -> Self {
        let mut search = Self::default();
        search.visit(directory, 0);
        search
    }

    fn visit(&mut self, directory: &Path, depth: usize) {
        let paths = match list(directory) {
            Ok(_) if depth > MAX_FOLDER_DEPTH => {
                Err(io::Error::other(format!("it is nested more than {MAX_FOLDER_DEPTH} deep")))
            }
            listed => listed,
        };
        let paths = match paths {
            Ok(paths) => paths,
            Err(cause) => return self.problems.push(format!("{}: {cause}", directory.display())),
        };
        let metadata = directory.join("metadata");
        // Links to folders are not followed, as they may form a loop.
        for inner in paths.iter().filter(|path| path.is_dir() && !path.is_symlink()) {
            self.visit(inner, depth + 1);
        }
        if metadata.is_file() {
            let streams = paths.into_iter().filter(|path| path.is_file() && *path != metadata);
            self.found.push(Folder { streams: streams.collect(), metadata });
        }
    }
}

fn list(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.shared_sort();
    Ok(paths)
}
