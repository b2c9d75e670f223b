//! The symbols by which the agent interposes on locks and on calls that sleep.
//!
//! Those with versions are there only for programs that ask for such a version. So one that looks
//! for a newer function on an older glibc does not find ours.

use super::holds::CallSite;
use super::locks::{self, Deadline};
use super::real::Real;
use super::{conditions, sleeps};
use crate::arch::entry_stub;
use tracewright_channel::locks::LockType::*;
use tracewright_channel::locks::flag;

macro_rules! define {
    ($symbol:expr, $name:ident $(, $site:ident)?; $($alias:expr),*) => {
        core::arch::global_asm!(
            concat!(".globl ", $symbol, "\n.type ", $symbol, ", %function\n", $symbol, ":"),
            entry_stub!($symbol $(, $site)?),
            $(concat!(".symver ", $symbol, ", ", $alias),)*
            sym $name,
        );
    };
}

macro_rules! export {
    ($name:ident $($site:ident)?) => {
        define!(stringify!($name), $name $(, $site)?;);
    };
    ($name:ident $($site:ident)? [$($version:literal)+]) => {
        define!(concat!("tracewright_", stringify!($name)), $name $(, $site)?;
                $(concat!(stringify!($name), $version)),+);
    };
    ($name:ident $($site:ident)? [new]) => {
        #[cfg(target_arch = "x86_64")]
        export!($name $($site)? ["@@GLIBC_2.3.2"]);
        #[cfg(not(target_arch = "x86_64"))]
        export!($name $($site)?);
    };
    ($name:ident $($site:ident)? [c11]) => {
        export!($name $($site)? ["@GLIBC_2.28" "@GLIBC_2.34"]);
    };
    ($name:ident $($site:ident)? [clock]) => {
        export!($name $($site)? ["@GLIBC_2.30" "@GLIBC_2.34"]);
    };
    ($name:ident $($site:ident)? [time64]) => {
        export!($name $($site)? ["@GLIBC_2.34"]);
    };
    ($name:ident $($site:ident)? [old $symbol:ident]) => {
        #[cfg(target_arch = "x86_64")]
        define!(concat!("tracewright_", stringify!($name)), $name $(, $site)?;
                concat!(stringify!($symbol), "@GLIBC_2.2.5"));
    };
}

macro_rules! with_call_sites {
    ($($name:ident $([$($versions:tt)+])? => $work:path $(, $more:expr)*;)+) => {$(
        #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only it has old versions"))]
        extern "C" fn $name(a: usize, b: usize, c: usize, pc: usize, sp: usize, fp: usize) -> i32 {
            let site = CallSite { return_address: pc, stack_pointer: sp, frame_pointer: fp };
            $work(Real::$name, [a, b, c], site $(, $more)*)
        }
        export!($name site $([$($versions)+])?);
    )+};
}

with_call_sites! {
    pthread_mutex_init => locks::init, Mutex;
    pthread_mutex_destroy => locks::destroy, Mutex;
    pthread_mutex_lock => locks::acquire, Mutex, Real::pthread_mutex_trylock, Deadline::None;
    pthread_mutex_timedlock => locks::acquire, Mutex, Real::pthread_mutex_trylock, Deadline::Second;
    pthread_mutex_clocklock [clock] => locks::acquire, Mutex, Real::pthread_mutex_trylock, Deadline::Third;
    pthread_mutex_trylock => locks::try_acquire, Mutex;
    pthread_mutex_unlock => locks::release, Mutex;

    mtx_init [c11] => locks::init, Mutex;
    mtx_destroy [c11] => locks::destroy, Mutex;
    mtx_lock [c11] => locks::acquire, Mutex, Real::mtx_trylock, Deadline::None;
    mtx_timedlock [c11] => locks::acquire, Mutex, Real::mtx_trylock, Deadline::Second;
    mtx_trylock [c11] => locks::try_acquire, Mutex;
    mtx_unlock [c11] => locks::release, Mutex;

    pthread_rwlock_init => locks::init, Writer;
    pthread_rwlock_destroy => locks::destroy, Writer;
    pthread_rwlock_rdlock => locks::acquire, Reader, Real::pthread_rwlock_tryrdlock, Deadline::None;
    pthread_rwlock_timedrdlock => locks::acquire, Reader, Real::pthread_rwlock_tryrdlock, Deadline::Second;
    pthread_rwlock_clockrdlock [clock] => locks::acquire, Reader, Real::pthread_rwlock_tryrdlock, Deadline::Third;
    pthread_rwlock_tryrdlock => locks::try_acquire, Reader;
    pthread_rwlock_wrlock => locks::acquire, Writer, Real::pthread_rwlock_trywrlock, Deadline::None;
    pthread_rwlock_timedwrlock => locks::acquire, Writer, Real::pthread_rwlock_trywrlock, Deadline::Second;
    pthread_rwlock_clockwrlock [clock] => locks::acquire, Writer, Real::pthread_rwlock_trywrlock, Deadline::Third;
    pthread_rwlock_trywrlock => locks::try_acquire, Writer;
    pthread_rwlock_unlock => locks::release, Writer;

    pthread_spin_init => locks::init, Spinlock;
    pthread_spin_destroy => locks::destroy, Spinlock;
    pthread_spin_lock => locks::acquire, Spinlock, Real::pthread_spin_trylock, Deadline::None;
    pthread_spin_trylock => locks::try_acquire, Spinlock;
    pthread_spin_unlock => locks::release, Spinlock;

    sem_init => locks::init, Semaphore;
    sem_destroy => locks::destroy, Semaphore;
    sem_wait => locks::acquire, Semaphore, Real::sem_trywait, Deadline::None;
    sem_timedwait => locks::acquire, Semaphore, Real::sem_trywait, Deadline::Second;
    sem_clockwait [clock] => locks::acquire, Semaphore, Real::sem_trywait, Deadline::Third;
    sem_trywait => locks::try_acquire, Semaphore;
    sem_post => locks::release, Semaphore;

    pthread_barrier_init => locks::init, Barrier;
    pthread_barrier_destroy => locks::destroy, Barrier;
    pthread_barrier_wait => locks::pass_barrier;

    pthread_cond_init [new] => locks::init, Condition;
    pthread_cond_destroy [new] => locks::destroy, Condition;
    pthread_cond_signal [new] => conditions::signal, 0;
    pthread_cond_broadcast [new] => conditions::signal, flag::ALL;
    old_cond_init [old pthread_cond_init] => locks::init, Condition;
    old_cond_destroy [old pthread_cond_destroy] => locks::destroy, Condition;
    old_cond_signal [old pthread_cond_signal] => conditions::signal, 0;
    old_cond_broadcast [old pthread_cond_broadcast] => conditions::signal, flag::ALL;
    cnd_init [c11] => locks::init, Condition;
    cnd_destroy [c11] => locks::destroy, Condition;
    cnd_signal [c11] => conditions::signal, 0;
    cnd_broadcast [c11] => conditions::signal, flag::ALL;
}

#[cfg(target_arch = "arm")]
with_call_sites! {
    __pthread_mutex_timedlock64 [time64] => locks::acquire, Mutex, Real::pthread_mutex_trylock, Deadline::Second64;
    __pthread_mutex_clocklock64 [time64] => locks::acquire, Mutex, Real::pthread_mutex_trylock, Deadline::Third64;
    __mtx_timedlock64 [time64] => locks::acquire, Mutex, Real::mtx_trylock, Deadline::Second64;
    __pthread_rwlock_timedrdlock64 [time64] => locks::acquire, Reader, Real::pthread_rwlock_tryrdlock, Deadline::Second64;
    __pthread_rwlock_clockrdlock64 [time64] => locks::acquire, Reader, Real::pthread_rwlock_tryrdlock, Deadline::Third64;
    __pthread_rwlock_timedwrlock64 [time64] => locks::acquire, Writer, Real::pthread_rwlock_trywrlock, Deadline::Second64;
    __pthread_rwlock_clockwrlock64 [time64] => locks::acquire, Writer, Real::pthread_rwlock_trywrlock, Deadline::Third64;
    __sem_timedwait64 [time64] => locks::acquire, Semaphore, Real::sem_trywait, Deadline::Second64;
    __sem_clockwait64 [time64] => locks::acquire, Semaphore, Real::sem_trywait, Deadline::Third64;
}

macro_rules! condition_waits {
    ($($name:ident [$($versions:tt)+])+) => {$(
        #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only it has old versions"))]
        extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> i32 {
            conditions::wait(Real::$name, [a, b, c, d])
        }
        export!($name [$($versions)+]);
    )+};
}

condition_waits! {
    pthread_cond_wait [new] pthread_cond_timedwait [new] pthread_cond_clockwait [clock]
    old_cond_wait [old pthread_cond_wait] old_cond_timedwait [old pthread_cond_timedwait]
    cnd_wait [c11] cnd_timedwait [c11]
}

#[cfg(target_arch = "arm")]
condition_waits! {
    __pthread_cond_timedwait64 [time64] __pthread_cond_clockwait64 [time64] __cnd_timedwait64 [time64]
}

macro_rules! sleeps {
    ($($name:ident)+; $($time64:ident)+) => {
        super::real::functions! { Sleeping: $($name)+; $($time64)+ }
        sleeps!(@interposer $($name)+);
        #[cfg(target_arch = "arm")]
        sleeps!(@interposer $($time64)+);
    };
    (@interposer $($name:ident)+) => {$(
        extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            sleeps::call(Sleeping::$name.address(), [a, b, c, d, e, f])
        }
        export!($name);
    )+};
}

include!("sleeping.in");
