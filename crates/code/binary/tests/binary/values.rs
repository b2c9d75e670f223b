//! Plans for reading variables, evaluated over what gdb saw of a stopped program.

mod c;
mod foreign;
mod gdb;
mod languages;
mod notation;
