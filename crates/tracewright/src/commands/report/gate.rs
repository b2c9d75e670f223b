//! `--fail-above`, which makes a comparison a check.

use crate::failure::Failure;
use crate::terminal::text;
use tracewright_analysis::{Change, Changes, Measure, Side};
use tracewright_diagnostic::Diagnostic;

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

/// It passes with a warning if all that grew too much may be noise.
pub fn judge(
    changes: &Changes,
    [older, newer]: [Side; 2],
    limit: f64,
) -> Result<Option<Diagnostic>, Failure> {
    // No waiting at all is a result, but no CPU time means that nothing was measured.
    let is_cpu = newer.health.measure == Measure::Cpu;
    check_can_be_judged(older, "baseline", is_cpu)?;
    check_can_be_judged(newer, "recording", is_cpu)?;
    check_ended_alike([older, newer])?;
    let before = older.health.profile.total().time;
    let is_over = |it: &&Change| it.own_growth() as f64 > before as f64 * limit / 100.0;
    let whole = Some(&changes.whole).filter(is_over).map(|it| ("the whole".into(), it));
    let functions =
        changes.functions.iter().filter(is_over).map(|it| (format!("`{}`", it.name), it));
    let is_sampled = is_cpu && newer.health.is_sampled;
    let is_noise =
        |(_, it): &(String, &Change)| is_sampled && it.own_growth().unsigned_abs() <= it.noise();
    let (noisy, over): (Vec<_>, Vec<_>) = whole.into_iter().chain(functions).partition(is_noise);
    let describe = |changes: &[(String, &Change)]| {
        let named = changes.iter().take(MOST_NAMED).map(|(name, it)| {
            let (growth, share) =
                (text::growth(it.own_growth()), text::growth_share(it.own_growth(), before));
            format!("{name} by {growth} {share}").trim_end().to_owned()
        });
        let (noun, named) = (newer.health.measure.noun(), named.collect::<Vec<_>>().join(", "));
        format!("{noun} grew by more than {limit}% of the baseline's: {named}")
    };
    if !over.is_empty() {
        return Err(Failure::new(describe(&over)));
    }
    Ok((!noisy.is_empty()).then(|| {
        let message = format!("{}, which is within the noise of so few samples", describe(&noisy));
        Diagnostic::new(message, "the check passes; to tell, record for longer, or raise -F")
    }))
}

/// A run that ends early looks fast.
fn check_ended_alike(sides: [Side; 2]) -> Result<(), Failure> {
    let [before, after] = sides.map(|side| match side.health.status {
        Some(status) => format!("ended with status {status}"),
        None => "was not seen to end".into(),
    });
    if before == after {
        return Ok(());
    }
    let message =
        format!("--fail-above cannot judge, as the program {after}, and the baseline's {before}");
    Err(Failure::new(message))
}
