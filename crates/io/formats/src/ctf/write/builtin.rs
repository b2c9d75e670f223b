//! The events of the `tracewright` provider, which carry what is not a tracepoint's.

use super::stream::{EventContext, Stream};
use super::{fields, text};
use std::os::unix::ffi::OsStrExt;
use tracewright_recording::{
    Allocation, Body, Definitions, LockKind, ModuleId, Program, Recording, StackEnd, StackId, Wait,
};
use tracewright_schema::Scalar;

/// The numbers are the events' ids in the trace. They have no gaps, since the ids of tracepoints
/// follow them.
#[derive(Clone, Copy)]
pub enum Builtin {
    Sample = 0,
    Stack = 1,
    Cut = 2,
    Null = 3,
    Fork = 4,
    Exec = 5,
    Attach = 6,
    Exit = 7,
    ThreadExit = 8,
    Rename = 9,
    Load = 10,
    Unload = 11,
    Lost = 12,
    Calls = 13,
    Wait = 14,
    Acquired = 15,
    StateInterval = 16,
    CounterSample = 17,
    Cgroup = 18,
    Syscall = 19,
    Block = 20,
    Resident = 21,
    Waker = 22,
    Task = 23,
}

impl Builtin {
    pub const ALL: [Self; 24] = {
        use Builtin::*;
        [
            Sample,
            Stack,
            Cut,
            Null,
            Fork,
            Exec,
            Attach,
            Exit,
            ThreadExit,
            Rename,
            Load,
            Unload,
            Lost,
            Calls,
            Wait,
            Acquired,
            StateInterval,
            CounterSample,
            Cgroup,
            Syscall,
            Block,
            Resident,
            Waker,
            Task,
        ]
    };

    /// Its name, and the members of its payload.
    pub fn declaration(self) -> (&'static str, Vec<String>) {
        const STACK: &str = "unsigned int __frames_length;
            struct { string _function; string _file; unsigned int _line; string _module; ADDRESS _address; } _frames[__frames_length];
            string _end;";
        const PROGRAM: &str = "string _comm;
            string _executable;
            unsigned int __argv_length;
            string _argv[__argv_length];";
        const LOCK: &str = "string _lock;
            string _kind;";
        const MODULE: &str = "ADDRESS _start;
            string _path;
            string _build_id;";
        let (name, parts): (_, &[_]) = match self {
            Self::Sample => ("sample", &["unsigned long _weight;", STACK]),
            Self::CounterSample => {
                ("counter", &["string _event;", "unsigned long _weight;", STACK])
            }
            Self::Cgroup => ("cgroup", &["string _path;"]),
            Self::Syscall => (
                "syscall",
                &[
                    "string _name;",
                    "string _call;",
                    "integer { size = 64; align = 8; signed = true; } _result;",
                    "unsigned long _duration;",
                    "string _path;",
                ],
            ),
            Self::Block => (
                "block",
                &[
                    "string _kind;",
                    "ADDRESS _address;",
                    "unsigned long _size;",
                    "unsigned long _weight;",
                ],
            ),
            Self::Resident => ("resident", &["unsigned long _anonymous;", "unsigned long _files;"]),
            Self::Waker => ("waker", &["string _woken_by;", "int _waker_tid;", STACK]),
            Self::Task => ("task", &["string _step;", "unsigned long _task;", "string _name;"]),
            Self::Stack => ("stack", &[STACK]),
            Self::Cut => ("cut", &["string _field;"]),
            Self::Null => ("null", &["string _field;"]),
            Self::Fork => ("fork", &["int _parent_pid;", "int _parent_tid;"]),
            Self::Exec => ("exec", &[PROGRAM]),
            Self::Attach => ("attach", &["int _parent_pid;", PROGRAM]),
            Self::Exit => ("exit", &["int _status;"]),
            Self::ThreadExit => ("thread_exit", &[]),
            Self::Rename => ("rename", &["string _comm;"]),
            Self::Load => ("load", &[MODULE]),
            Self::Unload => ("unload", &[MODULE]),
            Self::Calls => {
                ("calls", &["string _function;", "string _caller;", "unsigned long _count;"])
            }
            Self::Wait => (
                "wait",
                &[LOCK, "unsigned long _duration;", "string _outcome;", "int _holder_tid;", STACK],
            ),
            Self::Acquired => ("acquired", &[LOCK, "unsigned long _count;"]),
            Self::StateInterval => {
                ("stretch", &["string _state;", "unsigned long _duration;", STACK])
            }
            Self::Lost => ("lost", &["unsigned long _count;", "string _source;"]),
        };
        let address = fields::number(Scalar::Pointer);
        let members = parts.iter().flat_map(|part| part.lines());
        (name, members.map(|member| member.trim().replace("ADDRESS", &address)).collect())
    }
}

const UNKNOWN: u32 = -1i32 as u32;

pub fn write_wait(
    stream: &mut Stream,
    context: &EventContext,
    recording: &Recording,
    wait: &Wait,
    kind: LockKind,
) {
    let out = stream.event(Builtin::Wait as u32, context);
    text::put(out, recording.lock_name(wait.lock));
    text::put(out, kind.name());
    out.extend(wait.duration.to_le_bytes());
    text::put(out, wait.end.name());
    let holder = wait.blame().next().and_then(|(holder, _)| holder.thread());
    out.extend(holder.unwrap_or(UNKNOWN).to_le_bytes());
    stream.put_stack(recording, wait.stack);
}

pub fn write(stream: &mut Stream, context: &EventContext, recording: &Recording, body: &Body) {
    let definitions = &recording.definitions;
    match *body {
        Body::Event { .. } | Body::Leave { .. } => unreachable!("tracepoints have their own types"),
        Body::Sample { stack, counted, .. } => {
            if let Some(time) = body.cpu_time() {
                stream.event(Builtin::Sample as u32, context).extend(time.to_le_bytes());
                stream.put_stack(recording, stack);
            }
            if let Some(counted) = counted {
                let out = stream.event(Builtin::CounterSample as u32, context);
                text::put(out, recording.info.counter_name(counted.counter));
                out.extend(counted.count.to_le_bytes());
                stream.put_stack(recording, stack);
            }
        }
        Body::Syscall(call) => {
            let mut described = String::new();
            call.describe(definitions, &mut described);
            let out = stream.event(Builtin::Syscall as u32, context);
            text::put(out, &definitions.event_type(call.event_type).name);
            text::put(out, described);
            out.extend(call.result().unwrap_or(0).to_le_bytes());
            out.extend(call.duration().unwrap_or(0).to_le_bytes());
            text::put(out, call.path().unwrap_or_default());
            if let Some(stack) = call.stack {
                stream.event(Builtin::Stack as u32, context);
                stream.put_stack(recording, stack);
            }
        }
        Body::Allocation(Allocation { block, .. }) | Body::Free(block) => {
            let out = stream.event(Builtin::Block as u32, context);
            text::put(
                out,
                if let Body::Allocation(it) = body { it.name() } else { block.name_of_end() },
            );
            out.extend(
                [block.address, block.size, recording.info.bytes_of(block)]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            );
            if let Some(stack) = body.stack() {
                stream.event(Builtin::Stack as u32, context);
                stream.put_stack(recording, stack);
            }
        }
        Body::Resident { anonymous, files } => {
            stream
                .event(Builtin::Resident as u32, context)
                .extend([anonymous, files].map(u64::to_le_bytes).as_flattened());
        }
        Body::Cgroup { path } => text::put(stream.event(Builtin::Cgroup as u32, context), path),
        Body::Fork { parent } => {
            let out = stream.event(Builtin::Fork as u32, context);
            out.extend([parent.pid, parent.tid].map(u32::to_le_bytes).as_flattened());
        }
        Body::Exec(program) => {
            put_program(stream.event(Builtin::Exec as u32, context), definitions, program);
        }
        Body::Attach { parent_pid, program } => {
            let out = stream.event(Builtin::Attach as u32, context);
            out.extend(parent_pid.unwrap_or(UNKNOWN).to_le_bytes());
            put_program(out, definitions, program);
        }
        Body::Exit { status } => {
            let out = stream.event(Builtin::Exit as u32, context);
            out.extend(status.unwrap_or(UNKNOWN).to_le_bytes());
        }
        Body::Calls { pair, count } => {
            let out = stream.event(Builtin::Calls as u32, context);
            let pair = &definitions.pairs[pair.0 as usize];
            text::put(out, &definitions.event_type(pair.function).name);
            text::put(out, recording.caller_name(pair).unwrap_or_default());
            out.extend(count.to_le_bytes());
        }
        Body::Wait(_) => unreachable!("`write_wait` writes those"),
        Body::Acquired { lock, count } => {
            let out = stream.event(Builtin::Acquired as u32, context);
            text::put(out, recording.lock_name(lock));
            text::put(out, definitions.lock(lock).kind.name());
            out.extend(count.to_le_bytes());
        }
        Body::StateInterval { state, duration, stack, waker } => {
            let out = stream.event(Builtin::StateInterval as u32, context);
            text::put(out, state.name());
            out.extend(duration.to_le_bytes());
            stream.put_stack(recording, stack);
            if let Some(waker) = waker {
                let (thread, stack) = waker.thread().unzip();
                let out = stream.event(Builtin::Waker as u32, context);
                text::put(out, waker.name());
                out.extend(thread.map_or(UNKNOWN, |thread| thread.tid).to_le_bytes());
                stream.put_stack(recording, stack.unwrap_or(StackId::empty(StackEnd::NotRecorded)));
            }
        }
        Body::Task(step) => {
            let out = stream.event(Builtin::Task as u32, context);
            text::put(out, step.name());
            out.extend(step.number().unwrap_or(0).to_le_bytes());
            let name = step.future().and_then(|future| recording.future_name(future.name));
            text::put(out, name.unwrap_or_default());
            if let Some(stack) = body.stack() {
                stream.event(Builtin::Stack as u32, context);
                stream.put_stack(recording, stack);
            }
        }
        Body::ThreadExit => _ = stream.event(Builtin::ThreadExit as u32, context),
        Body::Rename { comm } => text::put(stream.event(Builtin::Rename as u32, context), comm),
        Body::Load { module, start } => {
            put_module(stream.event(Builtin::Load as u32, context), definitions, module, start.0);
        }
        Body::Unload { module, start } => {
            put_module(stream.event(Builtin::Unload as u32, context), definitions, module, start.0);
        }
        Body::Lost { count, source, .. } => {
            let out = stream.event(Builtin::Lost as u32, context);
            out.extend(count.to_le_bytes());
            text::put(out, source.name());
        }
    }
}

fn put_program(out: &mut Vec<u8>, definitions: &Definitions, program: Program) {
    text::put(out, program.comm);
    let executable = program.executable.map(|id| definitions.module(id).path.as_os_str());
    text::put(out, executable.unwrap_or_default().as_bytes());
    let arguments = program.arguments.unwrap_or_default().split_inclusive(|&byte| byte == 0);
    out.extend((arguments.clone().count() as u32).to_le_bytes());
    arguments.for_each(|argument| text::put(out, argument.strip_suffix(&[0]).unwrap_or(argument)));
}

fn put_module(out: &mut Vec<u8>, definitions: &Definitions, module: ModuleId, start: u64) {
    let module = definitions.module(module);
    out.extend(start.to_le_bytes());
    text::put(out, module.path.as_os_str().as_bytes());
    let build_id = module.build_id.iter().flatten().map(|byte| format!("{byte:02x}"));
    text::put(out, build_id.collect::<String>());
}
