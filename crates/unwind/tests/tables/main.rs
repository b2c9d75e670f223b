//! The unwinder on tables that the tests assemble.

mod assemble;
mod ends;
mod properties;
mod rules;
