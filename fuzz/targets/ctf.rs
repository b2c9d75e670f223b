//! A choice of command, a trace's metadata, and one of its streams.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tracewright_fuzz::{Bench, two_parts};

fuzz_target!(|input: &[u8]| {
    let Some((&choice, files)) = input.split_first() else { return };
    let (metadata, stream) = two_parts(files);
    Bench::with(&[("metadata", metadata), ("stream", stream)]).read(choice, "./");
});
