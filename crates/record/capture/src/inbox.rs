//! How the other threads reach the one that writes the recording.

use crate::agent::Waker;
use crate::control::{Reply, Request};
use crate::drain::Batch;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;

/// When this many messages wait, draining stops and the kernel counts what it drops.
const BACKLOG: usize = 4096;

pub enum Message {
    Batch(Batch),
    Ended {
        status: Option<u32>,
    },
    Control(Request, Sender<Reply>),
    /// A stage's own ring is filling, and it cannot wait for the usual stragglers.
    Hurry,
}

#[derive(Clone)]
pub struct Outbox {
    sender: SyncSender<Message>,
    waker: Option<Waker>,
}

pub struct Inbox {
    receiver: Receiver<Message>,
    waker: Option<Waker>,
}

/// With a waker, traced programs can end a wait too.
pub fn connect(waker: Option<Waker>) -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    (Outbox { sender, waker }, Inbox { receiver, waker })
}

impl Outbox {
    /// False once the recording has ended.
    pub fn send(&self, message: Message) -> bool {
        let was_sent = self.sender.send(message).is_ok();
        self.waker.iter().for_each(Waker::wake);
        was_sent
    }
}

impl Inbox {
    /// Waits for at most `timeout`, and may give nothing.
    pub fn receive(&self, timeout: Duration) -> Vec<Message> {
        let first = match self.waker {
            Some(waker) => {
                waker.wait(timeout);
                None
            }
            None => self.receiver.recv_timeout(timeout).ok(),
        };
        first.into_iter().chain(self.receiver.try_iter()).collect()
    }
}
