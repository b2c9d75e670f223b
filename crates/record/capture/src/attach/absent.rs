//! Takes the place of the `attach` module where the agent cannot be injected, which is everywhere
//! but on x86-64.

mod refusal;

pub use refusal::{AttachRefusal, explain_denial};

use crate::Error;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use tracewright_ingest::{ModuleFile, Planted};

/// Cannot be made on this architecture.
pub struct Injector(Infallible);

/// Always false, since the agent can be injected only on x86-64.
pub fn can_inject(_pid: u32) -> bool {
    false
}

pub fn agent_module_at(_path: &Path) -> Option<Arc<ModuleFile>> {
    None
}

impl Injector {
    pub fn open(pid: u32) -> Result<Self, AttachRefusal> {
        refusal::open_memory(pid)?;
        Err(AttachRefusal::Unsupported("it can do so only on x86-64".into()))
    }

    pub fn open_descendant(pid: u32) -> Result<Self, AttachRefusal> {
        Self::open(pid)
    }

    pub fn pid(&self) -> u32 {
        match self.0 {}
    }

    pub fn connect(&mut self, _segment: i32, _key: u64) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn begin(&mut self) -> Result<bool, Error> {
        match self.0 {}
    }

    pub fn plant(&mut self, _planted: &[Planted], _segment: i32) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn leave(&mut self, _segment: i32) -> Vec<Error> {
        match self.0 {}
    }
}
