//! What the fuzz targets share.
#![forbid(unsafe_code)]

mod bench;
mod parts;
mod repeated;

pub use bench::Bench;
pub use parts::{parts, two_parts};
pub use repeated::Repeated;
