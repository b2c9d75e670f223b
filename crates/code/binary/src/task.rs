//! Work that runs on a thread of its own if it is large and a thread can be had.

use std::thread::{Builder, Scope, ScopedJoinHandle};

pub(crate) enum Task<'scope, T, F> {
    Running(ScopedJoinHandle<'scope, T>),
    Deferred(F),
}

impl<'scope, T: Send + 'scope, F: FnOnce() -> T + Copy + Send + 'scope> Task<'scope, T, F> {
    pub fn start(scope: &'scope Scope<'scope, '_>, is_large: bool, work: F) -> Self {
        match is_large.then(|| Builder::new().spawn_scoped(scope, work)) {
            Some(Ok(thread)) => Self::Running(thread),
            _ => Self::Deferred(work),
        }
    }

    pub fn finish(self) -> T {
        match self {
            Self::Running(thread) => thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p)),
            Self::Deferred(work) => work(),
        }
    }
}
