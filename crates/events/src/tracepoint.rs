//! One use of a macro: its site, and its values laid out for the agent.

use crate::field::{Field, Scratch};
use crate::signature::{HasText, Names, Text, TypeList, Types};
use crate::site::{Site, Value};
use crate::{Span, target};
use std::hint;
use std::marker::PhantomData;

/// A list of borrowed fields, as in `(&a, (&b, ()))`.
pub trait Fields {
    const TYPES: Types;
    /// A bit for each field that is signed, with the first field lowest.
    const SIGNED: u64;
    /// A bit for each field that has a length.
    const WITH_LENGTH: u64;
    /// A type that is laid out as an array with a `Value` for each field.
    type Values;
    type Scratch: Default;

    fn values(&self, scratch: &mut Self::Scratch) -> Self::Values;
}

#[repr(C)]
pub struct Values<Rest>(Value, Rest);

impl Fields for () {
    const TYPES: Types = None;
    const SIGNED: u64 = 0;
    const WITH_LENGTH: u64 = 0;
    type Values = ();
    type Scratch = ();

    #[inline(always)]
    fn values(&self, _: &mut ()) {}
}

impl<First: Field + ?Sized, Rest: Fields> Fields for (&First, Rest) {
    const TYPES: Types = Some(&TypeList(First::TYPE, Rest::TYPES));
    const SIGNED: u64 = First::TYPE.is_signed as u64 | Rest::SIGNED << 1;
    const WITH_LENGTH: u64 = First::TYPE.has_length as u64 | Rest::WITH_LENGTH << 1;
    type Values = Values<Rest::Values>;
    type Scratch = (Scratch, Rest::Scratch);

    #[inline(always)]
    fn values(&self, scratch: &mut Self::Scratch) -> Self::Values {
        Values(self.0.value(&mut scratch.0), self.1.values(&mut scratch.1))
    }
}

/// A tracepoint with the names `N` and the types of fields `F`.
pub struct Tracepoint<N, F> {
    /// It is `None` on targets where tracepoints compile to nothing.
    site: Option<&'static Site>,
    types: PhantomData<fn(N, F)>,
}

impl<N: Names, F: Fields> HasText for Tracepoint<N, F> {
    const TEXT: &'static Text = &Text::signature::<N>(F::TYPES);
}

impl<N: Names, F: Fields> Tracepoint<N, F> {
    /// Takes the address of the site, which is defined where it is first used in a module.
    #[inline(always)]
    pub fn find() -> Self {
        Self { site: target::site::<Self>(), types: PhantomData }
    }

    /// Returns whether a recorder or a USDT tool wants the tracepoint.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        if self.site.is_some_and(Site::is_on) {
            hint::cold_path();
            return true;
        }
        false
    }

    /// Emits an event.
    #[inline(always)]
    pub fn event(self, fields: F) {
        self.emit(fields);
    }

    /// Begins a span.
    #[inline(always)]
    pub fn span(self, fields: F) -> Span {
        match self.emit(fields) {
            // SAFETY: the token is fresh from this site.
            Some((site, token)) => unsafe { Span::entered(site, token) },
            None => Span::none(),
        }
    }

    #[inline(always)]
    fn emit(self, fields: F) -> Option<(&'static Site, u64)> {
        let site = self.site?;
        let mut scratch = F::Scratch::default();
        let values = fields.values(&mut scratch);
        let values = (&raw const values).cast();
        target::pass_usdt_probe::<N, F>(values);
        // SAFETY: the site's signature and the values both come from `F`.
        Some((site, unsafe { site.emit(values) }))
    }
}
