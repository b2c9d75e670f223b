//! The functions of libc's that the agent stands in front of. It looks at their arguments, and then
//! jumps to the real one, so that it leaves no frame.

use crate::{environment, hooks, loader, sandbox, start};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

macro_rules! interposed {
    ($($name:ident)+) => {
        #[derive(Clone, Copy)]
        #[repr(u32)]
        #[expect(non_camel_case_types, reason = "they are libc's names")]
        pub enum Function {
            $($name),+
        }
        const NAMES: &[&str] = &[$(stringify!($name)),+];
        $(crate::arch::interposer!($name, Function::$name as u32, look);)+
    };
}

// `exports.map` lists them too.
interposed! {
    prctl syscall execve execvpe execv execvp posix_spawn posix_spawnp
    longjmp _longjmp siglongjmp __longjmp_chk
}

static NEXT: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; NAMES.len()];

pub fn find_real_functions() {
    for (name, next) in NAMES.iter().zip(&NEXT) {
        next.store(loader::next_function(name.as_bytes()).unwrap_or(0), Relaxed);
    }
    #[cfg(waits)]
    crate::waits::real::find();
}

/// Gives the address to go on to.
extern "C" fn look(arguments: &mut [usize; 6], mut function: Function) -> usize {
    use Function::*;
    start::make_sure();
    match function {
        prctl => sandbox::before_prctl(arguments[0] as u32, arguments[1]),
        #[cfg(waits)]
        syscall if arguments[0] == crate::arch::call::FUTEX => {
            return crate::waits::futex::call as *const () as usize;
        }
        syscall => sandbox::before_syscall(arguments[0], arguments[1] as u32, arguments[2]),
        execve | execvpe => _ = environment::keep_preloads(&mut arguments[2]),
        posix_spawn | posix_spawnp => _ = environment::keep_preloads(&mut arguments[5]),
        execv | execvp => {
            arguments[2] = environment::current();
            if environment::keep_preloads(&mut arguments[2]).is_some() {
                function = if matches!(function, execv) { execve } else { execvpe };
            }
        }
        longjmp | _longjmp | siglongjmp | __longjmp_chk => hooks::before_jump(arguments[0]),
    }
    NEXT[function as usize].load(Relaxed)
}
