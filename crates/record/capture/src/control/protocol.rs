//! What `tracewright control` and the recorder say to each other, as JSON.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use tracewright_diagnostic::Diagnostic;

/// What a client asks of a running recorder.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Asks how the recording is going.
    Status,
    /// Turns tracepoints on or off, including those that are loaded later.
    Switch {
        /// A glob for the tracepoints' names.
        pattern: String,
        /// Whether to turn them on.
        is_on: bool,
    },
    /// Saves what has been recorded so far to a file of its own.
    Snapshot {
        /// The file to write. With `None`, it gets the next free number beside the recording.
        path: Option<OsString>,
    },
    /// Ends the recording.
    Stop,
}

/// The recorder's answer to a [`Request`].
#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The answer to [`Request::Status`].
    Status(Status),
    /// The answer to [`Request::Switch`].
    Switched {
        /// The tracepoints that the pattern matches so far.
        matched: Vec<String>,
        /// Similar names, if it matches none.
        near: Vec<String>,
    },
    /// The snapshot has been written.
    Saved {
        /// The snapshot's file.
        path: OsString,
    },
    /// The recording has ended.
    Stopped,
    /// The request could not be carried out, for this reason.
    Refused(Diagnostic),
}

/// The state of a recording that is under way.
#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    /// The recorder's pid.
    pub recorder: u32,
    /// The pid of the launched or named process.
    pub program: u32,
    /// The path of the recording.
    pub file: String,
    /// The time since the recording began, in nanoseconds.
    pub elapsed_ns: u64,
    /// How many events and messages about calls have been read from the agent.
    pub events: u64,
    /// How many the agent has had to drop.
    pub lost: u64,
    /// The name of each known tracepoint, and whether it is on.
    pub tracepoints: Vec<(String, bool)>,
    /// A description of each deadlock that exists now.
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
