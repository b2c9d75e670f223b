//! The real functions of libc's behind the interposers.

use crate::{loader, start};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// Defines an enum of functions. A name that ends with `@` is that of an old version. Those after
/// the semicolon are what a 32-bit program calls if it is built with `_TIME_BITS=64`.
macro_rules! functions {
    ($set:ident: $($name:ident $(= $symbol:literal)?)+; $($time64:ident)+) => {
        #[derive(Clone, Copy)]
        #[expect(non_camel_case_types, reason = "they are libc's names")]
        pub enum $set {
            $($name,)+
            $(#[cfg(target_arch = "arm")] $time64,)+
        }

        const NAMES: &[&str] = &[
            $([$($symbol,)? stringify!($name)][0],)+
            $(#[cfg(target_arch = "arm")] stringify!($time64),)+
        ];
        pub static FUNCTIONS: $crate::waits::real::Table<{ NAMES.len() }> = $crate::waits::real::Table::new(NAMES);

        impl $set {
            #[inline(always)]
            pub fn address(self) -> usize {
                FUNCTIONS.address(self as usize)
            }
        }
    };
}
pub(super) use functions;

functions! {
Real:
pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock
pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_unlock
pthread_rwlock_init pthread_rwlock_destroy pthread_rwlock_unlock
pthread_rwlock_rdlock pthread_rwlock_tryrdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock
pthread_rwlock_wrlock pthread_rwlock_trywrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock
pthread_spin_init pthread_spin_destroy pthread_spin_lock pthread_spin_trylock pthread_spin_unlock
pthread_barrier_init pthread_barrier_destroy pthread_barrier_wait
pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_timedwait
pthread_cond_clockwait pthread_cond_signal pthread_cond_broadcast
old_cond_init = "pthread_cond_init@" old_cond_destroy = "pthread_cond_destroy@"
old_cond_wait = "pthread_cond_wait@" old_cond_timedwait = "pthread_cond_timedwait@"
old_cond_signal = "pthread_cond_signal@" old_cond_broadcast = "pthread_cond_broadcast@"
sem_init sem_destroy sem_wait sem_trywait sem_timedwait sem_clockwait sem_post
mtx_init mtx_destroy mtx_lock mtx_trylock mtx_timedlock mtx_unlock
cnd_init cnd_destroy cnd_wait cnd_timedwait cnd_signal cnd_broadcast
pthread_testcancel __errno_location syscall;
__pthread_mutex_timedlock64 __pthread_mutex_clocklock64 __mtx_timedlock64
__pthread_rwlock_timedrdlock64 __pthread_rwlock_clockrdlock64
__pthread_rwlock_timedwrlock64 __pthread_rwlock_clockwrlock64 __sem_timedwait64 __sem_clockwait64
__pthread_cond_timedwait64 __pthread_cond_clockwait64 __cnd_timedwait64
}

pub struct Table<const N: usize> {
    names: &'static [&'static str],
    addresses: [AtomicUsize; N],
}

/// Replaces a real function that is not there. Before glibc 2.34, a program without libpthread may
/// call these through weak references. It has one thread, and libc's own stubs do nothing either.
extern "C" fn missing() -> usize {
    0
}

pub fn find() {
    FUNCTIONS.fill();
    super::exports::FUNCTIONS.fill();
}

impl<const N: usize> Table<N> {
    pub const fn new(names: &'static [&'static str]) -> Self {
        Self { names, addresses: [const { AtomicUsize::new(0) }; N] }
    }

    #[cfg(attached)]
    pub fn has(&self, name: &[u8]) -> bool {
        self.names.iter().any(|it| it.as_bytes() == name)
    }

    fn fill(&self) {
        for (name, address) in self.names.iter().zip(&self.addresses) {
            let found = loader::next_function(name.as_bytes());
            address.store(found.unwrap_or(missing as *const () as usize), Relaxed);
        }
    }

    #[inline(always)]
    pub fn address(&self, index: usize) -> usize {
        match self.addresses[index % N].load(Relaxed) {
            0 => self.address_before_start(index),
            address => address,
        }
    }

    #[cold]
    #[inline(never)]
    fn address_before_start(&self, index: usize) -> usize {
        start::ensure_started();
        self.addresses[index % N].load(Relaxed)
    }
}

impl Real {
    #[inline(always)]
    pub fn call<const N: usize>(self, arguments: [usize; N]) -> i32 {
        call_at(self.address(), arguments) as i32
    }
}

/// Calls the function at an address. A function ignores the arguments that it does not take.
#[inline(always)]
pub fn call_at<const N: usize>(address: usize, arguments: [usize; N]) -> usize {
    use core::mem::transmute;
    type W = usize;
    // SAFETY: these are the program's own arguments for that function, or for its twin.
    unsafe {
        match *arguments.as_slice() {
            [a] => transmute::<W, extern "C" fn(W) -> W>(address)(a),
            [a, b, c] => transmute::<W, extern "C" fn(W, W, W) -> W>(address)(a, b, c),
            [a, b, c, d] => transmute::<W, extern "C" fn(W, W, W, W) -> W>(address)(a, b, c, d),
            [a, b, c, d, e, f] => {
                transmute::<W, extern "C" fn(W, W, W, W, W, W) -> W>(address)(a, b, c, d, e, f)
            }
            [a, b, c, d, e, f, g] => {
                transmute::<W, unsafe extern "C" fn(W, ...) -> W>(address)(a, b, c, d, e, f, g)
            }
            _ => crate::arch::trap(),
        }
    }
}

pub fn errno() -> &'static core::cell::Cell<i32> {
    // SAFETY: libc gives the address of this thread's.
    unsafe { &*(call_at(Real::__errno_location.address(), [0]) as *const _) }
}
