//! `report --baseline` for `events` and `syscalls`, which compares percentiles over one run or several.

use super::comparison::Options;
use super::guard::Guard;
use super::{gate, output};
use crate::failure::Failure;
use crate::input::Input;
use crate::terminal::{notices, text};
use crate::views::{View, changes, health};
use serde_json::json;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tracewright_analysis::{Detail, Growth, Latency, Percentile, Selection, Summary, nearest};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Recording;
use tracewright_schema::EventKind;

const MOST_NAMED: usize = 5;
/// What a limit without a name guards, of every name.
const GUARDED: [Percentile; 3] = [Percentile::P50, Percentile::P90, Percentile::P99];
const EVENTS: &[EventKind] =
    &[EventKind::Event, EventKind::Span, EventKind::Call, EventKind::Entry];
const SYSCALLS: &[EventKind] = &[EventKind::Syscall];

struct Run {
    /// What messages call it.
    title: String,
    recording: Recording,
    summary: Summary,
}

impl Run {
    fn of(title: String, mut recording: Recording, selection: &Selection) -> Self {
        let summary = selection.summarize(&mut recording, Detail::Totals, |_, _| {});
        Self { title, recording, summary }
    }
}

/// The baseline's runs, and then the new ones.
struct Sides([Vec<Run>; 2]);

impl Sides {
    fn latencies(&self) -> Vec<Latency> {
        let kinds = [EVENTS, SYSCALLS].concat();
        Latency::of_runs(self.0.each_ref().map(|runs| {
            runs.iter().map(|run| run.summary.events.rows(&run.recording, &kinds)).collect()
        }))
    }

    fn all(&self) -> impl Iterator<Item = &Run> {
        self.0.iter().flatten()
    }

    /// The first new run's warnings, and those that only another run has.
    fn warnings(&self, view: View) -> Vec<Diagnostic> {
        let of = |run: &Run| {
            [&run.summary.warnings[..], view.missing_source(&run.recording).as_slice()].concat()
        };
        let first = of(&self.0[1][0]);
        let others = self.all().flat_map(|run| {
            let own = of(run).into_iter().filter(|warning| !first.contains(warning));
            own.map(|warning| warning.prefixed(&format!("in the {}, ", run.title)))
        });
        first.iter().cloned().chain(others).collect()
    }
}

/// Writes the comparison, and applies `--fail-above`. `recording` is the first of the new runs.
pub fn run(
    options: Options,
    (input, recording): (&Input, Recording),
    [older, more]: [Vec<PathBuf>; 2],
    selection: &Selection,
) -> Result<(), Failure> {
    let has_several = older.len() + more.len() > 1;
    let title = |side: &str, path: &Path| match has_several {
        true => format!("{side} {}", path.display()),
        false => side.into(),
    };
    let read = |side, paths: Vec<PathBuf>| -> Result<Vec<_>, Failure> {
        let run =
            |path: PathBuf| Ok(Run::of(title(side, &path), input.open_another(&path)?, selection));
        paths.into_iter().map(run).collect()
    };
    let mut sides = Sides([read("baseline", older)?, read("recording", more)?]);
    sides.0[1].insert(0, Run::of(title("recording", input.path()), recording, selection));
    let kinds = if options.view == View::Syscalls { SYSCALLS } else { EVENTS };
    let mut latencies = sides.latencies();
    let verdict = judge(&sides, &latencies, kinds, &options.guards);
    latencies.retain(|latency| kinds.contains(&latency.kind));
    let sheet = options.table.apply(changes::latencies(latencies), options.json)?;
    let [older, newer] = sides.0.each_ref().map(|runs| &runs[0]);
    let [before, after] = sides.0.each_ref().map(|runs| runs.len() as u64);
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if options.json {
        let keys = [
            ("health", health::to_json(&newer.recording, &newer.summary)),
            ("baseline_health", health::to_json(&older.recording, &older.summary)),
            ("runs", json!(after)),
            ("baseline_runs", json!(before)),
        ];
        output::write_json(&mut out, &keys, newer.summary.metric, sheet, options.limit)
    } else {
        let mut heading =
            format!("{}, against {before} in the baseline", text::counted(after, "run"));
        heading += if has_several { ": each figure is the median of the runs'" } else { "" };
        output::write_text(&mut out, &heading, "", sheet, 0, options.limit)
    };
    let written = written.and_then(|()| out.flush());
    let warnings = sides.warnings(options.view);
    super::warnings::show(
        &warnings,
        options.view,
        newer.summary.metric,
        selection,
        options.is_quiet,
    );
    // A closed pipe must not pass the check.
    notices::warnings(verdict?.as_slice());
    Ok(written?)
}

/// Fails if a guarded percentile has grown by more than its limit. If all such growth may be noise, it
/// passes with a warning.
fn judge(
    sides: &Sides,
    all: &[Latency],
    shown: &[EventKind],
    guards: &[Guard],
) -> Result<Option<Diagnostic>, Failure> {
    if guards.is_empty() {
        return Ok(None);
    }
    for Run { title, summary, .. } in sides.all() {
        let events = &summary.events;
        gate::check_is_whole(
            summary,
            events.records() + events.calls() + events.syscalls(),
            title,
        )?;
        gate::check_ended_alike([&sides.0[0][0].summary, summary])?;
    }
    let mut above = Vec::new();
    let mut noisy = Vec::new();
    for guard in guards {
        for (latency, percentile, growth) in apply(guard, all, shown)? {
            let times = [&latency.before, &latency.after].map(|runs| runs.percentile(percentile));
            let [before, after] = times.map(|time| text::time(time.unwrap_or(0)));
            let name = text::safe(&latency.name);
            let limit = guard.limit;
            let words = format!(
                "{percentile} of `{name}` grew by more than {limit}%, from {before} to {after}"
            );
            match growth {
                Growth::Within => {}
                Growth::Noise => noisy.push(words),
                Growth::Above => above.push(words),
            }
        }
    }
    let join = |all: &[String]| all[..all.len().min(MOST_NAMED)].join("; ");
    if !above.is_empty() {
        let advice =
            "`report --view contrast --during NAME` shows what the slow calls spent their time on";
        return Err(Failure::new(join(&above)).advise(advice));
    }
    Ok((!noisy.is_empty()).then(|| {
        let message = format!("{}, which is within the noise", join(&noisy));
        Diagnostic::new(message, "the check passes; to tell, record more calls or more runs")
    }))
}

/// What a guard makes of each percentile that it is about. One that has nothing to guard is an error.
fn apply<'a>(
    guard: &Guard,
    all: &'a [Latency],
    shown: &[EventKind],
) -> Result<Vec<(&'a Latency, Percentile, Growth)>, Failure> {
    let names = || all.iter().map(|latency| latency.name.as_str());
    let glob = guard.subject.as_ref().map(|(glob, _)| glob.among(names()));
    let is_guarded = |it: &&Latency| match &glob {
        Some(glob) => glob.matches(&it.name) || glob.matches_function(&it.name),
        None => shown.contains(&it.kind),
    };
    let percentiles =
        guard.subject.as_ref().map_or(&GUARDED[..], |(_, it)| std::slice::from_ref(it));
    let pairs =
        all.iter().filter(is_guarded).flat_map(|it| percentiles.iter().map(move |&at| (it, at)));
    let judged: Vec<_> =
        pairs.filter_map(|(it, at)| Some((it, at, it.judge(at, guard.limit)?))).collect();
    if !judged.is_empty() {
        return Ok(judged);
    }
    let typed = guard.subject.as_ref().map(|(glob, _)| glob.to_string());
    let named = typed.as_ref().map_or(String::new(), |typed| format!(" named `{typed}`"));
    let near = typed.iter().flat_map(|typed| nearest(typed, names().filter(|name| name != typed)));
    let advice = match near.collect::<Vec<_>>().join("`, `") {
        near if near.is_empty() => {
            "record both sides with the same --calls, -e or --syscalls".into()
        }
        near => format!("the recordings have `{near}`"),
    };
    let message =
        format!("--fail-above cannot judge, as no call or span{named} has ended on both sides");
    Err(Failure::new(message).advise(advice))
}
