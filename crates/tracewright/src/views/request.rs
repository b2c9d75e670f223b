//! How the user wants a sheet to be shown.

use crate::terminal::Terminal;
use tracewright_analysis::Unit;

/// A column to sort by.
#[derive(Clone, Copy)]
pub struct Order {
    /// Its index among the sheet's columns.
    pub column: usize,
    pub is_reversed: bool,
}

/// How the user wants a sheet's text.
#[derive(Clone, Copy)]
pub struct TextRequest {
    /// It has no width if names are to be whole.
    pub terminal: Terminal,
    /// The value that shares are of.
    pub whole: u64,
    pub unit: Unit,
    /// The most rows to show. `None` leaves that to the view.
    pub limit: Option<usize>,
    pub order: Option<Order>,
}
