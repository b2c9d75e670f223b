//! The assembly of AArch64.

pub const LARGEST_PAGE: usize = 64 << 10;

macro_rules! no_relocation {
    () => {
        "R_AARCH64_NONE"
    };
}

macro_rules! take_address {
    ($symbol:literal) => {
        concat!("adrp {site}, ", $symbol, "\nadd {site}, {site}, :lo12:", $symbol)
    };
}

macro_rules! memory_operand {
    ($offset:literal) => {
        concat!("[{values}, ", $offset, "]")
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
