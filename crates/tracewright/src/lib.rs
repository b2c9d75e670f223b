//! The command line and its output. It is a library so that the fuzz targets can run commands.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod baseline;
mod cli;
mod commands;
mod engine;
mod failure;
mod input;
mod labels;
mod language;
mod library_folders;
mod live;
mod output_file;
mod printing;
mod selectors;
mod symbols;
mod terminal;
mod views;
mod weight;

pub use cli::run;
