//! What `record` says at its end.

use super::next_step::Findings;
use crate::failure::Failure;
use crate::terminal::{notices, text};
use crate::views::{View, health, own_code};
use std::path::Path;
use tracewright_analysis::{Detail, Selection};
use tracewright_diagnostic::Digest;

const ROWS: usize = 10;
/// Reading more events than this again would keep the user waiting, so their counts have to do.
const MAX_EVENTS_TO_READ: u64 = 1_000_000;
/// The same goes for the records of tasks, whose table also takes memory for each.
const MAX_TASK_BYTES_TO_READ: u64 = 4 << 20;

/// Shows the recording's best view, its warnings and a next step. `is_quiet` leaves only the warnings.
pub fn print(path: &Path, cpu_time: Option<u64>, is_quiet: bool) -> Result<(), Failure> {
    let mut recording = crate::symbols::fetch_afterwards(path)?;
    let events =
        recording.counts().map_or(0, |counts| counts.events.iter().map(|(all, _)| all).sum());
    if events > MAX_EVENTS_TO_READ {
        recording.skip_events();
    }
    let skips_tasks = recording.size_of_tasks() > MAX_TASK_BYTES_TO_READ;
    if skips_tasks {
        recording.skip_tasks();
    }
    if is_quiet {
        let found = Selection::default().summarize(&mut recording, Detail::Warnings, |_, _| {});
        notices::warnings(&Digest::of(&found.warnings).shown);
        return Ok(());
    }
    let view = View::fitting(&recording);
    let (sheet, found, recording) = view.build(&mut recording, &Selection::default(), ROWS);
    let wall = text::time(recording.duration());
    let cpu = cpu_time.map_or(String::new(), |cpu| format!(", {} of CPU time", text::time(cpu)));
    notices::progress(&format!("wrote {}: {wall} of wall time{cpu}", path.display()));
    let lead_in = (view == View::Flat)
        .then(|| own_code::lead_in(notices::terminal(), recording, &found, &sheet, ROWS));
    let lead_in = lead_in.flatten();
    let (table, _) = sheet.format(notices::terminal(), found.profile.sum().value, Some(ROWS));
    if !table.is_empty() {
        notices::say(format!("\n{}{table}\n", lead_in.as_deref().unwrap_or_default()));
    }
    if let Some(engine) = recording.info.timer_cause.as_ref().and(health::engine(recording, &found))
    {
        notices::progress(&format!("sampled by {engine}"));
    }
    notices::progress(&health::line(recording, &found));
    notices::brief(&found.warnings);
    let has_own_table = lead_in.is_some();
    let findings =
        Findings { path, recording, summary: &found, cpu_time, has_own_table, skips_tasks };
    if let Some(suggestion) = findings.suggestion() {
        notices::progress(&suggestion);
    }
    Ok(())
}
