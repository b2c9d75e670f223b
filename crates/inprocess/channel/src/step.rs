//! The step from one frame of a stack to its caller's, for the common rows of an unwind table. The
//! recorder's unwinder and the agent both walk with it.

/// The only registers that a [`Step`] follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// The program counter.
    pub pc: u64,
    /// The stack pointer.
    pub sp: u64,
    /// The frame pointer, if it is known.
    pub fp: Option<u64>,
}

/// A common row in compact form. Small fields keep the caches of them small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The CFA's offset from its base register, in units of four bytes.
    pub cfa_offset: u16,
    /// The offset in bytes from the CFA to the return address.
    pub return_offset: i16,
    /// The offset in bytes from the CFA to the saved frame pointer, or 0 if the register is
    /// untouched.
    pub fp_offset: i16,
    /// Whether the CFA's base register is the frame pointer, and not the stack pointer.
    pub cfa_from_fp: bool,
}

/// The addresses in one frame from which its caller's registers come.
#[derive(Clone, Copy)]
pub struct Slots {
    /// The canonical frame address, which is the caller's stack pointer.
    pub cfa: u64,
    /// Where the return address is.
    pub return_address: u64,
    /// Where the frame pointer is, unless its register is untouched.
    pub fp: Option<u64>,
}

impl Step {
    /// Returns where the callee's frame keeps its caller's registers.
    #[inline(always)]
    pub fn slots(self, callee: Cursor) -> Option<Slots> {
        let base = if self.cfa_from_fp { callee.fp? } else { callee.sp };
        let cfa = base.wrapping_add(4 * u64::from(self.cfa_offset));
        let fp = cfa.wrapping_add_signed(self.fp_offset.into());
        (cfa > callee.sp).then_some(Slots {
            cfa,
            return_address: cfa.wrapping_add_signed(self.return_offset.into()),
            fp: (self.fp_offset != 0 && fp >= callee.sp).then_some(fp),
        })
    }

    /// Steps to the caller, or returns `None` on anything unusual. `read` gives a word of memory.
    #[inline(always)]
    pub fn apply(self, callee: Cursor, read: impl Fn(u64) -> Option<u64>) -> Option<Cursor> {
        let slots = self.slots(callee)?;
        let pc = read(slots.return_address).filter(|&pc| pc != 0)?;
        let fp = match slots.fp {
            Some(slot) => Some(read(slot)?),
            None => callee.fp,
        };
        Some(Cursor { pc, sp: slots.cfa, fp })
    }

    /// Returns it as a word, which is never 0.
    pub fn encode(self) -> u64 {
        u64::from(self.cfa_offset)
            | u64::from(self.return_offset.cast_unsigned()) << 16
            | u64::from(self.fp_offset.cast_unsigned()) << 32
            | u64::from(self.cfa_from_fp) << 48
            | 1 << 49
    }

    /// Returns `None` for 0.
    #[inline]
    pub fn decode(word: u64) -> Option<Self> {
        (word != 0).then_some(Self {
            cfa_offset: word as u16,
            return_offset: (word >> 16) as i16,
            fp_offset: (word >> 32) as i16,
            cfa_from_fp: word >> 48 & 1 != 0,
        })
    }
}
