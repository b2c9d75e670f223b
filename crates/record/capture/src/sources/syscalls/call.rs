//! One step of a system call, and the call that is made up of two.

use super::plans::changes_files;
use crate::moment::Moment;
use std::cell::Cell;
use std::rc::Rc;
use tracewright_channel::syscalls::{StepHeader, end, piece_size, step};
use tracewright_recording::{EventTypeId, StackId};
use tracewright_syscalls::{Call, Memory, Piece, PieceEnd, Signature};

/// A call's entry or its return.
pub struct Step<'a> {
    pub at: Moment,
    pub header: StepHeader,
    pub arguments: Option<[u64; 6]>,
    pieces: &'a [u8],
}

fn take_words<const N: usize>(bytes: &mut &[u8]) -> Option<[u64; N]> {
    let (words, _) = bytes.split_off(..8 * N)?.as_chunks();
    Some(std::array::from_fn(|index| u64::from_ne_bytes(words[index])))
}

impl<'a> Step<'a> {
    /// Returns `None` if the bytes are too few.
    #[inline]
    pub fn read(at: Moment, mut bytes: &'a [u8]) -> Option<Self> {
        let header = StepHeader::decode(take_words(&mut bytes)?);
        let has_arguments = header.flags & step::HAS_ARGUMENTS != 0;
        let arguments = if has_arguments { Some(take_words(&mut bytes)?) } else { None };
        Some(Self { at, header, arguments, pieces: bytes })
    }

    pub fn has(&self, flag: u32) -> bool {
        self.header.flags & flag != 0
    }

    fn pieces(&self) -> impl Iterator<Item = Piece<'a>> + use<'a> {
        let mut rest = self.pieces;
        std::iter::from_fn(move || {
            let &[register, end, low, high] = rest.first_chunk()?;
            let length = usize::from(u16::from_le_bytes([low, high]));
            let bytes = &rest.split_off(..piece_size(length))?[4..][..length];
            let end = match end {
                end::CUT => PieceEnd::Cut,
                end::OF_LIST => PieceEnd::EndOfList,
                _ => PieceEnd::Whole,
            };
            Some(Piece { register: register.into(), end, bytes })
        })
    }
}

/// What all calls with one number share.
pub struct CallKind {
    pub signature: &'static Signature,
    pub number: u32,
    /// Whether the user has asked for such calls.
    pub is_wanted: bool,
    pub changes_files: bool,
    /// It is `None` until the first has been written.
    pub event_type: Cell<Option<EventTypeId>>,
}

impl CallKind {
    pub fn new(signature: &'static Signature, number: u32, is_wanted: bool) -> Self {
        Self {
            signature,
            number,
            is_wanted,
            changes_files: changes_files(signature),
            event_type: Cell::new(None),
        }
    }
}

/// Where an open call stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The thread was found in it as the recording began.
    Found,
    /// It is one attempt to start the launched command.
    Attempted,
    Running,
    /// A signal has interrupted it, and the kernel may start it again.
    Interrupted,
    /// A signal's handler has made calls since.
    InHandler,
    /// That handler has returned, and not with `EINTR`.
    Handled,
}

/// A call whose end has not been written.
pub struct OpenCall {
    pub kind: Rc<CallKind>,
    pub progress: Progress,
    /// When it was entered, or else first seen.
    pub since: u64,
    pub has_entry: bool,
    pub sp: u64,
    pub arguments: [u64; 6],
    pub memory: Vec<u8>,
    pub stack: Option<StackId>,
    /// The file that it is about, and a second one: a new name, or where bytes are copied to.
    pub files: [Option<Rc<str>>; 2],
    /// The kernel has said that it fails with `EINTR` if a handler runs.
    pub fails_after_handler: bool,
    /// Whether the tap has been told that it is blocked.
    pub is_announced: bool,
}

impl OpenCall {
    pub fn new(kind: Rc<CallKind>, arguments: &[u64; 6], sp: u64, since: u64) -> Self {
        Self {
            arguments: kind.signature.trim(arguments),
            kind,
            progress: Progress::Running,
            since,
            has_entry: true,
            sp,
            memory: Vec::new(),
            stack: None,
            files: [None, None],
            fails_after_handler: false,
            is_announced: false,
        }
    }

    /// Adds a step's memory. Where both steps have read an argument, the one that got further counts.
    /// Returns whether there was any.
    #[inline]
    pub fn add_memory(&mut self, step: &Step) -> bool {
        if step.pieces.is_empty() {
            return false;
        }
        let earlier = std::mem::take(&mut self.memory);
        let is_improved = |piece: &Piece| {
            let is_alike = |other: &Piece| other.register == piece.register;
            step.pieces().filter(is_alike).count()
                > Memory(&earlier).pieces().filter(is_alike).count()
        };
        let kept = Memory(&earlier).pieces().filter(|piece| !is_improved(piece));
        kept.for_each(|piece| piece.append_to(&mut self.memory));
        for piece in step.pieces().filter(|piece| earlier.is_empty() || is_improved(piece)) {
            let room = &mut [0; _];
            let bytes = self.kind.signature.essence(piece.register, piece.bytes, room);
            Piece { bytes, ..piece }.append_to(&mut self.memory);
        }
        true
    }

    /// Its values together with their meanings.
    pub fn values(&self, result: Option<i64>) -> Call<'_> {
        Call {
            signature: self.kind.signature,
            registers: &self.arguments,
            memory: Memory(&self.memory),
            result,
        }
    }
}
