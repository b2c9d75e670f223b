//! Carries out a module's plan, before any of the module's code has run, or while
//! the process has one thread. In a running process, the recorder writes the jumps.

use super::{callers, plan_request, slots};
#[cfg(attached)]
use crate::attached::{self, Stage, journal};
use crate::elf::{Module, PT_LOAD};
use crate::loader::{Announce, ModuleNames, code_segments};
use crate::process::Process;
use crate::{arch, sys};
use core::ops::Range;
use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::Relaxed;
#[cfg(attached)]
use tracewright_channel::attach::change;
use tracewright_channel::body::{HookOutcome, Hooked};
use tracewright_channel::hooks::{Edit, PlanHeader};
use tracewright_channel::message::kind;

struct Plan {
    header: PlanHeader,
    stubs: &'static [u8],
    distances: &'static [[u8; 4]],
    addresses: &'static [[u8; 4]],
    own_addresses: &'static [[u8; 4]],
    semaphores: &'static [[u8; 4]],
    edits: &'static [[u8; size_of::<Edit>()]],
}

impl Plan {
    fn read(mut rest: &'static [u8]) -> Option<Self> {
        let header = rest.split_off(..size_of::<PlanHeader>())?;
        // SAFETY: there are that many bytes, and any are a valid heading.
        let header = unsafe { header.as_ptr().cast::<PlanHeader>().read_unaligned() };
        let mut take = |count: u32, size: usize| rest.split_off(..count as usize * size);
        Some(Self {
            header,
            stubs: take(header.stubs_size, 1)?,
            distances: take(header.distances, 4)?.as_chunks().0,
            addresses: take(header.addresses, 4)?.as_chunks().0,
            own_addresses: take(header.own_addresses, 4)?.as_chunks().0,
            semaphores: take(header.semaphores, 4)?.as_chunks().0,
            edits: take(header.edits, size_of::<Edit>())?.as_chunks().0,
        })
    }

    /// Returns a hash of the stubs and the module's address, which is never 0.
    #[cfg(attached)]
    fn hash(&self, module: Module) -> usize {
        let parts = [self.stubs, self.distances.as_flattened(), self.addresses.as_flattened()];
        let mix = |hash: usize, word: usize| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let words = parts.into_iter().flat_map(|part| {
            let (whole, rest) = part.as_chunks();
            whole.iter().map(|it| usize::from_ne_bytes(*it)).chain(rest.iter().map(|&it| it.into()))
        });
        words.fold(module.bias, mix) | 1
    }

    fn edits(&self) -> impl Iterator<Item = Edit> {
        // SAFETY: each has an edit's size, and any bytes are a valid one.
        self.edits.iter().map(|bytes| unsafe { bytes.as_ptr().cast::<Edit>().read_unaligned() })
    }
}

/// Asks for the module's plan, carries it out, and reports how that went.
pub fn register_module(process: &Process, module: Module, names: ModuleNames, announce: Announce) {
    if super::counters().is_none() {
        return;
    }
    let Some(plan) = plan_request::fetch_plan(process, module, names).and_then(Plan::read) else {
        return;
    };
    let code = code_segments(module).map(|segment| module.place_of(segment));
    let code = code.reduce(|all, next| all.start..next.end).unwrap_or_default();
    let installed = (plan.header.edits > 0).then(|| install(process, module, &plan));
    let stubs = installed.clone().and_then(Result::ok).unwrap_or_default();
    let added = callers::add(code, |entry| {
        entry.bias.store(module.bias, Relaxed);
        entry.number.store(plan.header.module, Relaxed);
        entry.is_wanted.store(plan.header.is_wanted_caller != 0, Relaxed);
        entry.stubs_start.store(stubs.start, Relaxed);
        entry.stubs_end.store(stubs.end, Relaxed);
        #[cfg(attached)]
        entry.plan.store(plan.hash(module), Relaxed);
    });
    process.channel.header().uncatalogued.fetch_add(added.is_none().into(), Relaxed);
    if let Some(installed) = installed {
        let hooked = Hooked {
            module: plan.header.module,
            outcome: installed.err().unwrap_or(HookOutcome::Installed),
            stubs: stubs.start as u64,
            bias: module.bias as u64,
        };
        announce(kind::HOOKED, Hooked::SIZE, &|message| message.put_words(hooked.encode()));
    }
}

/// Hooks every function in the plan or none, and returns where the stubs are.
fn install(process: &Process, module: Module, plan: &Plan) -> Result<Range<usize>, HookOutcome> {
    let place = |edit: &Edit| module.bias.wrapping_add(edit.address as usize);
    let bytes = |edit: &Edit| (0..usize::from(edit.length)).zip(edit.old);
    let segments = || code_segments(module).map(|segment| module.place_of(segment));
    let is_in_code = |edit: &Edit| {
        segments()
            .any(|code| code.start <= place(edit) && place(edit) + bytes(edit).len() <= code.end)
    };
    if slots::has_thunks() && arch::hooks::has_shadow_stack() {
        return Err(HookOutcome::ShadowStack);
    } else if !plan.edits().all(|edit| is_in_code(&edit)) {
        return Err(HookOutcome::CodeDiffers);
    }
    #[cfg(attached)]
    let is_running = attached::is_at(Stage::Installing);
    #[cfg(not(attached))]
    let is_running = false;
    #[cfg(attached)]
    if !journal::has_room(plan.edits.len() + plan.semaphores.len()) {
        return Err(HookOutcome::NoRoom);
    }
    let to_write = || segments().filter(|_| !is_running);
    let pages = |range: Range<usize>| {
        let start = range.start & !(process.page_size - 1);
        (start, range.end - start)
    };
    // SAFETY: the code stays executable throughout.
    let protect =
        |access| to_write().map(pages).all(|(at, size)| unsafe { sys::protect(at, size, access) });
    let installed = (|| {
        protect(sys::READ | sys::WRITE | sys::EXECUTE)
            .then_some(())
            .ok_or(HookOutcome::Forbidden)?;
        // Where most pages change, one call copies them sooner than a fault for each.
        for (start, size) in to_write().map(pages) {
            if plan.edits.len() > 4 * size / process.page_size {
                sys::populate(start, size);
            }
        }
        // SAFETY: each edit lies in the module's code.
        let is_as_planned = |edit: Edit| unsafe {
            bytes(&edit).all(|(index, old)| *((place(&edit) + index) as *const u8) == old)
        };
        plan.edits().all(is_as_planned).then_some(()).ok_or(HookOutcome::CodeDiffers)?;
        let stubs = place_stubs(module, plan)?;
        let shift = stubs.start.wrapping_sub(module.bias) as u32;
        for edit in plan.edits() {
            let mut new = edit.new;
            let new = new.get_mut(..bytes(&edit).len()).unwrap_or_default();
            if let Some(distance) = new.last_chunk_mut().filter(|_| edit.leads_to_stubs != 0) {
                *distance = arch::hooks::add_displacement(u32::from_ne_bytes(*distance), shift)
                    .to_ne_bytes();
            }
            #[cfg(attached)]
            // SAFETY: it lies in the module's code.
            unsafe {
                journal::note(change::JUMP, place(&edit), new)
            };
            if is_running {
                continue;
            }
            // SAFETY: it is writable code, which no thread is running.
            unsafe { (place(&edit) as *mut u8).copy_from_nonoverlapping(new.as_ptr(), new.len()) };
            arch::sync_code(place(&edit)..place(&edit) + new.len());
        }
        raise_semaphores(module, plan);
        Ok(stubs)
    })();
    // The rare segment that is both written and run stays that way.
    for segment in code_segments(module).filter(|segment| segment.flags & 2 == 0 && !is_running) {
        let (start, size) = pages(module.place_of(segment));
        // SAFETY: that is how the loader left it.
        unsafe { sys::protect(start, size, sys::READ | sys::EXECUTE) };
    }
    installed
}

/// A raised semaphore tells the program that a USDT probe's arguments are worth computing.
fn raise_semaphores(module: Module, plan: &Plan) {
    for address in plan.semaphores.iter().map(|it| u32::from_ne_bytes(*it) as usize) {
        let place = module.bias.wrapping_add(address);
        let mut data = module.segments.iter().filter(|it| it.kind == PT_LOAD && it.flags & 2 != 0);
        if place.is_multiple_of(2) && data.any(|segment| module.place_of(segment).contains(&place))
        {
            #[cfg(attached)]
            // SAFETY: it lies in the module's data.
            unsafe {
                journal::note(change::RAISED, place, &[0; 2])
            };
            // SAFETY: it is an aligned counter in the module's data.
            unsafe { AtomicU16::from_ptr(place as *mut u16) }.fetch_add(1, Relaxed);
        }
    }
}

fn place_stubs(module: Module, plan: &Plan) -> Result<Range<usize>, HookOutcome> {
    #[cfg(attached)]
    if let Some(same) = super::retired::revive(plan.hash(module)) {
        return Ok(same);
    }
    let size = plan.stubs.len();
    let start = allocate_near(module.extent(), size).ok_or(HookOutcome::NoRoom)?;
    let shift = start.wrapping_sub(module.bias) as u32;
    let offsets = |list: &'static [[u8; 4]], width: usize| {
        let all = list.iter().map(|offset| u32::from_ne_bytes(*offset) as usize);
        all.filter(move |offset| offset + width <= size).map(move |offset| start + offset)
    };
    sys::populate(start, size);
    // SAFETY: the memory is ours, and each offset lies in it.
    unsafe {
        (start as *mut u8).copy_from_nonoverlapping(plan.stubs.as_ptr(), size);
        (start as *mut [usize; 3]).write(arch::hooks::hook_addresses());
        for place in offsets(plan.distances, 4).map(|place| place as *mut u32) {
            place.write_unaligned(arch::hooks::add_displacement(
                place.read_unaligned(),
                shift.wrapping_neg(),
            ));
        }
        for place in offsets(plan.addresses, 8).map(|place| place as *mut usize) {
            place.write_unaligned(place.read_unaligned().wrapping_add(module.bias));
        }
        for place in offsets(plan.own_addresses, 16).filter(|place| place.is_multiple_of(4)) {
            arch::hooks::set_own_address(&mut *(place as *mut [u32; 4]), place);
        }
        arch::sync_code(start..start + size);
        if !sys::protect(start, size, sys::READ | sys::EXECUTE) {
            sys::release(start, size);
            return Err(HookOutcome::Forbidden);
        }
    }
    Ok(start..start + size)
}

/// Maps memory within a jump's reach of the module: wherever the kernel likes, or else below the
/// module, or else above it beyond the heap's start.
fn allocate_near(module: Range<usize>, size: usize) -> Option<usize> {
    const STEP: usize = 1 << 16;
    let reach = arch::hooks::REACH;
    let steps = || (0..15).map(|power| STEP << power);
    let below = steps().filter_map(|gap| module.start.checked_sub(size + gap));
    let above = steps().rev().map(|gap| module.end + gap);
    [0].into_iter().chain(below).chain(above).find_map(|hint| {
        let start = sys::allocate_at(hint & !(STEP - 1), size)?;
        let is_near = module.end.max(start + size) - module.start.min(start) < reach;
        if !is_near {
            // SAFETY: it was just allocated.
            unsafe { sys::release(start, size) };
        }
        is_near.then_some(start)
    })
}

/// Frees the slots and the stubs of a module that has been unmapped.
pub fn forget(module: Range<usize>) {
    for entry in callers::loaded().filter(|entry| module.contains(&entry.code().start)) {
        let Range { start, end } = entry.stubs();
        slots::forget(entry.code(), start..end);
        entry.free();
        if start != 0 {
            // SAFETY: only the module's code led there.
            unsafe { sys::release(start, end - start) };
        }
    }
}
