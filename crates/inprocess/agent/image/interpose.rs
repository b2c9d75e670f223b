//! Interposes on functions of libc's. The agent looks at their arguments and then jumps to the real
//! function, so that it leaves no frame. A few have wrappers instead, which call the real one.

use crate::environment::Program;
use crate::{environment, hooks, loader, memory_lock, sandbox, shared_tls, start, timers};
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
        $(crate::arch::interposer!($name, Function::$name as u32, dispatch);)+
    };
}

// `exports.map` lists them too.
interposed! {
    prctl syscall execve execvpe execv execvp posix_spawn posix_spawnp
    longjmp _longjmp siglongjmp __longjmp_chk pthread_create thrd_create
    sigaltstack mlockall vfork clone
}

/// The address of each real function.
static NEXT: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; NAMES.len()];

/// Replaces a real function that is not there. Before glibc 2.34, a program without libpthread may
/// find our interposer through a weak reference.
extern "C" fn missing() -> i32 {
    const NOT_IMPLEMENTED: i32 = 38;
    NOT_IMPLEMENTED
}

pub fn find_real_functions() {
    for (name, next) in NAMES.iter().zip(&NEXT) {
        let found = loader::next_function(name.as_bytes());
        next.store(found.unwrap_or(missing as *const () as usize), Relaxed);
    }
    #[cfg(target_arch = "x86_64")]
    crate::arch::execl::find();
    #[cfg(waits)]
    crate::waits::real::find();
}

/// Looks at a call's arguments, perhaps changes them, and returns the address to jump to.
extern "C" fn dispatch(arguments: &mut [usize; 6], mut function: Function) -> usize {
    use Function::*;
    start::ensure_started();
    match function {
        prctl => sandbox::before_prctl(arguments[0] as u32, arguments[1]),
        #[cfg(waits)]
        syscall if crate::waits::futex::is_futex(arguments[0]) => {
            return crate::waits::futex::call as *const () as usize;
        }
        syscall => sandbox::before_syscall(arguments[0], arguments[1] as u32, arguments[2]),
        execve | execvpe => {
            let program = program_of(function, arguments[0]);
            environment::adjust_for_exec(&mut arguments[2], program);
        }
        posix_spawn | posix_spawnp => {
            let program = program_of(function, arguments[1]);
            environment::adjust_for_exec(&mut arguments[5], program);
        }
        execv | execvp => {
            let with_environment = if matches!(function, execv) { execve } else { execvpe };
            let program = program_of(with_environment, arguments[0]);
            arguments[2] = environment::current();
            if environment::adjust_for_exec(&mut arguments[2], program).is_some() {
                function = with_environment;
            }
        }
        longjmp | _longjmp | siglongjmp | __longjmp_chk => hooks::before_jump(arguments[0]),
        pthread_create => {
            let [_, _, function, argument, ..] = arguments;
            timers::threads::before_creation(function, argument)
        }
        thrd_create => {
            let [_, function, argument, ..] = arguments;
            timers::threads::before_creation(function, argument)
        }
        sigaltstack => return timers::own_stack::sigaltstack as *const () as usize,
        mlockall => return memory_lock::mlockall as *const () as usize,
        vfork => _ = shared_tls::before_clone(shared_tls::VFORK),
        clone => _ = shared_tls::before_clone(arguments[2]),
    }
    real(function)
}

pub fn program_of(function: Function, name: usize) -> Program {
    match function {
        Function::execvpe | Function::posix_spawnp => Program::SearchedInPath(name),
        _ => Program::Path(name),
    }
}

pub fn real(function: Function) -> usize {
    NEXT[function as usize].load(Relaxed)
}
