//! The build of the agent that is injected, and how to recognise it in a process.

use crate::procfs;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use tracewright_agent::ATTACHED;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_channel::attach::symbol;
use tracewright_ingest::ModuleFile;

/// How the agent's file name starts, in every version of Tracewright.
pub const AGENT_PREFIX: &str = "tracewright-agent-";

/// The file name of this build's agent, which ends in a hash of its contents.
pub static AGENT_NAME: LazyLock<String> = LazyLock::new(|| {
    format!("{AGENT_PREFIX}{:016x}", rustc_hash::FxBuildHasher.hash_one(ATTACHED))
});

static AGENT: LazyLock<Arc<ModuleFile>> = LazyLock::new(|| {
    let binary = Binary::from_bytes(ATTACHED.into(), AGENT_NAME.as_ref());
    ModuleFile::new(binary.expect("it was built with us"), DebugSearch::default())
});

/// Our own copy of the agent, if a mapping with this path is of the agent. That is a memfd, which
/// only root could open, or after an exec a plain file.
pub fn agent_module_at(path: &Path) -> Option<Arc<ModuleFile>> {
    let name = path.file_name()?.to_str()?;
    name.trim_start_matches("memfd:").starts_with(&*AGENT_NAME).then(|| AGENT.clone())
}

/// The offset of a [`symbol`] from the address at which the agent is loaded.
pub fn offset_in_agent(name: &str) -> u64 {
    AGENT.binary.exported_address(name).expect("the agent exports it")
}

/// The address of the agent's journal in the process, or `None` if it has not loaded the agent.
pub fn journal_of(pid: u32) -> Option<u64> {
    let mappings = procfs::mappings(*procfs::threads(pid).first()?).ok()?;
    let agent = mappings.iter().find(|it| agent_module_at(&it.path).is_some())?;
    Some(agent.start.0 - agent.offset.0 + offset_in_agent(symbol::JOURNAL))
}
