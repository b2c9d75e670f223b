//! A script, which is parsed, checked and run. The tests' host also asserts that the script reads
//! only what was foreseen.
#![no_main]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../crates/script/language/tests/language/host.rs"]
mod host;

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let outcome = host::compile_with(text, host::ARGUMENTS).and_then(|script| host::run(script).1);
    if let Err(mistake) = outcome {
        assert!(mistake.excerpt.as_deref().unwrap().ends_with('^'), "{mistake} has no place");
    }
});
