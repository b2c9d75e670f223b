//! Plans how to hook a module's functions on x86-64: a jump over each one's first instructions, to
//! a stub that runs them elsewhere. What cannot be done safely is refused, with the reason.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod arguments;
mod call_sites;
mod functions;
mod ifunc;
mod plan;
mod refusal;
mod site;
mod stubs;
mod survey;

pub use arguments::{ARGUMENT_REGISTERS, Capture};
pub use call_sites::Called;
pub use functions::{Function, Functions};
pub use plan::{Plan, Request};
pub use refusal::Refusal;
pub use survey::Survey;
