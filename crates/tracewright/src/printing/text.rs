//! One line for each record, and one more for each function on its stack.

use super::{Printer, calls, kind, values};
use crate::terminal::text::{self, safe};
use std::sync::Arc;
use tracewright_analysis::Seen;
use tracewright_recording::{Body, EventTypeId, Program, Recording, StackEnd, StackId, Thread};
use tracewright_schema::EventKind;

/// Keeps the parts of a line that seldom change, since there can be a hundred million lines.
#[derive(Default)]
pub struct TextPrinter {
    second: Option<(u64, String)>,
    thread: Option<(Thread, Option<Arc<str>>, String)>,
    /// For each event type, what starts its line, and what goes before each field.
    events: Vec<(String, Vec<String>)>,
}

impl Printer for TextPrinter {
    fn print(&mut self, out: &mut Vec<u8>, recording: &Recording, seen: &Seen) {
        self.start_line(out, seen);
        let mut body = seen.record.body;
        if let Body::Event { event_type, values, .. } = body {
            let (start, labels) = self.event_labels(recording, event_type);
            out.extend_from_slice(start.as_bytes());
            let fields = &recording.definitions.event_type(event_type).fields;
            for ((field, label), &word) in fields.iter().zip(labels).zip(values.words) {
                out.extend_from_slice(label.as_bytes());
                values::put_text(out, field, values, word);
            }
        } else {
            let rest = format!("{} {}", kind(recording, seen), safe(&details(recording, body)));
            out.extend_from_slice(rest.trim_end().as_bytes());
        }
        out.push(b'\n');
        if let Some(&mut stack) = body.stack_mut() {
            put_stack(out, recording, stack);
        }
    }
}

impl TextPrinter {
    #[inline]
    fn start_line(&mut self, out: &mut Vec<u8>, seen: &Seen) {
        const BILLION: u64 = 1_000_000_000;
        let (second, thread) = (seen.record.time / BILLION, seen.record.thread);
        self.second.take_if(|(known, _)| *known != second);
        out.extend_from_slice(
            self.second.get_or_insert_with(|| (second, format!("{second:4}."))).1.as_bytes(),
        );
        let mut digits = itoa::Buffer::new();
        out.extend_from_slice(
            &digits.format((BILLION + seen.record.time % BILLION) as u32).as_bytes()[1..10],
        );

        let address = |comm: Option<&Arc<str>>| comm.map(|comm| comm.as_ptr());
        self.thread.take_if(|(known, comm, _)| {
            *known != thread || address(comm.as_ref()) != address(seen.comm)
        });
        let (.., columns) = self.thread.get_or_insert_with(|| {
            let comm = safe(seen.comm.map_or("?", |comm| comm));
            (
                thread,
                seen.comm.cloned(),
                format!(" {comm:>15} {:>7}/{:<7} ", thread.pid, thread.tid),
            )
        });
        out.extend_from_slice(columns.as_bytes());
    }

    #[inline]
    fn event_labels(&mut self, recording: &Recording, id: EventTypeId) -> &(String, Vec<String>) {
        for event in &recording.definitions.event_types[self.events.len()..] {
            let start = if event.kind == EventKind::Span { "enter " } else { "" };
            let labels = event.fields.iter().map(|field| format!(" {}=", safe(&field.name)));
            self.events.push((format!("{start}{}", safe(&event.name)), labels.collect()));
        }
        &self.events[id.0 as usize]
    }
}

fn details(recording: &Recording, body: Body) -> String {
    let path = |module| recording.definitions.module(module).path.display().to_string();
    let command = |program: Program| match program.argv() {
        Some(argv) => text::command_line(&argv),
        None => program.executable.map(path).unwrap_or_default(),
    };
    match body {
        Body::Sample { weight, .. } => text::time(weight),
        Body::Leave { event_type, duration, unwound } => {
            let name = &recording.definitions.event_type(event_type).name;
            format!(
                "{name} after {}{}",
                text::time(duration),
                if unwound { ", unwound" } else { "" }
            )
        }
        Body::Fork { parent } => format!("from {}/{}", parent.pid, parent.tid),
        Body::Exec(program) | Body::Attach { program, .. } => command(program),
        Body::Exit { status: Some(status) } => format!("with status {status}"),
        Body::Event { .. } | Body::Exit { .. } | Body::ThreadExit | Body::Rename { .. } => {
            String::new()
        }
        Body::Load { module, start } | Body::Unload { module, start } => {
            format!("{} at {start}", path(module))
        }
        Body::Lost { count, source } => format!("{count} ({})", source.name()),
    }
}

fn put_stack(out: &mut Vec<u8>, recording: &Recording, stack: StackId) {
    let definitions = &recording.definitions;
    for call in calls(recording, stack) {
        let module = definitions.module(call.frame.module).name();
        let mut line = format!("{}  ({module}", call.function);
        if let Some((file, number)) = call.file.zip(call.line) {
            line += &format!(", {file}:{number}");
        }
        for remark in call.is_inlined.then_some("inlined").into_iter().chain(call.reason) {
            line += &format!(", {remark}");
        }
        out.extend(format!("        {})\n", safe(&line)).as_bytes());
    }
    match definitions.stacks.end(stack) {
        StackEnd::Complete => {}
        end => out.extend(format!("        [incomplete: {}]\n", end.reason()).as_bytes()),
    }
}
