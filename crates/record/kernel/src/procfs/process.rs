//! What a process runs, what it was started with, and its memory.

use super::{Blocked, Task, live_thread};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The thread's name, with any bytes that are not UTF-8 replaced.
pub fn comm(tid: u32) -> Option<String> {
    Some(Task::Id(tid).read_text("comm")?.strip_suffix('\n')?.to_owned())
}

/// The arguments, each followed by a NUL. Returns `None` early in an exec, and after the exit.
pub fn command_line(pid: u32) -> Option<Vec<u8>> {
    Task::Id(pid).read("cmdline").filter(|bytes| !bytes.is_empty())
}

/// The path of the program that the thread runs. Returns `None` if we may not debug the thread.
pub fn executable(tid: u32) -> Option<PathBuf> {
    fs::read_link(Task::Id(tid).path("exe")).ok()
}

/// Whether the program is one of Valgrind's tools, such as `memcheck-amd64-linux`. Such a tool
/// simulates the real program.
pub fn is_valgrind(pid: u32) -> bool {
    executable(live_thread(pid)).is_some_and(|tool| {
        tool.parent().is_some_and(|folder| folder.ends_with("valgrind"))
            && tool.to_string_lossy().ends_with("-linux")
    })
}

/// The user who owns the process's folder in `/proc`, which is its effective user.
pub fn owner(pid: u32) -> Option<u32> {
    Some(fs::metadata(Task::Id(pid).path("")).ok()?.uid())
}

/// The value that an environment variable had when the program started.
pub fn environment_variable(pid: u32, name: &str) -> Option<String> {
    find_variable(&Task::Id(pid).read_text("environ")?, name).map(Into::into)
}

fn find_variable<'a>(environment: &'a str, name: &str) -> Option<&'a str> {
    environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// Whether a thread that is stopped on its way out leaves the rest of its process running: it has
/// called `exit`, and not `exit_group`. If that cannot be read, it is taken to be so.
pub fn is_exiting_alone(tid: u32) -> bool {
    let call = Blocked::of(tid).ok().flatten().map(|blocked| blocked.call);
    call.is_none_or(|call| call.is_some_and(|call| call.number == libc::SYS_exit as u32))
}

/// What may be done with another process's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryAccess {
    /// It can only be read.
    Read,
    /// It can also be written, even where the process itself may not write.
    ReadWrite,
}

/// Opens the task's memory as a file whose offsets are addresses. This takes the right to debug the
/// task. The file stays with the program that runs now, and does not follow an exec.
pub fn open_memory(task: impl Into<Task>, access: MemoryAccess) -> io::Result<File> {
    let path = task.into().path("mem");
    File::options().read(true).write(access == MemoryAccess::ReadWrite).open(path)
}

/// A process's auxiliary vector, in which the kernel describes the program to its loader.
pub struct Auxv(Vec<u8>);

impl Auxv {
    /// Reads it through one of the process's threads.
    pub fn of(tid: u32) -> io::Result<Self> {
        fs::read(Task::Id(tid).path("auxv")).map(Self)
    }

    /// The value for a key such as `AT_ENTRY`. The process must have the same word size as we do.
    pub fn get(&self, key: libc::c_ulong) -> Option<u64> {
        let (words, _) = self.0.as_chunks::<{ size_of::<usize>() }>();
        let (entries, _) = words.as_chunks::<2>();
        let [_, value] =
            entries.iter().find(|[found, _]| *found == (key as usize).to_ne_bytes())?;
        Some(usize::from_ne_bytes(*value) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_found_by_its_whole_name() {
        let environment = "PATHS=1\0PATH=a=b\0EMPTY=\0";
        assert_eq!(find_variable(environment, "PATH"), Some("a=b"));
        assert_eq!(find_variable(environment, "EMPTY"), Some(""));
        assert_eq!(find_variable(environment, "PAT"), None);
    }

    #[test]
    fn a_value_in_the_auxiliary_vector_is_not_taken_for_a_key() {
        let auxv = Auxv([3, 9, 9, 0x1000, 6].into_iter().flat_map(usize::to_ne_bytes).collect());
        assert_eq!(auxv.get(9), Some(0x1000));
        assert_eq!(auxv.get(6), None);
    }
}
