//! The `bpf` and `perf_event_open` system calls.

use super::Link;
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

const MAP_CREATE: u32 = 0;
const MAP_UPDATE: u32 = 2;
const PROGRAM_LOAD: u32 = 5;
const RAW_TRACEPOINT_OPEN: u32 = 17;
const LINK_CREATE: u32 = 28;
const ATTACH_PERF_EVENT: u32 = 41;
const ATTACH_UPROBE_MULTI: u32 = 48;

#[derive(Clone, Copy)]
pub enum MapKind {
    Hash = 1,
    Array = 2,
    RecentlyUsed = 9,
    Ring = 27,
}

pub const MAPPABLE: u32 = 1 << 10;

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub offset: u64,
    /// Or 0.
    pub semaphore: u64,
    pub cookie: u64,
}

/// Attributes are built as words, each one field or two.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

fn address<T: ?Sized>(of: &T) -> u64 {
    std::ptr::from_ref(of).cast::<u8>().expose_provenance() as u64
}

fn number(fd: BorrowedFd) -> u32 {
    fd.as_raw_fd() as u32
}

fn retry(mut call: impl FnMut() -> libc::c_long) -> io::Result<i32> {
    loop {
        let (result, error) = (call(), io::Error::last_os_error());
        if result >= 0 {
            return Ok(result as i32);
        }
        // The verifier gives up with EAGAIN when a signal comes.
        if !matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) {
            return Err(error);
        }
    }
}

/// # Safety
/// Every address among the attributes must be readable for as far as the command reads.
unsafe fn bpf(command: u32, attributes: &mut [u64]) -> io::Result<i32> {
    let size = size_of_val(attributes);
    // SAFETY: the attributes are writable for `size`, and the caller vouches for their contents.
    retry(|| unsafe { libc::syscall(libc::SYS_bpf, command, attributes.as_mut_ptr(), size) })
}

/// # Safety
/// As for [`bpf`], and the command must return a new descriptor.
unsafe fn create(command: u32, attributes: &mut [u64]) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for both.
    unsafe { bpf(command, attributes).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

pub fn map(kind: MapKind, key: u32, value: u32, entries: u32, flags: u32) -> io::Result<OwnedFd> {
    let mut attributes = [pair(kind as u32, key), pair(value, entries), flags.into()];
    // SAFETY: there are no addresses.
    unsafe { create(MAP_CREATE, &mut attributes) }
}

pub fn array<Row: Copy>(rows: &[Row]) -> io::Result<OwnedFd> {
    let array = map(MapKind::Array, 4, size_of::<Row>() as u32, rows.len().max(1) as u32, 0)?;
    for (index, row) in (0u32..).zip(rows) {
        let mut attributes = [array.as_raw_fd() as u64, address(&index), address(row), 0];
        // SAFETY: the key and the value have the sizes that the map was made with.
        unsafe { bpf(MAP_UPDATE, &mut attributes) }?;
    }
    Ok(array)
}

pub fn load(code: &[u64], link: Link, may_sleep: bool) -> io::Result<OwnedFd> {
    const PROBE_PROGRAM: u32 = 2;
    load_as(PROBE_PROGRAM, code, link, may_sleep)
}

/// Runs the code at one of the kernel's tracepoints, with that one's arguments as its context.
pub fn link_tracepoint(code: &[u64], name: &CStr) -> io::Result<OwnedFd> {
    const RAW_TRACEPOINT_PROGRAM: u32 = 17;
    let program = load_as(RAW_TRACEPOINT_PROGRAM, code, Link::PerfEvent, false)?;
    // SAFETY: the name ends with a NUL.
    unsafe { create(RAW_TRACEPOINT_OPEN, &mut [address(name), program.as_raw_fd() as u64]) }
}

fn load_as(kind: u32, code: &[u64], link: Link, may_sleep: bool) -> io::Result<OwnedFd> {
    const SLEEPABLE: u32 = 1 << 4;
    let mut attributes = [
        pair(kind, code.len() as u32),
        address(code),
        address(c"Dual MIT/GPL"),
        // No log.
        0,
        0,
        pair(0, if may_sleep { SLEEPABLE } else { 0 }),
        u64::from_ne_bytes(*b"tracewri"),
        u64::from_ne_bytes(*b"ght\0\0\0\0\0"),
        pair(0, if link == Link::Multi { ATTACH_UPROBE_MULTI } else { 0 }),
    ];
    // SAFETY: the code has the length given, and the licence ends with a NUL.
    unsafe { create(PROGRAM_LOAD, &mut attributes) }
}

/// Probes all of the places in one process, or none.
pub fn link_many(
    program: BorrowedFd,
    path: &CStr,
    places: &[Place],
    pid: u32,
) -> io::Result<OwnedFd> {
    assert!(pid.cast_signed() > 0, "a probe is always tied to a process");
    let offsets: Vec<_> = places.iter().map(|place| place.offset as usize).collect();
    let semaphores: Vec<_> = places.iter().map(|place| place.semaphore as usize).collect();
    let cookies: Vec<_> = places.iter().map(|place| place.cookie).collect();
    let mut attributes = [
        number(program).into(),
        ATTACH_UPROBE_MULTI.into(),
        address(path),
        address(&*offsets),
        address(&*semaphores),
        address(&*cookies),
        places.len() as u64,
        pid.into(),
    ];
    // SAFETY: the path ends with a NUL, and the three arrays have the length given.
    unsafe { create(LINK_CREATE, &mut attributes) }
}

/// Probes one place, for all that share the thread's memory and for as long as the thread lives.
pub fn link_event(
    program: BorrowedFd,
    event_type: u32,
    path: &CStr,
    place: Place,
    tid: u32,
) -> io::Result<OwnedFd> {
    const ANY_CPU: libc::c_int = -1;
    assert!(tid.cast_signed() > 0, "a probe is always tied to a process");
    // No flags: with `inherit`, the program's forks would look for our path in their own memory.
    let probe = (event_type, place.semaphore << 32, Some(path), place.offset);
    link_probe(program, probe, (tid.cast_signed(), ANY_CPU), place.cookie)
}

/// Probes the kernel at a symbol, or else at the address. The program runs on every CPU.
pub fn link_kprobe(
    program: BorrowedFd,
    event_type: u32,
    (symbol, address): (Option<&CStr>, u64),
    is_return: bool,
    cookie: u64,
) -> io::Result<OwnedFd> {
    const ANY_THREAD: libc::c_int = -1;
    let probe = (event_type, is_return.into(), symbol, if symbol.is_some() { 0 } else { address });
    link_probe(program, probe, (ANY_THREAD, 0), cookie)
}

fn link_probe(
    program: BorrowedFd,
    (event_type, config, name, offset): (u32, u64, Option<&CStr>, u64),
    (tid, cpu): (libc::c_int, libc::c_int),
    cookie: u64,
) -> io::Result<OwnedFd> {
    const NO_GROUP: libc::c_int = -1;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    let mut event = [0; 9];
    event[..2].copy_from_slice(&[pair(event_type, 9 * 8), config]);
    event[7..].copy_from_slice(&[name.map_or(0, address), offset]);
    // SAFETY: `event` is a writable perf_event_attr of the size that it states, and its name ends
    // with a NUL.
    let event = retry(|| unsafe {
        let call = libc::SYS_perf_event_open;
        libc::syscall(call, event.as_mut_ptr(), tid, cpu, NO_GROUP, CLOSE_ON_EXEC)
    })?;
    // SAFETY: the descriptor is new. The link will keep the event open by itself.
    let event = unsafe { OwnedFd::from_raw_fd(event) };
    let descriptors = pair(number(program), event.as_raw_fd() as u32);
    // SAFETY: there are no addresses.
    unsafe { create(LINK_CREATE, &mut [descriptors, ATTACH_PERF_EVENT.into(), cookie]) }
}
