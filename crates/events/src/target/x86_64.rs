//! The assembly of x86-64.

pub const LARGEST_PAGE: usize = 4 << 10;

macro_rules! no_relocation {
    () => {
        "R_X86_64_NONE"
    };
}

macro_rules! take_address {
    ($symbol:literal) => {
        concat!("lea ", $symbol, "(%rip), {site}")
    };
}

macro_rules! memory_operand {
    ($offset:literal) => {
        concat!($offset, "({values})")
    };
}

macro_rules! asm_giving_site {
    ($site:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, site = out(reg) $site, options(att_syntax))
    };
}

macro_rules! asm_taking_values {
    ($values:ident, $($rest:tt)*) => {
        std::arch::asm!($($rest)*, values = in(reg) $values, options(att_syntax))
    };
}

pub(super) use {asm_giving_site, asm_taking_values, memory_operand, no_relocation, take_address};
