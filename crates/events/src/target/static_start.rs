//! A static program has no loader to bring the agent in, so its first constructor does.

use std::cell::UnsafeCell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_ulong, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::{mem, ptr};

const AT_SECURE: c_ulong = 23;
const PROT_READ_EXEC: c_int = 1 | 4;
const MAP_PRIVATE: c_int = 2;
const MAP_FAILED: usize = usize::MAX;

#[cfg(target_env = "musl")]
type FileOffset = i64;
#[cfg(not(target_env = "musl"))]
type FileOffset = std::ffi::c_long;

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
    safe fn __errno_location() -> *mut c_int;
    safe fn getauxval(kind: c_ulong) -> c_ulong;
    fn getenv(name: *const c_char) -> *const c_char;
    fn mmap(
        at: *mut c_void,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: FileOffset,
    ) -> *mut c_void;
}

type Entry = unsafe extern "C" fn(*mut c_void, *mut *mut c_char, *mut Block);

#[repr(C, align(16))]
struct Block([u8; 512]);

thread_local! {
    static BLOCK: UnsafeCell<Block> = const { UnsafeCell::new(Block([0; 512])) };
}

/// Ahead of every priority that a program may give a constructor.
#[used]
#[unsafe(link_section = ".init_array.00001")]
static FIRST_CONSTRUCTOR: extern "C" fn() = start;

extern "C" fn start() {
    // SAFETY: errno is this thread's, and no other thread exists yet to change the environment.
    unsafe {
        let errno = *__errno_location();
        let path = getenv(c"TRACEWRIGHT_AGENT".as_ptr());
        if !path.is_null() && getauxval(AT_SECURE) == 0 && !has_interpreter() {
            load_agent(OsStr::from_bytes(CStr::from_ptr(path).to_bytes()));
        }
        *__errno_location() = errno;
    }
}

/// A static library may end up in a dynamic program.
fn has_interpreter() -> bool {
    const AT_PHDR: c_ulong = 3;
    const AT_PHNUM: c_ulong = 5;
    const PT_INTERP: u32 = 3;
    type Segment = [u32; if cfg!(target_pointer_width = "64") { 14 } else { 8 }];
    let segments = ptr::with_exposed_provenance::<Segment>(getauxval(AT_PHDR) as usize);
    // SAFETY: the kernel says that this many program headers are there.
    (0..getauxval(AT_PHNUM) as usize).any(|index| unsafe { (*segments.add(index))[0] } == PT_INTERP)
}

fn load_agent(path: &OsStr) -> Option<()> {
    const ENTRY_OFFSET: usize = 24;
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len() as usize;
    let mut header = [0; ENTRY_OFFSET + size_of::<usize>()];
    file.read_exact_at(&mut header, 0).ok()?;
    let entry = usize::from_ne_bytes(*header.last_chunk()?);
    if !header.starts_with(b"\x7fELF") || !(1..size).contains(&entry) {
        return None;
    }
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let image =
        unsafe { mmap(ptr::null_mut(), size, PROT_READ_EXEC, MAP_PRIVATE, file.as_raw_fd(), 0) };
    drop(file);
    (image.addr() != MAP_FAILED).then(|| {
        // SAFETY: the image is the agent, which whoever set the environment trusts as they would
        // LD_PRELOAD, and the tracepoint ABI gives its entry this type.
        unsafe {
            let entry = mem::transmute::<*mut c_void, Entry>(image.byte_add(entry));
            entry(image, environ, BLOCK.with(UnsafeCell::get));
        }
    })
}
