//! The stack unwinder. From registers, memory and unwind tables it finds the frames of a stack, and
//! why they ended. Start with [`Unwinder::unwind`].
//!
//! It knows no files and no processes. The caller makes a [`Table`] for each module, says through
//! an [`AddressSpace`] where the modules lie, and keeps one [`Unwinder`] for each thread of its own.
//!
//! For each address, a table yields a *plan*, which is usually a *row* of rules. The general
//! evaluator applies any row; the common ones are also compiled to *tiny* rules, which are cached.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod arch;
mod cache;
mod cfi;
mod expression;
mod follow;
mod frame;
mod guess;
mod index;
mod memory;
mod plan;
mod program_counter;
mod progress;
mod registers;
mod row;
mod scan;
mod space;
mod step;
mod table;
mod tiny;
mod unwinder;
mod walk;

pub use arch::stack_pointer;
pub use frame::{End, Frame, MAX_FRAMES};
pub use memory::{Memory, StackCopy};
pub use plan::{GoFrame, GoFrames, GoRole};
pub use registers::Registers;
pub use space::{AddressSpace, Code, Detour};
pub use table::{CodeReader, Section, Sections, Table};
pub use unwinder::Unwinder;
