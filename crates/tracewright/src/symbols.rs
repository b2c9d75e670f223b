//! Where this run looks for debug files: `--debug-dir`, and debuginfod.

use crate::failure::Failure;
use crate::input;
use crate::terminal::downloads::{self, DownloadBar};
use crate::terminal::notices;
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tracewright_binary::{Binary, DebugFolder, DebugSearch};
use tracewright_debuginfod::Client;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::ResymbolizeScope;
use tracewright_recording::Recording;

const FLAG: &str = "debug-dir";
const COMMANDS_WITHOUT_SYMBOLS: [&str; 5] =
    ["completions", "control", "extras", "header", "script"];

static DEBUGINFOD: OnceLock<Arc<Client>> = OnceLock::new();

/// Adds `--debug-dir` to a subcommand, if that reads symbols.
pub fn add_flag(command: Command) -> Command {
    if COMMANDS_WITHOUT_SYMBOLS.contains(&command.get_name()) {
        return command;
    }
    let flag = Arg::new(FLAG).long(FLAG).value_name("DIR").action(ArgAction::Append);
    command.arg(flag.value_parser(input::folder).help("Also look for debug files in this folder"))
}

/// Sets the default search for this run. Beside a running program nothing may wait for the network,
/// so there it reads only debuginfod's cache.
pub fn configure(arguments: &ArgMatches, runs_a_program: bool) {
    let folders = arguments.try_get_many::<PathBuf>(FLAG).into_iter().flatten().flatten();
    let folders = folders.map(|path| DebugFolder::new(path.clone())).collect();
    let is_quiet = matches!(arguments.try_get_one("quiet"), Ok(Some(true)));
    let client = Client::from_environment(Box::new(DownloadBar::new(is_quiet)));
    let client = client.map(|client| DEBUGINFOD.get_or_init(|| client).clone());
    let supplier = client.map(|it| if runs_a_program { it.cache_only() } else { it });
    DebugSearch { folders, supplier, ..DebugSearch::default() }.make_default();
}

/// A search for debug files that may wait for downloads.
pub fn downloading_search() -> DebugSearch {
    let supplier = DEBUGINFOD.get().map(|client| client.clone() as _);
    DebugSearch { supplier, ..DebugSearch::within(input::sysroot()) }
}

fn can_download() -> bool {
    DEBUGINFOD.get().is_some()
}

/// How much of a recording that was made earlier could now have better names.
pub fn renaming() -> ResymbolizeScope {
    match input::sysroot().is_some() || !DebugSearch::default().folders.is_empty() {
        true => ResymbolizeScope::All,
        false if can_download() => ResymbolizeScope::ThoseWithoutLines,
        false => ResymbolizeScope::None,
    }
}

/// Opens what has just been recorded, with the downloads that could not be waited for meanwhile.
pub fn fetch_afterwards(recording: &Path) -> Result<Recording, Failure> {
    if !can_download() {
        return input::complete(recording, ResymbolizeScope::None);
    }
    downloads::end_on_interruption();
    input::complete(recording, ResymbolizeScope::ThoseWithoutLines)
}

/// Fills the cache for a program that is about to be probed.
pub fn fetch_ahead(program: Option<&Path>) {
    if let Some(Ok(binary)) = program.filter(|_| can_download()).map(Binary::open) {
        warn(binary.fetch_debug_files(&downloading_search()));
    }
}

/// Shows the problems that a search for debug files had.
pub fn warn(problems: Vec<Diagnostic>) {
    notices::warnings(&problems);
}
