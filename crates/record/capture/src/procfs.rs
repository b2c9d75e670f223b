//! What `/proc` says about a process, with its mappings as the types that recordings use.

use std::io;
use std::path::PathBuf;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_ingest::{Backing, Identity, Mapping};
use tracewright_sort::SharedSort;

pub use tracewright_kernel::procfs::*;

/// The executable mappings, the program's own first. Their files have not been looked for yet.
pub fn mappings(tid: u32) -> io::Result<Vec<Mapping>> {
    let maps = Maps::of(tid)?;
    let code = maps.entries().filter(MapEntry::is_executable);
    let mut mappings: Vec<_> = code
        .map(|entry| Mapping {
            start: RuntimeAddress(entry.range.start),
            length: entry.range.end - entry.range.start,
            offset: FileOffset(entry.offset),
            path: entry.path.into(),
            identity: Identity::Inode { number: entry.inode, generation: 0 },
            backing: Backing::Anonymous,
        })
        .collect();
    let program = executable(tid);
    mappings.shared_sort_by_key(|mapping| Some(&mapping.path) != program.as_ref());
    Ok(mappings)
}

/// Other paths that may lead to a mapping's file, as [`paths_to_mapped_file`] gives them.
pub fn paths_to_file(tid: u32, mapping: &Mapping) -> impl Iterator<Item = PathBuf> + use<> {
    paths_to_mapped_file(tid, &mapping.path, mapping.start.0..mapping.start.0 + mapping.length)
}

/// Links to the files of the executable mappings, the program's own first. Only root can open them.
pub fn mapped_files(pid: u32) -> impl Iterator<Item = PathBuf> {
    let all = mappings(pid).unwrap_or_default().into_iter();
    all.map(move |it| Task::Id(pid).map_file(it.start.0..it.start.0 + it.length))
}

/// Identifies the memory at an address in a way that holds in every process: by a number for its
/// file, and the offset in that. Returns `Some(None)` if the memory is private, and `None` if
/// nothing is mapped there.
pub fn shared_location(pid: u32, address: u64) -> Option<Option<(u64, u64)>> {
    let maps = Maps::of(live_thread(pid)).ok()?;
    let entry = maps.entries().find(|entry| entry.range.contains(&address))?;
    // The device is the hexadecimal digits of its two numbers, of which the minor has at least two.
    let minor_bits = (u32::BITS - entry.device_minor.leading_zeros()).next_multiple_of(4).max(8);
    let device = u64::from(entry.device_major) << minor_bits | u64::from(entry.device_minor);
    let offset = entry.offset + (address - entry.range.start);
    Some(entry.is_shared().then_some((device << 44 ^ entry.inode, offset)))
}
