//! Makes the environment of an exec load the agent, if the new program can take it.
//!
//! A launched program has our variables, but may make an environment from nothing, or set
//! `LD_PRELOAD` afresh. One that the recorder attached to later never has them.

use crate::elf::c_text;
use crate::executable::{self, Kind};
use crate::{arch, process, sys, thread};
use core::ffi::CStr;
use core::slice;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::{AGENT_VARIABLE, CHANNEL_VARIABLE};

const MAX_VARIABLES: usize = 1 << 16;
pub const PRELOAD: &[u8] = b"LD_PRELOAD=";

/// Memory in which a thread builds a new environment.
#[repr(C)]
struct Scratch {
    room: executable::Buffers,
    variables: [usize; MAX_VARIABLES],
    /// The strings of the variables that we add.
    text: [u8; 136 << 10],
}

/// The program of an exec, as the address of its name.
#[derive(Clone, Copy)]
pub enum Program {
    Path(usize),
    SearchedInPath(usize),
}

/// Returns the value of libc's `environ`, or 0 if there is no such variable.
pub fn current() -> usize {
    // SAFETY: the address is null or that of libc's variable.
    unsafe { arch::libc().environ.as_ref() }.map_or(0, |environ| environ.addr())
}

fn text_of(cells: &[AtomicU8]) -> impl Iterator<Item = u8> + Clone {
    cells.iter().map(|cell| cell.load(Relaxed)).take_while(|&byte| byte != 0)
}

/// # Safety
/// It is null, or a list of strings that ends with a null.
unsafe fn variables_in(
    environment: usize,
) -> impl DoubleEndedIterator<Item = &'static [u8]> + Clone {
    let addresses = match environment as *const usize {
        first if first.is_null() => &[],
        // SAFETY: the caller guarantees the list.
        first => unsafe {
            slice::from_raw_parts(first, (0..).take_while(|&index| *first.add(index) != 0).count())
        },
    };
    // SAFETY: the caller guarantees its strings too.
    addresses.iter().map(|&address| unsafe { c_text(address) })
}

/// Writes a string at the start of `room`, and moves `room` past it.
fn append(
    room: &mut &'static mut [u8],
    text: &mut dyn Iterator<Item = u8>,
) -> Option<&'static CStr> {
    let length = room.iter_mut().zip(text).map(|(to, byte)| *to = byte).count();
    *room.get_mut(length)? = 0;
    CStr::from_bytes_until_nul(room.split_off_mut(..=length)?).ok()
}

fn kind_of(program: Program, room: &mut executable::Buffers) -> Kind {
    let (name, folders) = match program {
        Program::Path(name) => (name, None),
        Program::SearchedInPath(name) => {
            // SAFETY: libc is about to search the same list.
            let folders =
                unsafe { variables_in(current()) }.find_map(|it| it.strip_prefix(b"PATH="));
            (name, Some(folders.unwrap_or(b"/bin:/usr/bin")))
        }
    };
    // SAFETY: the caller is about to hand that string to exec.
    executable::kind_of(unsafe { c_text(name) }, folders, room)
}

/// If the environment does not suit the program, this swaps in a copy that does. Returns `None` if
/// the environment is left as it was.
pub fn adjust_for_exec(environment: &mut usize, program: Program) -> Option<()> {
    let header = process::get().filter(|process| process.is_recorded())?.channel.header();
    // It is kept for the next time: the child of vfork cannot free its parent's memory.
    let memory = &thread::current().environment;
    if memory.get() == 0 {
        memory.set(sys::allocate(size_of::<Scratch>())?);
    }
    // SAFETY: the memory is this thread's, and large enough.
    let scratch = unsafe { &mut *(memory.get() as *mut Scratch) };
    let kind = kind_of(program, &mut scratch.room);
    let room = &mut &mut scratch.text[..];

    // SAFETY: the caller is about to hand this list to exec.
    let variables = unsafe { variables_in(*environment) };
    let has = |name: &str| variables.clone().any(|it| it.starts_with(name.as_bytes()));
    let theirs =
        variables.clone().rev().find_map(|it| it.strip_prefix(PRELOAD)).unwrap_or_default();
    let their_files = theirs.split(|byte| b": ".contains(byte));
    let ours = append(room, &mut text_of(&header.preloads))?.to_bytes();
    let our_files = ours.split(|&byte| byte == b':');
    let stub = our_files.clone().next()?;
    let agent = our_files.clone().nth(1)?;
    let is_preloaded = their_files.clone().any(|file| file == stub);

    let mut added = [None; 3];
    if kind == Kind::Foreign && is_preloaded {
        let others = their_files.filter(|file| our_files.clone().all(|ours| ours != *file));
        let others = others.flat_map(|file| [file, b":"]).flatten();
        added[0] = Some(append(room, &mut PRELOAD.iter().chain(others).copied())?);
    } else {
        let is_wanted = match cfg!(attached) {
            // Only the agent can take these variables out again. A channel there is another
            // recorder's.
            true => kind == Kind::Glibc && !has(CHANNEL_VARIABLE),
            false => kind != Kind::Foreign && !(is_preloaded && has(CHANNEL_VARIABLE)),
        };
        is_wanted.then_some(())?;
        // In a chroot, or as another user, the loader would complain of files that it cannot open.
        sys::with_file(append(room, &mut stub.iter().copied())?, drop)?;
        let separator: &[u8] = if theirs.is_empty() { b"" } else { b":" };
        let missing = separator.iter().chain(ours).filter(|_| !is_preloaded);
        added[0] = Some(append(room, &mut PRELOAD.iter().chain(theirs).chain(missing).copied())?);
        if !has(CHANNEL_VARIABLE) {
            let mut variable =
                CHANNEL_VARIABLE.bytes().chain(*b"=").chain(text_of(&header.variable));
            added[1] = Some(append(room, &mut variable)?);
        }
        if !has(AGENT_VARIABLE) && !cfg!(attached) {
            let mut variable = AGENT_VARIABLE.bytes().chain(*b"=").chain(agent.iter().copied());
            added[2] = Some(append(room, &mut variable)?);
        }
    }

    // The loader goes by the last `LD_PRELOAD`, so an agent that will hide can leave theirs in
    // place.
    let kept = variables.filter(|it| cfg!(attached) || !it.starts_with(PRELOAD));
    let all = kept.chain(added.into_iter().flatten().map(CStr::to_bytes));
    let mut places = scratch.variables.iter_mut();
    for address in all.map(|variable| variable.as_ptr().addr()).chain([0]) {
        *places.next()? = address;
    }
    *environment = memory.get() + core::mem::offset_of!(Scratch, variables);
    Some(())
}
