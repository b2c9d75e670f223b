//! The memory that a call's arguments point to, as recordings hold it.
//!
//! Each piece has a byte with its register, a byte with its [`PieceEnd`], its length in two bytes with
//! the lower first, and then its bytes.

/// How a piece of memory ends. The numbers are part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceEnd {
    /// All that was wanted is there.
    Whole = 0,
    /// The string is longer than what was kept.
    Cut = 1,
    /// It is no string, but says that a list of strings has no more.
    EndOfList = 2,
}

/// What one argument points to, or one string of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// Which of the six registers had its address.
    pub register: usize,
    /// Whether there was more.
    pub end: PieceEnd,
    /// At most 65,535 bytes. A string has no zero byte.
    pub bytes: &'a [u8],
}

/// The pieces of one call. An argument whose memory could not be read has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory<'a>(pub &'a [u8]);

impl Piece<'_> {
    /// Adds it to the bytes of a [`Memory`].
    pub fn append_to(self, memory: &mut Vec<u8>) {
        let [low, high] = (self.bytes.len() as u16).to_le_bytes();
        memory.extend([self.register as u8, self.end as u8, low, high]);
        memory.extend(self.bytes);
    }
}

impl<'a> Memory<'a> {
    /// The pieces, up to any that is damaged.
    pub fn pieces(self) -> impl Iterator<Item = Piece<'a>> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (&[register, end, low, high], after) = rest.split_first_chunk()?;
            let bytes;
            (bytes, rest) = after.split_at_checked(u16::from_le_bytes([low, high]).into())?;
            let end =
                *[PieceEnd::Whole, PieceEnd::Cut, PieceEnd::EndOfList].get(usize::from(end))?;
            Some(Piece { register: register.into(), end, bytes })
        })
    }

    /// The first piece that this register pointed to.
    pub fn at(self, register: usize) -> Option<Piece<'a>> {
        self.pieces().find(|piece| piece.register == register)
    }
}
