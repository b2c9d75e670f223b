//! Why a function cannot be hooked.

/// Why a function or an instruction cannot be hooked. [`Self::reason`] words it for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The function is shorter than a jump, and there is no padding near it.
    TooShort,
    /// A branch lands inside the instructions that the jump would replace.
    BranchIntoStart,
    /// A call would return into the instructions that the jump would replace.
    CallInStart,
    /// An instruction that would have to move cannot run from a stub.
    Unmovable,
    /// No jump fits at the probed instruction inside the function.
    NoRoom,
    /// The code uses the stack pointer as an ordinary register, so a hook has no stack.
    NoStack,
    /// No instruction of a known function starts at the address.
    NoInstruction,
    /// The address is between a load-reserved and its store-conditional, which a probe would always
    /// make fail.
    InAtomicSequence,
    /// The machine is 32-bit ARM, where only the kernel's uprobes are supported.
    OnlyKernel,
    /// The function is Thumb code, which the kernel cannot probe.
    Thumb,
    /// The code is a piece of a function, or is otherwise not entered by a call.
    NotCalled,
    /// The symbol has no type, size or unwind entry, so it may be data.
    Untyped,
    /// The function is an IFUNC whose resolver may choose code outside its module.
    ChosenElsewhere,
    /// The function is the loader's debugger hook, which the agent itself uses.
    Reserved,
    /// The module was built by Go, whose stacks have no room for a hook.
    Go,
    /// The module has text relocations, so the loader changes its code.
    TextRelocations,
    /// The module's code reaches beyond 2 GiB, which a jump cannot span.
    TooFar,
}

impl Refusal {
    /// Whether only the jump is the problem, so that a breakpoint may still work.
    pub fn allows_breakpoint(self) -> bool {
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
    /// The reason as a clause for a message, in which "it" is the function or instruction.
    pub fn reason(self) -> &'static str {
        match self {
            Self::TooShort => "it is shorter than a jump, with no padding near it",
            Self::BranchIntoStart => "a branch lands in its first instructions",
            Self::CallInStart => "a call returns into its first instructions",
            Self::Unmovable => "its first instructions cannot be moved",
            Self::NoRoom => "there is no room for a jump there",
            Self::NoStack => "the stack pointer may hold something else there",
            Self::NoInstruction => "no instruction of a known function starts there",
            Self::InAtomicSequence => {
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
