//! The words at the start of each kind of message body, with named fields.
//!
//! The agent writes what `encode` returns. The recorder passes the body's words to `decode`, which
//! takes only its own and leaves the rest. Messages about waits are in [`crate::waits`].

use crate::rules::Key;

/// The body of a [`LEAVE`](crate::message::kind::LEAVE) message: a span has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leave {
    /// The timestamp at which the span began.
    pub entered: u64,
    /// Whether an exception or a panic ended it.
    pub is_unwound: bool,
}

impl Leave {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 16;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.entered, self.is_unwound.into()]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { entered: words.next()?, is_unwound: words.next()? != 0 })
    }
}

/// The start of an [`EXEC`](crate::message::kind::EXEC) message. The arguments follow, each with
/// its zero byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exec {
    /// The parent's pid in the process's own pid namespace, or 0 if it is not known.
    pub parent_pid: u32,
    /// Whether the agent will notice modules that are loaded later.
    pub sees_dlopen: bool,
    /// The size of the arguments in bytes, or 0 if they were too long to send.
    pub arguments_length: u64,
}

impl Exec {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 24;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.parent_pid.into(), self.sees_dlopen.into(), self.arguments_length]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            parent_pid: words.next()? as u32,
            sees_dlopen: words.next()? != 0,
            arguments_length: words.next()?,
        })
    }
}

/// The body of a [`FORK`](crate::message::kind::FORK) message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork {
    /// The nearest ancestor that the agent knows, whose memory the process has inherited.
    pub parent_pid: u32,
}

impl Fork {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 8;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.parent_pid.into()]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { parent_pid: words.next()? as u32 })
    }
}

/// The start of a [`LOAD`](crate::message::kind::LOAD) message. The build id follows, and then the
/// path with a zero byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// The address of the code segment, rounded down to a page.
    pub start: u64,
    /// The size of the mapping in bytes, in whole pages.
    pub length: u64,
    /// The offset in the module's file that is mapped at `start`.
    pub file_offset: u64,
    /// The size of the build id in bytes, or 0 if the module has none.
    pub build_id_length: u64,
}

impl Load {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 32;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.start, self.length, self.file_offset, self.build_id_length]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            start: words.next()?,
            length: words.next()?,
            file_offset: words.next()?,
            build_id_length: words.next()?,
        })
    }
}

/// The body of an [`UNLOAD`](crate::message::kind::UNLOAD) message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unload {
    /// An address that was in the module's code.
    pub address: u64,
}

impl Unload {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 8;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.address]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { address: words.next()? })
    }
}

/// The body of a [`HOOKED`](crate::message::kind::HOOKED) message: the agent has tried to carry out
/// a module's plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hooked {
    /// The module's number, from the plan's header.
    pub module: u32,
    /// Whether the hooks are installed, or why not.
    pub outcome: HookOutcome,
    /// The address of the stubs, or 0 after a failure.
    pub stubs: u64,
    /// The module's load bias: a runtime address less its ELF address.
    pub bias: u64,
}

impl Hooked {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 32;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.module.into(), self.outcome as u64, self.stubs, self.bias]
    }

    /// Returns `None` if the words end too soon or the outcome is unknown.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            module: words.next()? as u32,
            outcome: HookOutcome::decode(words.next()?)?,
            stubs: words.next()?,
            bias: words.next()?,
        })
    }
}

/// The result of installing a module's hooks. Either all of them are installed, or none is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum HookOutcome {
    /// Every hook is installed.
    Installed = 0,
    /// The code in memory is not what the recorder read from the file.
    CodeDiffers = 1,
    /// No memory is free within a jump's reach of the module, or the journal is full.
    NoRoom = 2,
    /// The kernel refused to make the code writable, or the stubs executable.
    Forbidden = 3,
    /// The thread has a shadow stack, so a return through a thunk would be fatal.
    ShadowStack = 4,
}

impl HookOutcome {
    fn decode(word: u64) -> Option<Self> {
        match word {
            0 => Some(Self::Installed),
            1 => Some(Self::CodeDiffers),
            2 => Some(Self::NoRoom),
            3 => Some(Self::Forbidden),
            4 => Some(Self::ShadowStack),
            _ => None,
        }
    }
}

/// The body of a [`THUNK`](crate::message::kind::THUNK) message, which lets the recorder unwind
/// through a thunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thunk {
    /// Where the thunk starts.
    pub address: u64,
    /// The real return address that the thunk stands for.
    pub return_address: u64,
}

impl Thunk {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 16;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.address, self.return_address]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { address: words.next()?, return_address: words.next()? })
    }
}

/// The start of the stack of an event, a call or a wait. The parts that it announces follow, in the
/// order of its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackParts {
    /// Whether there are [`crate::extras`], after a word with their size in bytes.
    pub has_extras: bool,
    /// The agent has walked the stack.
    pub walk: Option<WalkChange>,
    /// Whether there is a [`MissingRule`], which is why there is no walk.
    pub has_missing_rule: bool,
    /// Whether there is a [`StackHeader`], with its copy of the stack.
    pub has_copy: bool,
}

/// How a walked stack differs from the last one that its writer has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WalkChange {
    /// How many of the outermost frames are the same.
    pub kept: u16,
    /// How many [`crate::rules::KnownFrame`]s follow, outermost first, to go inside those.
    pub added: u16,
    /// How many of the innermost frames are the tracer's, and not to be shown.
    pub skipped: u16,
}

impl StackParts {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 8;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        let WalkChange { kept, added, skipped } = self.walk.unwrap_or_default();
        let flags = u64::from(self.walk.is_some())
            | u64::from(self.has_missing_rule) << 1
            | u64::from(self.has_copy) << 2
            | u64::from(self.has_extras) << 3;
        [flags | u64::from(kept) << 16 | u64::from(added) << 32 | u64::from(skipped) << 48]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        let word = words.next()?;
        let change = WalkChange {
            kept: (word >> 16) as u16,
            added: (word >> 32) as u16,
            skipped: (word >> 48) as u16,
        };
        Some(Self {
            walk: (word & 1 != 0).then_some(change),
            has_missing_rule: word & 2 != 0,
            has_copy: word & 4 != 0,
            has_extras: word & 8 != 0,
        })
    }
}

/// The first of the [`crate::rules`] that a walk has lacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MissingRule {
    /// The process's layout at the time.
    pub layout: u32,
    /// What was looked up.
    pub key: Key,
}

impl MissingRule {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 16;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.layout.into(), self.key.0]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { layout: words.next()? as u32, key: Key(words.next()?) })
    }
}

/// The start of a copy of a stack. A word for each register follows, and then the stack's bytes
/// from the stack pointer up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackHeader {
    /// How many bytes of the stack were copied. It is a multiple of 8.
    pub length: u64,
    /// Whether a limit stopped the copy before the stack's top.
    pub is_truncated: bool,
    /// The return address of the frame that the stack should start with, or 0 for the innermost.
    pub call_site: u64,
    /// A bit for each register that follows, in perf's numbering.
    pub register_mask: u64,
}

impl StackHeader {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 32;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.length, self.is_truncated.into(), self.call_site, self.register_mask]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            length: words.next()?,
            is_truncated: words.next()? != 0,
            call_site: words.next()?,
            register_mask: words.next()?,
        })
    }
}

/// The start of a [`SAMPLE`](crate::message::kind::SAMPLE) message. Its [`crate::extras`] and the bytes
/// of the outer stack follow, and then a [`StackHeader`] for the sampled code.
///
/// There is an outer stack if the sample fell in a signal handler on an alternate stack. It is the
/// stack that the handler interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleHeader {
    /// The CPU time that the sample stands for, in nanoseconds.
    pub weight: u64,
    /// The stack pointer of the outer stack, or 0 if there is none.
    pub outer_start: u64,
    /// How many bytes of the outer stack were copied.
    pub outer_length: u64,
    /// The size of the extras, in bytes.
    pub extras_length: u64,
}

impl SampleHeader {
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 32;

    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.weight, self.outer_start, self.outer_length, self.extras_length]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            weight: words.next()?,
            outer_start: words.next()?,
            outer_length: words.next()?,
            extras_length: words.next()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a value's words, that decoding takes just those, and that fewer are refused.
    macro_rules! check {
        ($name:ident $fields:tt, $words:expr) => {{
            let value = $name $fields;
            assert_eq!(value.encode(), $words);
            let mut words = value.encode().into_iter().chain([99]);
            assert_eq!($name::decode(&mut words), Some(value));
            assert_eq!(words.next(), Some(99));
            assert_eq!($name::decode(&mut value.encode().into_iter().skip(1)), None);
        }};
    }

    #[test]
    fn bodies_round_trip_through_their_words() {
        check!(Leave { entered: 7, is_unwound: true }, [7, 1]);
        check!(Exec { parent_pid: 7, sees_dlopen: true, arguments_length: 9 }, [7, 1, 9]);
        check!(Fork { parent_pid: 7 }, [7]);
        check!(Load { start: 6, length: 7, file_offset: 8, build_id_length: 9 }, [6, 7, 8, 9]);
        check!(MissingRule { layout: 7, key: Key(8) }, [7, 8]);
        let walk = Some(WalkChange { kept: 7, added: 8, skipped: 9 });
        check!(
            StackParts { walk, has_missing_rule: false, has_copy: true, has_extras: true },
            [0x9_0008_0007_000d]
        );
        check!(Unload { address: 7 }, [7]);
        check!(Thunk { address: 7, return_address: 8 }, [7, 8]);
        check!(
            SampleHeader { weight: 7, outer_start: 8, outer_length: 9, extras_length: 6 },
            [7, 8, 9, 6]
        );
        check!(
            StackHeader { length: 8, is_truncated: true, call_site: 7, register_mask: 6 },
            [8, 1, 7, 6]
        );
    }

    #[test]
    fn only_known_hook_outcomes_round_trip() {
        use HookOutcome::*;
        for (number, outcome) in (0..).zip([Installed, CodeDiffers, NoRoom, Forbidden, ShadowStack])
        {
            check!(Hooked { module: 7, outcome, stubs: 8, bias: 9 }, [7, number, 8, 9]);
        }
        assert_eq!(Hooked::decode(&mut [7, 5, 8, 9].into_iter()), None);
    }
}
