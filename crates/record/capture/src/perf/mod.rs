//! Chooses and opens the perf events of a recording, and parses what they write. Start with
//! [`sampler`].

mod denial;
mod duplicates;
mod ring;
mod sampler;

pub use ring::Rings;
pub use sampler::{Sampler, Totals, ample_ring_size};
