//! A thread that wakes the recorder when the BPF programs signal that the ring is filling.

use crate::ring::Maps;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// Wakes the recorder's main thread. It is called on other threads.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

const FILLING: u64 = 0;
const STOP: u64 = 1;

/// The thread ends when this is dropped.
pub struct RingPoller {
    stop: OwnedFd,
    thread: Option<JoinHandle<()>>,
}

impl RingPoller {
    pub fn start(maps: &Maps, wake: Wake) -> io::Result<Self> {
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        let poller = epoll::create(CreateFlags::CLOEXEC)?;
        // The poll is edge-triggered, since the ring counts as readable whenever it holds anything.
        let by_edge = EventFlags::IN | EventFlags::ET;
        epoll::add(&poller, &maps.ring, EventData::new_u64(FILLING), by_edge)?;
        epoll::add(&poller, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
        let next = move || {
            let mut events = [MaybeUninit::uninit()];
            let (events, _) = epoll::wait(&poller, &mut events, None)?;
            Ok(events.first().map(|event| event.data.u64()))
        };
        let thread = thread::Builder::new().name("probe-alarm".into()).spawn(move || {
            while rustix::io::retry_on_intr(&next) == Ok(Some(FILLING)) {
                wake();
            }
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for RingPoller {
    fn drop(&mut self) {
        if rustix::io::write(&self.stop, &1u64.to_ne_bytes()).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}
