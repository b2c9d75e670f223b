//! One JSON object for each record.

use super::{Printer, calls, kind};
use serde::Serialize;
use tracewright_analysis::Seen;
use tracewright_recording::{Body, Program, Recording, StackId};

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

    /// `key` needs no escaping.
    #[inline]
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.out.extend([std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend(key.as_bytes());
        self.out.extend(b"\":");
        self.out
    }

    #[inline]
    fn put(&mut self, key: &str, value: impl Serialize) {
        put(self.key(key), value);
    }
}

#[inline]
fn put(out: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(out, &value).expect("plain values always serialise");
}

fn put_list<T>(out: &mut Vec<u8>, items: impl Iterator<Item = T>, put: impl Fn(&mut Vec<u8>, T)) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        put(out, item);
    }
    out.push(b']');
}

pub struct JsonPrinter<'a> {
    pub recording: &'a Recording,
    pub with_frames: bool,
}

impl Printer for JsonPrinter<'_> {
    fn print(&mut self, out: &mut Vec<u8>, seen: &Seen) {
        Object::write(out, |object| {
            object.put("time", seen.record.time);
            object.put("pid", seen.record.thread.pid);
            object.put("tid", seen.record.thread.tid);
            object.put("comm", seen.comm.map(|comm| &**comm));
            object.put("kind", kind(seen));
            self.body(object, seen.record.body);
        });
        out.push(b'\n');
    }
}

impl JsonPrinter<'_> {
    fn body(&self, object: &mut Object, body: Body) {
        match body {
            Body::Sample { stack, weight } => {
                object.put("weight_ns", weight);
                self.stack(object, stack);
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
            Body::Lost { count, source } => {
                object.put("count", count);
                object.put("source", source.name());
            }
        }
    }

    fn program(&self, object: &mut Object, program: Program) {
        let executable = program.executable.map(|id| self.recording.definitions.module(id));
        object.put("argv", program.argv());
        object.put("executable", executable.map(|module| module.path.to_string_lossy()));
    }

    fn stack(&self, object: &mut Object, stack: StackId) {
        let definitions = &self.recording.definitions;
        put_list(object.key("stack"), calls(self.recording, stack), |out, call| {
            put(out, call.function)
        });
        object.put("stack_end", definitions.stacks.end(stack).reason());
        if self.with_frames {
            put_list(object.key("frames"), calls(self.recording, stack), |out, call| {
                Object::write(out, |frame| {
                    frame.put("function", call.function);
                    frame.put("module", definitions.module(call.frame.module).name());
                    frame.put("address", format_args!("{:#x}", call.frame.address));
                    frame.put("file", call.file);
                    frame.put("line", call.line);
                    frame.put("inlined", call.is_inlined);
                    call.reason.into_iter().for_each(|reason| frame.put("reason", reason));
                });
            });
        }
    }
}
