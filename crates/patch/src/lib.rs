//! Plans how to hook a module's code on x86-64: a jump over some instructions, to a stub that runs
//! them elsewhere. What cannot be done safely is refused, with the reason.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod call_sites;
mod capture;
mod flow;
mod functions;
mod ifunc;
mod interior;
mod padding;
mod plan;
mod refusal;
mod site;
mod stubs;
mod survey;

pub use call_sites::Called;
pub use capture::{Capture, Task};
pub use flow::Exits;
pub use functions::{Function, Functions};
pub use plan::{Aim, Plan, Request};
pub use refusal::Refusal;
pub use survey::Survey;
