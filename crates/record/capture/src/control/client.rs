//! Finds a process's recorder, and asks it.

use super::protocol::{Reply, Request, address};
use crate::{Error, procfs};
use rustix::net::sockopt::socket_peercred;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use tracewright_channel::CHANNEL_VARIABLE;

/// Sends a request and waits for the reply. `pid` is that of a recorder, or of a process which one
/// records.
pub fn ask(pid: u32, request: &Request) -> Result<Reply, Error> {
    if procfs::Status::of(pid).is_none() {
        return Err(Error::refused(format!("there is no process {pid}"), "it may have ended"));
    }
    let ancestors =
        std::iter::successors(Some(pid), |&pid| procfs::Status::of(pid).map(|it| it.parent));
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
    (is_itself || listener.uid.is_root() || Some(listener.uid.as_raw()) == procfs::owner(pid))
        .then_some(stream)
}

/// A daemon is no longer its recorder's descendant.
fn recorder_in_environment(pid: u32) -> Option<u32> {
    let value = procfs::environment_variable(pid, CHANNEL_VARIABLE)?;
    u32::from_str_radix(value.split(':').nth(3)?, 16).ok()
}
