//! Enums whose variants are stored in recordings, each as a number that never changes.

/// Declares an enum in which every variant states its number, and the conversions to and from that.
macro_rules! stored_enum {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident = $number:literal,)*
        }
    ) => {
        $(#[$attribute])*
        pub enum $name {
            $($(#[$variant_attribute])* $variant = $number,)*
        }

        impl $name {
            /// Every variant. A variant's position here has no meaning.
            pub const ALL: [Self; [$($number),*].len()] = [$(Self::$variant),*];

            /// The number that stands for this variant in a file.
            #[inline]
            pub(crate) fn number(self) -> u32 {
                self as u32
            }

            /// Returns `None` for a number that this version does not know.
            #[inline]
            pub(crate) fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use stored_enum;

#[cfg(test)]
mod tests {
    use crate::{
        LockKind, LossSource, ModuleKind, StackEnd, State, SyscallEnd, TaskKind, Unnamed, WaitEnd,
    };

    /// Checks both directions, and that no variant is left out.
    macro_rules! check {
        ($name:ident: $($variant:ident = $number:literal),*) => {
            $(
                assert_eq!($name::$variant.number(), $number);
                assert_eq!($name::from_number($number), Some($name::$variant));
            )*
            assert_eq!($name::ALL.len(), [$($number),*].len());
            assert_eq!($name::from_number(u32::MAX), None);
        };
    }

    #[test]
    fn the_numbers_in_files_never_change() {
        check! {
            ModuleKind:
            Elf = 0, Unreadable = 1, Kernel = 2, Generated = 3, Unmapped = 4, Python = 5
        }
        check! {
            Unnamed:
            NoSymbol = 0, UnreadableModule = 1, HiddenKernelSymbols = 2, NoJitMap = 3,
            UnmappedCode = 4, NamesMissing = 5, ReusedAddress = 6
        }
        check! {
            LossSource:
            Samples = 0, Processes = 1, Events = 2, Switches = 3, SwitchStacks = 4,
            KernelEvents = 5, Syscalls = 6, WakeUps = 7
        }
        check! {
            TaskKind:
            Async = 0, Blocking = 1, Worker = 2
        }
        check! {
            SyscallEnd:
            Returned = 0, ReturnedAlone = 1, Never = 2, Blocked = 3
        }
        check! {
            StackEnd:
            Complete = 0, CopyLimit = 1, UntouchedPage = 2, AlternateStack = 3,
            UnreadableMemory = 4, NoTable = 5, UnreadableModule = 6, UnmappedCode = 7,
            BadTable = 8, UnknownRegister = 9, NoProgress = 10, TooDeep = 11,
            UnsupportedArch = 12, FramePointers = 13, NotRecorded = 14, ProgramReplaced = 15,
            NotSampled = 16, BranchStack = 17, TornFrames = 18
        }
        check! {
            LockKind:
            Mutex = 0, Writer = 1, Reader = 2, Spinlock = 3, Semaphore = 4, Barrier = 5,
            Condition = 6, Futex = 7, Signal = 8, Once = 9, Park = 10, Gil = 11
        }
        check! {
            WaitEnd:
            Taken = 0, GaveUp = 1, Unfinished = 2, Deadlocked = 3
        }
        check! {
            State:
            Sleeping = 0, Preempted = 1, Unsampled = 2
        }
    }
}
