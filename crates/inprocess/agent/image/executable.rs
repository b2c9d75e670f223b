//! Looks at the program that an exec is about to start, since only some loaders can take the agent.

use crate::{loader, sys};
use core::ffi::CStr;

const PAGE: usize = 4096;
/// As many `#!` lines in a row as the kernel follows, and then the program.
const MAX_FILES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// glibc's loader starts it, for our own architecture. Only an injected agent checks for this.
    Glibc,
    /// Its loader would complain of our files, as a 32-bit one does.
    Foreign,
    /// It is static, uses another C library, or cannot be read.
    Other,
}

/// Memory to work in, since the caller's stack may be small.
pub struct Buffers {
    path: [u8; PAGE],
    contents: [u8; PAGE],
}

/// Classifies the program with that name. `folders` is the value of `PATH`, if the exec searches
/// it.
pub fn kind_of(name: &[u8], folders: Option<&[u8]>, room: &mut Buffers) -> Kind {
    let found = match folders.filter(|_| !name.contains(&b'/')) {
        Some(folders) => folders.split(|&byte| byte == b':').find_map(|folder| {
            let slash: &[u8] = if folder.is_empty() { b"" } else { b"/" };
            inspect([folder, slash, name], room)
        }),
        None => inspect([b"", b"", name], room),
    };
    found.unwrap_or(Kind::Other)
}

/// Classifies the file whose path is in those parts. Returns `None` if it cannot be executed.
fn inspect(parts: [&[u8]; 3], Buffers { path, contents }: &mut Buffers) -> Option<Kind> {
    let mut file = join(parts, path).filter(|file| sys::may_execute(file))?;
    for _ in 0..MAX_FILES {
        let Some(start) = sys::read_start_of(file, contents) else { break };
        let Some(line) = start.strip_prefix(b"#!") else { return Some(kind_of_elf(start)) };
        let interpreter = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
        file = join([b"", b"", interpreter], path)?;
    }
    Some(Kind::Other)
}

fn join<'a>(parts: [&[u8]; 3], path: &'a mut [u8]) -> Option<&'a CStr> {
    let length =
        path.iter_mut().zip(parts.into_iter().flatten()).map(|(to, &byte)| *to = byte).count();
    *path.get_mut(length)? = 0;
    CStr::from_bytes_until_nul(path).ok()
}

fn kind_of_elf(start: &[u8]) -> Kind {
    const LOADER: &[u8] = b"/ld-linux";
    // SAFETY: the agent starts with its own ELF header.
    let ours = unsafe { &*(loader::agent_start() as *const [u8; 20]) };
    let class_and_machine = |header: &[u8; 20]| [header[4], header[18], header[19]];
    match start.first_chunk().filter(|_| start.starts_with(b"\x7fELF")) {
        Some(theirs) if class_and_machine(theirs) != class_and_machine(ours) => Kind::Foreign,
        // Linkers put the loader's path just after the program headers.
        Some(_) if cfg!(attached) && start.windows(LOADER.len()).any(|it| it == LOADER) => {
            Kind::Glibc
        }
        _ => Kind::Other,
    }
}
