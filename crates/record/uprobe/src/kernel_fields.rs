//! Where the kernel keeps the fields that the programs read.
//!
//! Finding them in its BTF can take several times as long as the rest of a recording's start. So they are
//! kept in a file until the next boot.

use crate::kprobes::Btf;
use crate::registers;
use std::io::{self, Write};
use tracewright_abi::Arch;
use tracewright_privacy::{Draft, Folder, ROOTS_CACHE};

const FILE: &str = "kernel-fields";

/// The offset of each.
#[derive(Debug, PartialEq)]
pub struct KernelFields {
    /// In `task_struct`. PowerPC keeps it among the registers.
    pub thread_pointer: u32,
    /// In `task_struct`.
    pub mm: u32,
    /// In `mm_struct`.
    pub start_stack: u32,
    /// The thread's id, in `task_struct`.
    pub pid: u32,
    /// Its process's id, in `task_struct`.
    pub tgid: u32,
}

impl KernelFields {
    pub fn of_this_kernel() -> Option<Self> {
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        match boot.zip(Folder::make_own(ROOTS_CACHE.as_ref(), 0o755).ok()) {
            Some((boot, folder)) => Self::kept_in(&folder, &boot, Self::find),
            None => Self::find(),
        }
    }

    fn kept_in(folder: &Folder, boot: &str, find: fn() -> Option<Self>) -> Option<Self> {
        Self::read(folder, boot).or_else(|| find().inspect(|it| drop(it.write(folder, boot))))
    }

    fn read(folder: &Folder, boot: &str) -> Option<Self> {
        let text = folder.open_own(FILE).and_then(io::read_to_string).ok()?;
        let mut numbers = text.strip_prefix(boot)?.strip_suffix('\n')?.split(' ');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self {
            thread_pointer: next()?,
            mm: next()?,
            start_stack: next()?,
            pid: next()?,
            tgid: next()?,
        })
    }

    fn write(&self, folder: &Folder, boot: &str) -> io::Result<()> {
        let (draft, mut file) = Draft::new(folder, FILE)?;
        let Self { thread_pointer, mm, start_stack, pid, tgid } = self;
        writeln!(file, "{boot}{thread_pointer} {mm} {start_stack} {pid} {tgid}")?;
        draft.publish()
    }

    fn find() -> Option<Self> {
        [Btf::start_of_kernel, Btf::of_kernel].into_iter().find_map(|read| Self::find_in(&read()))
    }

    fn find_in(btf: &Btf) -> Option<Self> {
        let thread_pointer = match registers::HOST? {
            Arch::X86_64 => btf.offset_of("task_struct", &["thread", "fsbase"])?,
            Arch::Aarch64 => btf.offset_of("task_struct", &["thread", "uw", "tp_value"])?,
            Arch::Ppc64Le => 0,
            _ => return None,
        };
        let mm = btf.offset_of("task_struct", &["mm"])?;
        let start_stack = btf.offset_of("mm_struct", &["start_stack"])?;
        let pid = btf.offset_of("task_struct", &["pid"])?;
        let tgid = btf.offset_of("task_struct", &["tgid"])?;
        Some(Self { thread_pointer, mm, start_stack, pid, tgid })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_testkit::Scratch;

    #[test]
    fn they_are_kept_until_the_next_boot() {
        let scratch = Scratch::new();
        let folder = Folder::at(scratch.dir()).unwrap();
        let found =
            || Some(KernelFields { thread_pointer: 1, mm: 20, start_stack: 300, pid: 4, tgid: 8 });
        assert_eq!(KernelFields::kept_in(&folder, "first\n", found), found());
        assert_eq!(KernelFields::kept_in(&folder, "first\n", || None), found());
        assert_eq!(KernelFields::kept_in(&folder, "second\n", || None), None);
    }
}
