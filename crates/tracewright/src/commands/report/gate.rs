//! `--fail-above`, which makes a comparison a check.

use crate::failure::Failure;
use crate::terminal::text;
use tracewright_analysis::{Change, Changes, Side, Summary};
use tracewright_demangle::shorten;
use tracewright_diagnostic::Diagnostic;

const MOST_NAMED: usize = 5;
const WIDEST_NAME: usize = 60;

fn cannot_judge(which: &str, fault: &str) -> Failure {
    Failure::new(format!("--fail-above cannot judge, as the {which} {fault}"))
}

/// Fails if much is missing from a recording that has so many records. `which` names it in the message.
pub fn check_is_whole(
    Summary { health, .. }: &Summary,
    records: u64,
    which: &str,
) -> Result<(), Failure> {
    if !health.ended_cleanly {
        Err(cannot_judge(which, "is cut short or damaged"))
    } else if health.lost.saturating_add(health.overwritten) > records / 100 {
        Err(cannot_judge(which, "lacks more than 1% of its records"))
    } else {
        Ok(())
    }
}

/// Fails on what would make a recording look lighter than it was. `which` names it in the message.
fn check_can_be_judged(summary: &Summary, which: &str) -> Result<(), Failure> {
    let Summary { health, metric, without_stack, .. } = summary;
    let whole = summary.profile.sum();
    check_is_whole(summary, whole.count, which)?;
    let fault = if health.is_heap_uncertain && metric.kinds.iter().any(|kind| kind.is_level()) {
        "lacks some allocations or frees".into()
    } else if *without_stack > 0 {
        format!("has no stack for {} of its {}", text::count(*without_stack), metric.noun)
    } else if whole.value == 0 && !metric.can_be_zero {
        format!("has no {} in the selection", metric.noun)
    } else {
        return Ok(());
    };
    Err(cannot_judge(which, &fault))
}

/// Fails if the whole or a function grew by more than `limit` percent of the baseline's whole. If
/// all such growth may be noise, it passes with a warning.
pub fn judge(
    changes: &Changes,
    [older, newer]: [Side; 2],
    limit: f64,
) -> Result<Option<Diagnostic>, Failure> {
    let metric = newer.summary.metric;
    check_can_be_judged(older.summary, "baseline")?;
    check_can_be_judged(newer.summary, "recording")?;
    check_ended_alike([older.summary, newer.summary])?;
    let before = older.summary.profile.sum().value;
    let is_over = |it: &&Change| it.own_growth() as f64 > before as f64 * limit / 100.0;
    let whole = Some(&changes.whole).filter(is_over).map(|it| ("the whole".into(), it));
    let functions: Vec<_> = changes.functions.iter().filter(is_over).collect();
    let names = shorten::fit(&Vec::from_iter(functions.iter().map(|it| &*it.name)), WIDEST_NAME);
    let functions = names.iter().map(|name| format!("`{name}`")).zip(functions);

    let is_noise = |(_, it): &(String, &Change)| {
        metric.is_estimate && it.own_growth().unsigned_abs() <= it.noise()
    };
    let (noisy, over): (Vec<_>, Vec<_>) = whole.into_iter().chain(functions).partition(is_noise);
    let describe = |changes: &[(String, &Change)]| {
        let named = changes.iter().take(MOST_NAMED).map(|(name, it)| {
            let growth = text::growth(it.own_growth(), metric.unit);
            let share = text::growth_share(it.own_growth(), before);
            format!("{name} by {growth} {share}").trim_end().to_owned()
        });
        let named = named.collect::<Vec<_>>().join(", ");
        format!("{} grew by more than {limit}% of the baseline's: {named}", metric.noun)
    };
    if !over.is_empty() {
        return Err(Failure::new(describe(&over)));
    }
    Ok((!noisy.is_empty()).then(|| {
        let message = format!("{}, which is within the noise of so few samples", describe(&noisy));
        let cure = if metric.is_of_memory() { "lower --heap-every" } else { "raise -F" };
        Diagnostic::new(message, format!("the check passes; to tell, record for longer, or {cure}"))
    }))
}

/// Fails if the two runs ended differently, since one that ends early looks fast.
pub fn check_ended_alike(sides: [&Summary; 2]) -> Result<(), Failure> {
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
