//! The statistics that `<<<` accumulates, and their histograms.

use crate::limits;
use crate::parse::Extractor;
use std::fmt::Write;

/// The logarithmic bucket that holds 0.
const ZERO_BUCKET: usize = 64;
const BAR_WIDTH: usize = 50;
/// How many empty buckets are shown beside a full one.
const MARGIN: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum HistogramScale {
    Logarithmic,
    /// The first and last buckets hold what is out of range.
    Linear {
        low: i64,
        width: i64,
        buckets: usize,
    },
}

impl HistogramScale {
    /// Returns `None` unless the range and the width give an allowed number of buckets.
    pub fn linear(low: i64, high: i64, width: i64) -> Option<Self> {
        let inner = i128::from(high.checked_sub(low)?.checked_div_euclid(width.max(0))?) + 1;
        let is_valid = (1..=limits::LINEAR_BUCKETS).contains(&inner);
        is_valid.then(|| HistogramScale::Linear { low, width, buckets: inner as usize + 2 })
    }

    pub fn buckets(self) -> usize {
        if let HistogramScale::Linear { buckets, .. } = self { buckets } else { 2 * ZERO_BUCKET }
    }

    fn bucket(self, value: i64) -> usize {
        let bits = (64 - value.unsigned_abs().leading_zeros()) as usize;
        match self {
            HistogramScale::Logarithmic if value < 0 => ZERO_BUCKET - bits,
            HistogramScale::Logarithmic => ZERO_BUCKET + bits,
            HistogramScale::Linear { low, .. } if value < low => 0,
            HistogramScale::Linear { low, width, buckets } => {
                (value.abs_diff(low) / width as u64).min(buckets as u64 - 2) as usize + 1
            }
        }
    }

    fn label(self, bucket: usize) -> String {
        match self {
            HistogramScale::Logarithmic => {
                let sign = if bucket < ZERO_BUCKET { "-" } else { "" };
                format!("{sign}{}", (1u128 << bucket.abs_diff(ZERO_BUCKET)) / 2)
            }
            HistogramScale::Linear { low, .. } if bucket == 0 => format!("<{low}"),
            HistogramScale::Linear { low, width, buckets } => {
                let sign = if bucket == buckets - 1 { ">" } else { "" };
                format!("{sign}{}", low + (bucket.min(buckets - 2) as i64 - 1) * width)
            }
        }
    }

    pub fn draw(self, counts: &[u64]) -> String {
        let is_shown = |&bucket: &usize| {
            let near =
                &counts[bucket.saturating_sub(MARGIN)..counts.len().min(bucket + MARGIN + 1)];
            let is_needless = match self {
                HistogramScale::Logarithmic => {
                    bucket < ZERO_BUCKET && counts[..ZERO_BUCKET] == [0; ZERO_BUCKET]
                }
                HistogramScale::Linear { buckets, .. } => {
                    bucket % (buckets - 1) == 0 && counts[bucket] == 0
                }
            };
            !is_needless && near.iter().any(|&count| count > 0)
        };
        let shown: Vec<_> = (0..counts.len()).filter(is_shown).collect();
        let max = counts.iter().copied().max().unwrap_or(0);
        let count_per_column = max.div_ceil(BAR_WIDTH as u64).max(1);
        let digits = max.to_string().len();
        let margin = shown.iter().map(|&bucket| self.label(bucket).len()).fold(5, usize::max);
        let mut text = format!("{:>margin$} |{} count\n", "value", "-".repeat(BAR_WIDTH));
        for (row, &bucket) in shown.iter().enumerate() {
            if row > 0 && shown[row - 1] + 1 != bucket {
                _ = writeln!(text, "{:margin$} ~", "");
            }
            let label = self.label(bucket);
            let count = counts[bucket];
            let bar = "@".repeat((count / count_per_column) as usize);
            _ = writeln!(text, "{label:>margin$} |{bar:BAR_WIDTH$} {count:digits$}");
        }
        text + "\n"
    }
}

/// The statistics of one or more values.
pub struct Statistics {
    count: i64,
    sum: i128,
    min: i64,
    max: i64,
    first: i64,
    /// The sum of the squared distances from `first`. Those stay small even for large values, such
    /// as times.
    squares: u128,
    pub histograms: Vec<Vec<u64>>,
}

impl Statistics {
    pub fn new(first: i64, scales: &[HistogramScale]) -> Self {
        let histograms = scales.iter().map(|scale| vec![0; scale.buckets()]).collect();
        Self { count: 0, sum: 0, min: first, max: first, first, squares: 0, histograms }
    }

    #[inline]
    pub fn add(&mut self, value: i64, scales: &[HistogramScale]) {
        self.count += 1;
        self.sum += i128::from(value);
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.squares = self.squares.saturating_add(u128::from(value.abs_diff(self.first)).pow(2));
        for (counts, scale) in self.histograms.iter_mut().zip(scales) {
            counts[scale.bucket(value)] += 1;
        }
    }

    pub fn extract(&self, extractor: Extractor) -> i64 {
        match extractor {
            Extractor::Count => self.count,
            Extractor::Sum => self.sum as i64,
            Extractor::Min => self.min,
            Extractor::Max => self.max,
            Extractor::Average => (self.sum / i128::from(self.count)) as i64,
            Extractor::Variance => {
                let count = self.count as u128;
                let offset = self.sum.abs_diff(i128::from(self.first) * i128::from(self.count));
                let spread =
                    self.squares.saturating_sub(offset.saturating_mul(offset).div_ceil(count));
                spread.checked_div(count - 1).unwrap_or(0).try_into().unwrap_or(i64::MAX)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_histogram_has_buckets_for_what_is_out_of_range() {
        let scale = HistogramScale::linear(0, 20, 10).unwrap();
        assert_eq!([-1, 0, 9, 10, 29, 30].map(|value| scale.bucket(value)), [0, 1, 1, 2, 3, 4]);
        assert!(HistogramScale::linear(0, 20, 0).is_none());
    }

    #[test]
    fn the_variance_of_large_values_is_exact() {
        let base = 1 << 62;
        let mut statistics = Statistics::new(base, &[]);
        for value in [base, base + 2, base + 4] {
            statistics.add(value, &[]);
        }
        assert_eq!(statistics.extract(Extractor::Average), base + 2);
        assert_eq!(statistics.extract(Extractor::Variance), 4);
    }
}
