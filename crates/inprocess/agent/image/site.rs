//! A site in the program, as `docs/reference/tracepoints.md` lays it out.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicIsize, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};
use tracewright_channel::message::MAX_FIELDS;

/// One field's value, as the program passes it.
#[repr(C)]
pub struct RawValue {
    /// A scalar's bits, or the address of a text or an array.
    pub bits: u64,
    /// How many elements there are. It is set only for [`Storage::Counted`].
    pub length: core::mem::MaybeUninit<u64>,
}

/// The state of one tracepoint in one module.
#[derive(Default)]
#[repr(C)]
pub struct Site {
    /// The distance in bytes from `semaphore` to the word that says whether the tracepoint is on.
    pub shift: AtomicIsize,
    pub semaphore: AtomicU16,
    reserved: u16,
    /// Its id in the catalog in the low 16 bits, with a flag above them once it has one.
    pub id: AtomicU32,
    pub emit: AtomicUsize,
    pub leave: AtomicUsize,
    /// A [`Shape`] or, for the site that defines others, the address of its module's name.
    pub agent: [AtomicU64; 2],
}

/// How a field's value is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Scalar,
    /// The address of a C string.
    ZeroEnded,
    /// The address of `length` elements, each of 2 to this power bytes.
    Counted(u8),
}

/// How each field is passed: three bits for each, and their count in the top byte.
#[derive(Clone, Copy)]
pub struct Shape(u128);

impl Shape {
    const COUNT_SHIFT: u32 = 120;

    pub fn of_signature(signature: &[u8]) -> Self {
        let types = signature.split(|&byte| byte == b'.').skip(4).step_by(2).take(MAX_FIELDS);
        Self(types.enumerate().fold(0, |shape, (index, name)| {
            let code: u128 = match name.trim_ascii() {
                [b'e', b'n', b'u', b'm', ..] => 0,
                b"str" => 1,
                b"text" | b"bytes" | b"bools" | [_, b'8', b's'] => 2,
                [_, b'1', b'6', b's'] => 3,
                [_, b'3', b'2', b's'] => 4,
                [_, b'6', b'4', b's'] => 5,
                _ => 0,
            };
            shape + (1 << Self::COUNT_SHIFT) + (code << (3 * index))
        }))
    }

    #[inline]
    pub fn count(self) -> usize {
        ((self.0 >> Self::COUNT_SHIFT) as usize).min(MAX_FIELDS)
    }

    pub fn is_all_scalars(self) -> bool {
        self.0 << (128 - Self::COUNT_SHIFT) == 0
    }

    /// Returns how each field is passed, and goes on past the last.
    #[inline(always)]
    pub fn storages(self) -> impl Iterator<Item = Storage> {
        let codes = core::iter::successors(Some(self.0), |codes| Some(codes >> 3));
        codes.map(|codes| match codes as u8 & 7 {
            0 => Storage::Scalar,
            1 => Storage::ZeroEnded,
            code => Storage::Counted(code - 2),
        })
    }
}

impl Site {
    #[inline(always)]
    pub fn id(&self) -> u16 {
        self.id.load(Relaxed) as u16
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        Shape(
            u128::from(self.agent[1].load(Relaxed)) << 64 | u128::from(self.agent[0].load(Relaxed)),
        )
    }

    pub fn set_shape(&self, shape: Shape) {
        self.agent[0].store(shape.0 as u64, Relaxed);
        self.agent[1].store((shape.0 >> 64) as u64, Relaxed);
    }
}
