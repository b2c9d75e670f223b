//! The kinds of recording, one for each flag. [`Source`] says how to add one.

mod calls;
mod counters;
mod cpu;
mod events;
mod heap;
mod kernel_events;
mod kernel_stacks;
mod kprobes;
mod locks;
mod off_cpu;
mod source;
mod stack_parts;
mod syscalls;
mod tasks;

pub use calls::CallSource;
pub use counters::CounterSource;
pub use cpu::CpuSource;
pub use events::EventSource;
pub use heap::HeapSource;
pub use kernel_events::{KernelEventSource, kernel_events};
pub use kprobes::{KprobeSite, KprobeSource};
pub use locks::LockSource;
pub use off_cpu::OffCpuSource;
pub use source::{AgentUse, Needs, Opening, PerfAccess, Resources, Source};
pub use syscalls::{SyscallOptions, SyscallSource};
pub use tasks::TaskSource;
