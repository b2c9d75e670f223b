//! Without a site, every tracepoint is dead code.

use crate::signature::{Enumerator, HasText, Names};
use crate::site::{Site, Value};
use crate::tracepoint::Fields;

#[inline(always)]
pub fn site<Signature: HasText>() -> Option<&'static Site> {
    None
}

#[inline(always)]
pub fn pass_usdt_probe<N: Names, F: Fields>(_: *const Value) {}

#[inline(always)]
pub fn declare_enumerator<E: Enumerator>() {}
