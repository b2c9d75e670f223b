//! Traces and profiles native Linux programs. The README is the manual's first page.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod engine;
mod failure;
mod input;
mod library_folders;
mod live;
mod output_file;
mod printing;
mod selectors;
mod symbols;
mod terminal;
mod views;
mod weight;

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(cli::run())
}
