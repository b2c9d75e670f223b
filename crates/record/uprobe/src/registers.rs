//! Where the kernel's `pt_regs` keeps each register. Nothing else here depends on the architecture.

use tracewright_abi::Arch;

/// Our architecture, or `None` if probes do not support it. The translator relies on its being
/// little-endian.
pub const HOST: Option<Arch> = match () {
    _ if cfg!(target_endian = "big") => None,
    _ if cfg!(target_arch = "x86_64") => Some(Arch::X86_64),
    _ if cfg!(target_arch = "aarch64") => Some(Arch::Aarch64),
    _ if cfg!(target_arch = "arm") => Some(Arch::Arm),
    _ if cfg!(target_arch = "powerpc64") => Some(Arch::Ppc64Le),
    _ => None,
};

/// Whether a probe can read the register with this DWARF number.
pub fn can_read(register: u16) -> bool {
    HOST.is_some_and(|arch| slot(arch, register).is_some())
}

/// The index in `pt_regs` of the register with this DWARF number, in words of [`Arch::word_size`].
/// Returns `None` if it is not there.
pub fn slot(arch: Arch, register: u16) -> Option<u16> {
    // rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip.
    const X86_64: [u16; 17] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
    match (arch, register) {
        (Arch::X86_64, 0..=16) => Some(X86_64[usize::from(register)]),
        // The flags.
        (Arch::X86_64, 49) => Some(18),
        (Arch::Aarch64, 0..=32) | (Arch::Arm, 0..=15) | (Arch::Ppc64Le, 0..=31) => Some(register),
        // The condition, link and count registers.
        (Arch::Ppc64Le, 64) => Some(38),
        (Arch::Ppc64Le, 65) => Some(36),
        (Arch::Ppc64Le, 66) => Some(35),
        _ => None,
    }
}

/// The index of the program counter in `pt_regs`.
pub fn pc_slot(arch: Arch) -> u16 {
    match arch {
        Arch::X86_64 | Arch::I386 => 16,
        Arch::Arm => 15,
        Arch::Aarch64 | Arch::Ppc64Le | Arch::Ppc64 => 32,
    }
}
