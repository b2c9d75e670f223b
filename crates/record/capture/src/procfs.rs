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
pub fn ways_to_file(tid: u32, mapping: &Mapping) -> impl Iterator<Item = PathBuf> + use<> {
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
pub fn shared_place(pid: u32, address: u64) -> Option<Option<(u64, u64)>> {
    let maps = Maps::of(live_thread(pid)).ok()?;
    let entry = maps.entries().find(|entry| entry.range.contains(&address))?;
    // The device is the hexadecimal digits of its two numbers, of which the minor has at least two.
    let minor_bits = (u32::BITS - entry.device_minor.leading_zeros()).next_multiple_of(4).max(8);
    let device = u64::from(entry.device_major) << minor_bits | u64::from(entry.device_minor);
    let offset = entry.offset + (address - entry.range.start);
    Some(entry.is_shared().then_some((device << 44 ^ entry.inode, offset)))
}

// Untyped forms of the above.

pub use tracewright_kernel::procfs::{
    clock_source_is_tsc as clock_is_cycle_counter, command_line as arguments,
    environment_variable as variable, executable as program, has_shm_segment as has_segment,
    id_in_own_namespace as inner_id, kernel_sysctl as kernel_setting, owner as user,
    process_tree as family,
};

fn task(name: impl ToString) -> Task {
    name.to_string().parse().map_or(Task::OwnProcess, Task::Id)
}

fn namespace_kind(name: &str) -> NamespaceKind {
    match name {
        "ipc" => NamespaceKind::Ipc,
        "mnt" => NamespaceKind::Mount,
        "pid" => NamespaceKind::Pid,
        _ => unreachable!("no namespace is named {name}"),
    }
}

pub fn status_fields(pid: impl ToString, name: &str) -> Vec<u32> {
    let Some(status) = Status::of(task(pid)) else { return Vec::new() };
    match name {
        "Tgid" => vec![status.pid],
        "PPid" => vec![status.parent],
        "TracerPid" => vec![status.tracer.unwrap_or(0)],
        "Uid" => vec![status.users.real, status.users.effective],
        "Seccomp_filters" => vec![status.seccomp.filters],
        _ => unreachable!("no field is named {name}"),
    }
}

pub fn status_field(pid: impl ToString, name: &str) -> Option<u32> {
    status_fields(pid, name).first().copied()
}

pub fn namespace(pid: impl ToString, kind: &str) -> io::Result<u64> {
    Ok(Namespace::of(task(pid), namespace_kind(kind))?.inode)
}

pub fn is_apart(pid: u32, kind: &str) -> bool {
    in_other_namespace(pid, namespace_kind(kind))
}

pub fn auxiliary(tid: u32, key: libc::c_ulong) -> Option<usize> {
    Some(Auxv::of(tid).ok()?.get(key)? as usize)
}
