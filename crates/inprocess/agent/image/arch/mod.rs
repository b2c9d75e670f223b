//! What is particular to the machine. Each folder offers the same names.

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "powerpc64", path = "powerpc64/mod.rs")]
#[cfg_attr(target_arch = "arm", path = "arm/mod.rs")]
mod machine;
#[cfg(not(target_arch = "x86_64"))]
mod portable;

pub use machine::*;
#[cfg(not(target_arch = "x86_64"))]
pub use portable::*;

use crate::lttng::abi::{RingBufferCtx, Tracepoint};
use crate::site::{RawValue, Site};
use core::arch::global_asm;

/// In a function's address, it marks Thumb code.
pub const MODE_BIT: usize = cfg!(target_arch = "arm") as usize;

global_asm!(
    r#"
    .section .tdata, "awT", %progbits
    .balign 16
    .globl tracewright_thread
    .hidden tracewright_thread
    tracewright_thread:
        .zero {reader_offset}
    .globl lttng_ust_urcu_reader
    .type lttng_ust_urcu_reader, %tls_object
    .size lttng_ust_urcu_reader, {word}
    lttng_ust_urcu_reader:
        .zero 8 + {extra}
    // A program may look this up to learn whether LTTng is there.
    .data
    .balign 8
    .globl lttng_ust_loaded
    .type lttng_ust_loaded, %object
    .size lttng_ust_loaded, 4
    lttng_ust_loaded:
        .long 1, 0
    .globl tracewright_libc
    .hidden tracewright_libc
    tracewright_libc:
    .irp variable, __libc_stack_end, environ, _r_debug, __pointer_chk_guard, _dl_argv
        .weak \variable
        .dc.a \variable
    .endr
    .text
    "#,
    reader_offset = const crate::thread::READER_OFFSET,
    word = const size_of::<usize>(),
    extra = const crate::thread::EXTRA_STORAGE + crate::thread::HEAP_STORAGE,
);

/// The addresses of libc's variables. Each is null if this libc has no such variable.
#[repr(C)]
pub struct Libc {
    pub stack_end: *const *const usize,
    pub environ: *const *const usize,
    pub debug_interface: usize,
    pub pointer_guard: *const usize,
    /// glibc keeps this one private, so no executable has a copy of it.
    pub arguments: *const *const usize,
}

machine::pass_registers!("tracewright_emit_with_stack", crate::emit::write_in_parts);
machine::pass_registers!(
    "tracewright_reserve_with_stack",
    crate::lttng::write::reserve_with_registers
);
#[cfg(waits)]
machine::pass_registers!("tracewright_visit_registers", crate::stack::visit);

unsafe extern "C" {
    #[link_name = "tracewright_emit_with_stack"]
    pub fn emit_with_stack(site: &Site, values: *const RawValue) -> u64;
    #[link_name = "tracewright_reserve_with_stack"]
    pub fn reserve_with_stack(context: &mut RingBufferCtx) -> i32;
    /// Takes the address of a [`crate::stack::Visitor`].
    #[cfg(waits)]
    #[link_name = "tracewright_visit_registers"]
    pub fn visit_registers(visitor: usize);
    pub fn tracewright_loader_hook();
    fn tracewright_init_thunks();
    static tracewright_text_tracepoints: [usize; 16];
    static tracewright_libc: Libc;
}

pub fn libc() -> &'static Libc {
    // SAFETY: the loader fills it in before any of our code runs, and nothing writes to it later.
    unsafe { &tracewright_libc }
}

/// A `DT_INIT` function that passes its number on as a fourth argument.
pub fn init_thunk(number: usize) -> usize {
    tracewright_init_thunks as *const () as usize + INIT_THUNK_SIZE * number
}

/// Returns the tracepoints of `tracelog` by level, and then that of `tracef`.
pub fn text_tracepoints() -> &'static [Option<&'static Tracepoint>; 16] {
    // SAFETY: `text_events.s` has the addresses of 16 tracepoints, or nulls in a static program.
    unsafe { &*(&raw const tracewright_text_tracepoints).cast() }
}

/// Returns an address in libc's record of the calling thread, or just above it.
pub fn above_thread_record() -> usize {
    // PowerPC's thread pointer is biased, so that signed offsets reach more storage.
    let bias = if cfg!(target_arch = "powerpc64") { 0x7000 } else { 0 };
    thread_pointer().wrapping_sub(bias)
}
