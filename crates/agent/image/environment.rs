//! Follows an exec that sets `LD_PRELOAD` afresh, as scripts do to bring in a library of their own.

use crate::elf::c_text;
use crate::{arch, process, sys, thread};
use core::slice;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::CHANNEL_VARIABLE;

const MOST_VARIABLES: usize = 1 << 16;
const LONGEST_VARIABLE: usize = 128 << 10;

#[repr(C)]
struct Copy {
    variables: [usize; MOST_VARIABLES],
    preload: [u8; LONGEST_VARIABLE],
}

/// The value of libc's `environ`.
pub fn current() -> usize {
    // SAFETY: the address is null or that of libc's variable.
    unsafe { arch::libc().environ.as_ref() }.map_or(0, |environ| environ.addr())
}

/// If the environment preloads something, but no longer the agent, this swaps in a copy that does.
/// One with no preload at all, or no channel, is taken to be meant that way.
pub fn keep_preloads(environment: &mut usize) -> Option<()> {
    let process = process::get().filter(|process| process.is_recorded())?;
    let first = Some(*environment as *const usize).filter(|first| !first.is_null())?;
    // SAFETY: the caller is about to hand this list of strings to exec.
    let variables = unsafe {
        slice::from_raw_parts(first, (0..).take_while(|&index| *first.add(index) != 0).count())
    };
    // SAFETY: as above.
    let texts = || variables.iter().map(|&variable| unsafe { c_text(variable) });
    texts().find(|text| text.starts_with(CHANNEL_VARIABLE.as_bytes()))?;
    let (place, theirs) =
        texts().enumerate().rfind(|(_, text)| text.starts_with(b"LD_PRELOAD="))?;

    let ours = process.channel.header().preloads.iter().map(|byte| byte.load(Relaxed));
    let ours = ours.take_while(|&byte| byte != 0);
    let is_first_of_ours =
        |file: &[u8]| file.iter().copied().eq(ours.clone().take_while(|&byte| byte != b':'));
    let mut files = theirs.split(|byte| b"=: ".contains(byte));
    if theirs.ends_with(b"=") || files.any(is_first_of_ours) {
        return None;
    }

    // It is kept for the next time: the child of vfork cannot free its parent's memory.
    let memory = &thread::current().environment;
    if memory.get() == 0 {
        memory.set(sys::allocate(size_of::<Copy>())?);
    }
    // SAFETY: the memory is this thread's, and large enough.
    let copy = unsafe { &mut *(memory.get() as *mut Copy) };
    let mut text = theirs.iter().copied().chain([b':']).chain(ours).chain([0]);
    copy.preload.iter_mut().zip(&mut text).for_each(|(to, byte)| *to = byte);
    *copy.variables.get_mut(variables.len()).filter(|_| text.next().is_none())? = 0;
    copy.variables.iter_mut().zip(variables).for_each(|(to, &variable)| *to = variable);
    *copy.variables.get_mut(place)? = copy.preload.as_ptr().addr();
    *environment = memory.get();
    Some(())
}
