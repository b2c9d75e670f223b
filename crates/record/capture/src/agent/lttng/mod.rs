//! The recorder's side of the stand-in for LTTng-UST.

mod description;
mod layout;
mod plan;
mod switches;

pub use description::{Described, describe};
pub use layout::{Layout, Placed};
pub use plan::Planner;
pub use switches::switch_call_sites;
