//! What the tests need to know of each architecture.

use tracewright_abi::Arch;

pub struct Target {
    pub arch: Arch,
    pub triple: &'static str,
    pub emulator: &'static str,
    /// The DWARF number of the stack pointer.
    pub sp: u16,
    pub link: u16,
    /// How many general registers open the stub's list, under DWARF's numbers.
    pub general: u16,
    /// The offsets of the program counter and the link register in the stub's list.
    pub pc_and_link: [usize; 2],
    /// Leaves out a signature, and the Thumb bit.
    pub address_mask: u64,
}

pub const PPC64LE: Target = Target {
    arch: Arch::Ppc64Le,
    triple: "powerpc64le-linux-gnu",
    emulator: "qemu-ppc64le",
    sp: 1,
    link: 65,
    general: 32,
    pc_and_link: [256, 276],
    address_mask: !0,
};

pub const AARCH64: Target = Target {
    arch: Arch::Aarch64,
    triple: "aarch64-linux-gnu",
    emulator: "qemu-aarch64",
    sp: 31,
    link: 30,
    general: 32,
    pc_and_link: [256, 240],
    address_mask: !0 >> 16,
};

pub const ARM: Target = Target {
    arch: Arch::Arm,
    triple: "arm-linux-gnueabihf",
    emulator: "qemu-arm",
    sp: 13,
    link: 14,
    general: 15,
    pc_and_link: [60, 56],
    address_mask: !1,
};
