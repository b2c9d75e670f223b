//! The executable, run on real programs as its users run it.

mod bad_input;
mod harmless;
mod lab;
mod modules;
mod perf_data;
mod real_programs;
mod recording;
mod stacks;
mod tracepoints;
mod views;
