//! One module for each command.

pub mod export;
pub mod import;
pub mod print;
pub mod record;
pub mod report;
