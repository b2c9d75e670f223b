//! Tells when so much CPU time has no samples that the user has to know.

/// The percentage of `cpu_time` that `sampled` lacks, if that is over a tenth and more than a few
/// periods. All three are in nanoseconds.
pub fn notable_share(cpu_time: u64, sampled: u64, period: u64) -> Option<u64> {
    let missing = cpu_time.saturating_sub(sampled);
    (missing > cpu_time / 10 && missing > 20 * period).then(|| 100 * missing / cpu_time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_share_or_a_few_periods_are_not_notable() {
        assert_eq!(notable_share(1000, 750, 1), Some(25));
        assert_eq!(notable_share(1000, 900, 1), None);
        assert_eq!(notable_share(1000, 0, 50), None);
        assert_eq!(notable_share(0, 5, 1), None);
    }
}
