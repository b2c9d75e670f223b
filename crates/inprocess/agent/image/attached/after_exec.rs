//! Starts the agent in a program that a process with an injected agent has run.
//!
//! The loader has preloaded it, but it has to behave like an injected one: it interposes on nothing
//! by its symbols, it notes all its changes in the journal, and the environment does not show it.

use super::{PROGRAM_HEADER_COUNT, PROGRAM_HEADERS, STAGE, Stage, imports, journal};
use crate::elf::{Module, c_text};
use crate::start::{self, Environment};
use crate::{environment, loader, process};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::CHANNEL_VARIABLE;

/// Runs before any constructor.
pub fn start() -> Option<()> {
    let environment = Environment::from_loader()?;
    let segments = environment.program().segments;
    PROGRAM_HEADERS.store(segments.as_ptr().addr(), Relaxed);
    PROGRAM_HEADER_COUNT.store(segments.len(), Relaxed);
    STAGE.store(Stage::Starting as u32, Relaxed);
    journal::while_busy(|| start::start_under_loader(environment));
    hide(environment)
}

/// Takes out the two variables that [`environment::adjust_for_exec`] has put last.
fn hide(environment: Environment) -> Option<()> {
    const AUXILIARY_IGNORE: usize = 1;
    // SAFETY: the kernel has made the list, on a stack that can be written, and there is one
    // thread.
    let words = unsafe { environment.with_terminator() }.last_chunk_mut()?;
    // SAFETY: they are strings.
    let [preload, channel, _] = words.map(|word| unsafe { c_text(word) });
    let files = preload.strip_prefix(environment::PRELOAD)?;
    channel.starts_with(CHANNEL_VARIABLE.as_bytes()).then_some(())?;
    // AddressSanitizer refuses to start behind a library, but skips those without a name.
    files.rsplit(|&byte| byte == b':').take(2).for_each(loader::erase_name);
    // Some programs find the auxiliary vector by going past the environment's end.
    *words = [0, AUXILIARY_IGNORE, 0];
    Some(())
}

/// Redirects the imports of a module that has been relocated and is about to run its constructors.
pub fn redirect_imports(module: Module) -> Option<()> {
    let is_starting = STAGE.swap(Stage::Running as u32, Relaxed) == Stage::Starting as u32;
    let process = process::get().filter(|process| process.is_recorded())?;
    if is_starting {
        // It is libc, which comes before all that call it.
        loader::each_module(super::program(), |module| _ = imports::redirect(process, module));
    }
    imports::redirect(process, module)
}
