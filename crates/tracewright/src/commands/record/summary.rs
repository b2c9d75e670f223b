//! What `record` says at its end.

use crate::failure::Failure;
use crate::input::DEFAULT_FILE;
use crate::terminal::{notices, text};
use crate::views::{View, health};
use std::path::Path;
use tracewright_analysis::Selection;
use tracewright_recording::Info;

const ROWS: usize = 10;
/// Reading more events than this again would keep the user waiting, so their counts have to do.
const MAX_EVENTS_TO_READ: u64 = 1_000_000;

/// In nanoseconds. Starting a program takes some waiting too.
const WORTH_EXPLAINING: u64 = 200_000_000;

pub fn print(path: &Path, cpu_time: Option<u64>, is_quiet: bool) -> Result<(), Failure> {
    let mut recording = crate::symbols::fetch_afterwards(path)?;
    let events =
        recording.counts().map_or(0, |counts| counts.events.iter().map(|(all, _)| all).sum());
    if events > MAX_EVENTS_TO_READ {
        recording.skip_events();
    }
    let view = if is_quiet { View::Health } else { View::fitting(&recording) };
    let (sheet, found, recording) = view.build(&mut recording, &Selection::default(), ROWS);
    if is_quiet {
        notices::warnings(&found.warnings);
        return Ok(());
    }
    let wall = text::time(recording.duration());
    let cpu = cpu_time.map_or(String::new(), |cpu| format!(", {} of CPU time", text::time(cpu)));
    notices::progress(&format!("wrote {}: {wall} of wall time{cpu}", path.display()));
    let (table, _) = sheet.format(notices::terminal(), found.profile.sum().value, Some(ROWS));
    if !table.is_empty() {
        notices::say(format!("\n{table}\n"));
    }
    if let Some(engine) = recording.info.timer_cause.as_ref().and(health::engine(recording, &found))
    {
        notices::progress(&format!("sampled by {engine}"));
    }
    notices::progress(&health::line(recording, &found));
    notices::warnings(&found.warnings);

    let Info { has_off_cpu, has_locks, sample_period, .. } = recording.info;
    let is_mostly_waiting = |cpu: u64| recording.duration() > (4 * cpu).max(WORTH_EXPLAINING);
    if !has_off_cpu && cpu_time.is_some_and(is_mostly_waiting) {
        notices::progress(
            "most of the wall time was not CPU time; `record --cpu --off-cpu` shows where it went",
        );
    }
    let path = path.to_string_lossy();
    let file = Some(&*path).filter(|&path| path != DEFAULT_FILE);
    let (command, flags) = match view {
        _ if (has_locks || has_off_cpu) && recording.info.times_calls => {
            ("report", &["--view", "slowest"][..])
        }
        _ if has_locks => ("report", &["--view", "tree", "--weight", "blame"][..]),
        _ if has_off_cpu && sample_period.is_some() => {
            ("report", &["--view", "tree", "--weight", "wall"][..])
        }
        _ if recording.info.counts_calls => ("report", &["--view", "graph"][..]),
        _ if view == View::Events || recording.info.times_calls => ("print", &[][..]),
        _ => ("report", &["--view", "tree"][..]),
    };
    let next = [&["tracewright", command], file.as_slice(), flags].concat();
    notices::progress(&format!(
        "next, try `{}`, or `{}`",
        text::command_line(&next),
        text::command_line(&[&["tracewright", "view"], file.as_slice()].concat())
    ));
    Ok(())
}
