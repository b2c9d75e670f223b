//! Why a function cannot be hooked.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    TooShort,
    BranchIntoStart,
    CallInStart,
    Unmovable,
    NoRoom,
    NoStack,
    NoInstruction,
    Reserving,
    OnlyKernel,
    Thumb,
    NotCalled,
    Untyped,
    ChosenElsewhere,
    Reserved,
    Go,
    TextRelocations,
    TooFar,
}

impl Refusal {
    /// A breakpoint would do where a jump does not.
    pub fn is_about_the_jump(self) -> bool {
        use Refusal::*;
        matches!(
            self,
            TooShort
                | BranchIntoStart
                | CallInStart
                | Unmovable
                | NoRoom
                | NoStack
                | OnlyKernel
                | TextRelocations
                | TooFar
        )
    }
    pub fn reason(self) -> &'static str {
        match self {
            Self::TooShort => "it is shorter than a jump, with no padding near it",
            Self::BranchIntoStart => "a branch lands in its first instructions",
            Self::CallInStart => "a call returns into its first instructions",
            Self::Unmovable => "its first instructions cannot be moved",
            Self::NoRoom => "there is no room for a jump there",
            Self::NoStack => "the stack pointer may hold something else there",
            Self::NoInstruction => "no instruction of a known function starts there",
            Self::Reserving => {
                "it lies in an atomic sequence, which a probe would restart for ever"
            }
            Self::OnlyKernel => "only the kernel probes code on ARM",
            Self::Thumb => "it is Thumb code, which the kernel cannot probe; build it with -marm",
            Self::NotCalled => "it is not entered by a call",
            Self::Untyped => "its symbol has no type, size or unwind entry, so it may be data",
            Self::ChosenElsewhere => "it is an IFUNC that may choose code outside its module",
            Self::Reserved => "the loader tells of new modules through it",
            Self::Go => "it is in a Go program, whose stacks have no room for a hook",
            Self::TextRelocations => "the loader changes its module's code",
            Self::TooFar => "its module reaches beyond 2 GiB",
        }
    }
}
