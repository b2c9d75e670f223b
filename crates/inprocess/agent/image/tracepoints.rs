//! Finds a module's sites by its notes, and ties each to its switch.

use crate::elf::{Module, c_text};
use crate::emit;
use crate::process::{self, Process, WaitResult};
use crate::site::{RawValue, Shape, Site};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const OWNER: &[u8] = b"tracewright\0";
const SITE: u32 = 1;
const ENUMERATOR: u32 = 2;
/// Set in a site's id once it is in the catalog.
const CATALOGUED: u32 = 1 << 16;

fn before_zero(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn sites(module: Module) -> impl Iterator<Item = (&'static Site, &'static [u8])> {
    module.notes(OWNER).filter(|note| note.kind == SITE).filter_map(|note| {
        let (distance, signature) = note.contents.split_first_chunk()?;
        let address = (distance.as_ptr() as usize)
            .wrapping_add_signed(i32::from_ne_bytes(*distance) as isize);
        // SAFETY: the note says that a site is there, and all of a site's fields are atomics.
        Some((unsafe { &*(address as *const Site) }, before_zero(signature)))
    })
}

/// Adds the module's sites to the catalog. `path` is a C string that lasts as long as the module.
pub fn describe_module(process: &Process, module: Module, path: &'static [u8]) {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    for (site, signature) in sites(module).filter(|(site, _)| site.id.load(Relaxed) == 0) {
        if signature != b"define" {
            describe(process, site, name, signature, Some(module));
        } else if cfg!(attached) {
            // The `tracing` layer has seen that there is no agent, and do not look again. The
            // recorder says so.
            describe(process, &Site::default(), name, signature, None);
        } else {
            site.agent[0].store(name.as_ptr() as u64, Relaxed);
            activate(site, define, &process.channel.header().always_on);
        }
    }
}

/// Turns the module's sites off and forgets their ids, since the next channel has other ids. A
/// thread that has just seen a site on may still call it.
#[cfg(attached)]
pub fn unlink_module(module: Module) {
    for (site, _) in sites(module) {
        site.shift.store(0, Release);
        site.id.store(0, Relaxed);
    }
}

/// Describes the module's sites, waits for the answers, and points each site at its switch.
pub fn link_module(process: &Process, module: Module, path: &'static [u8]) {
    // Asking about all of them first makes it one round trip.
    describe_module(process, module, path);
    let mut should_wait = true;
    for (site, signature) in sites(module).filter(|(site, _)| site.shift.load(Relaxed) == 0) {
        should_wait = link(process, site, signature, should_wait);
    }
}

/// Describes and links a site that the program has made at run time.
unsafe extern "C" fn define(definer: &Site, values: *const RawValue) -> u64 {
    // SAFETY: the ABI gives these two values, and `link_module` stored a string.
    let (site, signature, name) = unsafe {
        let site = &*values;
        let text = &*values.add(1);
        let signature = core::slice::from_raw_parts(
            text.bits as usize as *const u8,
            text.length.assume_init() as usize,
        );
        (
            &*(site.bits as usize as *const Site),
            signature,
            c_text(definer.agent[0].load(Relaxed) as usize),
        )
    };
    if let Some(process) = process::get() {
        describe(process, site, name, signature, None);
        link(process, site, signature, true);
    }
    0
}

/// The description is the module's name, the signature, and each enumerator's value and text.
fn describe(process: &Process, site: &Site, name: &[u8], signature: &[u8], module: Option<Module>) {
    let parts = || signature.split(|&byte| byte == b'.').map(<[u8]>::trim_ascii);
    let module = module.filter(|_| parts().any(|part| part.starts_with(b"enum_")));
    let id = process.channel.catalog().describe(&|put| {
        [name, b"\0", signature, b"\0"].into_iter().for_each(&mut *put);
        let notes = module.into_iter().flat_map(|module| module.notes(OWNER));
        for (value, text) in notes
            .filter(|note| note.kind == ENUMERATOR)
            .filter_map(|note| note.contents.split_at_checked(8))
        {
            if parts()
                .any(|part| text.strip_prefix(part).is_some_and(|rest| rest.starts_with(b".")))
            {
                [value, before_zero(text), b"\0"].into_iter().for_each(&mut *put);
            }
        }
    });
    match id {
        Some(id) => site.id.store(CATALOGUED | u32::from(id), Relaxed),
        None => drop(process.channel.header().uncatalogued.fetch_add(1, Relaxed)),
    }
}

/// Points a site at its switch, and returns whether the recorder is still worth waiting for.
fn link(process: &Process, site: &Site, signature: &[u8], should_wait: bool) -> bool {
    if site.id.load(Relaxed) & CATALOGUED == 0 {
        return should_wait;
    }
    let catalog = process.channel.catalog();
    let id = site.id();
    let shape = Shape::of_signature(signature);
    let is_answered = catalog.is_answered(id) || (should_wait && await_answer(process, id));
    site.set_shape(shape);
    site.leave.store(emit::leave as *const () as usize, Relaxed);
    let emit = emit::choose(process, shape, !is_answered || !catalog.filter(id).is_empty());
    activate(site, emit, &catalog.switches[usize::from(id)]);
    is_answered && should_wait
}

fn activate(site: &Site, emit: emit::Emit, switch: &AtomicU32) {
    // Release: a thread that finds the site on finds the rest of it filled in.
    site.emit.store(emit as usize, Release);
    site.shift
        .store((switch.as_ptr() as isize).wrapping_sub(site.semaphore.as_ptr() as isize), Release);
}

pub fn await_answer(process: &Process, id: u16) -> bool {
    await_answer_for(process, id, 5)
}

/// Returns whether the recorder has answered the description within that time.
pub fn await_answer_for(process: &Process, id: u16, seconds: u32) -> bool {
    let catalog = process.channel.catalog();
    let mut timeouts = 0;
    while timeouts * WaitResult::MILLISECONDS < seconds * 1000
        && (catalog.is_answered(id) || process.is_recorded())
    {
        let seen = catalog.answers.load(Acquire);
        if catalog.is_answered(id) {
            return true;
        }
        match process.await_recorder(&catalog.answers, seen) {
            WaitResult::Woken => {}
            WaitResult::TimedOut => timeouts += 1,
            WaitResult::RecorderIsSuspended => break,
        }
    }
    process.channel.header().unanswered.fetch_add(1, Relaxed);
    false
}
