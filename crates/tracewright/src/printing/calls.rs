//! Each thread's calls as an indented tree. One that made no other takes a single line.

use super::values;
use crate::terminal::text::{self, safe};
use tracewright_analysis::OpenCalls;
use tracewright_pattern::{without_parameters, without_remarks};
use tracewright_recording::{Body, EventTypeId, Record, Recording, Thread};
use tracewright_schema::{EventKind, EventType, FieldKind, Values};

/// The end of a line that the next record may change, if it is still in the buffer.
pub const OPENING: &[u8] = b" {\n";
/// Deeper calls give their depth as a number.
const DEEPEST_INDENT: usize = 40;

#[derive(Default)]
pub struct CallPrinter {
    open: OpenCalls<usize>,
    /// The entry on the last line, and the length of the output after it.
    last_entry: Option<((Thread, EventTypeId, u64), usize)>,
}

/// A name without its parameters, whose place the arguments take.
fn bare(name: &str) -> &str {
    without_parameters(without_remarks(name))
}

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
    pub fn enter(&mut self, out: &mut Vec<u8>, recording: &Recording, record: &Record) {
        let Body::Event { event_type, values, .. } = record.body else { return };
        let (function, calls) =
            (recording.definitions.event_type(event_type), self.open.of(record.thread));
        indent(out, calls.depth());
        let (name, has_arguments) = (safe(&function.name), recording.info.has_arguments);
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
            calls.enter(event_type, record.time, calls.depth());
            out.extend(OPENING);
            self.last_entry = Some(((record.thread, event_type, record.time), out.len()));
        } else {
            out.extend(b"  [not timed]\n");
        }
    }

    /// Takes back the end of the last line, if that is this call's entry and nothing has followed.
    pub fn joins_last_line(&mut self, out: &mut Vec<u8>, record: &Record) -> bool {
        let Body::Leave { event_type, duration, .. } = record.body else { return false };
        let entry = (record.thread, event_type, record.time.saturating_sub(duration));
        let joins = self.last_entry.take() == Some((entry, out.len())) && out.ends_with(OPENING);
        out.truncate(out.len() - if joins { OPENING.len() } else { 0 });
        joins
    }

    pub fn leave(
        &mut self,
        out: &mut Vec<u8>,
        function: &EventType,
        record: &Record,
        is_joined: bool,
    ) {
        let Body::Leave { event_type, duration, unwound, result } = record.body else { return };
        let depth = self.open.leave(record, event_type, duration);
        if !is_joined {
            indent(out, depth.unwrap_or(0));
            out.extend(format!("}} {}", bare(&safe(&function.name))).as_bytes());
        }
        if let Some((field, &word)) = function.result.as_ref().zip(result.words.first()) {
            out.extend(b" = ");
            put_value(out, field, result, word);
        }
        let remark = if unwound { ", unwound" } else { "" };
        out.extend(format!("  [{}{remark}]\n", text::time(duration)).as_bytes());
    }

    /// For the records that may end a thread's calls.
    pub fn notice(&mut self, record: &Record) {
        self.open.end(record);
    }
}
