//! `--fail-above`, which makes a comparison a check.

use crate::failure::Failure;
use crate::terminal::text;
use tracewright_analysis::{Change, Changes, Measure, Side};

const MOST_NAMED: usize = 5;

pub fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|it| it.is_finite() && *it >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 5")
}

/// What would make a recording look faster than it was.
fn check_can_be_judged(
    Side { health, .. }: Side,
    which: &str,
    needs_time: bool,
) -> Result<(), Failure> {
    let fault = match () {
        () if !health.ended_cleanly => "is cut short or damaged".into(),
        () if health.lost.saturating_add(health.overwritten)
            > health.profile.total().samples / 100 =>
        {
            "lacks more than 1% of its records".into()
        }
        () if needs_time && health.profile.total().time == 0 => {
            format!("has no {} in the selection", health.measure.noun())
        }
        () => return Ok(()),
    };
    Err(Failure::new(format!("--fail-above cannot judge, as the {which} {fault}")))
}

pub fn judge(changes: &Changes, [older, newer]: [Side; 2], limit: f64) -> Result<(), Failure> {
    // No waiting at all is a result, but no CPU time means that nothing was measured.
    let is_cpu = newer.health.measure == Measure::Cpu;
    check_can_be_judged(older, "baseline", is_cpu)?;
    check_can_be_judged(newer, "recording", is_cpu)?;
    let before = older.health.profile.total().time;
    let is_over = |it: &&Change| it.own_growth() as f64 > before as f64 * limit / 100.0;
    let whole = Some(&changes.whole).filter(is_over).map(|it| ("the whole".into(), it));
    let functions =
        changes.functions.iter().filter(is_over).map(|it| (format!("`{}`", it.name), it));
    let over: Vec<(String, _)> = whole.into_iter().chain(functions).collect();
    let named = over.iter().take(MOST_NAMED).map(|(name, it)| {
        let growth = it.own_growth();
        format!("{name} by {} {}", text::growth(growth), text::growth_share(growth, before))
            .trim_end()
            .to_owned()
    });
    let (noun, named) = (newer.health.measure.noun(), named.collect::<Vec<_>>().join(", "));
    let failure =
        Failure::new(format!("{noun} grew by more than {limit}% of the baseline's: {named}"));
    let could_be_chance =
        |(_, it): &(String, &Change)| it.own_growth().unsigned_abs() <= it.noise();
    match () {
        () if over.is_empty() => Ok(()),
        () if is_cpu && newer.health.is_sampled && over.iter().all(could_be_chance) => Err(failure
            .advise("that is within the noise of so few samples; record for longer, or raise -F")),
        () => Err(failure),
    }
}
