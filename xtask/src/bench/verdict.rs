//! Compares measured ratios and absolute values with their targets.

use super::table;

#[derive(Clone, Copy)]
pub enum Target {
    Above(f64),
    AtLeast(f64),
    AtMost(f64),
    Below(f64),
}

pub struct Verdict {
    what: String,
    value: f64,
    target: Target,
    /// `None` for a ratio.
    unit: Option<&'static str>,
}

impl Verdict {
    pub fn new(what: impl Into<String>, value: f64, target: Target) -> Self {
        Self { what: what.into(), value, target, unit: None }
    }

    /// Marks the value and its target as absolute, in this unit.
    pub fn in_unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    pub fn is_met(&self) -> bool {
        // A zero, an infinity or a NaN comes from a broken measurement.
        self.value.is_normal()
            && match self.target {
                Target::Above(limit) => self.value > limit,
                Target::AtLeast(limit) => self.value >= limit,
                Target::AtMost(limit) => self.value <= limit,
                Target::Below(limit) => self.value < limit,
            }
    }

    fn row(&self) -> Vec<String> {
        let target = match self.target {
            Target::Above(limit) => format!("> {limit}"),
            Target::AtLeast(limit) => format!(">= {limit}"),
            Target::AtMost(limit) => format!("<= {limit}"),
            Target::Below(limit) => format!("< {limit}"),
        };
        let result = if self.is_met() { "met" } else { "MISSED" };
        let unit = self.unit.map_or(String::new(), |unit| format!(" {unit}"));
        vec![self.what.clone(), table::number(self.value) + &unit, target + &unit, result.into()]
    }
}

pub fn table(verdicts: &[Verdict]) -> String {
    let headings = ["", "figure", "target", ""].map(String::from).to_vec();
    table::align([headings].into_iter().chain(verdicts.iter().map(Verdict::row)), 1)
}

#[cfg(test)]
mod tests {
    use super::Target::{Above, AtLeast, AtMost, Below};
    use super::*;

    #[test]
    fn targets_hold_at_their_limits_but_not_for_broken_ratios() {
        let met = |ratio, target| Verdict::new("", ratio, target).is_met();
        assert!(met(8.0, AtLeast(8.0)) && met(2.0, AtMost(2.0)) && met(1.1, Above(1.0)));
        assert!(!met(7.9, AtLeast(8.0)) && !met(2.1, AtMost(2.0)) && !met(1.0, Above(1.0)));
        assert!(!met(f64::INFINITY, AtLeast(8.0)) && !met(0.0, AtMost(2.0)));
    }

    #[test]
    fn an_absolute_value_shows_its_unit() {
        let row = |value| Verdict::new("peak", value, Below(200.0)).in_unit("MB").row();
        assert_eq!(row(35.0), ["peak", "35.0 MB", "< 200 MB", "met"]);
        assert_eq!(row(200.0)[3], "MISSED");
    }
}
