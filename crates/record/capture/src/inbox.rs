//! How the other threads reach the one that writes the recording.

use crate::agent::Bell;
use crate::control::{Reply, Request};
use crate::drain::Batch;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;

/// When this many messages wait, draining stops and the kernel counts what it drops.
const BACKLOG: usize = 4096;

pub enum Message {
    Batch(Batch),
    Ended { status: Option<u32> },
    Control(Request, Sender<Reply>),
}

#[derive(Clone)]
pub struct Outbox {
    sender: SyncSender<Message>,
    bell: Option<Bell>,
}

pub struct Inbox {
    receiver: Receiver<Message>,
    bell: Option<Bell>,
}

/// With a bell, traced programs can end a wait too.
pub fn connect(bell: Option<Bell>) -> (Outbox, Inbox) {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    (Outbox { sender, bell }, Inbox { receiver, bell })
}

impl Outbox {
    /// False once the recording has ended.
    pub fn send(&self, message: Message) -> bool {
        let was_sent = self.sender.send(message).is_ok();
        self.bell.iter().for_each(Bell::ring);
        was_sent
    }
}

impl Inbox {
    /// Waits for at most `patience`, and may give nothing.
    pub fn receive(&self, patience: Duration) -> Vec<Message> {
        let first = match self.bell {
            Some(bell) => {
                bell.wait(patience);
                None
            }
            None => self.receiver.recv_timeout(patience).ok(),
        };
        first.into_iter().chain(self.receiver.try_iter()).collect()
    }
}
