//! `view`, which writes a recording as a web page and opens it.

use super::view_code;
use crate::baseline;
use crate::failure::Failure;
use crate::input::{DEFAULT_FILE, Input};
use crate::output_file::{self, write_to};
use crate::printing::put_field;
use crate::selectors::Selectors;
use crate::terminal::{notices, text};
use crate::views::health;
use crate::weight::Weighting;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, UNIX_EPOCH};
use tracewright_diagnostic::{Diagnostic, Digest};
use tracewright_page::{Heading, Page, Survey};

/// An opener that has not failed by then has become the browser.
const OPENER_TIMEOUT: Duration = Duration::from_secs(2);

/// Explore a recording in a browser, as one page that works offline
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright view
  tracewright view server.twr --since 2s --until 3s -o slow-second.html
  tracewright view --source --own-code
  tracewright view new.twr --baseline old.twr")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Only write the page to this file [default: write FILE.html here, and open it]
    #[arg(short, long, value_name = "PAGE")]
    output: Option<PathBuf>,
    /// Put the functions' source and instructions into the page, for all who get it to read
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    baseline: baseline::BaselineFlag,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(
    Arguments { input, output, source, baseline, weighting, selectors }: Arguments,
) -> Result<(), Failure> {
    let recording = input.open()?;
    let mut selection = weighting.with(selectors, &recording.info)?;
    // The page shapes the stacks itself, so that its reader can undo that.
    let shaping = std::mem::take(&mut selection.shaping);
    let name =
        input.path().file_name().filter(|name| *name != "-").unwrap_or(DEFAULT_FILE.as_ref());
    let path = output.clone().unwrap_or_else(|| Path::new(name).with_added_extension("html"));
    let file = Some(&*path).filter(|&path| !output_file::is_dash(path));
    [input.path()]
        .into_iter()
        .chain(baseline.path())
        .try_for_each(|it| output_file::check_is_apart(file, it))?;
    let older = baseline.open(&input, &recording, &selection)?;

    let survey = Survey::of(&recording, &selection);
    let before = older.as_ref().map(|it| Survey::of(&it.recording, &it.selection));
    let mut warnings = shaping.unmatched(&recording);
    warnings.extend(survey.summary.warnings.iter().cloned());
    warnings.extend(before.iter().flat_map(|it| baseline::warnings(&it.summary, &survey.summary)));
    let code = source.then(|| view_code::gather(&survey, &mut warnings));
    let digest = Digest::of(&warnings);
    let heading = Heading {
        title: input.title(&recording),
        baseline: older.as_ref().map(|it| it.path.display().to_string()),
        facts: facts(&survey),
        health: health::line(&recording, &survey.summary),
        warnings: digest.shown.clone(),
        minor_warnings: digest.left_out,
    };
    let page = Page {
        heading,
        survey: &survey,
        baseline: before.as_ref(),
        shaping: &shaping,
        code,
        put_value: put_field,
    };
    let html = page.to_html();
    write_to(file, |out| out.write_all(html.as_bytes()))?;
    if file.is_some() {
        notices::progress(&format!("wrote {}: {}", path.display(), text::size(html.len() as u64)));
    }
    notices::digest(&digest);
    if output.is_none()
        && let Err(cause) = open_browser(&path)
    {
        let advice = format!("open {} in one yourself, or name one in BROWSER", path.display());
        notices::warnings(&[Diagnostic::new(format!("no browser opened: {cause}"), advice)]);
    }
    Ok(())
}

/// What the page's heading says about the recording.
fn facts(Survey { recording, selection, .. }: &Survey) -> Vec<String> {
    let info = &recording.info;
    let start = info.unix_start.map(|start| UNIX_EPOCH + Duration::from_nanos(start));
    let facts = [
        Some(text::time(recording.duration())),
        start.map(|it| {
            humantime::format_rfc3339_seconds(it).to_string().replace('T', " ").replace('Z', " UTC")
        }),
        info.host.clone(),
        Some(info.machine.clone()).filter(|it| !it.is_empty()),
        info.kernel.as_ref().map(|release| format!("Linux {release}")),
        selection.flags().map(|flags| format!("only {flags}")),
    ];
    let labels = info.labels.iter().map(|(key, value)| format!("{key}={value}"));
    facts.into_iter().flatten().chain(labels).collect()
}

fn open_browser(page: &Path) -> io::Result<()> {
    let browser =
        std::env::var_os("BROWSER").filter(|it| !it.is_empty()).unwrap_or("xdg-open".into());
    let named =
        |cause: &dyn std::fmt::Display| io::Error::other(format!("{}: {cause}", browser.display()));
    let mut opener = Command::new(&browser);
    opener
        .arg(std::path::absolute(page)?)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut opener = opener.spawn().map_err(|cause| named(&cause))?;
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(opener.wait()));
    match ended.recv_timeout(OPENER_TIMEOUT) {
        Ok(Ok(status)) if !status.success() => Err(named(&status)),
        _ => Ok(()),
    }
}
