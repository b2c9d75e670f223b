//! The executable, run on real programs as its users run it.

mod attach;
mod bad_input;
mod calls;
mod doctor;
mod guest_only;
mod harmless;
mod lab;
mod limits;
mod locked_down;
mod locks;
mod lttng;
mod modules;
mod perf_data;
mod privacy;
mod real_programs;
mod recording;
mod rotation;
mod scripts;
mod stacks;
mod symbols;
mod tracepoints;
mod versions;
mod views;
