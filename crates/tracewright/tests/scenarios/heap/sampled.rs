//! Estimates from a sample of the allocations.

use super::{total, with};

/// Each site, its allocations and their bytes. Each gets over 1,500 samples in a run.
const SITES: [(&str, u64, u64); 3] = [
    ("mixed", 1_025_000, 65_536_000),
    ("nested", 50_000, 100_000_000),
    ("large", 2000, 163_840_000),
];

#[test]
fn estimates_are_close_in_each_run_and_unbiased_over_many() {
    let lab = with("phases");
    const RUNS: u32 = 12;
    let mut means = [[0.0; 2]; 3];
    let mut samples = Vec::new();
    for _ in 0..RUNS {
        lab.sh("echo sampled | tracewright record --heap-every 4K ./phases");
        let report = lab.report("");
        for ((function, count, bytes), mean) in SITES.into_iter().zip(&mut means) {
            let ratios = [("allocations", count), ("allocated", bytes)]
                .map(|(key, exact)| total(&report, function, key) as f64 / exact as f64);
            // The least certain figure rests on 4,000 samples, so this is six standard deviations.
            assert!(
                ratios.iter().all(|ratio| (0.9..1.1).contains(ratio)),
                "{function}: {ratios:?}"
            );
            *mean = [0, 1].map(|index| mean[index] + ratios[index] / f64::from(RUNS));
        }
        assert_eq!(
            ["mixed", "nested", "large"].map(|it| total(&report, it, "live")),
            [0, 0, 81_920_000]
        );
        samples.push(report.health["heap"]["allocations"].clone());
    }
    assert!(means.as_flattened().iter().all(|mean| (0.97..1.03).contains(mean)), "{means:?}");
    assert!(
        samples.iter().any(|count| *count != samples[0]),
        "each run has the same seed: {samples:?}"
    );
    assert!(lab.sh("tracewright report").stdout.contains(": about "));
}
