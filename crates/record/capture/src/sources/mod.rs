//! The kinds of recording, one for each flag. [`Source`] says how to add one.

mod calls;
mod counters;
mod cpu;
mod events;
mod kprobes;
mod locks;
mod off_cpu;
mod source;

pub use calls::CallSource;
pub use counters::CounterSource;
pub use cpu::CpuSource;
pub use events::EventSource;
pub use kprobes::{KprobeSite, KprobeSource};
pub use locks::LockSource;
pub use off_cpu::OffCpuSource;
pub use source::{AgentUse, Needs, PerfAccess, Resources, Source};
