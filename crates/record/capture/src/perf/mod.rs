//! Chooses and opens the perf events of a recording, and parses what they write. Start with
//! [`sampler`].

mod counters;
mod denial;
mod duplicates;
mod events;
mod extras;
mod filters;
mod open_events;
mod ring;
mod sampler;
mod sizes;
mod spelling;

pub use counters::CounterRequest;
pub use open_events::OpenEvents;
pub use ring::Rings;
pub use sampler::{Sampler, Wanted};
pub use sizes::preferred_ring_size;
pub use spelling::{PerfEvent, Rate};
