//! `--tasks`: the spawns, polls and wakes of tokio's tasks. They are written as they are read, so they need no
//! stage.

use super::source::{AgentUse, Needs, Source};
use crate::agent::{Engine, tokio_absence};
use crate::{mapped, procfs};
use std::path::{Path, PathBuf};
use tracewright_abi::Arch;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_diagnostic::Diagnostic;
use tracewright_patch::{Tokio, TokioAbsence};
use tracewright_recording::Info;

/// A program that imports one of these may get to tokio in another program or library.
const LEAD_ELSEWHERE: [&str; 12] = [
    "execl",
    "execle",
    "execlp",
    "execv",
    "execve",
    "execvp",
    "execvpe",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
    "dlopen",
];
const SYSTEM_LIBRARIES: [&str; 8] =
    ["libc.", "libm.", "libgcc_s.", "libstdc++.", "libpthread.", "libdl.", "ld-linux", "ld64."];

/// Records tasks. It refuses a program that is sure to have none that can be followed.
pub struct TaskSource {
    /// The file of the command, if one is launched.
    pub program: Option<PathBuf>,
    /// The running processes that the user has named.
    pub pids: Vec<u32>,
}

/// `name` is the file's own path, if `path` is only a way to it.
fn refusal_of(path: &Path, name: &Path, search: &DebugSearch) -> Option<Diagnostic> {
    // A script is no ELF file, and leads to other programs.
    let binary = Binary::open(path).ok()?;
    let absence = Tokio::check(&binary, search).err()?;
    let is_systems = |name: &String| SYSTEM_LIBRARIES.iter().any(|it| name.starts_with(it));
    let may_lead_to_it =
        binary.has_dynamic_symbol(&LEAD_ELSEWHERE) || !binary.needed().iter().all(is_systems);
    (absence != TokioAbsence::None || !may_lead_to_it)
        .then(|| tokio_absence(&name.file_name().unwrap_or_default().to_string_lossy(), &absence))
}

impl TaskSource {
    fn refusal(&self, engine: Engine) -> Option<Diagnostic> {
        if Arch::HOST == Arch::Arm {
            let message = format!("--tasks needs the agent's hooks, which {} lacks", Arch::HOST);
            return Some(Diagnostic::new(message, "--off-cpu follows threads"));
        } else if engine == Engine::Kernel {
            return Some(Diagnostic::new(
                "--tasks needs the agent's hooks",
                "leave out `--engine kernel`",
            ));
        } else if let Some(path) = &self.program {
            return refusal_of(path, path, &DebugSearch::default());
        }
        let of_process = |&pid: &u32| {
            let path = procfs::Task::Id(procfs::live_thread(pid)).path("exe");
            refusal_of(&path, &path.read_link().ok()?, &mapped::search_for(pid))
        };
        // One with tokio is enough, as with a server and its client.
        self.pids.iter().map(of_process).collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}

impl Source for TaskSource {
    fn request(&mut self, needs: &mut Needs, info: &mut Info) {
        needs.refusal = needs.refusal.take().or_else(|| self.refusal(needs.engine));
        info.has_tasks = true;
        needs.agent(AgentUse::Required).watches_tasks = true;
    }
}
