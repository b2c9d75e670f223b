//! A record's body that owns what it refers to, so that it can be kept or sent to another thread.

use crate::{Body, Holders, Program, Syscall, Wait};
use tracewright_schema::Values;
use tracewright_syscalls::Memory;

/// All that a body of any kind can borrow.
#[derive(Clone, Copy, Default)]
pub struct Parts<'a> {
    pub words: &'a [u64],
    pub bytes: &'a [u8],
    pub name: &'a str,
}

impl<'a> Body<'a> {
    pub(crate) fn parts(self) -> Parts<'a> {
        match self {
            Self::Event { values, .. } | Self::Leave { result: values, .. } => {
                Parts { words: values.words, bytes: values.data, name: "" }
            }
            Self::Exec(program) | Self::Attach { program, .. } => Parts {
                words: &[],
                bytes: program.arguments.unwrap_or_default(),
                name: program.comm,
            },
            Self::Syscall(it) => Parts { words: it.words, bytes: it.memory.0, name: it.paths },
            Self::Wait(wait) => Parts { bytes: wait.holders.0, ..Parts::default() },
            Self::Rename { comm: name } | Self::Cgroup { path: name } => {
                Parts { name, ..Parts::default() }
            }
            _ => Parts::default(),
        }
    }

    /// The same body, but borrowing `parts` in place of its own.
    pub(crate) fn with_parts(self, parts: Parts<'_>) -> Body<'_> {
        let values = Values { words: parts.words, data: parts.bytes };
        let relend = |program: Program| Program {
            comm: parts.name,
            executable: program.executable,
            arguments: program.arguments.map(|_| parts.bytes),
        };
        match self {
            Self::Event { event_type, stack, .. } => Body::Event { event_type, values, stack },
            Self::Leave { event_type, duration, unwound, .. } => {
                Body::Leave { event_type, duration, unwound, result: values }
            }
            Self::Wait(Wait { lock, duration, stack, end, .. }) => {
                Body::Wait(Wait { lock, duration, stack, end, holders: Holders(parts.bytes) })
            }
            Self::Syscall(Syscall { event_type, end, stack, .. }) => Body::Syscall(Syscall {
                event_type,
                end,
                stack,
                words: parts.words.first_chunk().unwrap_or(&[0; _]),
                memory: Memory(parts.bytes),
                paths: parts.name,
            }),
            Self::Exec(program) => Body::Exec(relend(program)),
            Self::Attach { parent_pid, program } => {
                Body::Attach { parent_pid, program: relend(program) }
            }
            Self::Rename { .. } => Body::Rename { comm: parts.name },
            Self::Cgroup { .. } => Body::Cgroup { path: parts.name },
            Self::Sample { stack, weight, counted } => Body::Sample { stack, weight, counted },
            Self::Allocation(allocation) => Body::Allocation(allocation),
            Self::Free(block) => Body::Free(block),
            Self::Resident { anonymous, files } => Body::Resident { anonymous, files },
            Self::Calls { pair, count } => Body::Calls { pair, count },
            Self::Acquired { lock, count } => Body::Acquired { lock, count },
            Self::StateInterval { state, duration, stack, waker } => {
                Body::StateInterval { state, duration, stack, waker }
            }
            Self::Task(step) => Body::Task(step),
            Self::Fork { parent } => Body::Fork { parent },
            Self::Exit { status } => Body::Exit { status },
            Self::ThreadExit => Body::ThreadExit,
            Self::Load { module, start } => Body::Load { module, start },
            Self::Unload { module, start } => Body::Unload { module, start },
            Self::Lost { count, source, duration } => Body::Lost { count, source, duration },
        }
    }
}

/// A copy of a body, together with what that borrowed.
pub struct OwnedBody {
    /// The body, with empty parts.
    shell: Body<'static>,
    words: Vec<u64>,
    bytes: Vec<u8>,
    name: String,
}

impl OwnedBody {
    pub fn copy_of(body: Body) -> Self {
        let Parts { words, bytes, name } = body.parts();
        let shell = body.with_parts(Parts::default());
        Self { shell, words: words.into(), bytes: bytes.into(), name: name.into() }
    }

    pub fn as_body(&self) -> Body<'_> {
        self.shell.with_parts(Parts { words: &self.words, bytes: &self.bytes, name: &self.name })
    }
}
