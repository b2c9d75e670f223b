//! The architecture of a traced program, which need not be the host's.

use std::fmt;

/// A processor architecture, together with its word size and byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// 64-bit x86.
    X86_64,
    /// 32-bit x86. It is supported only for programs on x86-64, which are sampled but not probed.
    I386,
    /// 64-bit ARM.
    Aarch64,
    /// 32-bit ARM, with both ARM and Thumb code.
    Arm,
    /// 64-bit PowerPC, little-endian.
    Ppc64Le,
    /// 64-bit PowerPC, big-endian. Its files can be read, but Tracewright does not run on it.
    Ppc64,
}

/// The order of a number's bytes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

impl ByteOrder {
    /// The byte order that this executable was built for.
    pub const HOST: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

impl Arch {
    /// The architecture that this executable was built for.
    pub const HOST: Self = cfg_select! {
        target_arch = "x86_64" => Self::X86_64,
        target_arch = "aarch64" => Self::Aarch64,
        target_arch = "arm" => Self::Arm,
        all(target_arch = "powerpc64", target_endian = "little") => Self::Ppc64Le,
    };
    /// The architecture that `uname -m` calls `machine`.
    pub fn from_machine_name(machine: &str) -> Option<Self> {
        match machine {
            "x86_64" => Some(Self::X86_64),
            "aarch64" => Some(Self::Aarch64),
            "armv7l" | "armv8l" => Some(Self::Arm),
            "ppc64le" => Some(Self::Ppc64Le),
            "ppc64" => Some(Self::Ppc64),
            _ => None,
        }
    }

    /// The name that `uname -m` prints for this architecture.
    pub fn machine_name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::I386 => "i386",
            Self::Aarch64 => "aarch64",
            Self::Arm => "armv7l",
            Self::Ppc64Le => "ppc64le",
            Self::Ppc64 => "ppc64",
        }
    }

    /// The architecture of the 32-bit programs that this one's kernel also runs. It is `None` if
    /// there are none, or if their stacks cannot be unwound.
    pub fn narrow(self) -> Option<Self> {
        (self == Self::X86_64).then_some(Self::I386)
    }

    /// The size of a pointer in bytes.
    pub fn word_size(self) -> u8 {
        if matches!(self, Self::Arm | Self::I386) { 4 } else { 8 }
    }

    /// The byte order of programs for this architecture.
    pub fn byte_order(self) -> ByteOrder {
        if self == Self::Ppc64 { ByteOrder::Big } else { ByteOrder::Little }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.machine_name())
    }
}
