//! The agent: the code that runs inside a traced process, as files to be preloaded.
//!
//! Its sources are in `image/`. Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

// Only so that `cargo fmt` finds them.
#[cfg(false)]
#[path = "../image/lib.rs"]
mod image;

macro_rules! built {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".so")))
    };
}

/// Which of libc's functions the agent stands in front of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Least,
    Locks,
    /// Locks, and calls that may sleep.
    Sleeps,
}

/// Each file's name and contents, in the order of preloading. The stub makes the loader start the
/// agent before any constructor. The last two have nothing but the name of one of LTTng's libraries.
pub fn files(reach: Reach) -> [(&'static str, &'static [u8]); 4] {
    let agent: (_, &[u8]) = match reach {
        Reach::Least => built!("agent"),
        Reach::Locks => built!("agent-locks"),
        Reach::Sleeps => built!("agent-sleeps"),
    };
    [built!("stub"), agent, built!("lttng-ust"), built!("lttng-ust-common")]
}

/// The agent's place among the [`files`].
pub const AGENT: usize = 1;

/// The agent that is put into a running process.
#[cfg(target_arch = "x86_64")]
pub const ATTACHED: &[u8] = built!("agent-attached").1;

/// What a process with that agent preloads into the programs that it starts.
pub const AFTER_EXEC: &[(&str, &[u8])] = cfg_select! {
    target_arch = "x86_64" => &[built!("stub"), ("agent", ATTACHED)],
    _ => &[],
};
