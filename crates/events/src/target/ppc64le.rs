//! The assembly of little-endian PPC64.

pub const LARGEST_PAGE: usize = 64 << 10;

macro_rules! no_relocation {
    () => {
        "R_PPC64_NONE"
    };
}

/// Not through r2: a function sets it up only if the compiler sees a need, and never for POWER10.
macro_rules! take_address {
    ($symbol:literal) => {
        concat!(
            "bcl 20, 31, 770f\n770: mflr {site}\n",
            "addis {site}, {site}, (",
            $symbol,
            " - 770b)@ha\n",
            "addi {site}, {site}, (",
            $symbol,
            " - 770b)@l"
        )
    };
}

macro_rules! memory_operand {
    ($offset:literal) => {
        concat!($offset, "({values})")
    };
}

/// As a base, r0 stands for zero.
macro_rules! asm_giving_site {
    ($site:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, site = out(reg_nonzero) $site, out("lr") _)
    };
}

macro_rules! asm_taking_values {
    ($values:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, values = in(reg_nonzero) $values)
    };
}

pub(super) use {asm_giving_site, asm_taking_values, memory_operand, no_relocation, take_address};
