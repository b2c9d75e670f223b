//! Puts the agent where the loader can find it.
//!
//! The files outlast the recorder, since a child that execs later would otherwise print a loader
//! error. For the same reason any user may read them, though only their owner may change them.

use crate::Error;
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;
use std::env;
use std::ffi::OsString;
use std::fs::Permissions;
use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tracewright_privacy::{Draft, Folder, ROOTS_CACHE};

/// So that all the paths fit in the channel's header.
const LONGEST_FOLDER: usize = 400;

/// In the order of preloading.
pub struct Files(Vec<PathBuf>);

impl Files {
    pub fn agent(&self) -> &Path {
        &self.0[tracewright_agent::AGENT]
    }

    pub fn preloads(&self) -> OsString {
        env::join_paths(&self.0).expect("a folder with a colon is refused")
    }
}

/// Takes each file's name and contents.
pub fn install(files: &[(&str, &[u8])]) -> Result<Files, Error> {
    let user = geteuid();
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folders = [
        user.is_root().then(|| ROOTS_CACHE.into()),
        cache.map(|cache| cache.join("tracewright")),
        Some(env::temp_dir().join(format!("tracewright-{}", user.as_raw()))),
    ];
    let mut causes = Vec::new();
    for folder in folders.into_iter().flatten() {
        match install_in(&folder, files) {
            Ok(files) => return Ok(files),
            Err(cause) => causes.push(format!("{}: {cause}", folder.display())),
        }
    }
    Err(Error::refused(
        format!("there is nowhere to put the agent ({})", causes.join("; ")),
        "set XDG_CACHE_HOME to a folder of yours from which code may be run",
    ))
}

fn install_in(folder: &Path, files: &[(&str, &[u8])]) -> io::Result<Files> {
    if folder.is_relative()
        || folder.to_string_lossy().contains([' ', ':', '$', '='])
        || folder.as_os_str().len() > LONGEST_FOLDER
    {
        return Err(io::Error::other("LD_PRELOAD cannot hold that path"));
    }
    let opened = Folder::make_own(folder, 0o755)?;
    if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let paths = files
        .iter()
        .map(|(name, contents)| put(&opened, name, contents).map(|name| folder.join(name)));
    paths.collect::<io::Result<_>>().map(Files)
}

/// Gives the file's name in the folder.
fn put(folder: &Folder, name: &str, contents: &[u8]) -> io::Result<String> {
    let hash = rustc_hash::FxBuildHasher.hash_one(contents);
    let name = format!("tracewright-{name}-{hash:016x}.so");
    let mut found = Vec::new();
    let read = folder.open_own(&name).and_then(|mut file| file.read_to_end(&mut found));
    if read.is_err() || found != contents {
        let (draft, mut file) = Draft::new(folder, &name)?;
        file.write_all(contents)?;
        file.set_permissions(Permissions::from_mode(0o644))?;
        draft.publish()?;
    }
    Ok(name)
}
