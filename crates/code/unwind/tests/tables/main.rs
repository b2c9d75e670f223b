//! The unwinder on tables that the tests assemble.

mod assemble;
mod ends;
mod linked;
mod properties;
mod rules;
