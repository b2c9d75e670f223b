//! Sampling with perf_event_open(2).

mod denial;
mod duplicates;
mod ring;
mod sampler;

pub use ring::Rings;
pub use sampler::{Sampler, Totals, ample_ring_size};
