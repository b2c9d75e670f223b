//! What depends on the system and the architecture.
//!
//! `notes` is written in terms of what each architecture's file defines:
//!
//! | Name | Gives |
//! |---|---|
//! | `LARGEST_PAGE` | the largest size of a page |
//! | `no_relocation!` | the name of the relocation that does nothing |
//! | `take_address!` | code that puts a symbol's address in `{site}`, with nothing left to relocate |
//! | `memory_operand!` | a USDT operand at an offset from `{values}` |
//! | `asm_giving_site!`, `asm_taking_values!` | `asm!` with that register |

std::cfg_select! {
    all(
        target_os = "linux",
        target_endian = "little",
        not(miri),
        any(
            target_arch = "arm",
            all(
                target_pointer_width = "64",
                any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64"),
            ),
        ),
    ) => {
        #[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
        #[cfg_attr(target_arch = "arm", path = "arm.rs")]
        #[cfg_attr(target_arch = "powerpc64", path = "ppc64le.rs")]
        #[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
        mod arch;
        mod notes;
        #[cfg(target_feature = "crt-static")]
        mod static_start;
        pub use notes::*;
    }
    _ => {
        mod unsupported;
        pub use unsupported::*;
    }
}
