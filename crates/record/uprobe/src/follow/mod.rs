//! The tracer thread, which follows processes with ptrace, and how other threads talk to it.
//!
//! Only the thread that has seized a process may control it. When that thread ends, however it
//! does, the kernel lets every process go on.

mod notifications;
mod seize;
mod stops;
mod tracer;
mod unfollowed;
mod wakeup;

pub use notifications::Notifications;

use crate::plant::Planter;
use crate::poller::Wake;
use crate::support::Support;
use notifications::HeldExec;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracer::{Request, Tracer};
use tracewright_kernel::procfs;

/// Sends requests to the tracer thread.
#[derive(Clone)]
pub struct TracerHandle {
    requests: Sender<Request>,
    tid: u32,
}

impl TracerHandle {
    /// Runs `request` on the tracer thread, and waits for its result. Returns `None` if the thread
    /// has ended.
    pub fn call<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Tracer) -> T + Send + 'static,
    ) -> Option<T> {
        let (started, has_started) = mpsc::channel::<()>();
        let (answered, answer) = mpsc::channel();
        let request = move |tracer: &mut Tracer| {
            drop(started);
            let _ = answered.send(request(tracer));
        };
        self.requests.send(Box::new(request)).ok()?;
        // A signal that comes just before the thread starts to wait is lost, so it is repeated.
        loop {
            wakeup::interrupt(self.tid);
            if has_started.recv_timeout(Duration::from_millis(1)) != Err(RecvTimeoutError::Timeout)
            {
                return answer.recv().ok();
            }
        }
    }
}

/// A process that is held just after an exec. Dropping this lets it run.
pub struct Exec {
    /// The id of the process.
    pub pid: u32,
    /// Tells this exec from a later one of the same process.
    number: u64,
    handle: TracerHandle,
}

impl Drop for Exec {
    fn drop(&mut self) {
        let pid = self.pid;
        let number = self.number;
        self.handle.call(move |tracer| tracer.release(pid, number));
    }
}

/// Owns the tracer thread. Dropping it detaches from all processes, and removes their probes.
pub struct Follower {
    pub notifications: Arc<Notifications>,
    handle: TracerHandle,
    thread: Option<JoinHandle<Planter>>,
}

impl Follower {
    pub fn start(support: Support, wake: Wake) -> io::Result<Self> {
        let notifications = Arc::new(Notifications::new(wake));
        let (requests, inbox) = mpsc::channel();
        let (tid_sender, tid_receiver) = mpsc::channel();
        let tracer = Tracer::new(Planter::new(support), notifications.clone());
        let thread = thread::Builder::new().name("probe-follow".into()).spawn(move || {
            wakeup::allow_interrupts();
            let _ = tid_sender.send(wakeup::own_tid());
            tracer.run(&inbox)
        })?;
        let tid = tid_receiver.recv().map_err(io::Error::other)?;
        Ok(Self { notifications, handle: TracerHandle { requests, tid }, thread: Some(thread) })
    }

    pub fn handle(&self) -> TracerHandle {
        self.handle.clone()
    }

    pub fn call<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Tracer) -> T + Send + 'static,
    ) -> T {
        self.handle.call(request).expect("the thread runs until it is told to stop")
    }

    pub fn take_execs(&self) -> Vec<Exec> {
        let execs = self.notifications.take_execs();
        execs
            .into_iter()
            .map(|HeldExec { pid, number }| Exec { pid, number, handle: self.handle() })
            .collect()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.handle.call(Tracer::stop);
        // This waits for the probes to close, once the processes are free.
        drop(self.thread.take().map(JoinHandle::join));
        // A join returns a moment before the kernel detaches the thread's tracees.
        while procfs::is_own_thread(self.handle.tid) {
            thread::sleep(Duration::from_micros(100));
        }
    }
}
