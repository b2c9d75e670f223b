//! Sends the memory that a stack needs beyond the kernel's own copy.
//!
//! That copy ends after 64 KiB, or at the first page that has never been touched. It also has only the stack
//! that the thread is on, where a thread of Go's has three.

use super::state::{StateCode, state};
use super::{ExtrasCode, ProcessTable};
use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use tracewright_abi::Arch;
use tracewright_channel::extras::{first_word, tag};

const PAGE: i32 = 4096;
/// A deeper stack is left to the recorder. Copying it for each sample would cost the program too much.
const MAX_STACK: i32 = 512 << 10;
/// The kernel's copy has at least the pages that start so far above the stack pointer.
const KERNEL_COPY: i32 = 56 << 10;
/// How much of a goroutine's stack is sent, from its top down.
const MAX_GOROUTINE_STACK: i32 = 64 << 10;
/// How much of the C frames is sent that have called back into Go.
const CALLBACK_STACK: i32 = 16 << 10;

/// The offsets in Go's `g` and `m` that its assembly code relies on, and that no version has changed.
mod go {
    pub const STACK_BOTTOM: i32 = 0;
    pub const STACK_TOP: i32 = 8;
    pub const M: i32 = 48;
    pub const SAVED_SP: i32 = 56;
    pub const G0: i32 = 0;
}

pub struct Functions<'a> {
    extras: &'a ExtrasCode<'a>,
    page_step: Label,
}

impl<'a> Functions<'a> {
    pub fn new(code: &mut Assembler, extras: &'a ExtrasCode<'a>) -> Self {
        Self { extras, page_step: code.label() }
    }

    /// Emits the code in the outermost function.
    pub fn send(&self, code: &mut Assembler) {
        let sp = match Arch::HOST {
            Arch::X86_64 => 7,
            Arch::Aarch64 => 31,
            _ => 1,
        };
        ProcessTable::load_register(code, sp);
        code.put(state!(sp), R0);
        self.send_rest_of_stack(code);
        self.send_other_stacks_of_go(code);
    }

    /// The first thread's stack ends where the kernel began it. libc puts any other's just below its record
    /// of the thread.
    fn send_rest_of_stack(&self, code: &mut Assembler) {
        let [has_top, done] = [(); 2].map(|()| code.label());
        let kernel = &self.extras.table.kernel;
        let depth_below_entry = |code: &mut Assembler| {
            code.set(R1, Entry);
            code.get(R2, state!(sp));
            code.compute(Subtract, R1, R2);
        };
        ProcessTable::load_task_field(code, kernel.mm);
        code.set_sum(R3, R0, kernel.start_stack as i32);
        code.read_word(Helper::ProbeReadKernel);
        code.set(Entry, R0);
        depth_below_entry(code);
        code.jump_if(AtMost, R1, MAX_STACK, has_top);
        code.get(Entry, state!(thread_pointer));
        depth_below_entry(code);
        code.jump_if(Above, R1, MAX_STACK, done);
        if Arch::HOST == Arch::X86_64 {
            // libc's record starts with its own address. Go points the register into its heap.
            code.set(R3, Entry);
            code.read_word(Helper::ProbeReadUser);
            code.jump_if(NotEqual, R0, Entry, done);
        }
        code.place(has_top);
        code.get(Saved, state!(sp));
        code.set_sum(R1, Saved, KERNEL_COPY);
        code.put(state!(copied_until), R1);
        self.send_pages(code);
        code.place(done);
    }

    /// A thread of Go's may be on its goroutine's stack, on its own, or on that for signals.
    fn send_other_stacks_of_go(&self, code: &mut Assembler) {
        let [is_elsewhere, is_short, has_goroutine, done] = [(); 4].map(|()| code.label());
        let follow = |code: &mut Assembler, from, offset: i32| {
            code.set_sum(R3, from, offset);
            code.read_word(Helper::ProbeReadUser);
        };
        let load_m = |code: &mut Assembler| {
            code.get(R0, state!(thread_pointer));
            code.get(R1, state!(row.go.g_offset));
            code.compute(Add, R0, R1);
            follow(code, R0, 0);
            follow(code, R0, go::M);
        };
        code.get(R1, state!(row.go.curg_offset));
        code.jump_if(Equal, R1, 0, done);
        code.put_number(state!(copied_until), 0);
        load_m(code);
        code.get(R1, state!(row.go.curg_offset));
        code.compute(Add, R0, R1);
        follow(code, R0, 0);
        code.jump_if(Equal, R0, 0, done);
        code.set(Saved, R0);
        follow(code, Saved, go::STACK_TOP);
        code.set(Entry, R0);
        follow(code, Saved, go::STACK_BOTTOM);
        code.set(Saved, R0);
        code.get(R1, state!(sp));
        code.jump_if(Below, R1, Saved, is_elsewhere);
        code.jump_if(AtMost, R1, Entry, has_goroutine);
        code.place(is_elsewhere);
        code.set_sum(R1, Entry, -MAX_GOROUTINE_STACK);
        code.jump_if(AtMost, R1, Saved, is_short);
        code.set(Saved, R1);
        code.place(is_short);
        self.send_pages(code);

        code.place(has_goroutine);
        code.get(R1, state!(row.go.has_cgo));
        code.jump_if(Equal, R1, 0, done);
        load_m(code);
        follow(code, R0, go::G0);
        follow(code, R0, go::SAVED_SP);
        code.set(Saved, R0);
        code.set_sum(Entry, R0, CALLBACK_STACK);
        code.get(R1, state!(sp));
        code.compute(Subtract, R0, R1);
        code.jump_if(AtMost, R0, KERNEL_COPY - CALLBACK_STACK, done);
        self.send_pages(code);
        code.place(done);
    }

    /// Emits code that sends the pages from `Saved` up to `Entry`.
    fn send_pages(&self, code: &mut Assembler) {
        code.compute(And, Saved, -PAGE);
        code.put(state!(page), Saved);
        code.put(state!(top), Entry);
        code.repeat(self.page_step, (MAX_STACK / PAGE + 2) as usize);
    }

    /// Emits the function that looks at one page.
    pub fn place(&self, code: &mut Assembler) {
        let [has_more, copy] = [(); 2].map(|()| code.label());
        code.place(self.page_step);
        code.enter_function(R2);
        code.get(Entry, state!(page));
        code.get(R1, state!(top));
        code.jump_if(Below, Entry, R1, has_more);
        code.exit_with(1);
        code.place(has_more);
        code.set_sum(R1, Entry, PAGE);
        code.put(state!(page), R1);
        code.get(R1, state!(copied_until));
        code.jump_if(AtLeast, Entry, R1, copy);
        code.set(R2, 1);
        code.set(R3, Entry);
        code.read_into(state!(word));
        code.exit_unless(NotEqual, R0, 0);
        code.put_number(state!(copied_until), 0);
        code.exit();

        code.place(copy);
        self.extras.make_room(code);
        code.stream_end(Saved);
        code.set_sum(R1, Saved, 16);
        code.set(R2, PAGE);
        code.set(R3, Entry);
        code.call(Helper::ProbeReadUser);
        code.exit_unless(Equal, R0, 0);
        code.set_wide(R1, first_word(tag::MEMORY, 0, PAGE as u32));
        code.store(Eight, Saved, 0, R1);
        code.store(Eight, Saved, 8, Entry);
        code.set(R1, 16 + PAGE);
        code.advance(R1);
        code.exit();
    }
}
