//! Filters, from their text to their verdict.
#![cfg(feature = "compiler")]

mod mistakes;
mod oracle;
mod sample;
mod scribbled;
mod verdicts;
