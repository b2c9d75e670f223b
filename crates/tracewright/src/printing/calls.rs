//! Each thread's calls as an indented tree. One that made no other takes a single line.

use super::values;
use crate::terminal::text::{self, safe};
use tracewright_analysis::OpenCalls;
use tracewright_pattern::{without_parameters, without_remarks};
use tracewright_recording::{Body, EventTypeId, Record, Recording};
use tracewright_schema::{EventKind, EventType, FieldKind, Values};

/// The end of a line that the next record may change, if it is still in the buffer.
pub const OPENING: &[u8] = b" {\n";
/// Deeper calls give their depth as a number.
const DEEPEST_INDENT: usize = 40;

/// Prints the entries and returns of calls.
#[derive(Default)]
pub struct CallPrinter {
    open: OpenCalls<PrintedEntry>,
    /// How many entries of timed calls have been printed.
    entries: u64,
    /// The length of the output just after the latest of those. `None` once a return has followed.
    end_of_last_entry: Option<usize>,
}

struct PrintedEntry {
    depth: usize,
    /// The value of `entries` just after it was printed.
    number: u64,
}

/// Where a return is printed.
pub enum ReturnPlace {
    /// On the line of its entry.
    SameLine,
    /// On a line of its own, indented to this depth.
    NewLine { depth: usize },
}

/// A name without its parameters, whose place the arguments take.
fn bare(name: &str) -> &str {
    without_parameters(without_remarks(name))
}

/// Appends an argument or a result. One that could not be read is `?`.
pub fn put_value(out: &mut Vec<u8>, field: &tracewright_schema::Field, values: Values, word: u64) {
    match field.kind {
        FieldKind::Bytes => out.push(b'?'),
        _ => values::put_text(out, field, values, word),
    }
}

fn indent(out: &mut Vec<u8>, depth: usize) {
    out.resize(out.len() + 2 * depth.min(DEEPEST_INDENT), b' ');
    if depth > DEEPEST_INDENT {
        out.extend(format!("[{depth}] ").as_bytes());
    }
}

impl CallPrinter {
    /// Prints a call's entry, with its arguments.
    pub fn enter(&mut self, out: &mut Vec<u8>, recording: &Recording, record: &Record) {
        let Body::Event { event_type, values, .. } = record.body else { return };
        let function = recording.definitions.event_type(event_type);
        let calls = self.open.of(record.thread);
        indent(out, calls.depth());
        let name = safe(&function.name);
        let has_arguments = recording.info.has_arguments;
        out.extend(if has_arguments { bare(&name) } else { &name }.as_bytes());
        if has_arguments || !name.contains('(') {
            out.push(b'(');
            for (index, (field, &word)) in
                function.fields.iter().zip(values.words).enumerate().skip(1)
            {
                out.extend(if index > 1 { &b", "[..] } else { b"" });
                put_value(out, field, values, word);
            }
            out.push(b')');
        }
        if function.kind == EventKind::Call {
            self.entries += 1;
            let entry = PrintedEntry { depth: calls.depth(), number: self.entries };
            calls.enter(event_type, record.time, entry);
            out.extend(OPENING);
            self.end_of_last_entry = Some(out.len());
        } else {
            out.extend(b"  [not timed]\n");
        }
    }

    /// Pairs a return with its entry. If nothing has followed that, it reopens the entry's line.
    pub fn place_return(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        function: EventTypeId,
        duration: u64,
    ) -> ReturnPlace {
        let entry = self.open.leave(record, function, duration);
        let ends_with_entry =
            self.end_of_last_entry.take() == Some(out.len()) && out.ends_with(OPENING);
        match entry {
            Some(entry) if ends_with_entry && entry.number == self.entries => {
                out.truncate(out.len() - OPENING.len());
                ReturnPlace::SameLine
            }
            _ => ReturnPlace::NewLine { depth: entry.map_or(0, |entry| entry.depth) },
        }
    }

    /// Prints a return, with its result and its duration.
    pub fn leave(out: &mut Vec<u8>, function: &EventType, record: &Record, place: ReturnPlace) {
        let Body::Leave { duration, unwound, result, .. } = record.body else { return };
        if let ReturnPlace::NewLine { depth } = place {
            indent(out, depth);
            out.extend(format!("}} {}", bare(&safe(&function.name))).as_bytes());
        }
        if let Some((field, &word)) = function.result.as_ref().zip(result.words.first()) {
            out.extend(b" = ");
            put_value(out, field, result, word);
        }
        let remark = if unwound { ", unwound" } else { "" };
        out.extend(format!("  [{}{remark}]\n", text::time(duration)).as_bytes());
    }

    /// Takes any other record, since it may end a thread's open calls.
    pub fn end_calls(&mut self, record: &Record) {
        self.open.end(record);
    }
}
