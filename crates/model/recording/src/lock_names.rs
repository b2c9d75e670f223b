//! What a lock is called, and what a futex is for. Both follow from the names of frames.

use crate::{FrameId, Location, LockId, LockKind, Origin, Recording, StackId, Wait};

/// How many frames out from a futex call are searched for what the futex is used as.
const MAX_CLASSIFIED_FRAMES: usize = 16;

const LIBRARY_NAMES: [&str; 9] = [
    "std::",
    "core::",
    "alloc::",
    "parking_lot",
    "lock_api::",
    "__gthread",
    "__glibcxx",
    "__gnu_cxx::",
    "boost::",
];
const LIBRARY_PATHS: [&str; 6] = [
    "/include/c++/",
    "/c++/v1/",
    "library/std/src/",
    "library/core/src/",
    "/parking_lot",
    "/lock_api",
];

fn futex_kind_of(function: &str) -> Option<LockKind> {
    let is_std = function.trim_start_matches('<').starts_with("std::");
    Some(match function.rsplit("::").next()? {
        "lock_contended" | "lock_slow" | "g_mutex_lock_slowpath" => LockKind::Mutex,
        "read_contended" | "lock_shared_slow" | "lock_upgradable_slow" => LockKind::Reader,
        "write_contended" | "lock_exclusive_slow" | "upgrade_slow" | "wait_for_readers" => {
            LockKind::Writer
        }
        "__cxa_guard_acquire" | "call_once_slow" => LockKind::Once,
        "call" | "wait" if is_std && function.contains("Once") => LockKind::Once,
        "park" | "park_timeout" if is_std => LockKind::Park,
        "g_cond_wait" | "g_cond_wait_until" => LockKind::Condition,
        last if last.starts_with("wait") && function.contains("Condvar") => LockKind::Condition,
        _ => return None,
    })
}

impl Recording {
    /// The functions of a stack with their frames, innermost first and with inlined calls.
    pub fn locations(&self, stack: StackId) -> impl Iterator<Item = (FrameId, &Location)> {
        let frames = self.definitions.stacks.frames(stack);
        frames.flat_map(|frame| self.names.locations(frame).iter().map(move |at| (frame, at)))
    }

    /// The kind of lock that was waited for. For a bare futex, the stack's functions may show it.
    pub fn kind_of_wait(&self, wait: &Wait) -> LockKind {
        match self.definitions.lock(wait.lock).kind {
            LockKind::Futex => {
                let mut near = self.locations(wait.stack).take(MAX_CLASSIFIED_FRAMES);
                near.find_map(|(_, at)| futex_kind_of(self.names.source_name(at.function)))
                    .unwrap_or(LockKind::Futex)
            }
            kind => kind,
        }
    }

    /// Whether the location is in a library's wrapper of a lock, and not in the program's own code.
    pub fn is_lock_library(&self, at: &Location) -> bool {
        let name = self.names.source_name(at.function).trim_start_matches('<');
        let file = at.file.map_or("", |file| self.names.string(file));
        LIBRARY_NAMES.iter().any(|start| name.starts_with(start))
            || LIBRARY_PATHS.iter().any(|part| file.contains(part))
    }

    /// Describes a location, as in `serve (main.c:12)`.
    pub fn place(&self, (frame, at): (FrameId, &Location)) -> String {
        let function = self.names.function_name(at.function);
        let frame = self.definitions.frame(frame);
        match at.file.zip(at.line) {
            Some((file, line)) => {
                format!(
                    "{function} ({}:{line})",
                    self.names.string(file).rsplit('/').next().unwrap_or_default()
                )
            }
            None if self.names.function(at.function).unnamed.is_some() => {
                format!("{}+{:#x}", self.definitions.module(frame.module).name(), frame.address)
            }
            None => format!(
                "{function} ({}+{:#x})",
                self.definitions.module(frame.module).name(),
                frame.address
            ),
        }
    }

    /// The name of the lock's variable, or else where it was made or first used.
    pub fn lock_name(&self, lock: LockId) -> String {
        let lock = self.definitions.lock(lock);
        let (how, stack) = match (lock.origin, lock.kind) {
            (Origin::Variable(frame), _) => {
                let name = self.names.locations(frame).first();
                return name.map_or("[unknown]", |at| self.names.function_name(at.function)).into();
            }
            (Origin::Made(stack), _) => ("made", stack),
            (Origin::FirstUsed(stack), LockKind::Condition | LockKind::Futex) => {
                ("first waited for", stack)
            }
            (Origin::FirstUsed(stack), _) => ("first taken", stack),
        };
        let own = self.locations(stack).find(|(_, at)| !self.is_lock_library(at));
        let site = own.or_else(|| self.locations(stack).next());
        format!("{how} in {}", site.map_or("[unknown]".into(), |site| self.place(site)))
    }
}
