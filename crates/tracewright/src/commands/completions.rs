//! `completions` prints a script for a shell.

use crate::cli;
use crate::failure::Failure;
use clap_complete::Shell;
use std::io::{self, Write};

/// Print the script that gives a shell completions for tracewright
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(tracewright completions bash)
  tracewright completions fish > ~/.config/fish/completions/tracewright.fish")]
pub struct Arguments {
    /// The shell that is to read it
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments) -> Result<(), Failure> {
    Ok(io::stdout().write_all(&script(shell))?)
}

pub fn script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli::grammar(), "tracewright", &mut script);
    script
}
