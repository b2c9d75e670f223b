//! Injects the agent into a running process, and takes its changes out again.
//!
//! Start with [`injector`]. It stops the threads ([`tracee`]), finds one that can safely load a
//! library ([`suitability`]), and makes that one call the agent ([`remote_call`]). The agent lists
//! each change to the process in a journal, which [`journal`] applies and undoes.
//!
//! If the recorder dies at any point, the process goes on: each step leaves it consistent, and a
//! later recorder cleans up. The methods that stop threads have to be called on a thread that ends
//! soon after; [`tracee`] says why.

mod image;
mod injector;
mod journal;
mod layout;
mod memory;
mod refusal;
mod remote_call;
mod sandbox;
mod signal_frame;
mod suitability;
mod tracee;

pub use image::agent_module_at;
pub use injector::{Injector, can_inject};
pub use refusal::{AttachRefusal, explain_denial};
pub use tracee::stop_one;
