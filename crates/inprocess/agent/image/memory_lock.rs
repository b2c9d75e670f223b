//! Keeps the agent's memory out of `mlockall`.
//!
//! That is hundreds of megabytes, nearly all untouched. Locking it would make it resident, or take
//! the program past its limit. So each of the program's own mappings is locked by itself.

use crate::arch::sysno;
use crate::interpose::{self, Function};
use crate::{loader, sys};
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

const CURRENT: usize = if cfg!(target_arch = "powerpc64") { 0x2000 } else { 1 };
const FUTURE: usize = CURRENT << 1;
const ON_FAULT: usize = CURRENT << 2;

/// One of the agent's large mappings, or zeros.
struct Mapping {
    start: AtomicUsize,
    end: AtomicUsize,
}

static OURS: [Mapping; 16] =
    [const { Mapping { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; _];

/// Notes a mapping of the agent's that is not to be locked. It must never be unmapped.
pub fn exempt(start: usize, size: usize) {
    let free = OURS.iter().find(|it| it.start.compare_exchange(0, start, Relaxed, Relaxed).is_ok());
    free.into_iter().for_each(|it| it.end.store(start + size, Relaxed));
}

/// Replaces libc's `mlockall`.
pub extern "C" fn mlockall(flags: i32) -> i32 {
    type Real = extern "C" fn(i32) -> i32;
    // SAFETY: that is the function's type.
    let real = unsafe { core::mem::transmute::<usize, Real>(interpose::real(Function::mlockall)) };
    let wanted = flags as usize;
    if wanted & CURRENT == 0 || wanted & !(CURRENT | FUTURE | ON_FAULT) != 0 {
        return real(flags);
    }
    if lock_each_mapping(wanted & ON_FAULT != 0).is_none() {
        // The program's own memory is too much, so this fails too, and sets errno.
        return real(flags);
    }
    if wanted & FUTURE == 0 { 0 } else { real((wanted & !CURRENT) as i32) }
}

fn lock_each_mapping(waits_for_faults: bool) -> Option<()> {
    let mut line = [0; 128];
    let mut length = 0;
    let mut is_locked = true;
    sys::read_bytes_of(c"/proc/thread-self/maps", &mut |byte| {
        if byte != b'\n' {
            line.get_mut(length).into_iter().for_each(|place| *place = byte);
            length += 1;
            return;
        }
        let text = &line[..core::mem::take(&mut length).min(line.len())];
        let (start, rest) = sys::number(text, 16);
        let (end, _) = sys::number(rest.get(1..).unwrap_or_default(), 16);
        // The kernel's own pages, such as `[vsyscall]`, cannot be locked.
        if !text.windows(3).any(|part| part == b" [v") {
            is_locked &= lock_around_ours(start as usize..end as usize, waits_for_faults);
        }
    })?;
    is_locked.then_some(())
}

/// Neighbouring mappings merge, so one of ours may be in the middle of the range.
fn lock_around_ours(mut rest: Range<usize>, waits_for_faults: bool) -> bool {
    let large = OURS.iter().map(|Mapping { start, end }| start.load(Relaxed)..end.load(Relaxed));
    let ours = large.chain([loader::agent_extent()]);
    while rest.start < rest.end {
        let inside = ours.clone().filter(|it| it.end > rest.start && it.start < rest.end);
        let next = inside.min_by_key(|it| it.start).unwrap_or(rest.end..rest.end);
        if rest.start < next.start && !lock(rest.start..next.start, waits_for_faults) {
            return false;
        }
        rest.start = next.end.next_multiple_of(4096);
    }
    true
}

fn lock(range: Range<usize>, waits_for_faults: bool) -> bool {
    const LOCK_ON_FAULT: usize = 1;
    // SAFETY: locking changes no contents.
    let lock = |flags| unsafe { sys::syscall(sysno::MLOCK2, [range.start, range.len(), flags]) };
    let is_allowed = lock(LOCK_ON_FAULT).is_ok();
    if is_allowed && !waits_for_faults {
        // As `mlockall` does, this passes over the pages that cannot be touched.
        let _ = lock(0);
    }
    is_allowed
}
