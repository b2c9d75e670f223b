//! Traces and profiles native Linux programs. The README is the manual's first page.
#![forbid(unsafe_code)]

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(tracewright::run(&Vec::from_iter(std::env::args_os())))
}
