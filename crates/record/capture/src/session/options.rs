//! What a session is asked to do, and what it gives back.

use crate::agent::{AgentSettings, Engine};
use crate::sources::Source;
use crate::{Launched, Rotation, find_on_path, procfs};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// What to record.
pub enum Target {
    /// A command with its arguments, to be started.
    Launch(Vec<OsString>),
    /// Running processes, each by its id or by that of one of its threads. There is at least one.
    Attach(Vec<u32>),
    /// All that runs in a cgroup, or on the machine.
    Wide {
        /// The cgroup's folder. It is `None` for the whole machine.
        cgroup: Option<PathBuf>,
        /// A command to start, whose end is that of the recording. It may be empty.
        command: Vec<OsString>,
    },
}

impl Target {
    /// The file of the program that it runs.
    pub fn program(&self) -> Option<PathBuf> {
        match self {
            Self::Launch(command) => program_of(command),
            Self::Attach(pids) => procfs::executable(pids[0]),
            Self::Wide { .. } => None,
        }
    }
}

/// The file that a command starts with.
pub fn program_of(command: &[OsString]) -> Option<PathBuf> {
    let name = Path::new(command.first()?);
    Some(find_on_path(name).unwrap_or(name.into()))
}

/// How to record.
pub struct Options {
    /// What to record. Their stages run in this order.
    pub sources: Vec<Box<dyn Source>>,
    /// What takes samples and plants probes.
    pub engine: Engine,
    /// These count only if a source needs the agent.
    pub agent: AgentSettings,
    /// Whether the program's descendants are recorded, old and new.
    pub follows_children: bool,
    /// When the recording ends.
    pub limits: Limits,
    /// The writer has a tap, which should get each record soon.
    pub is_live: bool,
    /// Where the writer writes. Snapshots go beside it.
    pub path: PathBuf,
    /// None if all goes into one file.
    pub rotation: Option<Rotation>,
    /// The user's own keys and values, which the recording stores.
    pub labels: BTreeMap<String, String>,
}

/// What ends a recording, other than the end of all that it records.
pub struct Limits {
    /// The longest that it may last.
    pub duration: Option<Duration>,
    /// How long to go on for children that outlive the program, or for a signalled program.
    pub linger: Duration,
    /// Setting it ends the recording. The program runs on.
    pub stop: Arc<AtomicBool>,
}

/// How a recording went.
pub struct Outcome {
    /// The first failure to write, if there was one.
    pub written: io::Result<()>,
    /// All the CPU time that the program used while it was sampled, in nanoseconds.
    pub cpu_time: Option<u64>,
    /// The command, which is still to be waited for.
    pub launched: Option<Launched>,
    /// The program ended before the recording did.
    pub has_ended: bool,
    /// The snapshots that a trigger caused.
    pub snapshots: Vec<PathBuf>,
    /// It knows the earlier files.
    pub rotation: Option<Rotation>,
}
