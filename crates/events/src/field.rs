//! The types that a field may have.

use crate::signature::Text;
use crate::site::Value;
use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

/// A value that a tracepoint can carry.
///
/// | Type | Recorded as |
/// |---|---|
/// | integers up to 64 bits, floats, `bool` | itself |
/// | `i128`, `u128` | 16 bytes, in the machine's order |
/// | [`Hex`] | an integer, shown in hexadecimal |
/// | raw pointers, `NonNull` | an address |
/// | `char`, `str`, `CStr`, `OsStr`, `Path`, and their owned forms | text |
/// | slices, arrays and `Vec`s of `u8` | bytes |
/// | those of any other [`Element`] | an array |
/// | `Option` of text, bytes or an array | that, or null |
/// | references, `Box`, `Rc`, `Arc`, `Cow` | what they point to |
/// | enums given to [`enum_field!`](crate::enum_field) | a number with a name |
///
/// # Safety
/// The agent reads memory as an implementation describes it. Its items are private to this crate,
/// so implement it only with `enum_field!`.
#[diagnostic::on_unimplemented(
    message = "a tracepoint cannot carry `{Self}`",
    note = "pass its parts, format it with `format!`, or declare an enum with `enum_field!`"
)]
pub unsafe trait Field {
    #[doc(hidden)]
    const TYPE: Type;
    #[doc(hidden)]
    fn value(&self, scratch: &mut Scratch) -> Value;
}

/// A [`Field`] that can be null, so that an `Option` of it is a field too.
pub trait Nullable: Field {}

/// A number of which a slice is a [`Field`].
///
/// # Safety
/// As for `Field`. Do not implement it.
pub unsafe trait Element {
    #[doc(hidden)]
    const SLICE_TYPE: Type;
}

/// An integer that is shown in hexadecimal, as in `event!(net::packet, flags = Hex(flags))`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Hex<T>(pub T);

/// Room for a value that has to be converted, which lasts as long as the event.
pub type Scratch = [u8; 4];

/// How a field's type is written in a signature, and passed to USDT tools.
#[derive(Clone, Copy)]
pub struct Type {
    /// The type's name in a signature, such as `u32`.
    pub(crate) token: &'static str,
    /// For an enum, a hash of its variants, which tells it from other enums. `None` for other
    /// types.
    pub(crate) key: Option<u64>,
    pub(crate) is_signed: bool,
    /// Whether the value is an address and a count of elements.
    pub(crate) has_length: bool,
}

impl Type {
    const fn scalar(token: &'static str) -> Self {
        Self { token, key: None, is_signed: token.as_bytes()[0] == b'i', has_length: false }
    }

    const fn sized(token: &'static str) -> Self {
        Self { token, key: None, is_signed: false, has_length: true }
    }

    /// Describes an enum, given the name and the value of each variant.
    pub const fn enumeration(mut variants: &[(&str, i64)]) -> Self {
        let mut key = 0;
        while let [(label, value), rest @ ..] = variants {
            key = Text::new().hex(key).name(label).hex(*value as u64).hash() as u64;
            variants = rest;
        }
        Self { token: "enum_", key: Some(key), is_signed: true, has_length: false }
    }
}

macro_rules! field {
    ([$($generics:tt)*] $type:ty, $described:expr, |$this:ident, $scratch:pat_param| $value:expr) => {
        // SAFETY: each use pairs a type with a value of that type, which borrows only from the
        // field and the scratch.
        unsafe impl<$($generics)*> Field for $type {
            const TYPE: Type = $described;

            #[inline(always)]
            fn value(&self, $scratch: &mut Scratch) -> Value {
                let $this = self;
                $value
            }
        }
    };
}

macro_rules! number {
    ($type:ty, $token:expr, $slice:expr, |$this:ident| $bits:expr) => {
        field!([] $type, Type::scalar($token), |$this, _| Value::scalar($bits));
        // SAFETY: the token names this type's width.
        unsafe impl Element for $type {
            const SLICE_TYPE: Type = Type::sized($slice);
        }
    };
}

macro_rules! integers {
    ($bits:literal: $signed:ty, $unsigned:ty) => {
        integers!($bits: $signed, $unsigned, concat!("u", $bits, "s"));
    };
    ($bits:literal: $signed:ty, $unsigned:ty, $slice:expr) => {
        number!($signed, concat!("i", $bits), concat!("i", $bits, "s"), |n| *n as u64);
        number!($unsigned, concat!("u", $bits), $slice, |n| *n as u64);
        number!(Hex<$signed>, concat!("x", $bits), concat!("x", $bits, "s"), |n| {
            n.0.cast_unsigned() as u64
        });
        number!(Hex<$unsigned>, concat!("x", $bits), concat!("x", $bits, "s"), |n| n.0 as u64);
    };
}

integers!(8: i8, u8, "bytes");
integers!(16: i16, u16);
integers!(32: i32, u32);
integers!(64: i64, u64);
#[cfg(target_pointer_width = "64")]
integers!(64: isize, usize);
#[cfg(target_pointer_width = "32")]
integers!(32: isize, usize);
number!(f32, "f32", "f32s", |n| n.to_bits().into());
number!(f64, "f64", "f64s", |n| n.to_bits());
number!(bool, "bool", "bools", |n| (*n).into());

#[inline(always)]
fn bytes_of<T>(integer: &T) -> Value {
    // SAFETY: it is given only integers, all of whose bytes are initialised.
    Value::slice(unsafe {
        std::slice::from_raw_parts((&raw const *integer).cast::<u8>(), size_of::<T>())
    })
}

field!([] i128, Type::sized("bytes"), |n, _| bytes_of(n));
field!([] u128, Type::sized("bytes"), |n, _| bytes_of(n));
field!([] char, Type::sized("text"), |c, room| Value::slice(c.encode_utf8(room).as_bytes()));
field!([T: ?Sized] *const T, Type::scalar("ptr"), |p, _| Value::scalar(p.addr() as u64));
field!([T: ?Sized] *mut T, Type::scalar("ptr"), |p, _| Value::scalar(p.addr() as u64));
field!([T: ?Sized] NonNull<T>, Type::scalar("ptr"), |p, _| Value::scalar(p.addr().get() as u64));

macro_rules! nullable {
    ($([$($generics:tt)*] $type:ty, $described:expr, |$this:ident| $items:expr;)*) => {$(
        field!([$($generics)*] $type, $described, |$this, _| Value::slice($items));
        impl<$($generics)*> Nullable for $type {}
    )*};
}

nullable! {
    [] str, Type::sized("text"), |text| text.as_bytes();
    [] String, Type::sized("text"), |text| text.as_bytes();
    [] CStr, Type::scalar("str"), |text| text.to_bytes_with_nul();
    [] CString, Type::scalar("str"), |text| text.as_bytes_with_nul();
    [] OsStr, Type::sized("text"), |text| text.as_encoded_bytes();
    [] OsString, Type::sized("text"), |text| text.as_encoded_bytes();
    [] Path, Type::sized("text"), |path| path.as_os_str().as_encoded_bytes();
    [] PathBuf, Type::sized("text"), |path| path.as_os_str().as_encoded_bytes();
    [T: Element] [T], T::SLICE_TYPE, |items| items;
    [T: Element, const N: usize] [T; N], T::SLICE_TYPE, |items| items;
    [T: Element] Vec<T>, T::SLICE_TYPE, |items| items;
}

field!([T: Nullable] Option<T>, T::TYPE, |option, scratch| match option {
    Some(inner) => inner.value(scratch),
    None => Value::NULL,
});

macro_rules! pointers {
    ($($type:ty $(: $bound:ident)?),*) => {$(
        field!([T: Field $(+ $bound)? + ?Sized] $type, T::TYPE, |p, scratch| T::value(p, scratch));
        impl<T: Nullable $(+ $bound)? + ?Sized> Nullable for $type {}
    )*};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T>: ToOwned);
