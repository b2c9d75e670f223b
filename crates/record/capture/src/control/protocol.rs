//! What `tracewright control` and the recorder say to each other, as JSON.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use tracewright_diagnostic::Diagnostic;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Switch { pattern: String, is_on: bool },
    Snapshot { path: Option<OsString> },
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Status),
    /// The tracepoints that the pattern matches so far, and near names if there are none.
    Switched {
        matched: Vec<String>,
        near: Vec<String>,
    },
    Saved {
        path: OsString,
    },
    Stopped,
    Refused(Diagnostic),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    pub recorder: u32,
    pub program: u32,
    pub file: String,
    pub elapsed_ns: u64,
    pub events: u64,
    pub lost: u64,
    /// Each with whether it is on.
    pub tracepoints: Vec<(String, bool)>,
    #[serde(default)]
    pub deadlocks: Vec<Diagnostic>,
}

impl Reply {
    pub(crate) fn refused(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Refused(Diagnostic::new(message, advice))
    }
}

pub(super) fn address(pid: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tracewright-{pid}"))
}
