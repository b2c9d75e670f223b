//! The choice of what plants probes, which `record` and `run` share.

use crate::commands::list::on_path;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    /// The agent, and as root the kernel for what the agent cannot reach
    Auto,
    /// Jumps in the program's own code
    Agent,
    /// Uprobes, which need root
    Kernel,
}

impl From<Engine> for tracewright_capture::Engine {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Auto => Self::Auto,
            Engine::Agent => Self::Agent,
            Engine::Kernel => Self::Kernel,
        }
    }
}

/// The file that a command starts with.
pub fn program_of(command: &[OsString]) -> Option<PathBuf> {
    let name = Path::new(command.first()?);
    Some(on_path(name).unwrap_or(name.into()))
}
