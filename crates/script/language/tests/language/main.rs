//! Scripts and what they print, against a fake host.

mod examples;
mod foreseen;
mod host;
mod library;
mod mangled;
mod mistakes;
mod outputs;
mod probes;
mod reads;
mod user_space;
