//! One whole stack through Python, generated code, Go and hand-written assembly.

#[cfg(target_arch = "x86_64")]
mod assembly;
#[cfg(target_arch = "x86_64")]
mod generated;
#[cfg(target_arch = "x86_64")]
mod go;
#[cfg(target_arch = "x86_64")]
mod long_tier;
#[cfg(target_pointer_width = "64")]
mod python;
#[cfg(target_arch = "x86_64")]
mod python_builds;
#[cfg(target_pointer_width = "64")]
mod shop;
