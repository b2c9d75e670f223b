//! Sampling with perf_event_open(2).

mod denial;
mod duplicates;
mod event;
mod ring;
mod sampler;
mod tracefs;

pub use ring::Rings;
pub use sampler::{Sampler, Totals, ample_ring_size};
