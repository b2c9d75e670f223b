//! `header` prints the C header for tracepoints.

use crate::failure::Failure;
use std::io::{self, Write};

/// Print tracewright.h, which gives C and C++ programs tracepoints
#[derive(clap::Args)]
#[command(after_help = "Example:
  tracewright header > tracewright.h")]
pub struct Arguments {}

pub const HEADER: &[u8] = include_bytes!("../../include/tracewright.h");

pub fn run(_: Arguments) -> Result<(), Failure> {
    Ok(io::stdout().write_all(HEADER)?)
}
