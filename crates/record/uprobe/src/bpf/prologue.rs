//! The start of every uprobe's program, which decides whether this run is the one that reports the
//! hit.
//!
//! The kernel runs every probe at an address whose filter passes, and two things can make that more
//! than one. Processes that share memory pass each other's filters, so each probe checks its own
//! pid. And a process's probes are replaced by a new generation while it runs, when the thread that
//! they are tied to ends. The kernel runs the newest first, so that one records its generation in a
//! map, which silences the older ones.

use super::assembler::{Arithmetic::*, Assembler, Condition::*, Register::*, Width::*};
use super::helper::Helper;
use super::reads::Reader;
use super::stack;
use super::translate::{ProgramOptions, translate_body};
use crate::ring::Maps;
use crate::support::Support;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_channel::steps::Step;
use tracewright_kernel::procfs::Namespace;

/// Linux has at most 2^22 pids.
const PID_BITS: i32 = 22;
const SITE_BITS: i32 = 20;
pub const MAX_SITES: usize = 1 << SITE_BITS;
pub const MAX_GENERATIONS: u32 = 1 << (64 - PID_BITS - SITE_BITS);

/// Tells a program which probe is running it, since many probes share one program.
#[derive(Clone, Copy)]
pub struct Cookie {
    pub pid: u32,
    pub generation: u32,
}

impl Cookie {
    /// Packs the generation, the site's index and the pid into one word, from the top down.
    pub fn for_site(self, index: usize) -> u64 {
        (u64::from(self.generation) << SITE_BITS | index as u64) << PID_BITS | u64::from(self.pid)
    }
}

/// A row of a set's array map of sites.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SiteRow {
    pub address: u64,
    pub number: u64,
}

/// What the programs of one set refer to.
pub struct UprobeEnvironment<'a> {
    pub support: &'a Support,
    pub maps: &'a Maps,
    /// The set's id.
    pub set: u32,
    /// The set's array map of [`SiteRow`]s.
    pub sites: &'a OwnedFd,
}

/// Makes a uprobe's whole program. The error says what is wrong with the steps.
pub fn translate_uprobe(
    steps: &[Step],
    environment: &UprobeEnvironment,
) -> Result<Vec<u64>, &'static str> {
    let Support { arch, can_page_in, .. } = *environment.support;
    let reader = if can_page_in { Reader::PagingIn } else { Reader::Resident };
    let mut code = Assembler::default();
    emit_prologue(&mut code, environment);
    translate_body(
        code,
        steps,
        &ProgramOptions {
            arch,
            maps: environment.maps,
            reader,
            captures_comm: false,
            is_tracepoint: false,
        },
    )
}

/// Emits code that either exits, or sets `Context` and puts the ids and the site on the stack.
fn emit_prologue(code: &mut Assembler, environment: &UprobeEnvironment) {
    code.set(Context, R1);
    code.call(Helper::GetAttachCookie);
    code.set(Saved, R0);
    check_process(code, environment);
    code.compute(ShiftRight, Saved, PID_BITS);
    code.set(R1, Saved);
    code.compute(And, R1, MAX_SITES as i32 - 1);
    code.store(Four, Frame, stack::SITE_INDEX, R1);
    code.compute(ShiftRight, Saved, SITE_BITS);
    check_generation(code, environment);

    code.set_map(R1, environment.sites);
    code.set_sum(R2, Frame, stack::SITE_INDEX);
    code.call(Helper::MapLookupElem);
    code.exit_unless(NotEqual, R0, 0);
    code.load(Eight, R1, R0, offset_of!(SiteRow, address) as i16);
    code.store(Eight, Frame, stack::SITE_ADDRESS, R1);
    code.load(Eight, R1, R0, offset_of!(SiteRow, number) as i16);
    code.store(Eight, Frame, stack::SITE_NUMBER, R1);
}

/// Emits code that exits in any process but the cookie's. `Saved` holds the cookie.
fn check_process(code: &mut Assembler, environment: &UprobeEnvironment) {
    load_ids(code, environment.support.namespace, Some(0));
    code.compute(ShiftRight, R0, 32);
    code.set(R1, Saved);
    code.compute(And, R1, (1 << PID_BITS) - 1);
    code.exit_unless(Equal, R0, R1);
}

/// Emits code that puts the thread's pid and tid in `R0` and on the stack, as that pid namespace numbers
/// them. For a thread of another namespace, it exits with `otherwise`, or else gives zeros.
pub fn load_ids(code: &mut Assembler, namespace: Option<Namespace>, otherwise: Option<i32>) {
    let Some(namespace) = namespace else {
        code.call(Helper::GetCurrentPidTgid);
        return code.store(Eight, Frame, stack::IDS, R0);
    };
    let is_ours = code.label();
    code.set_wide(R1, namespace.device);
    code.set_wide(R2, namespace.inode);
    code.set_sum(R3, Frame, stack::IDS);
    code.set(R4, 8);
    code.call(Helper::GetNsCurrentPidTgid);
    if let Some(result) = otherwise {
        code.jump_if(Equal, R0, 0, is_ours);
        code.exit_with(result);
    }
    code.place(is_ours);
    code.load(Eight, R0, Frame, stack::IDS);
}

/// Emits code that exits if a newer generation has fired here in this thread. `Saved` holds our
/// generation.
fn check_generation(code: &mut Assembler, environment: &UprobeEnvironment) {
    let record_generation = code.label();
    let done = code.label();
    code.set(R1, environment.set as i32);
    code.store(Four, Frame, stack::SET, R1);
    code.set_map(R1, &environment.maps.generations);
    code.set_sum(R2, Frame, stack::IDS);
    code.call(Helper::MapLookupElem);
    code.jump_if(Equal, R0, 0, record_generation);
    code.load(Eight, R1, R0, 0);
    code.jump_if(Equal, R1, Saved, done);
    code.exit_unless(Below, R1, Saved);

    code.place(record_generation);
    // The first generation has nothing to silence.
    code.jump_if(Equal, Saved, 0, done);
    code.store(Eight, Frame, stack::GENERATION, Saved);
    code.set_map(R1, &environment.maps.generations);
    code.set_sum(R2, Frame, stack::IDS);
    code.set_sum(R3, Frame, stack::GENERATION);
    code.set(R4, 0);
    code.call(Helper::MapUpdateElem);
    code.place(done);
}
