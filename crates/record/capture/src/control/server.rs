//! The recorder's end of the socket.

use super::protocol::{Reply, address};
use crate::inbox::{Message, Outbox};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

const LONGEST_REQUEST: u64 = 1 << 20;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(2);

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
    client.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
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
