//! Runtime addresses, ELF addresses and file offsets. They are equal just often enough to hide a
//! mix-up, so each has its own type.

use std::fmt;

macro_rules! address_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

address_type! {
    /// An address in a running process.
    RuntimeAddress
}
address_type! {
    /// An address as an ELF file's symbols and tables state it.
    ElfAddress
}
address_type! {
    /// A position in a file.
    FileOffset
}

/// A module's runtime addresses minus its ELF addresses. The difference may wrap around.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoadBias(pub u64);

impl LoadBias {
    /// The bias of a module whose address `elf` is at `runtime`.
    pub fn between(runtime: RuntimeAddress, elf: ElfAddress) -> Self {
        Self(runtime.0.wrapping_sub(elf.0))
    }

    /// Converts an address in the process to the one that the module's file uses.
    pub fn to_elf(self, address: RuntimeAddress) -> ElfAddress {
        ElfAddress(address.0.wrapping_sub(self.0))
    }

    /// Converts an address in the module's file to the one in the process.
    pub fn to_runtime(self, address: ElfAddress) -> RuntimeAddress {
        RuntimeAddress(address.0.wrapping_add(self.0))
    }
}
