//! What sysfs says of each PMU, which is a source of perf events.

use crate::procfs::parse_cpu_list;
use std::fs;
use std::path::{Path, PathBuf};

/// Where the kernel lists them.
pub const PMU_FOLDER: &str = "/sys/bus/event_source/devices";

/// One source of perf events.
#[derive(Clone)]
pub struct Pmu {
    /// Its folder's name, such as `cpu`.
    pub name: String,
    /// The `type` of its events.
    pub kind: u32,
    /// The CPUs that have it, where a machine has several kinds of core.
    pub cpus: Option<Vec<u32>>,
    folder: PathBuf,
}

impl Pmu {
    /// Returns `None` if `devices` has no such PMU.
    pub fn open(devices: &Path, name: &str) -> Option<Self> {
        let folder = devices.join(name);
        let kind = read(&folder, "type")?.parse().ok()?;
        let cpus = read(&folder, "cpus").map(|list| parse_cpu_list(&list).collect());
        Some(Self { name: name.into(), kind, cpus, folder })
    }

    /// Every PMU in `devices`, by name.
    pub fn all(devices: &Path) -> Vec<Self> {
        names_in(devices).iter().filter_map(|name| Self::open(devices, name)).collect()
    }

    /// The events that it has names for.
    pub fn event_names(&self) -> Vec<String> {
        let mut names = names_in(&self.folder.join("events"));
        // The others, such as `NAME.scale`, are about an event.
        names.retain(|name| !name.contains('.'));
        names
    }

    /// The terms that a named event stands for, such as `event=0x3c,umask=0`.
    pub fn event(&self, name: &str) -> Option<String> {
        self.event_names().iter().find(|known| *known == name)?;
        read(&self.folder.join("events"), name)
    }

    /// The terms that its events are made of.
    pub fn term_names(&self) -> Vec<String> {
        names_in(&self.folder.join("format"))
    }

    /// Where a term's value goes, such as `config:0-7,32-35`.
    pub fn term(&self, name: &str) -> Option<String> {
        self.term_names().iter().find(|known| *known == name)?;
        read(&self.folder.join("format"), name)
    }
}

fn read(folder: &Path, name: &str) -> Option<String> {
    Some(fs::read_to_string(folder.join(name)).ok()?.trim().into())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}
