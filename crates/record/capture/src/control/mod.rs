//! Requests to a running recorder, over an abstract socket that is named after its pid.

mod client;
mod protocol;
mod server;

pub use client::ask;
pub use protocol::{Reply, Request, Status};
pub(crate) use server::serve;
