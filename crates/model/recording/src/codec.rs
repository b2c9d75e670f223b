//! A record's body as bytes.

use crate::event_codec::{EventDecoder, FIRST_TAG};
use crate::heap_codec::{self, EXTENDED};
use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{
    Body, Counted, CounterId, Definitions, LockId, LossSource, MAX_COUNTERS, ModuleId, PairId,
    Program, StackId, State, TaskStep, Thread, Wait, Waker, tasks,
};
use tracewright_abi::RuntimeAddress;

/// Comes before a body whose thread is not that of the one before.
const THREAD: u32 = 0;
const SAMPLE: u32 = 1;
const FORK: u32 = 2;
const EXEC: u32 = 3;
const ATTACH: u32 = 4;
const EXIT: u32 = 5;
const RENAME: u32 = 6;
const LOAD: u32 = 7;
const UNLOAD: u32 = 8;
const LOST: u32 = 9;
const THREAD_EXIT: u32 = 10;
const CALLS: u32 = 11;
const WAIT: u32 = 12;
const ACQUIRED: u32 = 13;
const STRETCH: u32 = 14;
/// The second tags, which follow [`EXTENDED`], other than those of memory and of tasks.
const COUNTER_SAMPLE: u64 = 0;
const CGROUP: u64 = 1;
const WOKEN_SLEEP: u64 = 9;
const TIMED_LOSS: u64 = 17;

fn put_numbers(out: &mut Vec<u8>, tag: u32, numbers: &[u64]) {
    out.put_varint(tag.into());
    numbers.iter().for_each(|&number| out.put_varint(number));
}

pub fn put_thread(out: &mut Vec<u8>, thread: Thread) {
    put_numbers(out, THREAD, &[thread.pid.into(), thread.tid.into()]);
}

pub fn put_body(out: &mut Vec<u8>, body: &Body) {
    match *body {
        Body::Event { .. }
        | Body::Leave { .. }
        | Body::Syscall(_)
        | Body::Allocation(_)
        | Body::Free(_)
        | Body::Resident { .. } => {
            unreachable!("these have an encoder of their own")
        }
        Body::Sample { stack, weight, counted: None } => {
            put_numbers(out, SAMPLE, &[stack.0.into(), weight])
        }
        Body::Sample { stack, weight, counted: Some(Counted { counter, count }) } => {
            let fields = [COUNTER_SAMPLE, stack.0.into(), weight, counter.0.into(), count];
            put_numbers(out, EXTENDED, &fields);
        }
        Body::Cgroup { path } => {
            put_numbers(out, EXTENDED, &[CGROUP]);
            out.put_bytes(path.as_bytes());
        }
        Body::Fork { parent } => put_numbers(out, FORK, &[parent.pid.into(), parent.tid.into()]),
        Body::Exec(program) => {
            put_numbers(out, EXEC, &[]);
            put_program(out, program);
        }
        Body::Attach { parent_pid, program } => {
            put_numbers(out, ATTACH, &[]);
            out.put_optional(parent_pid);
            put_program(out, program);
        }
        Body::Exit { status } => {
            put_numbers(out, EXIT, &[]);
            out.put_optional(status);
        }
        Body::Calls { pair, count } => put_numbers(out, CALLS, &[pair.0.into(), count]),
        Body::Wait(wait) => {
            put_numbers(out, WAIT, &[]);
            wait.encode(out);
        }
        Body::Acquired { lock, count } => put_numbers(out, ACQUIRED, &[lock.0.into(), count]),
        Body::Task(step) => {
            put_numbers(out, EXTENDED, &[]);
            step.encode(out);
        }
        Body::StateInterval { state: State::Sleeping, duration, stack, waker: Some(waker) } => {
            put_numbers(out, EXTENDED, &[WOKEN_SLEEP, duration, stack.0.into()]);
            waker.encode(out);
        }
        Body::StateInterval { state, duration, stack, .. } => {
            put_numbers(out, STRETCH, &[state.number().into(), duration, stack.0.into()])
        }
        Body::ThreadExit => put_numbers(out, THREAD_EXIT, &[]),
        Body::Rename { comm } => {
            put_numbers(out, RENAME, &[]);
            out.put_bytes(comm.as_bytes());
        }
        Body::Load { module, start } => put_numbers(out, LOAD, &[module.0.into(), start.0]),
        Body::Unload { module, start } => put_numbers(out, UNLOAD, &[module.0.into(), start.0]),
        Body::Lost { count, source, duration: 0 } => {
            put_numbers(out, LOST, &[count, source.number().into()]);
        }
        Body::Lost { count, source, duration } => {
            put_numbers(out, EXTENDED, &[TIMED_LOSS, count, source.number().into(), duration]);
        }
    }
}

fn put_program(out: &mut Vec<u8>, program: Program) {
    out.put_bytes(program.comm.as_bytes());
    out.put_optional(program.executable.map(|module| module.0));
    out.put_bytes(program.arguments.unwrap_or_default());
}

/// Reads one body, and updates `thread` if the body is on another.
#[inline(always)]
pub fn body<'a, 'input: 'a>(
    input: &mut Input<'input>,
    thread: &mut Thread,
    defined: &Definitions,
    events: &'a mut EventDecoder,
) -> Decoded<Body<'a>> {
    let mut tag = input.u32()?;
    if tag == THREAD {
        *thread = Thread { pid: input.u32()?, tid: input.u32()? };
        tag = input.u32()?;
    }
    let module = |input: &mut Input| input.index(defined.modules.len()).map(ModuleId);
    Ok(match tag {
        FIRST_TAG.. => return events.decode(tag, input, defined),
        SAMPLE => Body::Sample {
            stack: StackId(input.index(defined.stacks.count())?),
            weight: input.varint()?,
            counted: None,
        },
        EXTENDED => match input.varint()? {
            tag @ heap_codec::FIRST_TAG..WOKEN_SLEEP => {
                return events.heap.get_or_insert_default().decode(tag, input, defined);
            }
            tag => extended(tag, input, defined)?,
        },
        FORK => Body::Fork { parent: Thread { pid: input.u32()?, tid: input.u32()? } },
        EXEC => Body::Exec(program(input, defined)?),
        ATTACH => Body::Attach { parent_pid: input.optional()?, program: program(input, defined)? },
        EXIT => Body::Exit { status: input.optional()? },
        CALLS => {
            Body::Calls { pair: PairId(input.index(defined.pairs.len())?), count: input.varint()? }
        }
        WAIT => Body::Wait(Wait::decode(input, defined)?),
        ACQUIRED => Body::Acquired {
            lock: LockId(input.index(defined.locks.len())?),
            count: input.varint()?,
        },
        STRETCH => Body::StateInterval {
            state: input.variant(State::from_number)?,
            duration: input.varint()?,
            stack: StackId(input.index(defined.stacks.count())?),
            waker: None,
        },
        THREAD_EXIT => Body::ThreadExit,
        RENAME => Body::Rename { comm: input.text()? },
        LOAD => Body::Load { module: module(input)?, start: RuntimeAddress(input.varint()?) },
        UNLOAD => Body::Unload { module: module(input)?, start: RuntimeAddress(input.varint()?) },
        LOST => Body::Lost {
            count: input.varint()?,
            source: input.variant(LossSource::from_number)?,
            duration: 0,
        },
        _ => return Err(Malformed("a record is of an unknown kind")),
    })
}

fn extended<'a>(tag: u64, input: &mut Input<'a>, defined: &Definitions) -> Decoded<Body<'a>> {
    Ok(match tag {
        COUNTER_SAMPLE => Body::Sample {
            stack: StackId(input.index(defined.stacks.count())?),
            weight: input.varint()?,
            counted: Some(Counted {
                counter: CounterId(input.index(MAX_COUNTERS)? as u8),
                count: input.varint()?,
            }),
        },
        CGROUP => Body::Cgroup { path: input.text()? },
        WOKEN_SLEEP => Body::StateInterval {
            state: State::Sleeping,
            duration: input.varint()?,
            stack: StackId(input.index(defined.stacks.count())?),
            waker: Some(Waker::decode(input, defined)?),
        },
        TIMED_LOSS => Body::Lost {
            count: input.varint()?,
            source: input.variant(LossSource::from_number)?,
            duration: input.varint()?,
        },
        tasks::FIRST_TAG.. => Body::Task(TaskStep::decode(tag, input, defined)?),
        _ => return Err(Malformed("a record is of an unknown kind")),
    })
}

fn program<'a>(input: &mut Input<'a>, defined: &Definitions) -> Decoded<Program<'a>> {
    let comm = input.text()?;
    let executable = input.optional()?;
    if executable.is_some_and(|module| module as usize >= defined.modules.len()) {
        return Err(Malformed("a program refers to a module that was never defined"));
    }
    let arguments = Some(input.bytes()?).filter(|arguments| !arguments.is_empty());
    Ok(Program { comm, executable: executable.map(ModuleId), arguments })
}
