//! Programs with tracepoints, recorded with exact counts.

mod choosing;
mod control;
pub mod expect;
mod fields;
mod layer;
mod life;
mod loader;
mod survival;
mod toolchains;
