//! Follows the recording, and adds it up in slices of time.

use crate::input::FrameChoice;
use crate::selectors::nanoseconds;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use tracewright_analysis::LiveProfile;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, Follower, Recording, TapMessage};

/// What happened in the latest slices.
#[derive(Default)]
pub struct Window {
    pub profile: LiveProfile,
    /// Its length, in nanoseconds.
    pub length: u64,
    /// Its end, from the recording's start.
    pub end: u64,
    /// How many records have been lost since the recording's start.
    pub lost: u64,
}

pub struct Feed {
    messages: Receiver<TapMessage>,
    follower: Follower,
    /// The length of a slice, and that of a window, in nanoseconds.
    interval: u64,
    window: u64,
    /// The whole slices, oldest first, each with its start.
    slices: VecDeque<(u64, LiveProfile)>,
    /// The slice that is being filled.
    current: LiveProfile,
    /// When the newest whole slice ends.
    sliced_until: u64,
    /// All records up to this time have come.
    time: u64,
    lost: u64,
    has_ended: bool,
}

impl Feed {
    pub fn new(
        messages: Receiver<TapMessage>,
        interval: Duration,
        window: Duration,
        frames: FrameChoice,
    ) -> Self {
        let mut follower = Follower::default();
        frames.apply(follower.recording_mut());
        Self {
            messages,
            follower,
            interval: nanoseconds(interval),
            window: nanoseconds(window),
            slices: VecDeque::new(),
            current: LiveProfile::default(),
            sliced_until: 0,
            time: 0,
            lost: 0,
            has_ended: false,
        }
    }

    /// The definitions and the warnings so far.
    pub fn recording(&self) -> &Recording {
        self.follower.recording()
    }

    /// Whether the recorder has finished, and all of its records have been taken.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Keeps the recorder from being held up until `is_done`, and takes what it had sent by then.
    pub fn take_until(&mut self, is_done: impl Fn() -> bool) {
        while !is_done() && !self.has_ended {
            self.receive(Duration::from_millis(10));
        }
        while self.recording().info.machine.is_empty() && !self.has_ended {
            self.receive(Duration::from_millis(10));
        }
    }

    /// Takes records for at most `patience`. It gives a window when a slice is whole, and at the end.
    pub fn next_window(&mut self, patience: Duration) -> Option<Window> {
        let deadline = Instant::now() + patience;
        while self.time < self.sliced_until.saturating_add(self.interval) && !self.has_ended {
            self.receive(deadline.checked_duration_since(Instant::now())?);
        }
        let start = std::mem::replace(&mut self.sliced_until, self.time);
        self.slices.push_back((start, std::mem::take(&mut self.current)));
        while self.slices.get(1).is_some_and(|(start, _)| self.time - start >= self.window) {
            self.slices.pop_front();
        }
        let mut profile = LiveProfile::default();
        self.slices.iter().for_each(|(_, slice)| profile.merge(slice));
        Some(Window {
            profile,
            length: self.time - self.slices[0].0,
            end: self.time,
            lost: self.lost,
        })
    }

    fn receive(&mut self, timeout: Duration) {
        let message = match self.messages.recv_timeout(timeout) {
            Ok(message) => message,
            Err(cause) => return self.has_ended = cause == RecvTimeoutError::Disconnected,
        };
        // The last one is the greatest time that there is.
        if let TapMessage::Watermark(time) = message
            && time != u64::MAX
        {
            self.time = self.time.max(time.saturating_sub(self.recording().info.start));
        }
        let Ok(()) = self.follower.take(message, |recording, record| {
            self.time = self.time.max(record.time);
            self.current.add(recording, record);
            if let Body::Lost { count, .. } = record.body {
                self.lost = self.lost.saturating_add(count);
            }
            Ok::<_, Infallible>(())
        });
    }

    /// Waits for the recorder's end, and gives its warnings.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.take_until(|| false);
        self.follower.into_recording().warnings
    }
}
