//! How a recorder works with an agent that it puts into a running process. These are in the
//! process's own memory, which the recorder reads and writes as a debugger would.

/// The names that such an agent exports for the recorder.
pub mod symbol {
    /// A function of a [`super::Visit`].
    pub const ENTER: &str = "tracewright_enter";
    pub const JOURNAL: &str = "tracewright_journal";
    /// Where its signal handler returns to.
    pub const RESTORER: &str = "tracewright_restorer";
}

pub mod task {
    /// Joins a channel, and asks its questions without waiting for the answers.
    pub const CONNECT: u64 = 0;
    /// Acts on them. It leaves changes of code to the recorder, which can stop the other threads.
    pub const BEGIN: u64 = 1;
}

pub mod outcome {
    pub const NO_MEMORY: u64 = 0;
    pub const DONE: u64 = 1;
    /// The detail is an errno.
    pub const NO_FILE: u64 = 2;
    /// The detail is the address of the loader's message.
    pub const NOT_LOADED: u64 = 3;
    pub const NO_CHANNEL: u64 = 4;
    pub const HAS_RECORDER: u64 = 5;
    /// Done, but for the jump in the loader.
    pub const BLIND_TO_PLUGINS: u64 = 6;
}

/// What a borrowed thread is to do. It lies on that thread's stack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Visit {
    /// Goes up by one when all is done.
    pub state: u64,
    /// A timespec: how long the thread then waits to be put back, before it goes by itself.
    pub patience: [u64; 2],
    pub task: u64,
    pub outcome: u64,
    pub detail: u64,
    /// Where the loader has put the agent, or 0 if it has yet to.
    pub base: u64,
    /// A plain copy of the agent's file, and its size. It loads the agent, and `BEGIN` frees it.
    pub copy: [u64; 2],
    pub handle: u64,
    pub dlopen: u64,
    pub dlsym: u64,
    pub dlerror: u64,
    pub errno_location: u64,
    /// Each ends with a zero byte. The path lacks its last digits.
    pub name: [[u8; 24]; 2],
    pub path: [u8; 32],
    pub segment: u64,
    pub key: u64,
    /// As the recorder numbers it.
    pub pid: u64,
    pub page_size: u64,
    pub vdso: u64,
    /// The program's headers, and their count.
    pub segments: [u64; 2],
    pub first_thread_pointer: u64,
}

/// All that has to be put back. It outlasts any recorder, and a fork copies it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Journal {
    /// The address of the [`Change`]s.
    pub changes: u64,
    pub count: u64,
    /// Not zero while the agent may be adding to it.
    pub is_busy: u64,
    /// The address of the latest channel's [`crate::Header::recorder`], or 0.
    pub recorder: u64,
}

pub const MOST_CHANGES: usize = 1 << 20;

pub mod change {
    /// A short one leads to the change before it.
    pub const JUMP: u32 = 0;
    /// What the agent has written itself: an import, or its jump in the loader.
    pub const MADE: u32 = 1;
    /// A mark's semaphore has gone up by one.
    pub const RAISED: u32 = 2;
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Change {
    pub address: u64,
    pub old: [u8; 8],
    pub new: [u8; 8],
    pub length: u32,
    /// A [`change`].
    pub kind: u32,
}
