//! Which of the program's memory has to be copied, to show a call's arguments.

use crate::{Kind, Parameter, Signature};

/// How many strings of a command line are kept.
pub const MAX_STRINGS: usize = 32;
const MAX_STRING_BYTES: u16 = 250;
const MAX_PATH_BYTES: u16 = 4096;
const MAX_ADDRESS_BYTES: u16 = 128;
const MAX_POLLS: u16 = 8;

/// What says how many bytes there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// There are always as many as the limit.
    Fixed,
    /// The next register counts them.
    Next,
    /// The next register counts elements of eight bytes.
    NextInWords,
    /// The next register points to their count, in 32 bits.
    BehindNext,
    /// The result counts them.
    Result,
    /// They end at a zero byte.
    Text,
    /// They are up to [`MAX_STRINGS`] strings, whose addresses end at a null pointer.
    Strings,
}

/// Memory that an argument points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// Which of the six registers has the address.
    pub register: usize,
    /// How many bytes there are.
    pub length: Length,
    /// The most bytes to keep.
    pub limit: u16,
    /// Whether the call fills it in, so that it is read once that has succeeded.
    pub is_output: bool,
}

impl Signature {
    /// `buffer_bytes` is how much of the program's own data is wanted, which may be none.
    pub fn reads(&self, buffer_bytes: u16) -> impl Iterator<Item = Read> {
        self.parameters.iter().filter_map(move |&Parameter { kind, register, .. }| {
            let input = |length, limit| Read { register, length, limit, is_output: false };
            let output = |length, limit| Read { is_output: true, ..input(length, limit) };
            let read = match kind {
                Kind::Path | Kind::Text => input(Length::Text, MAX_PATH_BYTES),
                Kind::Strings => input(Length::Strings, MAX_STRING_BYTES),
                Kind::Input => input(Length::Next, buffer_bytes),
                Kind::Address => input(Length::Next, MAX_ADDRESS_BYTES),
                Kind::Polls => input(Length::NextInWords, 8 * MAX_POLLS),
                Kind::Time(member) => input(Length::Fixed, 2 * u16::from(member)),
                Kind::Signals | Kind::ConstantAt(_) => input(Length::Fixed, 8),
                Kind::Output => output(Length::Result, buffer_bytes),
                Kind::OutputPath => output(Length::Result, MAX_PATH_BYTES),
                Kind::OutputAddress => output(Length::BehindNext, MAX_ADDRESS_BYTES),
                Kind::OutputDescriptors => output(Length::Fixed, 8),
                Kind::OutputStatus => output(Length::Fixed, 4),
                Kind::OutputStat | Kind::OutputStatx => output(Length::Fixed, 56),
                _ => return None,
            };
            (read.limit > 0).then_some(read)
        })
    }
}
