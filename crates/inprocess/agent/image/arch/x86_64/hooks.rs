//! The fast paths of hooks on x86-64. They keep every register, the flags and the red zone.

use crate::hooks::heap::{self, ThreadHeap};
use crate::hooks::sampled_blocks;
use crate::hooks::slots::{self, Slot, handling};
use crate::thread::Thread;
use crate::writer::{ChunkWriter, ClaimedChunk};
use core::arch::{asm, global_asm};
use core::mem::offset_of;
use tracewright_channel::counters::{Counters, PAGE};
use tracewright_channel::heap::Operation;
use tracewright_channel::hooks::{action, resume_offset, thunk};
use tracewright_channel::message::kind;
use tracewright_channel::{pool, syscalls};

/// How many bytes a jump can span, less a margin.
pub const REACH: usize = (1 << 31) - 4096;
/// The DWARF numbers of the registers that hold a function's first arguments, and its result.
pub const ARGUMENTS: [u64; 6] = [5, 4, 1, 2, 8, 9];
pub const RESULT: u64 = 0;
pub const RESUME_OFFSET: usize = resume_offset::X86_64;
const STEP_BACK_SIZE: usize = 8;
const THUNKS_SIZE: usize = thunk::COUNT * thunk::SIZE;

macro_rules! address_of {
    ($symbol:literal) => {{
        let address: usize;
        // SAFETY: it only takes an address.
        unsafe { asm!(concat!("lea {}, [rip + ", $symbol, "]"), out(reg) address, options(pure, nomem, nostack)) };
        address
    }};
}

pub type Vectors = [[u64; 2]; 16];

/// The stack, as the slow path leaves it.
#[repr(C)]
pub struct Frame {
    rbp: u64,
    /// r12 to r15.
    kept: [u64; 4],
    rbx: u64,
    arguments: [u64; 6],
    r10_r11_and_flags: [u64; 3],
    rax: u64,
    /// Where an entry goes on: to its stub, or to a thunk.
    pub target: usize,
    red_zone: [u8; 128],
    pub return_address: usize,
}

impl Frame {
    /// Returns the program's stack pointer, which is the same at a call's entry and at its return.
    pub fn stack_pointer(&self) -> usize {
        (&raw const self.return_address).addr()
    }

    /// Returns the register with that DWARF number, or `None` if it was not saved.
    pub fn register(&self, number: u64, vectors: &Vectors) -> Option<u64> {
        let [rdi, rsi, rdx, rcx, r8, r9] = &self.arguments;
        Some(match number {
            0 => self.rax,
            1 => *rdx,
            2 => *rcx,
            3 => self.rbx,
            4 => *rsi,
            5 => *rdi,
            6 => self.rbp,
            7 => self.stack_pointer() as u64,
            8 => *r8,
            9 => *r9,
            10 | 11 => self.r10_r11_and_flags[number as usize - 10],
            12..=15 => self.kept[number as usize - 12],
            _ => vectors.get((number as usize).checked_sub(17)?)?[0],
        })
    }

    /// The thunk calls the function.
    pub fn return_through(&mut self, thunk: usize) {
        self.target = thunk;
    }

    /// Where the function's first instructions were moved to.
    pub fn word_for_thunk(&self) -> usize {
        self.target + STEP_BACK_SIZE
    }

    /// The registers that the caller goes on with, at a return to that address.
    pub fn registers_after_return(&self, address: usize) -> [usize; super::SAVED_REGISTERS] {
        let [rbx, rbp, sp, _, r12, r13, r14, r15] = self.registers_at_entry();
        [rbx, rbp, sp + 8, address, r12, r13, r14, r15]
    }

    /// Has the function called by `tracewright_heap_call`. Its result will replace rax anyway.
    pub fn return_to_heap_hook(&mut self) {
        self.rax = self.word_for_thunk() as u64;
        self.target = address_of!("tracewright_heap_call");
    }

    pub fn registers_at_entry(&self) -> [usize; super::SAVED_REGISTERS] {
        let [r12, r13, r14, r15] = self.kept;
        let body = self.target + STEP_BACK_SIZE;
        [self.rbx, self.rbp, self.stack_pointer() as u64, body as u64, r12, r13, r14, r15]
            .map(|it| it as usize)
    }
}

global_asm!(
    r#"
    .macro hook_push registers:vararg
        .irp register, \registers
            push \register
            .cfi_adjust_cfa_offset 8
        .endr
    .endm
    .macro hook_pop registers:vararg
        .irp register, \registers
            pop \register
            .cfi_adjust_cfa_offset -8
        .endr
    .endm

    // After this, rax is at 40, the target at 48 and the return address at 184.
    .macro hook_save
        hook_push rcx, rdx, rsi, rdi
        lahf
        seto al
        hook_push rax
    .endm
    .macro hook_restore
        hook_pop rax
        add al, 127
        sahf
        hook_pop rdi, rsi, rdx, rcx
    .endm

    .macro point_restore
        hook_pop rax
        add al, 127
        sahf
        hook_pop rdx, rcx
    .endm

    // Leaves the thread in rcx, if it has been initialised since the last fork.
    .macro hook_thread otherwise
        mov rcx, fs:0
        test rcx, rcx
        jz \otherwise
        add rcx, [rip + tracewright_thread@GOTTPOFF]
        mov rax, [rip + {epoch}]
        mov rax, [rax]
        not rax
        cmp rax, [rcx + {fast_path_key}]
        jne \otherwise
    .endm

    // As `emit::write_in_place`, for a message that holds the stack pointer. Its head is in `head`.
    .macro hook_message head, no_room, revoked, otherwise
        cmp qword ptr [rcx + {used_by}], 0
        jne \otherwise
        mov [rcx + {used_by}], rsp
        mov edi, [rcx + {used}]
        lea eax, [rdi + 24]
        cmp eax, [rcx + {room}]
        ja \no_room
        mov rdx, [rcx + {slot}]
        mov rax, [rcx + {claim}]
        mov [rdx + {writing}], rax
        mov rdx, [rcx + {chunk}]
        cmp [rdx + {state}], rax
        jne \revoked
        rdtsc
        lea r8d, [rdi + 24]
        add rdi, [rcx + {bytes}]
        prefetchw [rdi + 1024]
        mov [rdi + 8], eax
        mov [rdi + 12], edx
        mov eax, \head
        mov [rdi], eax
        mov dword ptr [rdi + 4], 24
        lea rax, [rsp + 192]
        mov [rdi + 16], rax
        mov [rcx + {used}], r8d
        mov rdx, [rcx + {chunk}]
        mov [rdx + {committed}], r8d
        mov rdx, [rcx + {slot}]
        mov qword ptr [rdx + {writing}], 0
        mov qword ptr [rcx + {used_by}], 0
    .endm
    .macro hook_give_up no_room, revoked, otherwise
    \revoked:
        mov rdx, [rcx + {slot}]
        mov qword ptr [rdx + {writing}], 0
    \no_room:
        mov qword ptr [rcx + {used_by}], 0
    \otherwise:
        hook_pop r8
    .endm

    // Legacy SSE leaves the upper halves of wider registers alone, and the agent uses no x87.
    .macro hook_slowly function, restore_flags=popfq
        pushfq
        .cfi_adjust_cfa_offset 8
        hook_push r11, r10, r9, r8, rcx, rdx, rsi, rdi, rbx, r15, r14, r13, r12, rbp
        .cfi_rel_offset rbp, 0
        mov rbp, rsp
        .cfi_def_cfa_register rbp
        sub rsp, 256
        and rsp, -16
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movaps [rsp + 16 * \n], xmm\n
        .endr
        cld
        mov rdi, rbp
        mov rsi, rsp
        call \function
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movaps xmm\n, [rsp + 16 * \n]
        .endr
        mov rsp, rbp
        .cfi_def_cfa_register rsp
        hook_pop rbp
        .cfi_restore rbp
        hook_pop r12, r13, r14, r15, rbx, rdi, rsi, rdx, rcx, r8, r9, r10, r11
        \restore_flags
        .cfi_adjust_cfa_offset -8
    .endm

    // A stub jumps here with rax saved, and in rax the address at which it resumes.
    .text
    .balign 64
    .globl tracewright_hook
    .hidden tracewright_hook
    .type tracewright_hook, @function
    tracewright_hook:
    .cfi_startproc
        .cfi_def_cfa_offset 152
        mov [rsp + 8], rax
        hook_push rcx, rdx, rsi, rdi
        mov rcx, rax
        lahf
        seto al
        hook_push rax
        mov rdx, [rsp + 184]
        lea eax, [rcx + rdx * 8]
        imul eax, eax, {hash_factor}
        shr eax, 32 - {bucket_bits}
        lea rsi, [rip + {buckets}]
        mov esi, [rsi + rax * 4]
        lea rdi, [rip + tracewright_slots]
    .Lhook_compare:
        cmp rcx, [rdi + rsi + {resume}]
        jne .Lhook_next
        cmp rdx, [rdi + rsi + {return_address}]
        jne .Lhook_next
        add rsi, rdi
        hook_thread .Lhook_slow
        mov eax, [rsi + {head}]
        cmp al, {count}
        jne .Lhook_other
        mov rdx, [rcx + {counters}]
        test rdx, rdx
        jz .Lhook_slow
        shr eax, 8
        mov ecx, eax
        shr ecx, {page_bits}
        and eax, (1 << {page_bits}) - 1
        mov rdx, [rdx + rcx * 8]
        test rdx, rdx
        jz .Lhook_slow
        inc qword ptr [rdx + rax * 8]
    .Lhook_done:
        hook_restore
        hook_pop rax
        jmp [rsp]
        .cfi_def_cfa_offset 192
    .Lhook_next:
        mov esi, [rdi + rsi + {next}]
        test esi, esi
        jnz .Lhook_compare
        jmp .Lhook_slow
    .Lhook_other:
        test al, al
        jz .Lhook_done
        js .Lhook_slow
        hook_push r8
        hook_message "[rsi + {head}]", .Lhook_no_room, .Lhook_revoked, .Lhook_busy
        hook_pop r8
        cmp byte ptr [rsi + {head}], {call}
        jne .Lhook_done
        sub rsi, {thunks_size}
        mov [rsp + 48], rsi
        hook_restore
        hook_pop rax
        jmp [rsp]
        .cfi_def_cfa_offset 200
        hook_give_up .Lhook_no_room, .Lhook_revoked, .Lhook_busy
    .Lhook_slow:
        hook_restore
        hook_slowly {enter}
        hook_pop rax
        jmp [rsp]
    .cfi_endproc

    // The same, inside a function. No return address is at hand, so unwinders are led to the stub.
    .globl tracewright_point
    .hidden tracewright_point
    .type tracewright_point, @function
    tracewright_point:
    .cfi_startproc
    .cfi_signal_frame
        .cfi_def_cfa_offset 8
        .cfi_register rip, rax
        mov [rsp + 8], rax
        .cfi_offset rip, 0
        hook_push rcx, rdx
        mov edx, [rax - {resume_offset}]
        lahf
        seto al
        hook_push rax
        // A system call that is not traced needs nothing, unless the thread is inside one that is.
        test edx, {syscall_entry} | {syscall_return}
        jz .Lpoint_slow
        hook_thread .Lpoint_slow
        cmp qword ptr [rcx + {open_syscalls}], 0
        jne .Lpoint_slow
        test edx, {syscall_return}
        jnz .Lpoint_done
        mov eax, [rsp + 24]
        mov rcx, [rip + {all_counters}]
        jrcxz .Lpoint_done
        cmp eax, {syscall_rows}
        jae .Lpoint_slow
        imul eax, eax, {plan_size}
        cmp qword ptr [rcx + rax + {syscall_plans}], 0
        jne .Lpoint_slow
    .Lpoint_done:
        point_restore
        hook_pop rax
        jmp [rsp]
        .cfi_def_cfa_offset 32
    .Lpoint_slow:
        point_restore
        hook_slowly {hit_point}
        hook_pop rax
        jmp [rsp]
    .cfi_endproc

    // A thunk calls this when its function has returned.
    .balign 64
    .globl tracewright_return
    .hidden tracewright_return
    .type tracewright_return, @function
    tracewright_return:
    .cfi_startproc
        lea rsp, [rsp - 136]
        .cfi_adjust_cfa_offset 136
        hook_push rax
        hook_save
        mov rax, [rsp + 184]
        and rax, -{thunk_size}
        cmp byte ptr [rax + {thunks_size} + {head}], {slow_entry_and_return}
        je .Lreturn_slow
        hook_thread .Lreturn_slow
        hook_push r8
        hook_message {return}, .Lreturn_no_room, .Lreturn_revoked, .Lreturn_busy
        hook_pop r8
        hook_restore
        hook_pop rax
        lea rsp, [rsp + 136]
        .cfi_adjust_cfa_offset -136
        ret
        .cfi_def_cfa_offset 200
        hook_give_up .Lreturn_no_room, .Lreturn_revoked, .Lreturn_busy
    .Lreturn_slow:
        hook_restore
        hook_slowly {leave}
        hook_pop rax
        lea rsp, [rsp + 136]
        .cfi_adjust_cfa_offset -136
        ret
    .cfi_endproc

    "#,
    include_str!("heap.s"),
    include_str!("tasks.s"),
    r#"
    // One unwind entry covers all thunks, and finds each one's slot from the program counter.
    // Its frame address is a word above the caller's stack pointer: libgcc aborts if it is the same
    // as that of the function that the thunk called.
    .section .sbss.thunks, "aw", @nobits
    .balign 4096
    .globl tracewright_thunks
    .hidden tracewright_thunks
    tracewright_thunks:
    .cfi_startproc simple
    .cfi_personality 0x1b, {personality}
        // def_cfa_expression: rsp + 8 + the sum of (rip & 31 == offset) * pushed
        .cfi_escape 0x0f, 24, 0x77, 8
        .cfi_escape 0x80, 0, 0x4f, 0x1a, 0x08, {offset_0}, 0x29, 0x08, {pushed_0}, 0x1e, 0x22
        .cfi_escape 0x80, 0, 0x4f, 0x1a, 0x08, {offset_1}, 0x29, 0x08, {pushed_1}, 0x1e, 0x22
        // val_offset: rsp is a word below that
        .cfi_escape 0x14, 7, 1
        // expression: rip is saved at (rip & -32) + the size of the thunks
        .cfi_escape 0x10, 16, 11, 0x80, 0, 0x09, 0xe0, 0x1a, 0x0c, 0, 0, {thunks_size} >> 16, 0, 0x22
        .zero {thunks_size}
    .cfi_endproc
    tracewright_slots:
        .zero {slots_size}
    .text
    "#,
    epoch = sym crate::hooks::EPOCH,
    all_counters = sym crate::hooks::COUNTERS,
    resume_offset = const RESUME_OFFSET,
    syscall_entry = const action::SYSCALL_ENTRY,
    syscall_return = const action::SYSCALL_RETURN,
    syscall_rows = const syscalls::ROWS,
    syscall_plans = const offset_of!(Counters, syscall_plans),
    plan_size = const size_of::<syscalls::CallPlan>(),
    open_syscalls = const offset_of!(Thread, open_syscalls),
    buckets = sym slots::BUCKETS,
    enter = sym crate::hooks::calls::enter,
    leave = sym crate::hooks::calls::leave,
    hit_point = sym crate::hooks::calls::hit_point,
    enter_allocator = sym crate::hooks::calls::enter_allocator,
    enter_task = sym crate::hooks::tasks::enter,
    leave_task = sym crate::hooks::tasks::leave,
    task_mark = const tracewright_channel::tasks::Hook::MARK,
    leave_allocator = sym heap::leave,
    allocator_personality = sym crate::hooks::allocator_personality,
    malloc = const Operation::MALLOC.encode(),
    free = const Operation::Free.encode(),
    heap_generation = sym heap::GENERATION,
    inside = const heap::OFFSET + offset_of!(ThreadHeap, inside),
    countdown = const heap::OFFSET + offset_of!(ThreadHeap, countdown),
    generation = const heap::OFFSET + offset_of!(ThreadHeap, generation),
    operation = const heap::OFFSET + offset_of!(ThreadHeap, operation),
    size = const heap::OFFSET + offset_of!(ThreadHeap, size),
    has_sampled_blocks = sym sampled_blocks::IS_USED,
    sampled_blocks = sym sampled_blocks::TABLE,
    sampled_factor = const sampled_blocks::HASH_FACTOR.cast_signed(),
    sampled_bits = const sampled_blocks::BUCKET_BITS,
    step_back_size = const STEP_BACK_SIZE,
    slow_entry_and_return = const handling::SLOW_ENTRY_AND_RETURN,
    thunk_size = const thunk::SIZE,
    personality = sym crate::hooks::thunk_personality,
    fast_path_key = const offset_of!(Thread, fast_path_key),
    counters = const offset_of!(Thread, counters),
    used_by = const FIRST_WRITER + offset_of!(ChunkWriter, used_by),
    used = const FIRST_WRITER + offset_of!(ChunkWriter, used),
    room = const FIRST_WRITER + offset_of!(ChunkWriter, room),
    slot = const FIRST_WRITER + offset_of!(ChunkWriter, slot),
    claim = const CLAIMED + offset_of!(ClaimedChunk, claim),
    chunk = const CLAIMED + offset_of!(ClaimedChunk, chunk),
    bytes = const CLAIMED + offset_of!(ClaimedChunk, bytes),
    writing = const pool::Slot::WRITING,
    state = const pool::Chunk::STATE,
    committed = const pool::Chunk::COMMITTED,
    resume = const offset_of!(Slot, resume),
    return_address = const offset_of!(Slot, return_address),
    next = const offset_of!(Slot, next),
    head = const offset_of!(Slot, head),
    hash_factor = const slots::HASH_FACTOR,
    bucket_bits = const slots::BUCKET_BITS,
    page_bits = const PAGE.ilog2(),
    count = const handling::COUNT,
    call = const kind::CALL,
    return = const kind::RETURN,
    thunks_size = const THUNKS_SIZE,
    slots_size = const slots::SLOTS * size_of::<Slot>(),
    offset_0 = const thunk::PUSHED[0].0,
    pushed_0 = const thunk::PUSHED[0].1,
    offset_1 = const thunk::PUSHED[1].0,
    pushed_1 = const thunk::PUSHED[1].1,
);

const FIRST_WRITER: usize = offset_of!(Thread, writers);
const CLAIMED: usize = FIRST_WRITER + offset_of!(ChunkWriter, claimed);
const _: () = assert!(offset_of!(Slot, return_address) == 0 && handling::IGNORE == 0);
const _: () =
    assert!(THUNKS_SIZE & !0xff_0000 == 0 && handling::SLOW_ENTRY_AND_RETURN.cast_signed() < 0);

pub fn hook_addresses() -> [usize; 3] {
    [
        address_of!("tracewright_hook"),
        address_of!("tracewright_point"),
        address_of!("tracewright_heap"),
    ]
}

pub fn thunks_address() -> usize {
    address_of!("tracewright_thunks")
}

/// Each call in it is matched by a return, so the CPU predicts them all.
#[inline]
pub fn thunk_at(address: usize) -> [u8; thunk::SIZE] {
    let distance = |target: usize, end: usize| (target.wrapping_sub(end) as u32).to_le_bytes();
    let body = distance(THUNKS_SIZE + offset_of!(Slot, for_thunk), 14);
    let leave = distance(address_of!("tracewright_return"), address + 19);
    let back = distance(THUNKS_SIZE, 25);
    #[rustfmt::skip]
    let code = [
        0x48, 0x8d, 0xa4, 0x24, 144, 0, 0, 0,            // lea rsp, [rsp + 144]
        0xff, 0x15, body[0], body[1], body[2], body[3],  // call [slot.for_thunk]
        0xe8, leave[0], leave[1], leave[2], leave[3],    // call tracewright_return
        0xff, 0x35, back[0], back[1], back[2], back[3],  // push [slot.return_address]
        0xc3, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc,        // ret
    ];
    code
}

/// Returns a jump's displacement with `by` bytes added.
pub fn add_displacement(distance: u32, by: u32) -> u32 {
    distance.wrapping_add(by)
}

/// No stub here holds its own address.
pub fn set_own_address(_: &mut [u32; 4], _: usize) {}

/// Returns whether the thread has a shadow stack, with which a return from a thunk would be fatal.
pub fn has_shadow_stack() -> bool {
    let mut pointer = 0usize;
    // SAFETY: without a shadow stack, the instruction does nothing.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack)) };
    pointer != 0
}

/// Returns the stack pointer that a `longjmp` through the buffer goes to.
///
/// # Safety
/// `buffer` is a `jmp_buf`.
pub unsafe fn jump_buffer_stack_pointer(buffer: usize) -> usize {
    // SAFETY: glibc and musl both keep it in the seventh word.
    let stored = unsafe { *(buffer as *const usize).add(6) };
    if crate::arch::libc().stack_end.is_null() {
        return stored;
    }
    let guard: usize;
    // SAFETY: it reads the thread's header, where glibc keeps the key that it scrambles it with.
    unsafe { asm!("mov {}, fs:0x30", out(reg) guard, options(nostack, readonly)) };
    stored.rotate_right(17) ^ guard
}
