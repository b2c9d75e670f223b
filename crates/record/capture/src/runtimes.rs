//! Finds the runtimes whose stacks need more than a copy, and tells the kernel's filters of them.

use crate::launch::find_on_path;
use crate::mapped::MappedFiles;
use crate::procfs;
use rustc_hash::FxHashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_channel::python::Layout;
use tracewright_ingest::{Backing, InputRecord, Kind, Mapping, ModuleFile};
use tracewright_uprobe::{GoRow, ProcessRow, ProcessTable};

/// A CPython whose frames can be read, as one process has loaded it.
#[derive(Clone, Copy)]
pub struct LoadedPython {
    /// The address of its `_PyRuntime`.
    pub runtime: u64,
    pub layout: Layout,
    /// Whether the agent can find it too.
    pub is_exported: bool,
}

impl LoadedPython {
    fn in_mapping(mapping: &Mapping) -> Option<Self> {
        let Backing::File(file) = &mapping.backing else { return None };
        let cpython = file.cpython()?;
        let bias = file.binary.load_bias(mapping.start, mapping.length, mapping.offset)?;
        let runtime = bias.to_runtime(ElfAddress(cpython.runtime.start)).0;
        Some(Self { runtime, layout: cpython.layout?, is_exported: cpython.is_exported() })
    }

    /// The first that a running process has.
    pub fn of(tid: u32, files: &mut MappedFiles) -> Option<Self> {
        files.all_of(tid).ok()?.iter().find_map(Self::in_mapping)
    }
}

/// Whether a command will run a CPython that the agent can read, as far as can be told before it starts.
pub fn command_runs_python(name: &Path) -> bool {
    let is_named_so = |name: &[u8]| {
        Path::new(OsStr::from_bytes(name))
            .file_name()
            .is_some_and(|it| it.as_bytes().starts_with(b"python"))
    };
    let path = find_on_path(name).unwrap_or(name.into());
    let Ok(binary) = Binary::open(&path) else {
        // A script names its interpreter in its first line. A version manager's stands in for one.
        let mut start = Vec::new();
        let file = path.is_file().then(|| File::open(&path).ok()).flatten();
        let was_read = file.is_some_and(|file| file.take(256).read_to_end(&mut start).is_ok());
        let line = start.split(|&byte| byte == b'\n').next().and_then(|it| it.strip_prefix(b"#!"));
        let words = line.into_iter().flat_map(|line| line.split(u8::is_ascii_whitespace));
        return was_read && words.chain([name.as_os_str().as_bytes()]).any(is_named_so);
    };
    let has_library = binary.needed().iter().any(|it| it.starts_with("libpython3"));
    let is_dynamic = binary.interpreter().is_some();
    let file = ModuleFile::new(binary, DebugSearch::default());
    has_library
        || is_dynamic && file.cpython().is_some_and(|it| it.is_exported() && it.layout.is_some())
}

/// Keeps the kernel's table up to date, from the records of processes.
pub struct Runtimes {
    table: Arc<ProcessTable>,
    rows: FxHashMap<u32, ProcessRow>,
    /// How many rows there have been.
    count: u64,
}

impl Runtimes {
    pub fn new(table: Arc<ProcessTable>) -> Self {
        Self { table, rows: FxHashMap::default(), count: 0 }
    }

    /// Takes a record whose mapping has been resolved.
    pub fn observe(&mut self, InputRecord { thread, kind, .. }: &InputRecord) {
        let pid = thread.pid;
        match kind {
            Kind::Map(mapping) => {
                let row = self.rows.get(&pid).copied().unwrap_or_default();
                with_mapping(row, mapping).into_iter().for_each(|row| self.set(pid, Some(row)));
            }
            Kind::Fork { parent } if parent.pid != pid => {
                self.set(pid, self.rows.get(&parent.pid).copied())
            }
            Kind::Exec { .. } => self.set(pid, None),
            _ => {}
        }
    }

    fn set(&mut self, pid: u32, row: Option<ProcessRow>) {
        /// An exit does not say whether it was a process's last, so the rows are checked at this interval.
        const ROWS_BETWEEN_CHECKS: u64 = 128;
        let Some(row) = row else {
            return self.rows.remove(&pid).into_iter().for_each(|_| self.table.set(pid, None));
        };
        self.count += 1;
        if self.count.is_multiple_of(ROWS_BETWEEN_CHECKS) {
            let ended = self.rows.extract_if(|&pid, _| procfs::comm(pid).is_none());
            ended.for_each(|(pid, _)| self.table.set(pid, None));
        }
        let row = ProcessRow { salt: self.count, ..row };
        self.rows.insert(pid, row);
        self.table.set(pid, Some(&row));
    }
}

/// Returns `None` if the mapping adds nothing. The first runtime of each kind counts.
fn with_mapping(row: ProcessRow, mapping: &Mapping) -> Option<ProcessRow> {
    let Backing::File(file) = &mapping.backing else { return None };
    if let Some(threads) = file.go_threads().filter(|_| row.go.curg_offset == 0) {
        let go = GoRow {
            g_offset: threads.g_offset.into(),
            curg_offset: threads.curg_offset.into(),
            has_cgo: threads.has_cgo.into(),
        };
        return Some(ProcessRow { go, ..row });
    }
    let python = LoadedPython::in_mapping(mapping).filter(|_| row.python_runtime == 0)?;
    Some(ProcessRow { python_runtime: python.runtime, layout: python.layout, ..row })
}
