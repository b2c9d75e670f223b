//! Feeds a script with the records that a writer is given, as they become ready.

use crate::dispatch::Dispatcher;
use crate::error::Error;
use tracewright_recording::{Follower, TapMessage};

pub struct Feed {
    dispatcher: Dispatcher,
    follower: Follower,
    is_input_over: bool,
}

impl Feed {
    /// Passes on what the script's `begin` probes have printed.
    pub fn start(mut dispatcher: Dispatcher) -> Result<Self, Error> {
        dispatcher.console.flush(&mut dispatcher.runner)?;
        Ok(Self { dispatcher, follower: Follower::default(), is_input_over: false })
    }

    /// Whether the script has stopped, or has had the last record.
    pub fn is_over(&self) -> bool {
        self.is_input_over || self.dispatcher.runner.has_stopped()
    }

    pub fn take(&mut self, message: TapMessage) -> Result<(), Error> {
        let Self { dispatcher, follower, .. } = self;
        let watermark = if let TapMessage::Watermark(time) = message { time } else { 0 };
        follower.take(
            message,
            #[inline(always)]
            |recording, record| dispatcher.take(recording, record),
        )?;
        match watermark {
            u64::MAX => self.is_input_over = true,
            time => dispatcher.advance_to(time.saturating_sub(follower.recording().info.start)),
        }
        Ok(dispatcher.console.flush(&mut dispatcher.runner)?)
    }

    /// Gives the last warnings, and runs the script's `end` probes.
    pub fn finish(self) -> Result<(), Error> {
        let Self { dispatcher, follower, .. } = self;
        let console = dispatcher.console;
        console.warn_all(dispatcher.final_warnings(follower.recording()));
        console.finish(dispatcher.runner, dispatcher.time)
    }
}
