//! The start of a program at `sys_enter` or `sys_exit`, which finds the site of a system call.

use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::stack;
use crate::bpf::translate::count;
use crate::convention::{HOST, load_from_kernel, load_is_narrow};
use crate::ring::{Counters, Maps};
use crate::scope::Filter;
use std::os::fd::OwnedFd;
use tracewright_abi::Arch;

const SAVED_AT: i16 = stack::OWN;
const TEMPORARY: i16 = stack::OWN - 8;
const LINK: i16 = stack::OWN - 16;

fn start() -> Assembler {
    let mut code = Assembler::default();
    code.set(Context, R1);
    code.load(Eight, R3, Context, 0);
    code.store(Eight, Frame, SAVED_AT, R3);
    code
}

/// `sites` has one more than the site's number for each call that is probed, and otherwise 0.
pub fn prologue(filter: &Filter, sites: &OwnedFd, is_return: bool) -> Assembler {
    let mut code = start();
    if is_return {
        load_from_kernel(&mut code, i32::from(HOST.number) * size_of::<usize>() as i32, TEMPORARY);
        code.store(Four, Frame, TEMPORARY, R2);
        restore_number_of_exec(&mut code);
    } else {
        code.load(Eight, R2, Context, 8);
        code.store(Four, Frame, TEMPORARY, R2);
    }
    code.set_map(R1, sites);
    code.set_sum(R2, Frame, TEMPORARY);
    code.call(Helper::MapLookupElem);
    code.exit_unless(NotEqual, R0, 0);
    code.load(Four, R0, R0, 0);
    code.exit_unless(NotEqual, R0, 0);
    code.compute(Subtract, R0, 1);
    code.store(Eight, Frame, stack::SITE_NUMBER, R0);
    filter.exit_outside(&mut code);
    load_is_narrow(&mut code, SAVED_AT, TEMPORARY);
    code.exit_unless(Equal, R2, 0);
    code
}

/// An exec may clear the register that has the call's number. It then clears the link register too,
/// which tells it from the real call 0.
fn restore_number_of_exec(code: &mut Assembler) {
    const EXECVE: i32 = 11;
    let (link_offset, width) = match Arch::HOST {
        Arch::Arm => (14 * 4, Four),
        Arch::Ppc64Le => (36 * 8, Eight),
        _ => return,
    };
    let done = code.label();
    code.load(Four, R2, Frame, TEMPORARY);
    code.jump_if(NotEqual, R2, 0, done);
    code.load(Eight, R3, Frame, SAVED_AT);
    load_from_kernel(code, link_offset, LINK);
    code.load(width, R2, Frame, LINK);
    code.jump_if(NotEqual, R2, 0, done);
    code.set(R2, EXECVE);
    code.store(Four, Frame, TEMPORARY, R2);
    code.place(done);
}

/// The program that counts the calls of 32-bit programs, whose numbers are not those of the sites.
pub fn narrow_counter(filter: &Filter, maps: &Maps) -> Vec<u64> {
    let mut code = start();
    filter.exit_outside(&mut code);
    load_is_narrow(&mut code, SAVED_AT, TEMPORARY);
    code.exit_unless(NotEqual, R2, 0);
    count(&mut code, maps, std::mem::offset_of!(Counters, narrow_calls));
    code.exit();
    code.assemble()
}
