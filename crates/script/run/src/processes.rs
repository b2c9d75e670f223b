//! What a handler may ask about the processes, as records go by.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tracewright_fetch::Memory;
use tracewright_recording::{Body, Program, Record, Recording, Thread, ThreadNames};

#[derive(Default)]
struct Process {
    program: PathBuf,
    parent: u32,
    /// Opened when it is first read.
    memory: RefCell<Option<Rc<LiveMemory>>>,
}

#[derive(Default)]
pub struct Processes {
    pub names: ThreadNames,
    /// The parent of the first process, if it is known.
    pub launcher: u32,
    by_pid: HashMap<u32, Process>,
}

pub struct LiveMemory(File);

impl Memory for LiveMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> usize {
        self.0.read_at(into, address).unwrap_or(0)
    }
}

impl Processes {
    pub fn update(&mut self, recording: &Recording, record: &Record) {
        self.names.update(record);
        let pid = record.thread.pid;
        let path = |it: Program| {
            it.executable
                .map(|it| recording.definitions.module(it).path.clone())
                .unwrap_or_default()
        };
        let (program, parent) = match record.body {
            Body::Exec(program) => (path(program), self.parent_of(pid)),
            Body::Attach { parent_pid, program } => (path(program), parent_pid.unwrap_or(0)),
            Body::Fork { parent } if parent.pid != pid => {
                (self.program_of(parent.pid).into(), parent.pid)
            }
            _ => return,
        };
        self.by_pid.insert(pid, Process { program, parent, memory: None.into() });
    }

    pub fn forget(&mut self, pid: u32) {
        self.by_pid.remove(&pid);
    }

    pub fn program_of(&self, pid: u32) -> &Path {
        self.by_pid.get(&pid).map_or("".as_ref(), |process| &process.program)
    }

    pub fn parent_of(&self, pid: u32) -> u32 {
        self.by_pid.get(&pid).map_or(self.launcher, |process| process.parent)
    }

    /// An id from another pid namespace may be some other process's here, so it has to be known.
    pub fn memory_of(&self, Thread { pid, tid }: Thread) -> Result<Rc<LiveMemory>, String> {
        let unreachable = |cause: &dyn std::fmt::Display| {
            format!("the memory of process {pid} cannot be reached: {cause}")
        };
        let process =
            self.by_pid.get(&pid).ok_or_else(|| unreachable(&"it is in another pid namespace"))?;
        let memory = &mut *process.memory.borrow_mut();
        if let Some(memory) = memory {
            return Ok(memory.clone());
        }
        let file = File::open(format!("/proc/{pid}/task/{tid}/mem"))
            .map_err(|cause| unreachable(&cause))?;
        Ok(memory.insert(LiveMemory(file).into()).clone())
    }
}
