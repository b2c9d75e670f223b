//! The registers and memory that a probe saved when it was hit.

use std::borrow::Cow;
use std::fmt;
use tracewright_binary::TermContext;
use tracewright_channel::snapshot::{BIAS, Entry, WAITING, entries, entry_kind};

/// The live memory of a process whose thread is waiting at a probe.
pub trait Memory {
    /// Reads from `address` into the buffer, and returns how many bytes could be read.
    fn read(&self, address: u64, into: &mut [u8]) -> usize;
}

/// What is known of a thread at one hit of a probe. Terms are evaluated against it.
#[derive(Clone, Copy, Default)]
pub struct Snapshot<'a> {
    /// The encoded entries that the fetch program wrote: registers, and pieces of memory.
    pub bytes: &'a [u8],
    /// The values for `Term::Input`, such as array indices that a script has computed.
    pub inputs: &'a [i64],
    /// Live memory, for what the entries lack. It is `None` unless the thread is waiting.
    pub memory: Option<&'a dyn Memory>,
}

/// Why a value cannot be read from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The process had no readable memory at this address.
    BadAddress(u64),
    /// The fetch program did not save the memory at this address.
    NotRecorded(u64),
    /// The fetch program did not save a register that is needed, or an input is missing.
    NoRegister,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadAddress(address) => write!(f, "the memory at {address:#x} cannot be read"),
            Self::NotRecorded(address) => write!(f, "the memory at {address:#x} was not recorded"),
            Self::NoRegister => f.write_str("it is in a register that was not recorded"),
        }
    }
}

/// A string that was read from a snapshot.
pub struct Text<'a> {
    /// Its bytes, without the terminating zero.
    pub bytes: Cow<'a, [u8]>,
    /// Whether reading stopped before a terminating zero was seen.
    pub is_cut: bool,
}

impl<'a> Snapshot<'a> {
    /// Wraps encoded entries, with no inputs and no live memory.
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Whether the thread waits at the probe until the recorder lets it go on.
    pub fn is_waiting(&self) -> bool {
        self.register(WAITING).is_ok()
    }

    /// Each saved piece of memory that contains `address`, cut to start there.
    fn pieces(&self, address: u64) -> impl Iterator<Item = Entry<'a>> {
        entries(self.bytes).filter(|entry| entry.entry_kind != entry_kind::REGISTER).filter_map(
            move |entry| {
                let bytes =
                    entry.bytes.get(usize::try_from(address.wrapping_sub(entry.word)).ok()?..)?;
                Some(Entry { bytes, ..entry })
            },
        )
    }

    fn fault(&self, address: u64) -> Fault {
        match self.memory.is_some()
            || self.pieces(address).any(|it| it.entry_kind == entry_kind::FAULT)
        {
            true => Fault::BadAddress(address),
            false => Fault::NotRecorded(address),
        }
    }

    /// Reads exactly `length` bytes, from the saved memory or else from the live process.
    #[inline]
    pub fn block(&self, address: u64, length: usize) -> Result<Cow<'a, [u8]>, Fault> {
        let taken = self.pieces(address).find_map(|piece| piece.bytes.get(..length));
        let live = || {
            let memory = self.memory?;
            let mut bytes = vec![0; length];
            (memory.read(address, &mut bytes) == length).then_some(bytes.into())
        };
        taken.map(Cow::Borrowed).or_else(live).ok_or_else(|| self.fault(address))
    }

    /// Reads a string up to its zero byte, but no more than `most` bytes of it.
    pub fn text(&self, address: u64, most: usize) -> Result<Text<'a>, Fault> {
        let texts = self
            .pieces(address)
            .filter(|it| matches!(it.entry_kind, entry_kind::TEXT | entry_kind::CUT_TEXT));
        let taken = texts.max_by_key(|it| (it.entry_kind == entry_kind::TEXT, it.bytes.len()));
        let is_enough = |it: &Entry| {
            it.entry_kind == entry_kind::TEXT || it.bytes.len() >= most || self.memory.is_none()
        };
        if let Some(Entry { bytes, entry_kind, .. }) = taken.filter(is_enough) {
            let is_cut = entry_kind == entry_kind::CUT_TEXT || bytes.len() > most;
            return Ok(Text { bytes: bytes[..bytes.len().min(most)].into(), is_cut });
        }
        let mut bytes = vec![0; most + 1];
        let length =
            self.memory.map(|memory| memory.read(address, &mut bytes)).filter(|&it| it > 0);
        let length = length.ok_or_else(|| self.fault(address))?;
        let end = bytes[..length].iter().position(|&byte| byte == 0);
        bytes.truncate(end.unwrap_or(length.min(most)));
        Ok(Text { bytes: bytes.into(), is_cut: end.is_none() })
    }
}

impl TermContext for Snapshot<'_> {
    type Fault = Fault;

    fn bias(&self) -> Result<u64, Fault> {
        self.register(BIAS)
    }

    #[inline]
    fn register(&self, number: u16) -> Result<u64, Fault> {
        let is_it = |entry: &Entry| {
            entry.entry_kind == entry_kind::REGISTER && entry.length == number.into()
        };
        entries(self.bytes).find(is_it).map(|entry| entry.word).ok_or(Fault::NoRegister)
    }

    fn input(&self, index: u8) -> Result<u64, Fault> {
        self.inputs.get(usize::from(index)).map(|it| it.cast_unsigned()).ok_or(Fault::NoRegister)
    }

    #[inline]
    fn load(&self, address: u64, size: u8) -> Result<u64, Fault> {
        let bytes = self.block(address, size.into())?;
        Ok(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }
}
