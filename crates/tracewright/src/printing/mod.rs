//! Records, one after another, as text or as JSON lines.

mod calls;
mod fast_append;
mod json;
mod text;
mod values;

pub use calls::{OPENING, put_value};
pub use json::JsonPrinter;
pub use text::TextPrinter;
pub use values::put_text as put_field;

use tracewright_analysis::Seen;
use tracewright_recording::{Body, Frame, Location, Recording, StackId};
use tracewright_schema::EventKind;

pub trait Printer {
    fn print(&mut self, out: &mut Vec<u8>, recording: &Recording, seen: &Seen);
}

#[inline]
fn kind(recording: &Recording, seen: &Seen) -> &'static str {
    match seen.record.body {
        Body::Sample { .. } => "sample",
        Body::Event { event_type, .. } => match recording.definitions.event_type(event_type).kind {
            EventKind::Event => "event",
            EventKind::Span | EventKind::Call | EventKind::Entry => "enter",
        },
        Body::Leave { .. } => "leave",
        Body::Calls { .. } => "calls",
        Body::Wait(wait) if recording.kind_of_wait(&wait).is_contention() => "contention",
        Body::Wait(_) => "wait",
        Body::Acquired { .. } => "acquired",
        Body::Stretch { state, .. } => state.name(),
        Body::Fork { parent } if parent.pid == seen.record.thread.pid => "thread_start",
        Body::Fork { .. } => "fork",
        Body::Exec(_) => "exec",
        Body::Attach { .. } => "attach",
        Body::Exit { .. } => "exit",
        Body::ThreadExit => "thread_end",
        Body::Rename { .. } => "rename",
        Body::Load { .. } => "load",
        Body::Unload { .. } => "unload",
        Body::Lost { .. } => "lost",
    }
}

/// One function on a stack.
pub struct Call<'a> {
    pub function: &'a str,
    pub frame: &'a Frame,
    file: Option<&'a str>,
    line: Option<u32>,
    is_inlined: bool,
    /// Why it has no name, or is only a guess.
    reason: Option<&'static str>,
}

pub fn function_names(recording: &Recording, stack: StackId) -> Vec<&str> {
    calls(recording, stack).map(|call| call.function).collect()
}

/// Innermost first.
pub fn calls(recording: &Recording, stack: StackId) -> impl Iterator<Item = Call<'_>> {
    let Recording { definitions, names, .. } = recording;
    definitions.stacks.frames(stack).flat_map(move |id| {
        let (frame, locations) = (definitions.frame(id), names.locations(id));
        locations.iter().enumerate().map(move |(index, &Location { function, file, line })| {
            let unnamed = names.function(function).unnamed.map(|unnamed| unnamed.reason());
            Call {
                function: names.function_name(function),
                frame,
                file: file.map(|file| names.string(file)),
                line,
                is_inlined: index + 1 < locations.len(),
                reason: frame.guessed.then_some("found by frame pointer").or(unnamed),
            }
        })
    })
}
