//! Folders that are made once, and kept with the other tools.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use tracewright_testkit::tools_dir;

/// Returns a cached folder, and calls `make` to fill it if it is missing. Each `cache_key` has a
/// folder of its own. Several runs may ask at once.
pub fn folder(
    group: &str,
    name: &str,
    cache_key: impl Hash,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    cache_key.hash(&mut hasher);
    let parent = tools_dir().join(group);
    fs::create_dir_all(&parent)?;
    let stem = format!("{name}-{:08x}", hasher.finish() as u32);
    let parent = parent.canonicalize()?;
    let folder = parent.join(&stem);
    let stamp = parent.join(format!("{stem}.made"));

    let lock = File::create(parent.join(format!("{stem}.lock")))?;
    lock.lock()?;
    if !(stamp.exists() && folder.exists()) {
        eprintln!("Making {}", folder.display());
        fs::remove_file(&stamp).ok();
        recreate(&folder)?;
        make(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        File::create(stamp)?;
    }
    Ok(folder)
}

/// Creates an empty folder, in place of any that is there.
pub fn recreate(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}
