//! Launches or attaches to a program, and carries what it does into a recording.
//!
//! Each [`Source`] is one kind of recording, and says what it needs of the two collectors: perf
//! events, and the agent inside the program. Their output passes in time order through the sources'
//! stages, and then to the recording's writer. Start reading at [`Session`], and then at [`Source`].
//!
//! Internal to Tracewright; it may change in any release.
#![warn(missing_docs)]

pub mod abilities;
mod agent;
#[cfg_attr(not(target_arch = "x86_64"), path = "attach/absent.rs")]
mod attach;
pub mod control;
mod drain;
mod error;
mod filtering;
mod inbox;
mod item;
mod launch;
mod live_host;
mod machine;
mod mapped;
mod moment;
mod pairing;
mod perf;
mod perf_collector;
mod pipeline;
mod procfs;
mod rotation;
mod running;
mod runtimes;
mod sample_rate;
mod session;
mod signals;
mod sink;
mod snapshot;
mod sources;
mod spare_cpu;
mod stage;
mod standby;
mod walk_check;
mod watcher;
mod wide;

#[cfg(feature = "fuzzing")]
pub use agent::fuzzing::FuzzRecorder;
pub use agent::{
    AgentSettings, DEFAULT_POOL_SIZE, Detail, Engine, EventOptions, FetchRequests, HookOptions,
    Module, ProbeAction, ProbeRequest, Rule, ScriptBinder, Site,
};
pub use attach::can_inject;
pub use error::Error;
pub use launch::{Exit, Launched, find_on_path};
pub use perf::{CounterRequest, PerfEvent, Rate};
pub use rotation::{Rotation, RotationLimit};
pub use sample_rate::highest_sample_rate;
pub use session::{IN_FLIGHT, Limits, Options, Outcome, Session, Target, program_of};
pub use signals::Interruption;
pub use snapshot::{LockWait, Snapshot, ThreadSnapshot};
pub use sources::{
    CallSource, CounterSource, CpuSource, EventSource, HeapSource, KernelEventSource, KprobeSite,
    KprobeSource, LockSource, OffCpuSource, Source, SyscallOptions, SyscallSource, TaskSource,
    kernel_events,
};
use tracewright_kernel::clock;
pub use tracewright_kernel::clock::{now as monotonic_now, unix_now};
