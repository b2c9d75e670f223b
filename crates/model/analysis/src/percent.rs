//! Shares as text, for warnings and tables alike.

/// Formats a share of a whole. It shows 0% and 100% only when they are exact.
pub fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    match share {
        _ if part == 0 || part == whole => format!("{share:.0}%"),
        ..0.05 => "<0.1%".into(),
        99.95..100.0 => ">99.9%".into(),
        _ => format!("{share:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_exact_shares_round_to_nothing_or_everything() {
        let shown = [0, 1, 5000, 9999, 10_000].map(|part| super::percent(part, 10_000));
        assert_eq!(shown, ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]);
    }
}
