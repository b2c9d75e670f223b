//! Closes BPF links in the background, since the kernel waits for an RCU grace period at each.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

/// Waits that overlap end together, so more threads close links faster.
const MAX_THREADS: usize = 32;

#[derive(Default)]
struct Work {
    waiting: Vec<OwnedFd>,
    threads: usize,
}

#[derive(Default)]
struct Shared {
    work: Mutex<Work>,
    idle: Condvar,
}

/// A pool of threads that lasts as long as there are links to close. Dropping it waits for them.
#[derive(Default)]
pub struct LinkCloser(Arc<Shared>);

impl Shared {
    fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock().expect("closing does not panic")
    }

    fn close_all(&self) {
        let mut work = self.work();
        while let Some(link) = work.waiting.pop() {
            drop(work);
            drop(link);
            work = self.work();
        }
        work.threads -= 1;
        self.idle.notify_all();
    }
}

impl LinkCloser {
    /// Queues the links. If no thread can be started, it closes them itself.
    pub fn close(&self, links: Vec<OwnedFd>) {
        let mut work = self.0.work();
        let wanted = MAX_THREADS.min(work.threads + links.len());
        work.waiting.extend(links);
        while work.threads < wanted && self.start_thread().is_ok() {
            work.threads += 1;
        }
        if work.threads == 0 {
            work.waiting.clear();
        }
    }

    fn start_thread(&self) -> io::Result<()> {
        let shared = self.0.clone();
        thread::Builder::new().name("probe-closer".into()).spawn(move || shared.close_all())?;
        Ok(())
    }

    /// Waits until all links are closed. Returns whether any were still open.
    pub fn finish(&self) -> bool {
        let work = self.0.work();
        let was_busy = work.threads > 0;
        drop(self.0.idle.wait_while(work, |work| work.threads > 0));
        was_busy
    }
}

impl Drop for LinkCloser {
    fn drop(&mut self) {
        self.finish();
    }
}
