//! What the recorder makes a stopped thread run. The first time, that is a copy of the agent's file
//! that is not relocated, so nothing before [`run_under_loader_lock`] may need a relocation or
//! write to our data.

use crate::arch::{self, sysno};
use core::arch::global_asm;
use core::mem::{offset_of, transmute};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};
use tracewright_channel::attach::{InjectedCall, outcome};

const STACK_SIZE: usize = 512 << 10;
const WRITE: usize = 1;
const PSELECT: usize = 270;
const MEMFD_CREATE: usize = 319;

// The thread's own stack may be small. Its return address leads to `rt_sigreturn`, which puts back
// every register if the recorder does not. Unlike other sleeps, `pselect` leaves alone what the
// kernel has kept for resuming the thread's own.
global_asm!(
    r#"
    .text
    .globl tracewright_enter
    .type tracewright_enter, @function
    tracewright_enter:
    .cfi_startproc
    .cfi_undefined rip
        mov rbx, rdi
        mov rbp, rsp
        xor edi, edi
        mov esi, {stack_size}
        mov edx, 3
        mov r10d, 0x22
        mov r8, -1
        xor r9d, r9d
        mov eax, {mmap}
        syscall
        test rax, rax
        js 1f
        lea rsp, [rax + {stack_size}]
        mov rdi, rbx
        call {load_and_call}
        lea rdi, [rsp - {stack_size}]
        mov rsp, rbp
        mov esi, {stack_size}
        mov eax, {munmap}
        syscall
    1:  inc qword ptr [rbx + {state}]
        .irp register, edi, esi, edx, r10d, r9d
            xor \register, \register
        .endr
        lea r8, [rbx + {patience}]
        mov eax, {pselect}
        syscall
        ret
    .cfi_endproc

    .globl tracewright_obey
    .type tracewright_obey, @gnu_indirect_function
    tracewright_obey:
        jmp {resolve}
    "#,
    stack_size = const STACK_SIZE,
    mmap = const sysno::MMAP,
    munmap = const sysno::MUNMAP,
    pselect = const PSELECT,
    state = const offset_of!(InjectedCall, state),
    patience = const offset_of!(InjectedCall, patience),
    load_and_call = sym load_and_call,
    resolve = sym resolve,
);

static HANDLE: AtomicUsize = AtomicUsize::new(0);
static VISIT: AtomicPtr<InjectedCall> = AtomicPtr::new(core::ptr::null_mut());

/// # Safety
/// The function takes those arguments, or fewer.
#[inline(always)]
unsafe fn call_libc(function: u64, first: usize, second: usize) -> usize {
    // SAFETY: the caller guarantees it.
    unsafe {
        transmute::<usize, extern "C" fn(usize, usize) -> usize>(function as usize)(first, second)
    }
}

unsafe extern "C" fn load_and_call(visit: &mut InjectedCall) {
    // SAFETY: the recorder has found libc's functions. `run_under_loader_lock` is as far into each
    // copy of the agent.
    unsafe {
        let errno = call_libc(visit.errno_location, 0, 0) as *mut i32;
        let programs = errno.read_volatile();
        let running = if visit.base == 0 { visit.copy[0] } else { visit.base };
        if visit.base != 0 || load(visit) {
            let loaded = (run_under_loader_lock as *const () as u64)
                .wrapping_sub(running)
                .wrapping_add(visit.base);
            call_libc(loaded, (&raw mut *visit).expose_provenance(), 0);
        }
        errno.write_volatile(programs);
    }
}

/// Writes the agent to a memfd and loads it, and returns whether that worked. A memfd can be
/// reached from any mount namespace, and by any user.
#[inline(always)]
unsafe fn load(visit: &mut InjectedCall) -> bool {
    const CLOSE_ON_EXEC: usize = 1;
    const RTLD_NOW_NODELETE: usize = 0x1002;
    let [copy, size] = visit.copy.map(|it| it as usize);
    // SAFETY: the file is ours, and a handle of glibc's starts with the module's bias.
    unsafe {
        let name = visit.name.as_ptr() as usize;
        let fd = arch::syscall(MEMFD_CREATE, [name, CLOSE_ON_EXEC, 0, 0, 0, 0]);
        let written =
            if fd < 0 { fd } else { arch::syscall(WRITE, [fd as usize, copy, size, 0, 0, 0]) };
        visit.outcome = outcome::NO_FILE;
        visit.detail = written.wrapping_neg() as u64;
        if written == size as isize {
            let mut number = fd as usize;
            for digit in visit.path.iter_mut().rev().skip(1) {
                *digit = b'0' + (number % 10) as u8;
                number /= 10;
                if number == 0 {
                    break;
                }
            }
            visit.handle =
                call_libc(visit.dlopen, visit.path.as_ptr() as usize, RTLD_NOW_NODELETE) as u64;
            match (visit.handle as *const u64).as_ref() {
                Some(&bias) => visit.base = bias,
                None => {
                    visit.outcome = outcome::NOT_LOADED;
                    visit.detail = call_libc(visit.dlerror, 0, 0) as u64;
                }
            }
        }
        arch::syscall(sysno::CLOSE, [fd.max(-1) as usize, 0, 0, 0, 0, 0]);
    }
    visit.base != 0
}

/// `dlsym` calls an IFUNC's resolver under the loader's lock, so that no module comes or goes.
unsafe extern "C" fn run_under_loader_lock(visit: *mut InjectedCall) {
    // SAFETY: only this thread uses the visit. A handle has the module's name in its second word.
    unsafe {
        if let handle @ 1.. = (*visit).handle as usize {
            HANDLE.store(handle, Relaxed);
            // A debugger would open that path, which soon stands for some other file.
            **(handle as *const *mut u8).add(1) = 0;
        }
        (*visit).outcome = outcome::HAS_RECORDER;
        if VISIT.compare_exchange(core::ptr::null_mut(), visit, Acquire, Relaxed).is_ok() {
            call_libc((*visit).dlsym, HANDLE.load(Relaxed), c"tracewright_obey".as_ptr() as usize);
            VISIT.store(core::ptr::null_mut(), Release);
        }
    }
}

extern "C" fn resolve() -> usize {
    // SAFETY: it is null, or the visit that this thread is serving.
    if let Some(visit) = unsafe { VISIT.load(Relaxed).as_mut() } {
        visit.outcome = super::run_task(visit);
    }
    resolve as *const () as usize
}
