//! Probes real programs, with multi-links and with perf events. The programs are for x86-64.

mod family;
mod harm;
mod harness;
mod sites;
mod values;
