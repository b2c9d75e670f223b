//! The record model and the `.twr` file format, which `docs/reference/file-format.md` specifies.
//!
//! A [`Writer`] appends [`Record`]s, and the [`Definitions`] that they refer to, in compressed
//! chunks. A [`Recording`] reads them back in time order. Start at `record.rs`, and then `writer.rs`
//! and `reader.rs`.
//!
//! Internal to Tracewright: the format is stable, this interface is not.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address_map;
mod calls;
mod chunk;
mod codec;
mod counters;
mod definitions;
mod event_codec;
mod event_run;
mod follower;
mod heap;
mod heap_codec;
mod identity;
mod info;
mod lock_names;
mod merge;
mod names;
mod output;
mod owned_body;
mod process_table;
mod reader;
mod record;
mod record_batch;
mod renaming;
mod rendered_stacks;
mod rotation;
mod stack_table;
mod stacks;
mod stored_enum;
mod stream;
mod syscall_codec;
mod syscalls;
mod tasks;
mod threads;
mod visit;
mod waits;
mod waker;
pub mod wire;
mod writer;

pub use address_map::AddressMap;
pub use calls::{ContinuedCall, HookProblem, Hooked, Pair, PairId};
pub use chunk::{FORMAT_VERSION, MAGIC};
pub use counters::{Counted, Counter, CounterId, MAX_COUNTERS};
pub use definitions::{
    CodeBytes, CodeSegment, Definitions, EventTypeId, Frame, FrameId, Module, ModuleId, ModuleKind,
};
pub use event_codec::{PlainCall, PlainCalls};
pub use event_run::{EventRun, RunSource, RunType};
pub use follower::{Follower, Tap, TapMessage};
pub use heap::{Allocation, Block, Pool};
pub use heap_codec::{PlainBlock, PlainBlocks};
pub use identity::{Declaration, Identity};
pub use info::{Counts, Ending, Info};
pub use names::{Function, FunctionId, Location, Name, Names, StringId, Unnamed};
pub use process_table::{Process, ProcessTable};
pub use reader::{OpenError, Recording};
pub use record::{Body, LossSource, Program, Record, Thread};
pub use record_batch::RecordBatch;
pub use rendered_stacks::RenderedStacks;
pub use stack_table::StackTable;
pub use stacks::{StackEnd, StackId, Stacks};
pub use syscalls::{Syscall, SyscallEnd};
pub use tasks::{Future, TaskId, TaskKind, TaskStep};
pub use threads::ThreadNames;
pub use visit::Step;
pub use waits::{Holder, Holders, Lock, LockId, LockKind, Origin, State, Wait, WaitEnd};
pub use waker::Waker;
pub use writer::Writer;
