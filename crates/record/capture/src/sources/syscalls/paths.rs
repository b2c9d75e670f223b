//! Makes the paths in system calls absolute.

use std::path::{Component, Path, PathBuf};

/// Joins `path` to the folder that it starts from, if that is known, and takes out `.` and `..`.
pub fn resolve(folder: Option<&str>, path: &str) -> String {
    let joined = Path::new(folder.unwrap_or_default()).join(path);
    if joined.is_relative() {
        return joined.to_string_lossy().into_owned();
    }
    let mut plain = PathBuf::new();
    for component in joined.components() {
        if component == Component::ParentDir {
            // The folder above a link is the one above its target.
            let target = plain.is_symlink().then(|| plain.canonicalize().ok()).flatten();
            plain = target.unwrap_or(plain);
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_with_a_known_start_is_made_plain() {
        assert_eq!(resolve(Some("/no/such"), "./a//../b/"), "/no/such/b");
        assert_eq!(resolve(Some("/no/such"), "/../etc"), "/etc");
        assert_eq!(resolve(None, "../a"), "../a");
    }
}
