//! Filters, from their text to their verdict.
#![cfg(feature = "compiler")]

mod corrupt_input;
mod mistakes;
mod oracle;
mod sample;
mod verdicts;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
