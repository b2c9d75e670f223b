//! The assembly of 32-bit ARM, the same in ARM and in Thumb code.

pub const LARGEST_PAGE: usize = 4 << 10;

macro_rules! no_relocation {
    () => {
        "R_ARM_NONE"
    };
}

/// pc is two instructions ahead. `movw` would need ARMv7, which no stable `cfg` can test for.
macro_rules! take_address {
    ($symbol:literal) => {
        concat!(
            "ldr {site}, 771f\nadd {site}, pc\nb 772f\n770: .balign 4\n",
            "771: .4byte ",
            $symbol,
            " - 770b\n772:"
        )
    };
}

macro_rules! memory_operand {
    ($offset:literal) => {
        concat!("[{values}, #", $offset, "]")
    };
}

macro_rules! asm_giving_site {
    ($site:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, site = out(reg) $site)
    };
}

macro_rules! asm_taking_values {
    ($values:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, values = in(reg) $values)
    };
}

pub(super) use {asm_giving_site, asm_taking_values, memory_operand, no_relocation, take_address};
