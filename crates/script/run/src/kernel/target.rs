//! The kinds of place in the kernel, and the registers and arguments that each has.

use super::syscall;
use tracewright_abi::Arch;
use tracewright_binary::{Convention, Term};
use tracewright_syscalls::Signature;
use tracewright_uprobe::kprobes::{Function, pseudo};

pub fn convention() -> Convention {
    Convention::of(Arch::HOST)
}

/// What a probe is attached to.
pub enum Target {
    Function(Function),
    Address(u64),
    Tracepoint,
    Syscall(&'static Signature),
    Profile(u64),
}

impl Target {
    fn has_registers(&self) -> bool {
        !matches!(self, Self::Tracepoint | Self::Syscall(_))
    }

    /// None if the probe does not have it.
    pub fn register(&self, name: &str, is_at_exit: bool) -> Option<Term> {
        let number = match name {
            "task" => return Some(Term::Register(pseudo::TASK)),
            "cpu" => return Some(Term::Register(pseudo::CPU)),
            _ if !self.has_registers() => return (name == "address").then_some(Term::Constant(0)),
            "address" => convention().program_counter(),
            _ => convention().register_named(name)?,
        };
        let is_breakpoint = !is_at_exit && !matches!(self, Self::Profile(_));
        match (Arch::HOST, number) {
            // The kernel does not save these at a return.
            (Arch::Arm, 12..) if is_at_exit => None,
            // The breakpoint has run.
            (Arch::X86_64, 16) if is_breakpoint => Some(Term::Bias.plus(-1)),
            _ if number == convention().program_counter() => Some(Term::Bias),
            _ => Some(Term::Register(number)),
        }
    }

    /// The argument with this number, counting from 1.
    pub fn argument(&self, number: u32) -> Option<Term> {
        match self {
            Self::Function(_) => Some(convention().argument(number as usize)),
            Self::Syscall(_) => syscall::register(number.checked_sub(1)? as usize),
            _ => None,
        }
    }
}
