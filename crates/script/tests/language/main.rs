//! Scripts and what they print, against a fake host.

mod examples;
mod host;
mod mangled;
mod mistakes;
mod outputs;
mod probes;
