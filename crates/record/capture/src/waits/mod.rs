//! Puts together who waited, for how long and for whom, from records in time order.

mod deadlock;
mod holders;
mod locks;
mod names;
mod queue;
mod shared;
mod switches;
pub mod told;

pub use locks::Contention;
pub use shared::SharedMemory;
pub use switches::Switches;
