//! Chooses and opens the perf events of a recording, and parses what they write. Start with
//! [`sampler`].

mod denial;
mod duplicates;
mod events;
mod ring;
mod sampler;
mod sizes;

pub use ring::Rings;
pub use sampler::{OpenEvents, Sampler};
pub use sizes::preferred_ring_size;
