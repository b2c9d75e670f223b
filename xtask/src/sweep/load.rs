//! A steady, bounded stream of requests to the service in this thread's network namespace.

use anyhow::{Context, Result, ensure};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

const CLIENTS: usize = 2;
/// Between one client's requests.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Load {
    answers: AtomicU64,
    is_over: AtomicBool,
}

impl Load {
    /// Returns once some more requests were answered, or one has failed.
    pub fn await_answers(&self) {
        let goal = self.answers.load(Relaxed) + 20;
        while self.answers.load(Relaxed) < goal && !self.is_over.load(Relaxed) {
            thread::sleep(PAUSE);
        }
    }

    fn run_client(&self) -> Result<()> {
        while !self.is_over.load(Relaxed) {
            let answered = request().context("a request was not served");
            answered.inspect_err(|_| self.is_over.store(true, Relaxed))?;
            self.answers.fetch_add(1, Relaxed);
            thread::sleep(PAUSE);
        }
        Ok(())
    }
}

/// Returns the number of requests, all of which were answered rightly.
pub fn during(work: impl FnOnce(&Load) -> Result<()>) -> Result<u64> {
    let load = Load::default();
    thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| load.run_client())).collect();
        let worked = work(&load);
        load.is_over.store(true, Relaxed);
        for client in clients {
            client.join().expect("a client does not panic")?;
        }
        worked
    })?;
    Ok(load.answers.into_inner())
}

fn request() -> Result<()> {
    let mut stream = TcpStream::connect("127.0.0.1:8080")?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(b"GET /hello HTTP/1.0\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let is_right = answer.starts_with("HTTP/1.1 200") && answer.ends_with("\r\n\r\n/hello\n");
    ensure!(is_right, "the answer was {answer:?}");
    Ok(())
}
