//! The critical path: the chain of running and waiting that a call or a whole run had to sit out.
//!
//! `history.rs` holds what each thread and task did, as `builder.rs` gathers it. `walk.rs` goes back
//! through that from the end, and at each wait crosses to whoever ended it. `pieces.rs` gives the
//! walk's running time its stacks. `paths.rs` applies the selectors. `table.rs` and `contrast.rs` add
//! the pieces up.

mod builder;
mod contrast;
mod history;
mod inference;
mod paths;
mod pieces;
mod table;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use builder::HistoryBuilder;
pub use contrast::{Contrast, ContrastRow, Group};
pub(crate) use history::History;
pub use history::{PathState, Piece, SleepEnd};
pub use paths::CriticalPaths;
pub use table::{PathRow, PathTable};
