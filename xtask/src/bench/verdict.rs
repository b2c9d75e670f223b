//! Ratios held against their targets.

use super::table;

#[derive(Clone, Copy)]
pub enum Target {
    Above(f64),
    AtLeast(f64),
    AtMost(f64),
}

pub struct Verdict {
    what: String,
    ratio: f64,
    target: Target,
}

impl Verdict {
    pub fn new(what: impl Into<String>, ratio: f64, target: Target) -> Self {
        Self { what: what.into(), ratio, target }
    }

    pub fn is_met(&self) -> bool {
        // A ratio with a zero in it comes from a broken measurement.
        self.ratio.is_normal()
            && match self.target {
                Target::Above(limit) => self.ratio > limit,
                Target::AtLeast(limit) => self.ratio >= limit,
                Target::AtMost(limit) => self.ratio <= limit,
            }
    }

    fn row(&self) -> Vec<String> {
        let target = match self.target {
            Target::Above(limit) => format!("> {limit}"),
            Target::AtLeast(limit) => format!(">= {limit}"),
            Target::AtMost(limit) => format!("<= {limit}"),
        };
        let result = if self.is_met() { "met" } else { "MISSED" };
        vec![self.what.clone(), table::number(self.ratio), target, result.into()]
    }
}

pub fn table(verdicts: &[Verdict]) -> String {
    let headings = ["", "ratio", "target", ""].map(String::from).to_vec();
    table::align([headings].into_iter().chain(verdicts.iter().map(Verdict::row)), 1)
}

#[cfg(test)]
mod tests {
    use super::Target::{Above, AtLeast, AtMost};
    use super::*;

    #[test]
    fn targets_hold_at_their_limits_but_not_for_broken_ratios() {
        let met = |ratio, target| Verdict::new("", ratio, target).is_met();
        assert!(met(8.0, AtLeast(8.0)) && met(2.0, AtMost(2.0)) && met(1.1, Above(1.0)));
        assert!(!met(7.9, AtLeast(8.0)) && !met(2.1, AtMost(2.0)) && !met(1.0, Above(1.0)));
        assert!(!met(f64::INFINITY, AtLeast(8.0)) && !met(0.0, AtMost(2.0)));
    }
}
