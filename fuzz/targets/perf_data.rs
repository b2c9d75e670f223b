//! A choice of command, and a perf.data.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tracewright_fuzz::Bench;

fuzz_target!(|input: &[u8]| {
    let Some((&choice, data)) = input.split_first() else { return };
    Bench::with(&[("perf.data", data)]).read(choice, "./perf.data");
});
