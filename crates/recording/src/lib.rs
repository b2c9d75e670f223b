//! The record model and the `.twr` file format, which `docs/format.md` specifies.
//!
//! Internal to Tracewright: the format is stable, this interface is not.
#![forbid(unsafe_code)]

mod chunk;
mod codec;
mod definitions;
mod info;
mod merge;
mod names;
mod reader;
mod record;
mod stacks;
mod threads;
pub mod wire;
mod writer;

pub use chunk::{FORMAT_VERSION, MAGIC};
pub use definitions::{CodeBytes, Definitions, Frame, FrameId, Module, ModuleId, ModuleKind};
pub use info::{Ending, Info, Warning};
pub use names::{Function, FunctionId, Location, Name, Names, StringId, Unnamed};
pub use reader::{OpenError, Recording};
pub use record::{Body, LossSource, Program, Record, Thread};
pub use stacks::{StackEnd, StackId, Stacks};
pub use threads::ThreadNames;
pub use writer::Writer;
