//! Mutated scripts either run or fail with a location, and never panic.

use crate::host::{ARGUMENTS, compile_with, run};
use crate::outputs::CASES;

#[test]
fn mutated_scripts_run_or_fail_with_a_location() {
    let mut seed = 1u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % bound
    };
    // Mangled loops run to their limit, which is slow.
    let scripts = CASES.iter().map(|case| case.0).filter(|script| !script.contains("while"));
    let scripts: Vec<Vec<char>> = scripts.map(|script| script.chars().collect()).collect();
    let mut compiled = 0;
    for _ in 0..20_000 {
        let mut text = scripts[below(scripts.len())].clone();
        let donor = &scripts[below(scripts.len())];
        let at = below(text.len());
        let from = below(donor.len());
        let end = text.len().min(at + below(4));
        text.splice(at..end, donor[from..].iter().copied().take(below(8)));
        let result = compile_with(&String::from_iter(text), ARGUMENTS).and_then(|script| {
            compiled += 1;
            run(script).1
        });
        assert!(result.err().is_none_or(|error| error.excerpt.as_deref().unwrap().ends_with('^')));
    }
    assert!(compiled > 1000, "only {compiled} scripts reached the interpreter");
}
