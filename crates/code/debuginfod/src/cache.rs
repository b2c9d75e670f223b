//! The cache that gdb and elfutils also use: `BUILD-ID/debuginfo` and `BUILD-ID/executable`, where
//! an empty file says that no server had it.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tracewright_binary::{Artifact, Binary, BuildId};
use tracewright_privacy::{Draft, Folder};

/// A file in the cache that holds a number of seconds, and the default for when it is missing.
type Setting = (&'static str, u64);
const MISS_LIFETIME: Setting = ("cache_miss_s", 600);
const CLEANING_INTERVAL: Setting = ("cache_clean_interval_s", 86_400);
const UNUSED_LIFETIME: Setting = ("max_unused_age_s", 604_800);

pub struct Cache(Folder);

pub enum Lookup {
    Found(Box<Binary>),
    RecentMiss,
    Unknown,
}

/// The artifact's name, as both the protocol and the cache spell it.
pub fn name_of(artifact: Artifact) -> &'static str {
    match artifact {
        Artifact::DebugFile => "debuginfo",
        Artifact::Executable => "executable",
    }
}

fn standard_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = env::home_dir();
    let old = home.as_ref().map(|home| home.join(".debuginfod_client_cache"));
    let caches = variable("XDG_CACHE_HOME").or(home.map(|home| home.join(".cache")));
    variable("DEBUGINFOD_CACHE_PATH")
        .or(old.filter(|old| old.is_dir()))
        .or(caches.map(|caches| caches.join("debuginfod_client")))
}

impl Cache {
    /// Opens the cache. If the standard folder is unusable, this falls back on a temporary one, and
    /// also returns a note that says why.
    pub fn open() -> Result<(Self, Option<String>), String> {
        let open = |path: &Path| {
            let folder = Folder::make_own(path, 0o700);
            folder.map(Self).map_err(|cause| format!("{}: {cause}", path.display()))
        };
        let cause = match standard_folder().ok_or("HOME is not set".into()).and_then(|it| open(&it))
        {
            Ok(cache) => return Ok((cache, None)),
            Err(cause) => cause,
        };
        let user = rustix::process::geteuid().as_raw();
        let spare = env::temp_dir().join(format!("tracewright-debuginfod-{user}"));
        let cache = open(&spare).map_err(|second| format!("{cause}; {second}"))?;
        Ok((cache, Some(format!("downloads are kept in {}, not {cause}", spare.display()))))
    }

    fn folder_of(&self, id: &BuildId) -> PathBuf {
        self.0.path().join(id.to_string())
    }

    /// Looks for a file in the cache. An entry that is damaged, or from another build, is ignored.
    pub fn look_up(&self, artifact: Artifact, id: &BuildId) -> Lookup {
        let folder = self.folder_of(id);
        let name = name_of(artifact);
        let Ok(file) = Folder::at(&folder).and_then(|folder| folder.open_own(name)) else {
            return Lookup::Unknown;
        };
        if let Some(miss) = file.metadata().ok().filter(|found| found.len() == 0) {
            let is_recent = age(miss.modified()) < self.setting(MISS_LIFETIME);
            return if is_recent { Lookup::RecentMiss } else { Lookup::Unknown };
        }
        match Binary::from_file(file, &folder.join(name)) {
            Ok(binary) if binary.build_id() == Some(id) => Lookup::Found(binary.into()),
            _ => Lookup::Unknown,
        }
    }

    /// Creates the draft of an entry, and also returns the path that the entry will have.
    pub fn draft(&self, artifact: Artifact, id: &BuildId) -> io::Result<(Draft, File, PathBuf)> {
        let folder = Folder::make_own(&self.folder_of(id), 0o700)?;
        let (draft, file) = Draft::new(&folder, name_of(artifact))?;
        Ok((draft, file, folder.path().join(name_of(artifact))))
    }

    fn setting(&self, (name, default): Setting) -> Duration {
        let mut text = String::new();
        let read = self.0.open(name).and_then(|file| file.take(32).read_to_string(&mut text));
        Duration::from_secs(read.ok().and_then(|_| text.trim().parse().ok()).unwrap_or(default))
    }

    /// Removes what has long been unused. The interval's file has the time of the last cleaning.
    pub fn clean_if_due(&self) -> io::Result<()> {
        let (name, default) = CLEANING_INTERVAL;
        let Ok(stamp) = self.0.open(name) else {
            return writeln!(self.0.create_new(name)?, "{default}");
        };
        if age(stamp.metadata()?.modified()) < self.setting(CLEANING_INTERVAL) {
            return Ok(());
        }
        stamp.set_modified(SystemTime::now())?;
        let life = self.setting(UNUSED_LIFETIME);
        let is_build_id = |name: &str| name.bytes().all(|digit| digit.is_ascii_hexdigit());
        for id in self.0.names()?.iter().filter(|name| name.to_str().is_some_and(is_build_id)) {
            let Ok(folder) = Folder::at(&self.0.path().join(id)) else { continue };
            // The cache may have been put in a folder that also holds other things.
            for name in folder.names()?.iter().filter(|name| name.to_str().is_some_and(is_ours)) {
                let found = folder.open(name).and_then(|file| file.metadata());
                if found.is_ok_and(|found| age(found.accessed()) > life) {
                    folder.remove(name)?;
                }
            }
            let _stays_unless_empty = std::fs::remove_dir(self.0.path().join(id));
        }
        Ok(())
    }
}

fn is_ours(name: &str) -> bool {
    [Artifact::DebugFile, Artifact::Executable].map(name_of).contains(&name)
        || name.starts_with(Draft::PREFIX)
}

fn age(time: io::Result<SystemTime>) -> Duration {
    time.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
