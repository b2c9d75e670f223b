//! Scripts and what they print, against a fake host.

mod errors;
mod examples;
mod host;
mod library;
mod mutated;
mod outputs;
mod probes;
mod random_reads;
mod reads;
mod user_space;
