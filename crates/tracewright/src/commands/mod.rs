//! One module for each command.

pub mod completions;
pub mod control;
pub mod doctor;
pub mod export;
pub mod extras;
pub mod header;
pub mod import;
pub mod list;
pub mod print;
pub mod record;
pub mod report;
pub mod run;
pub mod stacks;
pub mod top;
pub mod view;
mod view_code;
