//! Which system calls are traced, and what is taken at each.

use tracewright_abi::Arch;
use tracewright_channel::syscalls::{CallPlan, ROWS, ReadPlan, flag, length, row_of, when};
use tracewright_syscalls::{Choice, Kind, Length, Outcome, Read, Signature, Table};

/// Which system calls are recorded, and how much of each.
#[derive(Clone, Default)]
pub struct SyscallOptions {
    /// The calls, by name.
    pub choice: Choice,
    /// Only those that fail.
    pub only_failed: bool,
    /// Only those that last at least this many nanoseconds.
    pub min_duration: u64,
    /// How many bytes to keep of the data that the program reads and writes.
    pub buffer_bytes: u16,
    /// The flags that leave some calls out, as the user typed them.
    pub typed: Option<String>,
}

/// Whether the call can change what a descriptor or a relative path stands for.
pub fn changes_files(call: &Signature) -> bool {
    const OTHERS: [&str; 11] = [
        "close",
        "close_range",
        "fcntl",
        "fcntl64",
        "chdir",
        "fchdir",
        "rename",
        "renameat",
        "renameat2",
        "bind",
        "connect",
    ];
    call.outcome == Outcome::Descriptor
        || call.parameters.iter().any(|it| it.kind == Kind::OutputDescriptors)
        || OTHERS.contains(&call.name)
}

fn names_file(call: &Signature) -> bool {
    call.parameters.iter().any(|it| matches!(it.kind, Kind::Descriptor | Kind::Path))
}

fn read_plan(read: Read) -> ReadPlan {
    let length = match read.length {
        Length::Fixed => length::FIXED,
        Length::Next => length::NEXT,
        Length::NextInWords => length::NEXT_IN_WORDS,
        Length::BehindNext => length::BEHIND_NEXT,
        Length::Result => length::RESULT,
        Length::Text => length::TEXT,
        Length::Strings => length::STRINGS,
    };
    let when = if read.is_output { when::OUTPUT } else { when::INPUT };
    ReadPlan::new(when, read.register as u8, length, read.limit)
}

impl SyscallOptions {
    /// The plan for each of an architecture's rows. Some calls that are not wanted are traced too, since
    /// they tell what the others are about.
    pub(super) fn plans(&self, arch: Arch, with_stacks: bool) -> Vec<CallPlan> {
        let table = Table::of(arch);
        let follows_files = table.all().iter().any(|it| self.choice.has(it) && names_file(it));
        let plan = |call: &Signature| {
            let is_wanted = self.choice.has(call);
            let is_needed = (follows_files && changes_files(call))
                || call.forks()
                || call.ends_handler()
                || call.name == "restart_syscall";
            (is_wanted || is_needed).then(|| self.plan(call, is_wanted && with_stacks))
        };
        let mut plans = vec![plan(table.unknown()).unwrap_or_default(); ROWS];
        for call in table.all() {
            match (row_of(call.number), plan(call)) {
                (row, plan) if row == call.number as usize => plans[row] = plan.unwrap_or_default(),
                (row, Some(plan)) => plans[row].flags |= plan.flags,
                (_, None) => {}
            }
        }
        plans
    }

    fn plan(&self, call: &Signature, with_stack: bool) -> CallPlan {
        let flags = [
            (true, flag::TRACED),
            (with_stack, flag::WITH_STACK),
            (changes_files(call), flag::CHANGES_FILES),
            (call.forks(), flag::FORKS),
            (call.name == "vfork", flag::VFORK),
            (call.name == "clone", flag::CLONE),
            (call.name == "clone3", flag::CLONE3),
            (call.execs(), flag::EXECS),
            (call.name == "execve", flag::EXECVE),
        ];
        let mut reads = call.reads(self.buffer_bytes).map(read_plan);
        CallPlan {
            flags: flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).sum(),
            reads: std::array::from_fn(|_| reads.next().unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traced(list: &str) -> [bool; 3] {
        let options = SyscallOptions { choice: Choice::parse([list]).unwrap(), ..<_>::default() };
        let plans = options.plans(Arch::X86_64, false);
        let number = |name| Table::of(Arch::X86_64).find(name).unwrap().number as usize;
        ["read", "dup2", "getpid"].map(|name| plans[number(name)].flags != 0)
    }

    #[test]
    fn descriptors_are_followed_only_for_calls_that_have_them() {
        assert_eq!(traced("read"), [true, true, false]);
        assert_eq!(traced("getpid"), [false, false, true]);
    }
}
