//! Interposes on `execl` and its kin, which libc does not send through its public `execve`.

use crate::interpose::{self, Function};
use crate::{environment, loader, start};
use core::arch::global_asm;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

const NAMES: [&[u8]; 3] = [b"execl", b"execlp", b"execle"];
const SEARCHES: usize = 1;
const TAKES_ENVIRONMENT: usize = 2;

static REAL: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

// With the return address out of the way, the arguments in registers and those on the stack make
// one list. Afterwards all is as it was, and we jump to where `dispatch` has said.
global_asm!(
    r#"
    .text
    .macro interposer name, number
    .globl \name
    .type \name, @function
    \name:
    .cfi_startproc
        pop r11
        .cfi_adjust_cfa_offset -8
        .cfi_register rip, r11
        .irp register, r9, r8, rcx, rdx, rsi, rdi, rax, r11
            push \register
            .cfi_adjust_cfa_offset 8
        .endr
        .cfi_rel_offset rip, 0
        lea rsi, [rsp + 24]
        mov edx, \number
        call {dispatch}
        mov r10, rax
        pop r11
        .cfi_adjust_cfa_offset -8
        .cfi_register rip, r11
        .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
            pop \register
            .cfi_adjust_cfa_offset -8
        .endr
        push r11
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset rip, 0
        jmp r10
    .cfi_endproc
    .endm
    interposer execl, 0
    interposer execlp, {searches}
    interposer execle, {takes_environment}
    "#,
    dispatch = sym dispatch,
    searches = const SEARCHES,
    takes_environment = const TAKES_ENVIRONMENT,
);

pub fn find() {
    for (name, real) in NAMES.iter().zip(&REAL) {
        real.store(loader::next_function(name).unwrap_or(fail as *const () as usize), Relaxed);
    }
}

/// The exec that failed has set errno.
extern "C" fn fail() -> i32 {
    -1
}

/// Makes the exec itself if that needs another environment. Returns the address to go on to.
extern "C" fn dispatch(name: usize, arguments: *const usize, number: usize) -> usize {
    type Exec = extern "C" fn(usize, *const usize, usize) -> i32;
    start::ensure_started();
    let function = if number == SEARCHES { Function::execvpe } else { Function::execve };
    let mut variables = environment::current();
    if number == TAKES_ENVIRONMENT {
        // SAFETY: the environment follows the null that ends the arguments.
        variables =
            unsafe { *arguments.add((0..).take_while(|&it| *arguments.add(it) != 0).count() + 1) };
    }
    if environment::adjust_for_exec(&mut variables, interpose::program_of(function, name)).is_none()
    {
        return REAL[number % REAL.len()].load(Relaxed);
    }
    // SAFETY: both functions have that type.
    unsafe {
        core::mem::transmute::<usize, Exec>(interpose::real(function))(name, arguments, variables)
    };
    fail as *const () as usize
}
