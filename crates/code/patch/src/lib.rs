//! Plans how to hook a module's code: a jump over some instructions, to a stub that runs them
//! elsewhere. What cannot be done safely is refused, with the reason.
//!
//! There are three steps. [`Functions`] lists a module's functions, a [`Survey`] decodes all of
//! their code, and [`Plan::new`] turns [`Request`]s into stubs and edits for the agent to apply.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod call_sites;
mod capture;
mod flow;
mod functions;
mod ifunc;

mod plan;
mod refusal;

mod stubs;
mod survey;
mod syscalls;
mod tokio;
mod words;
mod x86;

pub use call_sites::{Called, direct_callee};
pub use capture::{Capture, Task};
pub use flow::{Exit, Exits};
pub use functions::{Function, Functions};
pub use plan::{HookTarget, Plan, Request};
pub use refusal::Refusal;
pub use survey::Survey;
pub use syscalls::{SyscallSite, functions_with_syscalls};
pub use tokio::{FutureType, TaskHook, Tokio, TokioAbsence};
