//! A thread that empties one set of perf rings. It does no unwinding, so that it is back before
//! they fill.

use crate::inbox::{Message, Outbox};
use crate::perf::Rings;
use crate::watcher::Watcher;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{io, thread};
use tracewright_ingest::InputRecord;
use tracewright_kernel::clock;
use tracewright_recording::LossSource;

/// The longest wait between two batches.
const IDLE_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// The wait while a new program's command line cannot be read yet.
const RETRY_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000 };

/// The records of one pass over a set of rings.
pub struct Batch {
    /// The index that the drain was started with.
    pub drain: usize,
    pub records: Vec<InputRecord>,
    /// What the records are, and when the rings may have begun to lose some without announcing it.
    pub doubt: Option<(LossSource, u64)>,
    /// A time just before the pass, so every earlier record is in this batch or an earlier one.
    pub time: u64,
    /// Whether the drain has ended, and will send no more.
    pub is_last: bool,
}

struct Control {
    /// An eventfd that ends the thread's wait.
    wakeup: OwnedFd,
    stopping: AtomicBool,
}

/// Makes batches. Whichever thread has locked it also sends the batch, so batches arrive in order.
struct Reader {
    drain: usize,
    rings: Rings,
    watcher: Option<Watcher>,
    out: Outbox,
    has_ended: bool,
}

impl Reader {
    fn send_batch(&mut self, is_last: bool) {
        let time = clock::now();
        let mut records = self.rings.drain();
        self.watcher.iter_mut().for_each(|watcher| watcher.complete(&mut records));
        let doubt = self.rings.whole_until().map(|time| (self.rings.source, time));
        let batch = Batch { drain: self.drain, records, doubt, time, is_last };
        self.has_ended = !self.out.send(Message::Batch(batch)) || is_last;
    }
}

/// Lets a standby thread do a drain's work.
#[derive(Clone)]
pub struct DrainBackup(Weak<Mutex<Reader>>);

impl DrainBackup {
    /// Sends a batch if a ring is half full. Returns false once the drain has ended.
    pub fn drain_if_behind(&self) -> bool {
        let Some(reader) = self.0.upgrade() else { return false };
        if let Ok(mut reader) = reader.try_lock()
            && !reader.has_ended
            && reader.rings.is_any_half_full()
        {
            reader.send_batch(false);
        }
        true
    }
}

/// Controls a drain's thread.
pub struct Drain(Arc<Control>);

impl Drain {
    /// Starts the thread. `drain` is the index that its batches carry. `watcher` is for the rings
    /// of process records, which it completes from `/proc`.
    pub fn start(
        drain: usize,
        rings: Rings,
        watcher: Option<Watcher>,
        out: Outbox,
    ) -> io::Result<(Self, DrainBackup)> {
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let control = Arc::new(Control { wakeup, stopping: AtomicBool::new(false) });
        let reader = Arc::new(Mutex::new(Reader { drain, rings, watcher, out, has_ended: false }));
        let backup = DrainBackup(Arc::downgrade(&reader));
        let shared = control.clone();
        thread::Builder::new().name("drain".into()).spawn(move || run(&reader, &shared))?;
        Ok((Self(control), backup))
    }

    /// Asks for a batch now.
    pub fn wake(&self) {
        // This fails only when a wake-up is pending already.
        let _ = rustix::io::write(&self.0.wakeup, &1u64.to_ne_bytes());
    }

    /// Asks for a last batch.
    pub fn stop(&self) {
        self.0.stopping.store(true, Ordering::SeqCst);
        self.wake();
    }
}

fn run(reader: &Mutex<Reader>, control: &Control) {
    raise_priority();
    let lock = || reader.lock().expect("draining does not panic");
    let rings = lock().rings.descriptors();
    let descriptors = rings.iter().map(AsFd::as_fd).chain([control.wakeup.as_fd()]);
    let mut descriptors: Vec<_> =
        descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let mut timeout = IDLE_TIMEOUT;
    loop {
        // Whatever ended the wait, the next step is to look at the rings.
        let _ = poll(&mut descriptors, Some(&timeout));
        let _ = rustix::io::read(&control.wakeup, &mut [0; 8]);

        let mut reader = lock();
        reader.send_batch(control.stopping.load(Ordering::SeqCst));
        if reader.has_ended {
            return;
        }
        let is_waiting = reader.watcher.as_ref().is_some_and(Watcher::is_waiting);
        timeout = if is_waiting { RETRY_TIMEOUT } else { IDLE_TIMEOUT };
    }
}

/// Has the calling thread scheduled sooner. A busy program would otherwise keep it waiting for
/// longer than a small ring lasts. Root may lower its nice value, and since Linux 6.12 anyone may
/// ask for short time slices, which come sooner. Threads that it starts inherit neither.
pub fn raise_priority() {
    for nice in [-10, rustix::process::getpriority_process(None).unwrap_or(0)] {
        let attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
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
