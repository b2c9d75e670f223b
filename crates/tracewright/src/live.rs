//! Prints a recording to standard error while it is being made.

use crate::printing::{OPENING, Printer, TextPrinter};
use crate::terminal::notices;
use std::convert::Infallible;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use tracewright_analysis::VisitedRecord;
use tracewright_recording::{Body, Follower, ThreadNames, Writer};

/// Beyond this many batches of records, a slow terminal holds the recorder up.
const BACKLOG: usize = 64;

/// The thread ends when it has printed all that the writer wrote.
pub fn follow(writer: &mut Writer) -> JoinHandle<()> {
    let (sender, messages) = mpsc::sync_channel(BACKLOG);
    // The recording goes on even if printing has failed.
    writer.tap(Box::new(move |message| drop(sender.send(message))));
    thread::spawn(move || {
        let mut follower = Follower::default();
        let mut names = ThreadNames::default();
        let mut printer = TextPrinter::default();
        let mut lines = Vec::new();
        for message in messages {
            let Ok(()) = follower.take(message, |recording, record| {
                names.update(record);
                // Every program loads libraries, which would bury its first events. Counts come late.
                if !matches!(
                    record.body,
                    Body::Load { .. }
                        | Body::Unload { .. }
                        | Body::Calls { .. }
                        | Body::Acquired { .. }
                ) {
                    let seen = VisitedRecord::of(record, names.of(record.thread));
                    printer.print(&mut lines, recording, &seen);
                }
                if lines.len() > 64 << 10 && !lines.ends_with(OPENING) {
                    notices::say(lines.drain(..));
                }
                Ok::<_, Infallible>(())
            });
            notices::say(lines.drain(..));
        }
    })
}
