//! `/proc/PID/syscall`: where a thread that is not running has stopped.

use super::Task;
use std::{fs, io};
use tracewright_abi::Arch;
use tracewright_syscalls::Table;

/// A system call that a thread is inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemCall {
    /// Its number on the thread's architecture.
    pub number: u32,
    /// The registers that may hold its arguments.
    pub arguments: [u64; 6],
}

impl SystemCall {
    /// Its name, if the thread has our own architecture.
    pub fn name(&self) -> String {
        Table::of(Arch::HOST).name_of(self.number)
    }
}

/// The user-space side of a thread that is not running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// `None` if it is in none, as in a page fault.
    pub call: Option<SystemCall>,
    /// Its stack pointer.
    pub sp: u64,
    /// The instruction that it will go on with.
    pub pc: u64,
}

impl Blocked {
    /// Returns `None` while the thread runs. It takes the right to debug the thread.
    pub fn of(tid: u32) -> io::Result<Option<Self>> {
        Ok(Self::parse(&fs::read_to_string(Task::thread(tid).path("syscall"))?))
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, rest) = text.split_once(' ')?;
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let words = rest.split_whitespace().map(hex).collect::<Option<Vec<_>>>()?;
        let (arguments, &[sp, pc]) = words.split_last_chunk()?;
        let call = number.parse().ok().zip(arguments.try_into().ok());
        Some(Self {
            call: call.map(|(number, arguments)| SystemCall { number, arguments }),
            sp,
            pc,
        })
    }
}

/// How many times the thread has left a CPU.
pub fn switch_count(tid: u32) -> Option<u64> {
    let status = Task::thread(tid).read_text("status")?;
    let counts = status.lines().filter_map(|line| line.split_once("voluntary_ctxt_switches:"));
    Some(counts.filter_map(|(_, count)| count.trim().parse::<u64>().ok()).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_in_a_call_or_in_none_or_runs() {
        let call = Some(SystemCall { number: 7, arguments: [1, 2, 3, 4, 5, 6] });
        let in_call = Blocked::parse("7 0x1 0x2 0x3 0x4 0x5 0x6 0xa0 0xb0\n");
        assert_eq!(in_call, Some(Blocked { call, sp: 0xa0, pc: 0xb0 }));
        assert_eq!(
            Blocked::parse("-1 0xa0 0xb0\n"),
            Some(Blocked { call: None, sp: 0xa0, pc: 0xb0 })
        );
        assert_eq!(Blocked::parse("running\n"), None);
    }
}
