//! How a recorder works with an agent that it injects into a running process.
//!
//! These structures are in the process's own memory, and not in the channel. The recorder reads and
//! writes them as a debugger would.

/// The symbols that an injected agent exports for the recorder.
pub mod symbol {
    /// The function that a stopped thread is made to call, with an [`super::InjectedCall`].
    pub const ENTER: &str = "tracewright_enter";
    /// The process's [`super::Journal`].
    pub const JOURNAL: &str = "tracewright_journal";
    /// The code that the agent's signal handler returns to, which calls `rt_sigreturn`.
    pub const RESTORER: &str = "tracewright_restorer";
}

/// The values of [`InjectedCall::task`]. Attaching takes one call with each, in this order.
pub mod task {
    /// Joins a channel and describes all modules, without waiting for the answers.
    pub const CONNECT: u64 = 0;
    /// Acts on the answers. It leaves changes of code to the recorder, which can stop other
    /// threads.
    pub const BEGIN: u64 = 1;
}

/// The values of [`InjectedCall::outcome`].
pub mod outcome {
    /// The thread could not map a stack to run on. The recorder sets this before the call.
    pub const NO_MEMORY: u64 = 0;
    /// The task has succeeded.
    pub const DONE: u64 = 1;
    /// The agent could not be written to a memfd. The detail is an errno.
    pub const NO_FILE: u64 = 2;
    /// `dlopen` has failed. The detail is the address of its message.
    pub const NOT_LOADED: u64 = 3;
    /// The agent could not join the channel.
    pub const NO_CHANNEL: u64 = 4;
    /// Another recorder is tracing the process.
    pub const HAS_RECORDER: u64 = 5;
    /// The task has succeeded, but the loader could not be hooked, so later modules go unseen.
    pub const DONE_WITHOUT_LOADER_HOOK: u64 = 6;
}

/// The arguments and results of one call into the agent, which the recorder makes a stopped thread
/// of the process run. It lies on that thread's stack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct InjectedCall {
    /// The thread adds one to this when it has finished.
    pub state: u64,
    /// A `timespec`: how long the thread then waits for the recorder to restore its registers,
    /// before it restores them by itself.
    pub patience: [u64; 2],
    /// What to do: one of the [`task`] constants.
    pub task: u64,
    /// How it went: one of the [`outcome`] constants.
    pub outcome: u64,
    /// More about a failure, as its outcome describes.
    pub detail: u64,
    /// The address at which the loader has put the agent, or 0 if it is not loaded yet.
    pub base: u64,
    /// The address and size of a copy of the agent's file that is not relocated. The code in it
    /// loads the real agent, and [`task::BEGIN`] unmaps it.
    pub copy: [u64; 2],
    /// What `dlopen` has returned for the agent, or 0.
    pub handle: u64,
    /// The address of libc's `dlopen`.
    pub dlopen: u64,
    /// The address of libc's `dlsym`.
    pub dlsym: u64,
    /// The address of libc's `dlerror`.
    pub dlerror: u64,
    /// The address of libc's `__errno_location`, so that the thread's errno can be kept.
    pub errno_location: u64,
    /// The name of the agent's memfd, with a zero byte. It is split only so that `Default` derives.
    pub name: [[u8; 24]; 2],
    /// The path for `dlopen`, padded with slashes up to its zero byte. The thread writes the
    /// memfd's descriptor over the last of them.
    pub path: [u8; 32],
    /// The System V id of the channel.
    pub segment: u64,
    /// The channel's [`crate::Header::key`].
    pub key: u64,
    /// The process's id in the recorder's pid namespace.
    pub pid: u64,
    /// `AT_PAGESZ` from the process's auxiliary vector.
    pub page_size: u64,
    /// The address of the vDSO, which is `AT_SYSINFO_EHDR`.
    pub vdso: u64,
    /// The address and the count of the main program's headers: `AT_PHDR` and `AT_PHNUM`.
    pub segments: [u64; 2],
    /// The thread pointer of the process's main thread.
    pub first_thread_pointer: u64,
}

/// The list of changes to a process that detaching has to undo. It outlasts a recorder that is
/// killed, and a fork copies it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Journal {
    /// The address of an array of [`Change`]s, or 0 before it is allocated.
    pub changes: u64,
    /// How many changes there are.
    pub count: u64,
    /// Not zero while the agent may be adding to it.
    pub is_busy: u64,
    /// The address of the latest channel's [`crate::Header::recorder`], or 0.
    pub recorder: u64,
}

/// How many changes a journal can hold.
pub const MAX_CHANGES: usize = 1 << 20;

/// The values of [`Change::kind`].
pub mod change {
    /// A jump to a hook's stub. A short jump leads to the change before it in the journal.
    pub const JUMP: u32 = 0;
    /// A change that the agent has written itself: a redirected import, or its jump in the loader.
    pub const MADE: u32 = 1;
    /// The agent has added one to the semaphore of a USDT probe.
    pub const RAISED: u32 = 2;
}

/// One change to the process's memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Change {
    /// The address of the first byte that changes.
    pub address: u64,
    /// The bytes before the change.
    pub old: [u8; 8],
    /// The bytes after the change.
    pub new: [u8; 8],
    /// How many bytes of `old` and `new` are used.
    pub length: u32,
    /// One of the [`change`] constants.
    pub kind: u32,
}
