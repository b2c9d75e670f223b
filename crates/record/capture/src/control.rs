//! Requests to a running recorder, over an abstract socket that is named after its pid.

use crate::inbox::{Message, Outbox};
use crate::{Error, procfs};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use tracewright_channel::CHANNEL_VARIABLE;
use tracewright_diagnostic::Diagnostic;

const LONGEST_REQUEST: u64 = 1 << 20;
const CLIENT_PATIENCE: Duration = Duration::from_secs(2);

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

fn address(pid: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tracewright-{pid}"))
}

/// Answers for `pid` until the process ends.
pub(crate) fn serve(pid: u32, outbox: Outbox) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&address(pid)?)?;
    let answer_all = move || {
        // A client that fails is that client's trouble.
        listener.incoming().map_while(Result::ok).for_each(|client| drop(answer(client, &outbox)));
    };
    thread::Builder::new().name("control".into()).spawn(answer_all).map(drop)
}

fn answer(mut client: UnixStream, outbox: &Outbox) -> io::Result<()> {
    client.set_read_timeout(Some(CLIENT_PATIENCE))?;
    client.set_write_timeout(Some(CLIENT_PATIENCE))?;
    let user = socket_peercred(&client)?.uid;
    let reply = if user == geteuid() || user.is_root() {
        let request = serde_json::from_reader(io::BufReader::new((&client).take(LONGEST_REQUEST)))?;
        let (sender, receiver) = mpsc::channel();
        outbox.send(Message::Control(request, sender));
        receiver.recv().unwrap_or(Reply::refused("the recording has ended", "start another"))
    } else {
        Reply::refused("that recorder belongs to another user", "run this as that user, or as root")
    };
    client.write_all(&serde_json::to_vec(&reply)?)
}

/// `pid` is a recorder's, or that of a process which one records.
pub fn ask(pid: u32, request: &Request) -> Result<Reply, Error> {
    if procfs::status_field(pid, "Tgid").is_none() {
        return Err(Error::refused(format!("there is no process {pid}"), "it may have ended"));
    }
    let ancestors = std::iter::successors(Some(pid), |&pid| procfs::status_field(pid, "PPid"));
    let mut connections = ancestors.chain(recorder_in_environment(pid)).filter_map(connect);
    let Some(mut recorder) = connections.next() else {
        let advice = "give the pid of `tracewright record`, or of a process that it records";
        return Err(Error::refused(format!("process {pid} is not being recorded"), advice));
    };
    // A recorder that refuses us answers without reading.
    let _ = recorder.write_all(&serde_json::to_vec(request).map_err(io::Error::from)?);
    let _ = recorder.shutdown(Shutdown::Write);
    match serde_json::Deserializer::from_reader(io::BufReader::new(recorder)).into_iter().next() {
        Some(Ok(Reply::Refused(cause))) => Err(Error::Refused(cause)),
        Some(Ok(reply)) => Ok(reply),
        // The recorder may exit before its answer is out.
        _ if matches!(request, Request::Stop) => Ok(Reply::Stopped),
        _ => Err(Error::refused("the recorder did not answer", "it may have just ended")),
    }
}

/// Anyone can take an abstract name, so the listener has to be the process's own user, or root.
fn connect(pid: u32) -> Option<UnixStream> {
    let stream = UnixStream::connect_addr(&address(pid).ok()?).ok()?;
    let listener = socket_peercred(&stream).ok()?;
    let is_itself = listener.pid.as_raw_pid() as u32 == pid;
    (is_itself || listener.uid.is_root() || Some(listener.uid.as_raw()) == procfs::user(pid))
        .then_some(stream)
}

/// A daemon is no longer its recorder's descendant.
fn recorder_in_environment(pid: u32) -> Option<u32> {
    let value = procfs::variable(pid, CHANNEL_VARIABLE)?;
    u32::from_str_radix(value.split(':').nth(3)?, 16).ok()
}
