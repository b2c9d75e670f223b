//! What a handler may ask about the processes, as records go by.

use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use tracewright_fetch::Memory;
use tracewright_recording::{Body, ProcessTable, Record, Recording, Thread};

/// The table of processes, and access to their memory.
#[derive(Default)]
pub struct Processes {
    table: ProcessTable,
    /// The parent of the first process, or 0 if that is not known.
    launcher: u32,
    /// By pid. A process's memory is opened when it is first read.
    memories: RefCell<FxHashMap<u32, Rc<LiveMemory>>>,
}

pub struct LiveMemory(File);

impl Memory for LiveMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> usize {
        self.0.read_at(into, address).unwrap_or(0)
    }
}

impl Processes {
    pub fn new(launcher: u32) -> Self {
        Self { launcher, ..Self::default() }
    }

    /// Call this before the record's handlers run.
    pub fn update(&mut self, record: &Record) {
        let mut record = *record;
        // A process that was running already is not the launcher's child.
        if let Body::Attach { parent_pid, .. } = &mut record.body {
            parent_pid.get_or_insert(0);
        }
        if self.table.update(&record) {
            self.memories.get_mut().remove(&record.thread.pid);
        }
    }

    /// Call this after them, so that a `process.end` handler still sees its process.
    pub fn remove_exited(&mut self, record: &Record) {
        self.table.remove_exited(record);
        if let Body::Exit { .. } = record.body {
            self.memories.get_mut().remove(&record.thread.pid);
        }
    }

    /// Empty if it is not known.
    #[inline]
    pub fn thread_name(&self, thread: Thread) -> &str {
        self.table.thread_name(thread).unwrap_or_default()
    }

    /// The path of the process's executable. Empty if it is not known.
    pub fn program_of<'a>(&self, recording: &'a Recording, pid: u32) -> &'a Path {
        let executable = self.table.get(pid).and_then(|process| process.executable);
        executable.map_or(Path::new(""), |module| &recording.definitions.module(module).path)
    }

    pub fn parent_of(&self, pid: u32) -> u32 {
        self.table.get(pid).and_then(|process| process.parent).unwrap_or(self.launcher)
    }

    /// An id from another pid namespace may be some other process's here, so it has to be known.
    pub fn memory_of(&self, Thread { pid, tid }: Thread) -> Result<Rc<LiveMemory>, String> {
        let unreachable = |cause: &dyn std::fmt::Display| {
            format!("the memory of process {pid} cannot be reached: {cause}")
        };
        self.table.get(pid).ok_or_else(|| unreachable(&"it is in another pid namespace"))?;
        let mut memories = self.memories.borrow_mut();
        if let Some(memory) = memories.get(&pid) {
            return Ok(memory.clone());
        }
        let file = File::open(format!("/proc/{pid}/task/{tid}/mem"))
            .map_err(|cause| unreachable(&cause))?;
        Ok(memories.entry(pid).or_insert(LiveMemory(file).into()).clone())
    }
}
