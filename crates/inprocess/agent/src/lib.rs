//! The agent: the code that runs inside a traced process.
//!
//! This crate only embeds the shared libraries that its build script makes, for the recorder to
//! preload or inject. Their sources are in `image/`; start reading at `image/lib.rs`.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

// Only so that `cargo fmt` finds them.
/// This is never compiled. It is here so that `cargo fmt` finds the sources.
#[cfg(false)]
#[path = "../image/lib.rs"]
mod image;

macro_rules! built {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".so")))
    };
}

/// Which of libc's functions the agent interposes on. Each costs every call of it some time, so
/// there is a build of the agent for each choice.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Interposition {
    /// Only those that every recording needs, such as `execve` and `pthread_create`.
    #[default]
    Minimal,
    /// Those, and the functions of locks.
    Locks,
    /// Those, the functions of locks, and the calls that may sleep.
    Sleeps,
}

/// Returns each file's name and contents, in the order of preloading.
///
/// The first is a stub that makes the loader start the agent before any constructor. The last two
/// are empty but for the soname of one of LTTng's libraries, so that the real one is not loaded.
pub fn files(reach: Interposition) -> [(&'static str, &'static [u8]); 4] {
    let agent: (_, &[u8]) = match reach {
        Interposition::Minimal => built!("agent"),
        Interposition::Locks => built!("agent-locks"),
        Interposition::Sleeps => built!("agent-sleeps"),
    };
    [built!("stub"), agent, built!("lttng-ust"), built!("lttng-ust-common")]
}

/// The index of the agent itself among the [`files`].
pub const AGENT: usize = 1;

/// The build of the agent that is injected into a running process.
#[cfg(target_arch = "x86_64")]
pub const ATTACHED: &[u8] = built!("agent-attached").1;

/// The files that a process with an injected agent preloads into the programs that it starts.
pub const AFTER_EXEC: &[(&str, &[u8])] = cfg_select! {
    target_arch = "x86_64" => &[built!("stub"), ("agent", ATTACHED)],
    _ => &[],
};
