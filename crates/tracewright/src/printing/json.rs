//! One JSON object for each record.

use super::printer::{Printer, kind};
use super::stacks::{calls, function_names};
use super::values::{self, put, put_list};
use serde::Serialize;
use tracewright_analysis::VisitedRecord;
use tracewright_recording::{
    Allocation, Block, Body, EventTypeId, Holder, Program, Recording, RenderedStacks, StackId,
    State, Syscall, Wait, Waker,
};
use tracewright_schema::{EventKind, EventType, Values};
use tracewright_syscalls::{Argument, errno_name};

/// An object that is being written.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl<'a> Object<'a> {
    #[inline]
    fn write(out: &'a mut Vec<u8>, fill: impl FnOnce(&mut Object)) {
        let mut object = Self { out, separator: b'{' };
        fill(&mut object);
        object.out.push(b'}');
    }

    /// `key` needs no escaping. Inlined, it has a known length, and is copied without a call.
    #[inline(always)]
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.out.extend([std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend(key.as_bytes());
        self.out.extend(b"\":");
        self.out
    }

    #[inline(always)]
    fn put(&mut self, key: &str, value: impl Serialize) {
        put(self.key(key), value);
    }
}

/// Prints each record as a JSON object on a line of its own.
pub struct JsonPrinter {
    /// Whether each stack also has `frames`, with addresses and lines.
    with_frames: bool,
    stacks: RenderedStacks,
}

impl JsonPrinter {
    pub fn new(with_frames: bool) -> Self {
        Self { with_frames, stacks: RenderedStacks::default() }
    }
}

impl Printer for JsonPrinter {
    fn print(&mut self, out: &mut Vec<u8>, recording: &Recording, seen: &VisitedRecord) {
        Object::write(out, |object| {
            object.put("time", seen.record.time);
            object.put("pid", seen.record.thread.pid);
            object.put("tid", seen.record.thread.tid);
            object.put("comm", seen.comm.map(|comm| &**comm));
            object.put("kind", kind(recording, seen));
            if let Body::Task(step) = seen.record.body
                && let Some(number) = step.number()
            {
                object.put("task", number);
            } else if let Some(poll) = seen.poll {
                object.put("task", poll.task.number);
            }
            Details { recording, printer: self }.body(object, seen.record.body);
        });
        out.push(b'\n');
    }
}

/// Writes the keys that depend on a record's kind.
struct Details<'a> {
    recording: &'a Recording,
    printer: &'a mut JsonPrinter,
}

impl Details<'_> {
    fn body(&mut self, object: &mut Object, body: Body) {
        match body {
            Body::Cgroup { path } => object.put("path", path),
            Body::Sample { stack, counted, .. } => {
                object.put("weight_ns", body.cpu_time());
                if let Some(counted) = counted {
                    object.put("event", self.recording.info.counter_name(counted.counter));
                    object.put("weight", counted.count);
                }
                self.stack(object, stack);
            }
            Body::Event { event_type, values, stack } => {
                let event = self.event(object, event_type);
                let fields = event.fields.iter().zip(values.words);
                if event.is_call() {
                    self.entry(object, event, values);
                } else {
                    let out = object.key("fields");
                    out.push(b'{');
                    for (index, (field, &word)) in fields.clone().enumerate() {
                        out.extend((index > 0).then_some(b','));
                        put(out, &field.name);
                        out.push(b':');
                        values::put_json(out, field, values, word);
                    }
                    out.push(b'}');
                }
                let cut = fields.filter(|(field, word)| Values::is_cut(field, **word));
                if cut.clone().next().is_some() {
                    put_list(object.key("cut"), cut, |out, (field, _)| put(out, &field.name));
                }
                stack.into_iter().for_each(|stack| self.stack(object, stack));
            }
            Body::Leave { event_type, duration, unwound, result } => {
                let event = self.event(object, event_type);
                object.put("duration", duration);
                object.put("unwound", unwound);
                match event.result.as_ref().zip(result.words.first()) {
                    Some((field, &word)) => {
                        values::put_json(object.key("return"), field, result, word);
                        Values::is_cut(field, word).then(|| object.put("cut", ["return"]));
                    }
                    None if event.is_call() && self.recording.info.has_arguments => {
                        object.put("return", ())
                    }
                    None => {}
                }
            }
            Body::Calls { pair, count } => {
                let pair = &self.recording.definitions.pairs[pair.0 as usize];
                self.event(object, pair.function);
                object.put("caller", self.recording.caller_name(pair));
                object.put("count", count);
            }
            Body::Syscall(call) => self.syscall(object, &call),
            Body::Allocation(Allocation { block, stack, .. }) => {
                put_block(object, block);
                self.recording
                    .info
                    .estimated_bytes(block)
                    .into_iter()
                    .for_each(|it| object.put("weight", it));
                self.stack(object, stack);
            }
            Body::Free(block) => put_block(object, block),
            Body::Resident { anonymous, files } => {
                object.put("anonymous", anonymous);
                object.put("files", files);
            }
            Body::Wait(wait) => self.wait(object, wait),
            Body::Acquired { lock, count } => {
                object.put("lock", self.recording.lock_name(lock));
                object.put("lock_kind", self.recording.definitions.lock(lock).kind.name());
                object.put("count", count);
            }
            Body::StateInterval { state, duration, stack, waker } => {
                object.put("duration", duration);
                self.stack(object, stack);
                if state == State::Sleeping {
                    self.waker(object, waker);
                }
            }
            Body::Task(step) => {
                if let Some(future) = step.future() {
                    object.put("name", self.recording.future_name(future.name));
                    object.put("task_kind", future.kind.name());
                }
                body.stack().into_iter().for_each(|stack| self.stack(object, stack));
            }
            Body::Fork { parent } => {
                object.put("parent", parent.pid);
                object.put("parent_tid", parent.tid);
            }
            Body::Exec(program) => self.program(object, program),
            Body::Attach { parent_pid, program } => {
                object.put("parent", parent_pid);
                self.program(object, program);
            }
            Body::Exit { status } => object.put("status", status),
            Body::ThreadExit | Body::Rename { .. } => {}
            Body::Load { module, start } | Body::Unload { module, start } => {
                let module = self.recording.definitions.module(module);
                object.put("module", module.name());
                object.put("path", module.path.to_string_lossy());
                object.put("address", start.to_string());
            }
            Body::Lost { count, source, duration } => {
                object.put("count", count);
                object.put("source", source.name());
                object.put("duration", (duration > 0).then_some(duration));
            }
        }
    }

    fn syscall(&mut self, object: &mut Object, record: &Syscall) {
        let definitions = &self.recording.definitions;
        let call = record.call(definitions);
        object.put("name", &definitions.event_type(record.event_type).name);
        put_list(object.key("args"), call.parameters().iter(), |out, it| match call.argument(it) {
            Argument::Number(number) => put(out, number),
            Argument::Text(text) => put(out, text),
        });
        put_list(object.key("arg_names"), call.parameters().iter(), |out, it| put(out, it.name));
        object.put("return", call.result);
        object.put("errno", call.error().map(errno_name));
        object.put("duration", record.duration());
        object.put("path", record.path());
        record.destination().into_iter().for_each(|path| object.put("destination", path));
        record.stack.into_iter().for_each(|stack| self.stack(object, stack));
    }

    fn waker(&self, object: &mut Object, waker: Option<Waker>) {
        let recording = self.recording;
        let (thread, stack) = waker.and_then(Waker::thread).unzip();
        object.put("woken_by", waker.map(Waker::name));
        object.put("waker_pid", thread.map(|thread| thread.pid));
        object.put("waker_tid", thread.map(|thread| thread.tid));
        object.put("waker_stack", stack.map(|stack| function_names(recording, stack)));
        object
            .put("waker_stack_end", stack.map(|it| recording.definitions.stacks.end(it).reason()));
    }

    fn wait(&mut self, object: &mut Object, wait: Wait) {
        let recording = self.recording;
        object.put("lock", recording.lock_name(wait.lock));
        object.put("lock_kind", recording.kind_of_wait(&wait).name());
        object.put("duration", wait.duration);
        object.put("outcome", wait.end.name());
        self.stack(object, wait.stack);
        let put_holder =
            |object: &mut Object, holder: Option<Holder>, [tid, stack, end]: [&str; 3]| {
                let held = holder.and_then(|holder| holder.stack);
                object.put(tid, holder.and_then(Holder::thread));
                object.put(stack, held.map(|held| function_names(recording, held)));
                object.put(end, held.map(|held| recording.definitions.stacks.end(held).reason()));
            };
        put_holder(
            object,
            wait.blame().next().map(|(holder, _)| holder),
            ["holder_tid", "holder_stack", "holder_stack_end"],
        );
        put_list(object.key("holders"), wait.blame(), |out, (holder, time)| {
            Object::write(out, |object| {
                put_holder(object, Some(holder), ["tid", "stack", "stack_end"]);
                object.put("wait_ns", time);
            })
        });
    }

    fn event(&self, object: &mut Object, id: EventTypeId) -> &EventType {
        let event = self.recording.definitions.event_type(id);
        object.put("name", &event.name);
        object.put("module", &event.module);
        if !event.is_call() {
            object.put("level", event.level.name());
        }
        event
    }

    fn entry(&self, object: &mut Object, function: &EventType, values: Values) {
        let pair = values
            .words
            .first()
            .and_then(|&pair| self.recording.definitions.pairs.get(pair as usize));
        object.put("caller", pair.and_then(|pair| self.recording.caller_name(pair)));
        object.put("timed", function.kind == EventKind::Call);
        if self.recording.info.has_arguments {
            let arguments = function.fields.iter().zip(values.words).skip(1);
            put_list(object.key("args"), arguments.clone(), |out, (field, &word)| {
                values::put_json(out, field, values, word)
            });
            put_list(object.key("arg_names"), arguments, |out, (field, _)| put(out, &field.name));
        }
    }

    fn program(&self, object: &mut Object, program: Program) {
        let executable = program.executable.map(|id| self.recording.definitions.module(id));
        object.put("argv", program.argv());
        object.put("executable", executable.map(|module| module.path.to_string_lossy()));
    }

    /// The object has other keys already.
    fn stack(&mut self, object: &mut Object, stack: StackId) {
        let JsonPrinter { with_frames, stacks } = self.printer;
        stacks.put(object.out, stack, |out| {
            put_stack(&mut Object { out, separator: b',' }, self.recording, stack, *with_frames);
        });
    }
}

fn put_block(object: &mut Object, block: Block) {
    object.put("address", format_args!("{:#x}", block.address));
    object.put("size", block.size);
}

fn put_stack(object: &mut Object, recording: &Recording, stack: StackId, with_frames: bool) {
    let definitions = &recording.definitions;
    put_list(object.key("stack"), calls(recording, stack), |out, call| put(out, call.function));
    object.put("stack_end", definitions.stacks.end(stack).reason());
    if with_frames {
        put_list(object.key("frames"), calls(recording, stack), |out, call| {
            Object::write(out, |frame| {
                frame.put("function", call.function);
                frame.put("module", definitions.module(call.frame.module).name());
                match call.language {
                    Some(_) => frame.put("address", None::<u64>),
                    None => frame.put("address", format_args!("{:#x}", call.frame.address)),
                }
                frame.put("file", call.file);
                frame.put("line", call.line);
                frame.put("inlined", call.is_inlined);
                call.language.into_iter().for_each(|language| frame.put("language", language));
                call.reason.into_iter().for_each(|reason| frame.put("reason", reason));
            });
        });
    }
}
