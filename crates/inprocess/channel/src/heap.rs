//! The hooks of allocators: what each function does, and the messages about its blocks.
//!
//! A message's id is a [`Step`]. Its body is an address and a size, and then a stack if the step has
//! one. A block is reported as freed before the allocator gets it back, and as allocated after the
//! allocator has given it out. So the messages about one address are in order, whatever their threads.

/// What a hooked function does with its arguments, which are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// It gives out a block.
    Allocate {
        /// The argument with the block's size, or with that of an element.
        size: u8,
        /// The argument with the number of elements.
        count: Option<u8>,
        /// The argument with the block that it replaces.
        old: Option<u8>,
        /// The argument that points to where the block's address goes. The result is then 0 for success.
        place: Option<u8>,
    },
    /// It returns a string in a new block of that size.
    Duplicate,
    /// It takes back the block in its first argument.
    Free,
    /// It is `mmap`.
    Map,
    /// It is `mremap`.
    Remap,
    /// It is `munmap`.
    Unmap,
}

impl Operation {
    /// What `malloc` and `operator new` do. This and [`Self::Free`] have fast paths.
    pub const MALLOC: Self = Self::Allocate { size: 0, count: None, old: None, place: None };

    /// Returns the number that a stub's label has for it.
    pub const fn encode(self) -> u32 {
        const fn optional(argument: Option<u8>) -> u32 {
            if let Some(index) = argument { index as u32 + 1 } else { 0 }
        }
        match self {
            Self::Allocate { size, count, old, place } => {
                (size as u32) << 3
                    | optional(count) << 6
                    | optional(old) << 9
                    | optional(place) << 12
            }
            Self::Duplicate => 1,
            Self::Free => 2,
            Self::Map => 3,
            Self::Remap => 4,
            Self::Unmap => 5,
        }
    }

    /// The inverse of [`Self::encode`].
    #[inline(always)]
    pub fn decode(number: u32) -> Self {
        let field = |shift: u32| (number >> shift & 7) as u8;
        let optional = |shift| field(shift).checked_sub(1);
        match field(0) {
            0 => Self::Allocate {
                size: field(3),
                count: optional(6),
                old: optional(9),
                place: optional(12),
            },
            1 => Self::Duplicate,
            2 => Self::Free,
            3 => Self::Map,
            4 => Self::Remap,
            _ => Self::Unmap,
        }
    }
}

/// What has happened, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A block has been allocated.
    Allocated,
    /// A block is about to be freed. Its size is not known.
    Freeing,
    /// A block is about to be replaced, which may fail.
    Reallocating,
    /// The thread's last `Reallocating` or `Remapping` has failed, so that memory stays.
    Kept,
    /// Private, anonymous memory has been mapped.
    Mapped,
    /// A range is about to be unmapped or replaced.
    Unmapping,
    /// A range is about to be moved or resized, which may fail.
    Remapping,
    /// That range is here now.
    Remapped,
}

impl Step {
    /// Returns `None` for an id that no step has.
    #[inline(always)]
    pub fn from_id(id: u16) -> Option<Self> {
        use Step::*;
        let all = [Allocated, Freeing, Reallocating, Kept, Mapped, Unmapping, Remapping, Remapped];
        all.get(usize::from(id)).copied()
    }

    /// Whether its message ends with a stack.
    #[inline(always)]
    pub fn has_stack(self) -> bool {
        matches!(self, Self::Allocated | Self::Mapped | Self::Remapped)
    }
}

/// Turns a random word into the bytes up to and including the next one that is sampled. They are
/// exponentially distributed, with a mean of `interval`.
///
/// It uses no floats, which would change the traced program's flags for those.
pub fn sampling_gap(random: u64, interval: u64) -> u64 {
    const FRACTION_BITS: u32 = 32;
    const LN_2: u128 = 0xb172_17f8;
    let random = random.max(1);
    // This is between 1 and 2. Each squaring gives one more bit of its logarithm.
    let mut mantissa = (random << random.leading_zeros()) >> FRACTION_BITS;
    let mut fraction = 0;
    for _ in 0..FRACTION_BITS {
        let square = mantissa * mantissa;
        let bit = square >> 63;
        fraction = fraction << 1 | bit;
        mantissa = square >> (31 + bit);
    }
    let minus_log2 = (u64::from(random.leading_zeros() + 1) << FRACTION_BITS) - fraction;
    let minus_ln = (u128::from(minus_log2) * LN_2) >> FRACTION_BITS;
    let gap = (minus_ln * u128::from(interval)) >> FRACTION_BITS;
    u64::try_from(gap + 1).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_and_steps_survive_their_numbers() {
        use Operation::*;
        let widest = Allocate { size: 5, count: Some(0), old: Some(5), place: Some(2) };
        for operation in [Operation::MALLOC, widest, Duplicate, Free, Map, Remap, Unmap] {
            assert_eq!(Operation::decode(operation.encode()), operation);
        }
        assert!((0..8).all(|id| Step::from_id(id).is_some_and(|step| step as u16 == id)));
        assert_eq!(Step::from_id(8), None);
    }

    #[test]
    fn a_gap_is_the_interval_times_the_logarithm_of_the_random_fraction() {
        let interval = 1 << 19;
        let spread =
            (1..1000_u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (index % 50));
        for random in spread.chain([1, u64::MAX]) {
            let expected = -(random as f64 / 2_f64.powi(64)).ln() * interval as f64;
            let gap = sampling_gap(random, interval) as f64;
            assert!((-0.01..1.01).contains(&(gap - expected)), "{random}: {gap} for {expected}");
        }
    }
}
