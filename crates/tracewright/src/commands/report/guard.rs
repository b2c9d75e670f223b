//! The values of `--fail-above`.

use tracewright_analysis::{Glob, Percentile};

/// A limit on growth.
#[derive(Clone)]
pub struct Guard {
    /// The calls or spans, and their percentile. `None` guards all that the view shows.
    pub subject: Option<(Glob, Percentile)>,
    /// In percent of the baseline's.
    pub limit: f64,
}

/// Parses a percentage, with or without its sign.
fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|it| it.is_finite() && *it >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 5, or a limit such as handle:p99=20")
}

fn percentile(text: &str) -> Option<Percentile> {
    match text.trim().to_lowercase().as_str() {
        "median" => Some(Percentile::P50),
        "max" => Some(Percentile::MAX),
        other => Percentile::new(other.strip_prefix('p')?.parse().ok()?),
    }
}

/// Parses `PERCENT` or `NAME:PERCENTILE=PERCENT`. The name may have colons of its own.
pub fn parse(text: &str) -> Result<Guard, &'static str> {
    let Some((subject, limit)) = text.rsplit_once('=') else {
        return Ok(Guard { subject: None, limit: percentage(text)? });
    };
    let (name, place) = subject.rsplit_once(':').unwrap_or(("*", subject));
    let place = percentile(place).ok_or(
        "give a percentile above p0 and up to p100 after the name, as in handle:p99=20 or shop:order:p99.9=50",
    )?;
    Ok(Guard { subject: Some((name.trim().into(), place)), limit: percentage(limit)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Option<String> {
        let Guard { subject, limit } = parse(text).ok()?;
        let subject = subject.map(|(name, place)| format!("{name} {place} "));
        Some(format!("{}{limit}", subject.unwrap_or_default()))
    }

    #[test]
    fn a_name_keeps_its_own_colons_and_signs() {
        assert_eq!(parsed(" 5% ").unwrap(), "5");
        assert_eq!(parsed("shop:order:P99.9=20%").unwrap(), "shop:order p99.9 20");
        assert_eq!(parsed("Cart::operator==:median = 1").unwrap(), "Cart::operator== p50 1");
        assert_eq!(parsed("p90=7").unwrap(), "* p90 7");
        for bad in ["", "-1", "order=5", "order:p0=5", "order:p101=5", "order:pNaN=5", "a:p99="] {
            assert_eq!(parsed(bad), None, "{bad}");
        }
    }
}
