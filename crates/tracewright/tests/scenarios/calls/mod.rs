//! Hooked functions, with exact counts and the same output as without hooks.

mod arguments;
pub mod expect;
mod functions;
mod ld_profile;
mod leaving;
mod library;
mod loader;
mod real_programs;
mod times;

pub use expect::{DEMO_COUNTS, LIBRARY, build, calls_by_name, counts, pairs, record, remarks};
pub use functions::NAMES;
