//! What depends on the system and the architecture.

std::cfg_select! {
    all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64", not(miri)) => {
        #[cfg(target_feature = "crt-static")]
        mod static_start;
        mod x86_64;
        pub use x86_64::*;
    }
    _ => {
        mod unsupported;
        pub use unsupported::*;
    }
}
