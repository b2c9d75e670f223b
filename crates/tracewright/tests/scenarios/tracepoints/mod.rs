//! Programs with tracepoints, recorded with exact counts.

mod choosing;
mod control;
mod expect;
mod fields;
mod life;
mod loader;
mod survival;
mod toolchains;
