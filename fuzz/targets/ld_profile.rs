//! A choice of command, a file of `LD_PROFILE`'s, and its library.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tracewright_fuzz::{Bench, two_parts};

fuzz_target!(|input: &[u8]| {
    let Some((&choice, files)) = input.split_first() else { return };
    let (profile, library) = two_parts(files);
    let bench = Bench::with(&[("library", library), ("profile", profile)]);
    bench.read(choice, "./profile --binary ./library");
});
