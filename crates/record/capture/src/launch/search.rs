//! Finds the program that a command names.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Looks a program up in PATH. Returns `None` if it is not there, or if `name` is to be used as it
/// is: it has a folder, or is a file in the current one.
pub fn find_on_path(name: &Path) -> Option<PathBuf> {
    if name.components().count() != 1 || name.is_file() {
        return None;
    }
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}
