//! Follows an exec whose environment lacks the agent: one that the program has made from nothing, or
//! in which a script has set `LD_PRELOAD` afresh.

use crate::elf::c_text;
use crate::{arch, process, sys, thread};
use core::ffi::CStr;
use core::slice;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::{AGENT_VARIABLE, CHANNEL_VARIABLE};

const MOST_VARIABLES: usize = 1 << 16;
const PRELOAD: &[u8] = b"LD_PRELOAD=";

/// The channel's variable as it was at the start, since a program may write over its environment.
static CHANNEL: [AtomicU8; 80] = [const { AtomicU8::new(0) }; 80];

#[repr(C)]
struct Copy {
    variables: [usize; MOST_VARIABLES],
    /// The strings of the variables that we add.
    text: [u8; 136 << 10],
}

pub fn remember_channel(value: &[u8]) {
    CHANNEL.iter().zip(value).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
}

/// The value of libc's `environ`.
pub fn current() -> usize {
    // SAFETY: the address is null or that of libc's variable.
    unsafe { arch::libc().environ.as_ref() }.map_or(0, |environ| environ.addr())
}

fn text_of(cells: &[AtomicU8]) -> impl Iterator<Item = u8> + Clone {
    cells.iter().map(|cell| cell.load(Relaxed)).take_while(|&byte| byte != 0)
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

/// If the environment would not bring the agent along, this swaps in a copy that does.
pub fn keep_agent(environment: &mut usize) -> Option<()> {
    let process = process::get().filter(|process| process.is_recorded())?;
    let variables = match *environment as *const usize {
        first if first.is_null() => &[],
        // SAFETY: the caller is about to hand this list of strings to exec.
        first => unsafe {
            slice::from_raw_parts(first, (0..).take_while(|&index| *first.add(index) != 0).count())
        },
    };
    // SAFETY: as above.
    let text = |variable: &usize| unsafe { c_text(*variable) };
    let has = |name: &str| variables.iter().any(|it| text(it).starts_with(name.as_bytes()));
    let theirs = variables.iter().rev().find_map(|it| text(it).strip_prefix(PRELOAD));
    let theirs = theirs.unwrap_or_default();

    let ours = text_of(&process.channel.header().preloads);
    let first_of_ours = ours.clone().take_while(|&byte| byte != b':');
    let mut files = theirs.split(|byte| b": ".contains(byte));
    let is_preloaded = files.any(|file| file.iter().copied().eq(first_of_ours.clone()));
    if is_preloaded && has(CHANNEL_VARIABLE) {
        return None;
    }

    // It is kept for the next time: the child of vfork cannot free its parent's memory.
    let memory = &thread::current().environment;
    if memory.get() == 0 {
        memory.set(sys::allocate(size_of::<Copy>())?);
    }
    // SAFETY: the memory is this thread's, and large enough.
    let copy = unsafe { &mut *(memory.get() as *mut Copy) };
    let room = &mut &mut copy.text[..];
    // In a chroot, or as another user, the loader would complain of files that it cannot open.
    sys::with_file(append(room, &mut first_of_ours.clone())?, drop)?;

    let separator = (!theirs.is_empty()).then_some(b':');
    let missing = separator.into_iter().chain(ours.clone()).filter(|_| !is_preloaded);
    let preload = append(room, &mut PRELOAD.iter().chain(theirs).copied().chain(missing))?;
    let channel =
        append(room, &mut CHANNEL_VARIABLE.bytes().chain(*b"=").chain(text_of(&CHANNEL)))?;
    let second_of_ours = ours.skip(first_of_ours.count() + 1).take_while(|&byte| byte != b':');
    let agent = append(room, &mut AGENT_VARIABLE.bytes().chain(*b"=").chain(second_of_ours))?;

    let kept = variables.iter().copied().filter(|it| !text(it).starts_with(PRELOAD));
    let added = [(preload, true), (channel, !has(CHANNEL_VARIABLE)), (agent, !has(AGENT_VARIABLE))];
    let added = added.into_iter().filter(|it| it.1).map(|it| it.0.as_ptr().addr());
    let mut places = copy.variables.iter_mut();
    for variable in kept.chain(added).chain([0]) {
        *places.next()? = variable;
    }
    *environment = memory.get();
    Some(())
}
