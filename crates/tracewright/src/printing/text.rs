//! One line for each record, and one more for each function on its stack.

use super::calls::{CallPrinter, ReturnPlace};
use super::fast_append::{Piece, put_nine_digits};
use super::printer::{Printer, kind};
use super::stacks::calls;
use super::values;
use crate::terminal::text::{self, safe};
use std::sync::Arc;
use tracewright_analysis::VisitedRecord;
use tracewright_recording::{
    Allocation, Body, EventTypeId, Program, Recording, RenderedStacks, StackEnd, StackId, Syscall,
    SyscallEnd, Thread, Wait, WaitEnd, Waker,
};
use tracewright_schema::EventKind;

/// Prints records as text. It keeps the parts of a line that seldom change, since there can be a
/// hundred million lines.
#[derive(Default)]
pub struct TextPrinter {
    /// The latest whole second, and its text.
    second: Option<(u64, Piece)>,
    /// The latest thread and its name, and their text.
    thread: Option<(Thread, Option<Arc<str>>, Piece)>,
    /// For each event type, what starts its line, and what goes before each field.
    events: Vec<(Piece, Vec<Piece>)>,
    calls: CallPrinter,
    stacks: RenderedStacks,
    /// Room for the text of a system call.
    line: String,
}

impl Printer for TextPrinter {
    #[inline(always)]
    fn print(&mut self, out: &mut Vec<u8>, recording: &Recording, seen: &VisitedRecord) {
        if recording.info.times_calls && self.print_call(out, recording, seen) {
            return;
        }
        self.start_line(out, seen);
        let body = &seen.record.body;
        if let Body::Event { event_type, values, .. } = *body {
            let (start, labels) = self.event_labels(recording, event_type);
            start.put(out);
            let fields = &recording.definitions.event_type(event_type).fields;
            for ((field, label), &word) in fields.iter().zip(labels).zip(values.words) {
                label.put(out);
                values::put_text(out, field, values, word);
            }
        } else if let Body::Syscall(call) = body {
            self.put_syscall(out, recording, call);
        } else {
            let rest = format!("{} {}", kind(recording, seen), safe(&details(recording, *body)));
            out.extend_from_slice(rest.trim_end().as_bytes());
        }
        out.push(b'\n');
        body.stack().into_iter().for_each(|stack| self.put_stack(out, recording, stack));
        if let Body::Wait(wait) = body {
            self.put_holders(out, recording, wait);
        } else if let Body::StateInterval { waker: Some(Waker::Thread { thread, stack }), .. } =
            *body
        {
            out.extend(format!("      woken by {}/{}\n", thread.pid, thread.tid).as_bytes());
            self.put_stack(out, recording, stack);
        }
    }
}

impl TextPrinter {
    /// Prints the record if it is a function's entry or return, and says whether it was.
    fn print_call(
        &mut self,
        out: &mut Vec<u8>,
        recording: &Recording,
        seen: &VisitedRecord,
    ) -> bool {
        let function = |id| Some(recording.definitions.event_type(id)).filter(|it| it.is_call());
        match seen.record.body {
            Body::Event { event_type, stack, .. } if function(event_type).is_some() => {
                self.start_line(out, seen);
                self.calls.enter(out, recording, seen.record);
                stack.into_iter().for_each(|stack| self.put_stack(out, recording, stack));
            }
            Body::Leave { event_type, duration, .. }
                if let Some(function) = function(event_type) =>
            {
                let place = self.calls.place_return(out, seen.record, event_type, duration);
                if matches!(place, ReturnPlace::NewLine { .. }) {
                    self.start_line(out, seen);
                }
                CallPrinter::leave(out, function, seen.record, place);
            }
            _ => {
                self.calls.end_calls(seen.record);
                return false;
            }
        }
        true
    }

    fn put_syscall(&mut self, out: &mut Vec<u8>, recording: &Recording, call: &Syscall) {
        let line = &mut self.line;
        recording.definitions.event_type(call.event_type).name.clone_into(line);
        call.describe(&recording.definitions, line);
        match call.end {
            SyscallEnd::Returned => line.extend([" <", &text::time(call.elapsed()), ">"]),
            SyscallEnd::Blocked => {
                line.extend([" is still blocked after ", &text::time(call.elapsed())])
            }
            SyscallEnd::ReturnedAlone | SyscallEnd::Never => {}
        }
        out.extend_from_slice(safe(line).as_bytes());
    }

    fn put_holders(&mut self, out: &mut Vec<u8>, recording: &Recording, wait: &Wait) {
        let how = if recording.kind_of_wait(wait).is_contention() { "held" } else { "ended" };
        for (holder, time) in wait.blame() {
            out.extend(
                format!("      {} {how} by {}\n", text::time(time), holder.who()).as_bytes(),
            );
            holder.stack.into_iter().for_each(|stack| self.put_stack(out, recording, stack));
        }
    }

    fn put_stack(&mut self, out: &mut Vec<u8>, recording: &Recording, stack: StackId) {
        self.stacks.put(out, stack, |out| render_stack(out, recording, stack));
    }

    #[inline(always)]
    fn start_line(&mut self, out: &mut Vec<u8>, seen: &VisitedRecord) {
        const BILLION: u64 = 1_000_000_000;
        let second = seen.record.time / BILLION;
        let thread = seen.record.thread;
        self.second.take_if(|(known, _)| *known != second);
        self.second.get_or_insert_with(|| (second, format!("{second:4}.").into())).1.put(out);
        put_nine_digits(out, seen.record.time % BILLION);

        let address = |comm: Option<&Arc<str>>| comm.map(|comm| comm.as_ptr());
        self.thread.take_if(|(known, comm, _)| {
            *known != thread || address(comm.as_ref()) != address(seen.comm)
        });
        let (.., columns) = self.thread.get_or_insert_with(|| {
            let comm = safe(seen.comm.map_or("?", |comm| comm));
            let columns = format!(" {comm:>15} {:>7}/{:<7} ", thread.pid, thread.tid);
            (thread, seen.comm.cloned(), columns.into())
        });
        columns.put(out);
    }

    #[inline(always)]
    fn event_labels(&mut self, recording: &Recording, id: EventTypeId) -> &(Piece, Vec<Piece>) {
        for event in &recording.definitions.event_types[self.events.len()..] {
            let start = if event.kind == EventKind::Span { "enter " } else { "" };
            let labels = event.fields.iter().map(|field| format!(" {}=", safe(&field.name)).into());
            self.events.push((format!("{start}{}", safe(&event.name)).into(), labels.collect()));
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
        Body::Sample { counted: Some(counted), .. } => {
            format!("{} {}", counted.count, recording.info.counter_name(counted.counter))
        }
        Body::Cgroup { path } => path.into(),
        Body::Allocation(Allocation { block, .. }) | Body::Free(block) => {
            let estimate =
                recording.info.estimated_bytes(block).map(|it| format!(", for {}", text::size(it)));
            format!("{} bytes at {:#x}{}", block.size, block.address, estimate.unwrap_or_default())
        }
        Body::Resident { anonymous, files } => {
            format!("{} anonymous, {} of files", text::size(anonymous), text::size(files))
        }
        Body::Sample { weight, .. } => text::time(weight),
        Body::Leave { event_type, duration, unwound, .. } => {
            let name = &recording.definitions.event_type(event_type).name;
            format!(
                "{name} after {}{}",
                text::time(duration),
                if unwound { ", unwound" } else { "" }
            )
        }
        Body::Calls { pair, count } => {
            let pair = &recording.definitions.pairs[pair.0 as usize];
            let name = &recording.definitions.event_type(pair.function).name;
            let caller = recording.caller_name(pair);
            format!("{name} from {}: {count}", caller.unwrap_or("[unknown]"))
        }
        Body::Wait(wait) => {
            let kind = recording.kind_of_wait(&wait).name();
            let name = recording.lock_name(wait.lock);
            let end = if wait.end == WaitEnd::Taken {
                String::new()
            } else {
                format!(", {}", wait.end.name())
            };
            format!("{} for the {kind} `{name}`{end}", text::time(wait.duration))
        }
        Body::Acquired { lock, count } => {
            format!(
                "the {} `{}`: {count}",
                recording.definitions.lock(lock).kind.name(),
                recording.lock_name(lock)
            )
        }
        Body::StateInterval { duration, waker: Some(Waker::Interrupt), .. } => {
            format!("{}, until an interrupt", text::time(duration))
        }
        Body::StateInterval { duration, waker: Some(Waker::Outside), .. } => {
            format!("{}, woken from outside the recording", text::time(duration))
        }
        Body::StateInterval { duration, .. } => text::time(duration),
        Body::Task(step) => {
            let name = step.future().and_then(|future| recording.future_name(future.name));
            let task = step.number().map(|number| format!("task {number} "));
            task.unwrap_or_default() + name.unwrap_or_default()
        }
        Body::Fork { parent } => format!("from {}/{}", parent.pid, parent.tid),
        Body::Exec(program) | Body::Attach { program, .. } => command(program),
        Body::Exit { status: Some(status) } => format!("with status {status}"),
        Body::Event { .. }
        | Body::Syscall(_)
        | Body::Exit { .. }
        | Body::ThreadExit
        | Body::Rename { .. } => String::new(),
        Body::Load { module, start } | Body::Unload { module, start } => {
            format!("{} at {start}", path(module))
        }
        Body::Lost { count, source, .. } => format!("{count} ({})", source.name()),
    }
}

fn render_stack(out: &mut Vec<u8>, recording: &Recording, stack: StackId) {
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
