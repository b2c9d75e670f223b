pub use crate::signals::sentinel::start;
