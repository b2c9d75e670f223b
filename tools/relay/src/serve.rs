//! Running the job, and sharing the one port among its output and its requests.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{BufReader, Read, Result};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;
use tracewright_relay::{Message, Reply, Request, Tree, Wire, shell_status};

const OUTBOX: &str = "/out";
/// A process that the job leaves behind may hold its output open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(3);

struct Link {
    port: Mutex<File>,
    waiting: Mutex<HashMap<u32, UnixStream>>,
}

/// Returns once the host has gone.
pub fn run(port: &Path, program: &OsStr, args: &[OsString]) -> Result<()> {
    let port = File::options().read(true).write(true).open(port)?;
    let link = Arc::new(Link { port: Mutex::new(port.try_clone()?), waiting: Mutex::default() });
    // Writing waits for the host to connect, whereas reading would end at once.
    link.send(&Message::Booted)?;

    let listener = UnixListener::bind(crate::SOCKET)?;
    fs::set_permissions(crate::SOCKET, Permissions::from_mode(0o666))?;
    spawn(&link, move |link| {
        for client in listener.incoming() {
            let client = client?;
            spawn(link, move |link| link.pass_request(client));
        }
        Ok(())
    });
    let mut job = Command::new(program);
    job.args(args);
    spawn(&link, move |link| run_job(link, job));

    let mut port = BufReader::new(port);
    while let Ok(reply) = Reply::take(&mut port) {
        let client = link.waiting.lock().unwrap().remove(&reply.client);
        // It may have been stopped or killed meanwhile.
        thread::spawn(move || client.map(|client| reply.send(client)));
    }
    Ok(())
}

/// A failure ends the guest, which the host then reports with the console.
fn spawn(link: &Arc<Link>, work: impl FnOnce(&Arc<Link>) -> Result<()> + Send + 'static) {
    let link = Arc::clone(link);
    thread::spawn(move || {
        if let Err(error) = work(&link) {
            eprintln!("relay: {error}");
            std::process::exit(1);
        }
    });
}

fn run_job(link: &Arc<Link>, mut job: Command) -> Result<()> {
    let mut job = job.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdout = job.stdout.take().unwrap();
    let stderr = job.stderr.take().unwrap();
    let (stdout_open, all_closed) = mpsc::channel::<()>();
    let stderr_open = stdout_open.clone();
    spawn(link, move |link| link.stream(stdout, Message::Stdout).map(|()| drop(stdout_open)));
    spawn(link, move |link| link.stream(stderr, Message::Stderr).map(|()| drop(stderr_open)));
    let status = shell_status(job.wait()?).into();
    all_closed.recv_timeout(LAST_OUTPUT).ok();
    link.send(&Message::Finished { status, outbox: Tree::read(OUTBOX.as_ref(), |_| true)? })
}

impl Link {
    fn send(&self, message: &Message) -> Result<()> {
        message.send(&*self.port.lock().unwrap())
    }

    fn stream(&self, mut output: impl Read, message: fn(Vec<u8>) -> Message) -> Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            match output.read(&mut buffer)? {
                0 => return Ok(()),
                length => self.send(&message(buffer[..length].to_vec()))?,
            }
        }
    }

    fn pass_request(&self, client: UnixStream) -> Result<()> {
        // Half a request, from a client that was killed, must not reach the port.
        let Ok(request) = Request::take(&mut BufReader::new(&client)) else { return Ok(()) };
        self.waiting.lock().unwrap().insert(request.client, client);
        self.send(&Message::Run(request))
    }
}
