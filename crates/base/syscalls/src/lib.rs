//! Linux's system calls: their numbers on each architecture, their parameters, and how to show a call
//! as strace does.
//!
//! Start at [`Table`], which gives each call's [`Signature`]. A [`Call`] adds the values of one call.
//! The facts themselves are in the folder `tables`.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod call;
mod choice;
mod constants;
mod memory;
mod reads;
mod signature;
mod structures;
mod table;

pub use call::{Argument, Call, errno_name, error_of, signal_name};
pub use choice::Choice;
pub use constants::Constants;
pub use memory::{Memory, Piece, PieceEnd};
pub use reads::{Length, MAX_STRINGS, Read};
pub use signature::{Kind, Outcome, Parameter, Signature};
pub use structures::SocketAddress;
pub use table::Table;
