//! The thread that follows processes with ptrace, and how other threads talk to it.
//!
//! Only the thread that has seized a process may steer it. When that thread ends, however it does,
//! the kernel lets every process go on.

mod notifications;
mod seize;
mod stops;
mod tracer;
mod unfollowed;
mod wakeup;

pub use notifications::News;

use crate::plant::Planter;
use crate::poller::Wake;
use crate::support::Support;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tracer::{Request, Tracer};
use tracewright_kernel::procfs;

#[derive(Clone)]
pub struct Line {
    requests: Sender<Request>,
    tid: u32,
}

impl Line {
    /// Runs it on the thread, unless that has ended.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Tracer) -> T + Send + 'static,
    ) -> Option<T> {
        let ((started, has_started), (answered, answer)) = (mpsc::channel::<()>(), mpsc::channel());
        let request = move |tracer: &mut Tracer| {
            drop(started);
            let _ = answered.send(request(tracer));
        };
        self.requests.send(Box::new(request)).ok()?;
        // A nudge that comes just before the thread starts to wait is lost.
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
    pub pid: u32,
    number: u64,
    line: Line,
}

impl Drop for Exec {
    fn drop(&mut self) {
        let (pid, number) = (self.pid, self.number);
        self.line.ask(move |tracer| tracer.release(pid, number));
    }
}

pub struct Follower {
    pub news: Arc<News>,
    line: Line,
    thread: Option<JoinHandle<Planter>>,
}

impl Follower {
    pub fn start(support: Support, wake: Wake) -> io::Result<Self> {
        let news = Arc::new(News::new(wake));
        let ((requests, inbox), (introduce, introduction)) = (mpsc::channel(), mpsc::channel());
        let tracer = Tracer::new(Planter::new(support), news.clone());
        let thread = thread::Builder::new().name("probe-follow".into()).spawn(move || {
            wakeup::allow_interrupts();
            let _ = introduce.send(wakeup::own_tid());
            tracer.run(&inbox)
        })?;
        let tid = introduction.recv().map_err(io::Error::other)?;
        Ok(Self { news, line: Line { requests, tid }, thread: Some(thread) })
    }

    pub fn line(&self) -> Line {
        self.line.clone()
    }

    pub fn ask<T: Send + 'static>(&self, ask: impl FnOnce(&mut Tracer) -> T + Send + 'static) -> T {
        self.line.ask(ask).expect("the thread runs until it is told to stop")
    }

    pub fn take_execs(&self) -> Vec<Exec> {
        let execs = self.news.take_execs();
        execs.into_iter().map(|(pid, number)| Exec { pid, number, line: self.line() }).collect()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.line.ask(Tracer::stop);
        // This waits for the probes to close, once the processes are free.
        drop(self.thread.take().map(JoinHandle::join));
        // A join returns a moment before the kernel detaches.
        while procfs::is_own_thread(self.line.tid) {
            thread::sleep(Duration::from_micros(100));
        }
    }
}
