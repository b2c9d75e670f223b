//! A thread that empties one set of rings. It does no unwinding, so that it is back in time.

use crate::clock;
use crate::inbox::{Message, Outbox};
use crate::perf::Rings;
use crate::watcher::Watcher;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};
use tracewright_ingest::KernelRecord;

const IDLE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const SOON: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000 };

pub struct Batch {
    pub drain: usize,
    pub records: Vec<KernelRecord>,

    /// The rings were emptied after this time.
    pub time: u64,
    pub is_last: bool,
}

struct Control {
    bell: OwnedFd,
    stopping: AtomicBool,
}

pub struct Drain(Arc<Control>);

impl Drain {
    pub fn start(
        index: usize,
        rings: Rings,
        watcher: Option<Watcher>,
        out: Outbox,
    ) -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let control = Arc::new(Control { bell, stopping: AtomicBool::new(false) });
        let shared = control.clone();
        let thread = thread::Builder::new().name("drain".into());
        thread.spawn(move || run(index, rings, watcher, &shared, &out))?;
        Ok(Self(control))
    }

    /// Asks for a batch now.
    pub fn ring(&self) {
        // It fails only when the bell has been rung already.
        let _ = rustix::io::write(&self.0.bell, &1u64.to_ne_bytes());
    }

    /// Asks for a last batch.
    pub fn stop(&self) {
        self.0.stopping.store(true, Ordering::SeqCst);
        self.ring();
    }
}

fn run(
    drain: usize,
    mut rings: Rings,
    mut watcher: Option<Watcher>,
    control: &Control,
    out: &Outbox,
) {
    ask_to_run_promptly();
    loop {
        let descriptors = rings.descriptors().chain([control.bell.as_fd()]);
        let mut descriptors: Vec<_> =
            descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let patience = if watcher.as_ref().is_some_and(Watcher::is_waiting) { SOON } else { IDLE };
        // Whatever ended the wait, the next step is to look at the rings.
        let _ = poll(&mut descriptors, Some(&patience));
        let _ = rustix::io::read(&control.bell, &mut [0; 8]);

        let (is_last, time) = (control.stopping.load(Ordering::SeqCst), clock::now());
        let mut records = rings.drain();
        watcher.iter_mut().for_each(|watcher| watcher.complete(&mut records));
        let batch = Batch { drain, records, time, is_last };
        if !out.send(Message::Batch(batch)) || is_last {
            return;
        }
    }
}

/// A busy program would otherwise keep this thread waiting for longer than a small ring lasts.
/// Root may raise its priority. Anyone may ask for short turns, which come sooner (Linux 6.12).
fn ask_to_run_promptly() {
    for nice in [-10, rustix::process::getpriority_process(None).unwrap_or(0)] {
        let attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: 0,
            sched_nice: nice,
            sched_priority: 0,
            sched_runtime: 100_000,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel only reads `attributes`, which is as large as it says.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) } == 0 {
            return;
        }
    }
}
