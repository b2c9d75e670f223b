//! What each process's descriptors and working folder stand for, as its system calls go by.

use super::call::OpenCall;
use super::paths::resolve;
use rustc_hash::FxHashMap;
use std::fs;
use std::rc::Rc;
use tracewright_kernel::procfs::Task;
use tracewright_syscalls::{Call, Kind, Outcome, Parameter, SocketAddress};

/// These have the same values on all of our architectures.
const AT_FDCWD: i64 = -100;
const O_CLOEXEC: u64 = 0x8_0000;
const CLONE_THREAD: u64 = 0x1_0000;

#[derive(Clone)]
struct File {
    name: Rc<str>,
    closes_on_exec: bool,
}

/// One process's view of files. What is not here is not known.
#[derive(Clone, Default)]
pub struct FileTable {
    descriptors: FxHashMap<i64, File>,
    folder: Option<Rc<str>>,
}

fn text(call: &Call, parameter: &Parameter) -> Option<String> {
    Some(String::from_utf8_lossy(call.bytes(parameter)?.0).into_owned())
}

/// Whether the flags of a call that makes a descriptor say to close that at an exec.
fn closes_on_exec(call: &Call) -> bool {
    let is_set = |parameter: &Parameter| match parameter.kind {
        Kind::Constant("OPEN" | "NEW_FILE" | "SOCKET" | "SOCKET_NEW" | "EPOLL_NEW" | "EVENTFD") => {
            call.registers[parameter.register] & O_CLOEXEC != 0
        }
        Kind::Constant("MEMFD") => call.registers[parameter.register] & 1 != 0,
        Kind::ConstantAt(_) => flags_behind(call, parameter.register) & O_CLOEXEC != 0,
        _ => false,
    };
    call.signature.name.starts_with("pidfd") || call.parameters().iter().any(is_set)
}

fn flags_behind(call: &Call, register: usize) -> u64 {
    let bytes = call.memory.at(register).and_then(|piece| piece.bytes.first_chunk());
    bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

impl FileTable {
    /// Reads a running process's table.
    pub fn read(task: Task) -> Self {
        let target =
            |entry: &str| Some(fs::read_link(task.path(entry)).ok()?.to_string_lossy().into());
        let file = |entry: fs::DirEntry| {
            let number: i64 = entry.file_name().to_str()?.parse().ok()?;
            let info = fs::read_to_string(task.path(&format!("fdinfo/{number}"))).ok()?;
            let flags = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
            let closes_on_exec = u64::from_str_radix(flags.trim(), 8).ok()? & O_CLOEXEC != 0;
            Some((number, File { name: target(&format!("fd/{number}"))?, closes_on_exec }))
        };
        let entries = fs::read_dir(task.path("fd")).into_iter().flatten().flatten();
        Self { descriptors: entries.filter_map(file).collect(), folder: target("cwd") }
    }

    fn name_of(&self, descriptor: i64) -> Option<Rc<str>> {
        match descriptor {
            AT_FDCWD => self.folder.clone(),
            _ => self.descriptors.get(&descriptor).map(|file| file.name.clone()),
        }
    }

    /// The file that a call is about, and any second one.
    #[inline]
    fn files_of(&self, call: &Call) -> [Option<Rc<str>>; 2] {
        let mut files = [None, None];
        let mut start = AT_FDCWD;
        let mut paths = 0;
        for parameter in &call.signature.parameters {
            match parameter.kind {
                Kind::Descriptor if call.number(parameter) >= 0 => {
                    files[0] = self.name_of(call.number(parameter))
                }
                Kind::Destination => files[1] = self.name_of(call.number(parameter)),
                Kind::Folder => start = call.number(parameter),
                Kind::Path => {
                    let is_null = call.registers[parameter.register] == 0;
                    files[paths.min(1)] = match text(call, parameter).or(is_null.then(String::new))
                    {
                        // The call is about the descriptor itself.
                        Some(path) if path.is_empty() => {
                            self.name_of(start).filter(|_| start != AT_FDCWD)
                        }
                        Some(path) => Some(resolve(self.name_of(start).as_deref(), &path).into()),
                        None => None,
                    };
                    paths += 1;
                }
                _ => {}
            }
        }
        files
    }

    fn set(&mut self, descriptor: i64, name: Option<Rc<str>>, closes_on_exec: bool) {
        match name {
            Some(name) => self.descriptors.insert(descriptor, File { name, closes_on_exec }),
            None => self.descriptors.remove(&descriptor),
        };
    }

    /// Takes a call that has succeeded.
    fn apply(&mut self, call: &Call, file: Option<Rc<str>>, result: i64) {
        const CLOSE_RANGE_CLOEXEC: u64 = 4;
        let &[first, second, third, ..] = call.registers;
        let descriptor = i64::from(first as i32);
        let address = || call.memory.at(1).and_then(|piece| SocketAddress::read(piece.bytes));
        let mut name_socket = |word: &str| {
            if let Some((file, address)) = self.descriptors.get_mut(&descriptor).zip(address()) {
                file.name = format!("[socket {word} {address}]").into();
            }
        };
        match (call.signature.name, second) {
            ("connect", _) => name_socket("to"),
            ("bind", _) => name_socket("at"),
            ("chdir" | "fchdir", _) => self.folder = file,
            ("close_range", last) => {
                let is_meant = |number: i64| (first..=last).contains(&number.cast_unsigned());
                self.descriptors.retain(|&number, file| {
                    file.closes_on_exec |= is_meant(number);
                    !is_meant(number) || third & CLOSE_RANGE_CLOEXEC != 0
                });
            }
            // These commands are F_DUPFD, F_DUPFD_CLOEXEC and F_SETFD.
            ("fcntl" | "fcntl64", 0 | 1030) => self.set(result, file, second != 0),
            ("fcntl" | "fcntl64", 2) => self.set(descriptor, file, third & 1 != 0),
            ("pipe" | "pipe2" | "socketpair", _) => {
                let name =
                    if call.signature.name == "socketpair" { "[socket pair]" } else { "[pipe]" };
                let bytes = call.memory.pieces().flat_map(|piece| piece.bytes.as_chunks().0);
                for &end in bytes {
                    self.set(
                        i32::from_le_bytes(end).into(),
                        Some(name.into()),
                        closes_on_exec(call),
                    );
                }
            }
            _ if call.signature.outcome == Outcome::Descriptor => {
                self.set(result, new_name(call, file), closes_on_exec(call));
            }
            _ => {}
        }
    }

    fn rename(&mut self, old: &str, new: &str) {
        let names =
            self.descriptors.values_mut().map(|file| &mut file.name).chain(&mut self.folder);
        for name in names {
            if let Some(rest) =
                name.strip_prefix(old).filter(|it| it.is_empty() || it.starts_with('/'))
            {
                *name = [new, rest].concat().into();
            }
        }
    }
}

/// What to call a new descriptor. `file` is the one that its call was about.
fn new_name(call: &Call, file: Option<Rc<str>>) -> Option<Rc<str>> {
    let has_path = call.parameters().iter().any(|it| it.kind == Kind::Path);
    let name = match call.signature.name {
        name if has_path || name.starts_with("dup") => return file,
        "pidfd_getfd" | "open_by_handle_at" => return None,
        "accept" | "accept4" => match file.as_deref().and_then(|it| it.strip_prefix("[socket at "))
        {
            Some(rest) => return Some(format!("[connection at {rest}").into()),
            None => "connection".into(),
        },
        "memfd_create" => {
            format!("memfd {}", text(call, &call.parameters()[0]).unwrap_or_default())
        }
        name => name.split('_').next()?.trim_end_matches(char::is_numeric).into(),
    };
    Some(format!("[{name}]").into())
}

#[derive(Default)]
struct Process {
    table: Rc<FileTable>,
    /// The table as it was when the process last began to fork.
    at_fork: Option<Rc<FileTable>>,
}

/// The tables of all live processes. A parent and its child share one until either changes it.
#[derive(Default)]
pub struct Files {
    processes: FxHashMap<u32, Process>,
    /// The tables of children that have been started, but are not known yet.
    unborn: FxHashMap<u32, Rc<FileTable>>,
}

impl Files {
    pub fn add(&mut self, pid: u32, table: FileTable) {
        self.processes.insert(pid, Process { table: table.into(), at_fork: None });
    }

    fn table_mut(&mut self, pid: u32) -> &mut FileTable {
        Rc::make_mut(&mut self.processes.entry(pid).or_default().table)
    }

    /// Finds the files that a call names and that it has no name for yet.
    #[inline]
    pub fn name_files(&mut self, pid: u32, call: &mut OpenCall) {
        let found = self.processes.entry(pid).or_default().table.files_of(&call.values(None));
        for (file, found) in call.files.iter_mut().zip(found) {
            *file = file.take().or(found);
        }
    }

    /// Takes each call as it begins.
    #[inline]
    pub fn enter(&mut self, pid: u32, call: &mut OpenCall) {
        self.name_files(pid, call);
        // Another thread may get the same number before `close` returns.
        if call.kind.changes_files && call.kind.signature.name == "close" {
            self.table_mut(pid).set((call.arguments[0] as i32).into(), None, false);
        } else if call.kind.signature.forks() {
            let process = self.processes.entry(pid).or_default();
            process.at_fork = Some(process.table.clone());
        }
    }

    /// Takes each call that has returned.
    #[inline]
    pub fn leave(&mut self, pid: u32, call: &mut OpenCall, result: i64) {
        let name = call.kind.signature.name;
        if result == -i64::from(libc::EBADF) && call.values(None).memory.0.is_empty() {
            call.files = [None, None];
        }
        let has_worked =
            result >= 0 || (name == "connect" && result == -i64::from(libc::EINPROGRESS));
        let values = call.values(Some(result));
        match &call.files {
            _ if !has_worked => {}
            _ if call.kind.signature.forks() => self.forked(pid, &values, result as u32),
            _ if !call.kind.changes_files => {}
            [Some(old), Some(new)] if name.starts_with("rename") => {
                for Process { table, .. } in self.processes.values_mut() {
                    let names =
                        table.descriptors.values().map(|file| &file.name).chain(&table.folder);
                    if names.into_iter().any(|name| name.starts_with(&**old)) {
                        Rc::make_mut(table).rename(old, new);
                    }
                }
            }
            [file, _] => self.table_mut(pid).apply(&values, file.clone(), result),
        }
    }

    /// Without perf events, a child is known only from its first message, and its parent may have
    /// forked again by then.
    fn forked(&mut self, pid: u32, call: &Call, child: u32) {
        const MAX_UNBORN: usize = 1024;
        let flags =
            if call.signature.name == "clone3" { flags_behind(call, 0) } else { call.registers[0] };
        let table = self.processes.get(&pid).and_then(|parent| parent.at_fork.clone());
        if self.unborn.len() >= MAX_UNBORN {
            self.unborn.clear();
        }
        if flags & CLONE_THREAD == 0 && !self.processes.contains_key(&child) {
            self.unborn.extend(table.map(|table| (child, table)));
        }
    }

    pub fn start_child(&mut self, pid: u32, parent: u32) {
        let inherited =
            self.processes.get(&parent).map(|it| it.at_fork.as_ref().unwrap_or(&it.table).clone());
        let table = self.unborn.remove(&pid).or(inherited).unwrap_or_default();
        self.processes.insert(pid, Process { table, at_fork: None });
    }

    pub fn exec(&mut self, pid: u32) {
        self.table_mut(pid).descriptors.retain(|_, file| !file.closes_on_exec);
    }

    /// For a process that has ended, or has lost calls that may have changed its table.
    pub fn forget(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }
}
