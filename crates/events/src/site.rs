//! What a program and the agent share: version 1 of the tracepoint ABI.

use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicU16, AtomicU32, AtomicU64, fence};

type Emit = unsafe extern "C" fn(&Site, *const Value) -> u64;
type Leave = unsafe extern "C" fn(&Site, u64, i32);

pub const MAX_FIELDS: usize = 32;

/// One field's value, as the agent receives it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Value {
    /// A scalar's bits, or the address of a text or an array.
    bits: u64,
    /// How many elements there are at that address. It is not set for a scalar.
    length: MaybeUninit<u64>,
}

impl Value {
    pub(crate) const NULL: Self = Self { bits: 0, length: MaybeUninit::new(0) };

    /// Makes the value of a number, a pointer or an enum.
    #[inline(always)]
    pub fn scalar(bits: u64) -> Self {
        Self { bits, length: MaybeUninit::uninit() }
    }

    #[inline(always)]
    pub(crate) fn slice<T>(items: &[T]) -> Self {
        let bits = items.as_ptr().expose_provenance() as u64;
        Self { bits, length: MaybeUninit::new(items.len() as u64) }
    }
}

/// The state of one tracepoint in one module. Only the agent and USDT tools write to it.
#[derive(Default)]
#[repr(C, align(8))]
pub struct Site {
    /// The distance in bytes from `semaphore` to the word that says whether the tracepoint is on.
    shift: AtomicIsize,
    /// The counter that USDT tools raise. It is the switch while `shift` is 0.
    semaphore: AtomicU16,
    reserved: AtomicU16,
    id: AtomicU32,
    /// The agent's function for a hit, or null without an agent.
    emit: AtomicPtr<()>,
    /// The agent's function for the end of a span.
    leave: AtomicPtr<()>,
    /// Words for the agent's own use.
    agent: [AtomicU64; 2],
}

impl Site {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        let semaphore = self.semaphore.as_ptr().expose_provenance();
        let address = semaphore.wrapping_add_signed(self.shift.load(Relaxed));
        // SAFETY: `shift` is zero, or the agent has pointed it at a switch that stays mapped.
        unsafe { &*ptr::with_exposed_provenance::<AtomicU16>(address) }.load(Relaxed) != 0
    }

    #[cfg(feature = "tracing")]
    pub fn has_agent(&self) -> bool {
        !self.emit.load(Relaxed).is_null()
    }

    /// Orders the agent's loads after both the switch and `emit`.
    #[inline(always)]
    fn acquire_emit(&self) -> *mut () {
        if cfg!(not(target_arch = "x86_64")) {
            let emit = self.emit.load(Relaxed);
            fence(Acquire);
            // A null may have been read ahead of the switch, so it is read again.
            if !emit.is_null() {
                return emit;
            }
        }
        self.emit.load(Acquire)
    }

    /// Passes a hit to the agent. Returns the token that ends a span, or 0 if there is none to end.
    ///
    /// # Safety
    /// `values` is as the site's signature describes it.
    #[inline(always)]
    pub unsafe fn emit(&self, values: *const Value) -> u64 {
        // SAFETY: the agent stores only such a function there.
        let emit = unsafe { mem::transmute::<*mut (), Option<Emit>>(self.acquire_emit()) };
        // A closure here would be a frame on every event's stack in a debug build.
        let Some(emit) = emit else { return 0 };
        // SAFETY: the caller guarantees the values.
        unsafe { emit(self, values) }
    }

    /// # Safety
    /// `token` came from this site's `emit`, and is used once.
    #[inline(always)]
    pub unsafe fn leave(&self, token: u64, is_unwound: bool) {
        // SAFETY: the agent stores only such a function there.
        let leave = unsafe { mem::transmute::<*mut (), Option<Leave>>(self.leave.load(Relaxed)) };
        if let Some(leave) = leave {
            // SAFETY: the caller guarantees the token.
            unsafe { leave(self, token, is_unwound.into()) }
        }
    }
}
