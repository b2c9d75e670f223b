//! The bpf(2) system call: creates maps, loads programs and attaches them.
//!
//! Each command takes a variant of `union bpf_attr`. They are written here as little-endian 64-bit
//! words that hold one field or two, so their layout is the same on 32-bit machines.

mod functions;

use crate::perf::Event;
use crate::syscall::{address, check, retry};
use std::ffi::CStr;
use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

const MAP_CREATE: u32 = 0;
const MAP_UPDATE_ELEM: u32 = 2;
const MAP_DELETE_ELEM: u32 = 3;
const PROG_LOAD: u32 = 5;
const OBJ_GET_INFO_BY_FD: u32 = 15;
const RAW_TRACEPOINT_OPEN: u32 = 17;
const BTF_LOAD: u32 = 18;
const LINK_CREATE: u32 = 28;
const ATTACH_PERF_EVENT: u32 = 41;
const ATTACH_UPROBE_MULTI: u32 = 48;

/// The kind and shape of a map. Sizes are in bytes.
#[derive(Clone, Copy)]
pub enum MapSpec {
    /// A hash table, in which an insertion fails when it is full.
    Hash(Table),
    /// A hash table that evicts its least recently used entry when it is full.
    LruHash(Table),
    /// An array of a single value, which can be mapped into our memory.
    MappableValue {
        /// The size of that value.
        size: u32,
    },
    /// An array of a single value, of which each CPU has its own.
    PerCpuValue {
        /// The size of that value, which is at most 32 KiB.
        size: u32,
    },
    /// A ring buffer that all CPUs write into.
    RingBuffer {
        /// The size of its data: a power of two, and at least a page.
        size: u32,
    },
}

/// The shape of a map that has keys.
#[derive(Clone, Copy)]
pub struct Table {
    /// The size of each key, in bytes.
    pub key_size: u32,
    /// The size of each value, in bytes.
    pub value_size: u32,
    /// How many entries it can hold.
    pub max_entries: u32,
}

/// How a probe's program will be attached. A program is loaded for one kind of link, since each
/// keeps its cookies in its own way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkKind {
    /// Through a perf event for each probe, with [`link_perf_event`].
    PerfEvent,
    /// Through one link for many uprobes, with [`link_uprobe_multi`].
    UprobeMulti,
}

/// The type of a program, which decides where it can be attached and what it may call.
#[derive(Clone, Copy)]
pub enum ProgramKind {
    /// Runs at a uprobe or a kprobe, with the thread's registers as its context.
    Probe {
        /// How it will be attached.
        link: LinkKind,
        /// Whether it may sleep, as it must to page in user memory. This needs Linux 6.0.
        is_sleepable: bool,
    },
    /// Runs at a kernel tracepoint, with the tracepoint's arguments as its context.
    RawTracepoint,
    /// Runs before a perf event takes a sample, which it drops by returning 0.
    SampleFilter,
}

/// One of the uprobes of a link.
#[derive(Clone, Copy, Default)]
pub struct Uprobe {
    /// The file offset of the instruction to probe.
    pub offset: u64,
    /// The file offset of a USDT semaphore that the kernel raises meanwhile, or 0 for none.
    pub semaphore_offset: u64,
    /// What `bpf_get_attach_cookie` returns when this probe fires.
    pub cookie: u64,
}

/// Two adjacent 32-bit fields as one word.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

fn fd_number(fd: impl AsFd) -> u32 {
    fd.as_fd().as_raw_fd() as u32
}

/// # Safety
/// Every address among the attributes must be readable for as far as the command reads.
unsafe fn bpf(command: u32, attributes: &mut [u64]) -> io::Result<libc::c_long> {
    let size = size_of_val(attributes);
    // SAFETY: the attributes are writable for `size`, and the caller vouches for their contents.
    retry(|| check(unsafe { libc::syscall(libc::SYS_bpf, command, attributes.as_mut_ptr(), size) }))
}

/// # Safety
/// As for [`bpf`], and the command must return a new descriptor.
unsafe fn create(command: u32, attributes: &mut [u64]) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for both.
    unsafe { bpf(command, attributes).map(|fd| OwnedFd::from_raw_fd(fd as RawFd)) }
}

const MAP_TYPE_ARRAY: u32 = 2;

fn array_shape(value_size: u32, max_entries: u32) -> Table {
    Table { key_size: 4, value_size, max_entries }
}

/// Creates a map that is empty, or filled with zeros.
pub fn create_map(spec: MapSpec) -> io::Result<OwnedFd> {
    const MAP_TYPE_HASH: u32 = 1;
    const MAP_TYPE_PERCPU_ARRAY: u32 = 6;
    const MAP_TYPE_LRU_HASH: u32 = 9;
    const MAP_TYPE_RINGBUF: u32 = 27;
    const MMAPABLE: u32 = 1 << 10;
    match spec {
        MapSpec::Hash(table) => map_create(MAP_TYPE_HASH, table, 0),
        MapSpec::LruHash(table) => map_create(MAP_TYPE_LRU_HASH, table, 0),
        MapSpec::MappableValue { size } => {
            map_create(MAP_TYPE_ARRAY, array_shape(size, 1), MMAPABLE)
        }
        MapSpec::PerCpuValue { size } => map_create(MAP_TYPE_PERCPU_ARRAY, array_shape(size, 1), 0),
        MapSpec::RingBuffer { size } => {
            map_create(MAP_TYPE_RINGBUF, Table { key_size: 0, value_size: 0, max_entries: size }, 0)
        }
    }
}

fn map_create(map_type: u32, table: Table, flags: u32) -> io::Result<OwnedFd> {
    let Table { key_size, value_size, max_entries } = table;
    let mut attributes = [pair(map_type, key_size), pair(value_size, max_entries), flags.into()];
    // SAFETY: there are no addresses.
    unsafe { create(MAP_CREATE, &mut attributes) }
}

/// Creates an array map that holds `rows`. With no rows it has one of zeros.
pub fn create_array<Row: Copy>(rows: &[Row]) -> io::Result<OwnedFd> {
    let shape = array_shape(size_of::<Row>() as u32, rows.len().max(1) as u32);
    let array = map_create(MAP_TYPE_ARRAY, shape, 0)?;
    for (index, row) in (0..).zip(rows) {
        // SAFETY: the array was made for such rows.
        unsafe { set_row(&array, index, row) }?;
    }
    Ok(array)
}

/// Creates the map through which a program writes to perf events. Each event is given with the number
/// of its CPU. The kernel empties the map when the returned descriptor is closed.
pub fn create_outputs(events: &[(u32, Event)]) -> io::Result<OwnedFd> {
    const MAP_TYPE_PERF_EVENT_ARRAY: u32 = 4;
    let rows = events.iter().map(|(cpu, _)| cpu + 1).max().unwrap_or(1);
    let array = map_create(MAP_TYPE_PERF_EVENT_ARRAY, array_shape(4, rows), 0)?;
    for (cpu, event) in events {
        // SAFETY: the array's rows are descriptors, of four bytes each.
        unsafe { set_row(&array, *cpu, &fd_number(event)) }?;
    }
    Ok(array)
}

/// A map of one program, which others reach by a tail call. The kernel empties it when this is dropped.
pub struct ProgramSlot(OwnedFd);

impl ProgramSlot {
    /// Creates one that is empty.
    pub fn new() -> io::Result<Self> {
        const MAP_TYPE_PROG_ARRAY: u32 = 3;
        map_create(MAP_TYPE_PROG_ARRAY, array_shape(4, 1), 0).map(Self)
    }

    /// The map, for programs to refer to.
    pub fn map(&self) -> &OwnedFd {
        &self.0
    }

    /// Puts the program into it, which then needs no descriptor of its own.
    pub fn fill(&self, program: OwnedFd) -> io::Result<()> {
        // SAFETY: the array's rows are descriptors, of four bytes each.
        unsafe { set_row(&self.0, 0, &fd_number(&program)) }
    }
}

/// A hash table from 32-bit numbers to rows.
pub struct RowTable<Row> {
    map: OwnedFd,
    rows: PhantomData<fn(Row)>,
}

impl<Row: Copy> RowTable<Row> {
    /// Creates one that is empty.
    pub fn new(max_entries: u32) -> io::Result<Self> {
        let map = create_map(MapSpec::Hash(array_shape(size_of::<Row>() as u32, max_entries)))?;
        Ok(Self { map, rows: PhantomData })
    }

    /// The map, for programs to refer to.
    pub fn map(&self) -> &OwnedFd {
        &self.map
    }

    /// Adds a row or replaces it. With `None`, it removes any that there is.
    pub fn set(&self, key: u32, row: Option<&Row>) -> io::Result<()> {
        let mut removal = [fd_number(&self.map).into(), address(&key)];
        // SAFETY: the table was made for such keys and rows.
        unsafe {
            match row {
                Some(row) => set_row(&self.map, key, row),
                None => bpf(MAP_DELETE_ELEM, &mut removal).map(drop),
            }
        }
    }
}

/// # Safety
/// The map's keys must have four bytes, and its values the size of a `Row`.
unsafe fn set_row<Row>(array: &OwnedFd, index: u32, row: &Row) -> io::Result<()> {
    let mut attributes = [fd_number(array).into(), address(&index), address(row), 0];
    // SAFETY: the caller vouches for the key and the value.
    unsafe { bpf(MAP_UPDATE_ELEM, &mut attributes) }.map(drop)
}

/// Has the kernel verify and load a program. Each word of `code` is one instruction.
pub fn load_program(code: &[u64], kind: ProgramKind) -> io::Result<OwnedFd> {
    const PROG_TYPE_KPROBE: u32 = 2;
    const PROG_TYPE_PERF_EVENT: u32 = 7;
    const PROG_TYPE_RAW_TRACEPOINT: u32 = 17;
    const SLEEPABLE: u32 = 1 << 4;
    let program_type = match kind {
        ProgramKind::Probe { .. } => PROG_TYPE_KPROBE,
        ProgramKind::RawTracepoint => PROG_TYPE_RAW_TRACEPOINT,
        ProgramKind::SampleFilter => PROG_TYPE_PERF_EVENT,
    };
    let flags = match kind {
        ProgramKind::Probe { is_sleepable: true, .. } => SLEEPABLE,
        _ => 0,
    };
    let attach_type = match kind {
        ProgramKind::Probe { link: LinkKind::UprobeMulti, .. } => ATTACH_UPROBE_MULTI,
        _ => 0,
    };
    let functions = functions::list(code);
    let types = (!functions.is_empty()).then(load_function_types).transpose()?;
    let mut attributes = [
        pair(program_type, code.len() as u32),
        address(code),
        address(c"Dual MIT/GPL"),
        // The verifier's log is off: it has no level, no size and no buffer.
        0,
        0,
        pair(0, flags),
        // The program's name, as `bpftool` shows it.
        u64::from_ne_bytes(*b"tracewri"),
        u64::from_ne_bytes(*b"ght\0\0\0\0\0"),
        pair(0, attach_type),
        types
            .as_ref()
            .map_or(0, |types| pair(fd_number(types), size_of::<functions::Info>() as u32)),
        types.as_ref().map_or(0, |_| address(&*functions)),
        functions.len() as u64,
    ];
    // SAFETY: the code and the functions have the lengths given, and the licence ends with a NUL.
    unsafe { create(PROG_LOAD, &mut attributes) }
}

fn load_function_types() -> io::Result<OwnedFd> {
    let types = functions::types();
    // SAFETY: the types have the length given, and there is no log.
    unsafe { create(BTF_LOAD, &mut [address(&*types), 0, types.len() as u64]) }
}

/// Loads `code`, and runs it at the named kernel tracepoint until the returned link is closed.
pub fn link_raw_tracepoint(code: &[u64], name: &CStr) -> io::Result<OwnedFd> {
    attach_raw_tracepoint(load_program(code, ProgramKind::RawTracepoint)?.as_fd(), name)
}

/// The same for a program that has been loaded.
pub fn attach_raw_tracepoint(program: BorrowedFd, name: &CStr) -> io::Result<OwnedFd> {
    // SAFETY: the name ends with a NUL.
    unsafe { create(RAW_TRACEPOINT_OPEN, &mut [address(name), fd_number(program).into()]) }
}

/// How often the kernel has not run a program, because it was running on that CPU already.
pub fn recursion_misses(program: BorrowedFd) -> u64 {
    // The count is the last of these words of `struct bpf_prog_info`.
    let mut info = [0_u64; 27];
    let place = info.as_mut_ptr().expose_provenance() as u64;
    let mut attributes = [pair(fd_number(program), size_of_val(&info) as u32), place];
    // SAFETY: the kernel writes at most that many bytes, and zeros ask for no lists.
    unsafe { bpf(OBJ_GET_INFO_BY_FD, &mut attributes) }.map_or(0, |_| info[26])
}

/// Attaches `program` to all of `probes` in the file at `path`, or to none if any of them fails.
/// They fire only in process `pid`, until the returned link is closed.
pub fn link_uprobe_multi(
    program: BorrowedFd,
    path: &CStr,
    probes: &[Uprobe],
    pid: u32,
) -> io::Result<OwnedFd> {
    assert!(pid.cast_signed() > 0, "a probe is always tied to a process");
    // The kernel reads both kinds of offset as `unsigned long`.
    let offsets: Vec<_> = probes.iter().map(|probe| probe.offset as usize).collect();
    let semaphores: Vec<_> = probes.iter().map(|probe| probe.semaphore_offset as usize).collect();
    let cookies: Vec<_> = probes.iter().map(|probe| probe.cookie).collect();
    let mut attributes = [
        fd_number(program).into(),
        ATTACH_UPROBE_MULTI.into(),
        address(path),
        address(&*offsets),
        address(&*semaphores),
        address(&*cookies),
        probes.len() as u64,
        pid.into(),
    ];
    // SAFETY: the path ends with a NUL, and the three arrays have the length given.
    unsafe { create(LINK_CREATE, &mut attributes) }
}

/// Attaches `program` to a uprobe's or a kprobe's event, which the returned link keeps open.
/// `cookie` is what `bpf_get_attach_cookie` returns when it fires.
pub fn link_perf_event(program: BorrowedFd, event: Event, cookie: u64) -> io::Result<OwnedFd> {
    let descriptors = pair(fd_number(program), fd_number(&event));
    // SAFETY: there are no addresses.
    unsafe { create(LINK_CREATE, &mut [descriptors, ATTACH_PERF_EVENT.into(), cookie]) }
}
