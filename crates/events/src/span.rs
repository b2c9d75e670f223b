//! The guard that ends a span.

use crate::site::Site;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::{fmt, hint, thread};

/// Ends its span when dropped, marking it as unwound if a panic is the cause.
///
/// A span is a stretch of one thread's time, so this is not `Send`. Do not hold it across an
/// `.await`; for futures, use the `tracing` layer.
#[must_use = "the span ends when this is dropped; bind it with `let _span = ...`"]
pub struct Span {
    entered: Option<Entered>,
    on_one_thread: PhantomData<*const ()>,
}

struct Entered {
    site: &'static Site,
    token: NonZeroU64,
    /// Whether the span began during unwinding, as in a destructor. That panic did not end it.
    was_panicking: bool,
}

impl Span {
    /// A span that records nothing.
    #[inline(always)]
    pub const fn none() -> Self {
        Self { entered: None, on_one_thread: PhantomData }
    }

    /// # Safety
    /// `token` came from this site's `emit`, and is used once.
    #[inline(always)]
    pub(crate) unsafe fn entered(site: &'static Site, token: u64) -> Self {
        let enter = |token| Entered { site, token, was_panicking: thread::panicking() };
        Self { entered: NonZeroU64::new(token).map(enter), on_one_thread: PhantomData }
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(Entered { site, token, was_panicking }) = self.entered {
            hint::cold_path();
            // SAFETY: `entered` was promised so, and a span is dropped once.
            unsafe { site.leave(token.get(), thread::panicking() && !was_panicking) }
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("is_recorded", &self.entered.is_some()).finish()
    }
}
