//! One module for each command.

pub mod control;
pub mod doctor;
pub mod export;
pub mod header;
pub mod import;
pub mod list;
pub mod print;
pub mod record;
pub mod report;
pub mod run;
