//! `tracewright doctor`: finds out what this machine cannot record, or what would be missed in the
//! given files.

mod files;
mod finding;
mod libraries;
mod lttng;
mod output;
mod takeover;

use super::record::DEFAULT_FREQUENCY;
use crate::failure::Failure;
use finding::{Affects, Finding};
use libraries::Module;
use std::path::PathBuf;
use tracewright_binary::{Binary, DebugSearch};
use tracewright_capture::find_on_path;
use tracewright_capture::{Error, abilities};
use tracewright_diagnostic::Diagnostic;

/// Say why something would not be seen, and the cure
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright doctor                      what this machine and user can record
  tracewright doctor ./host plugin.so     a program, with the plugins that it loads

The exit status is 1 if there is a finding.")]
pub struct Arguments {
    /// ELF files that run in one process, or names of programs on PATH
    #[arg(value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    /// Write one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Diagnosis {
    /// The ways of recording that were tried. It is empty when files are checked.
    abilities: Vec<AbilityResult>,
    /// The files that were checked.
    files: Vec<String>,
    findings: Vec<Finding>,
}

struct AbilityResult {
    name: &'static str,
    /// What works of it, or `None` if it failed. A finding then says why.
    detail: Option<String>,
}

pub fn run(Arguments { binaries, json }: Arguments) -> Result<u8, Failure> {
    let diagnosis = if binaries.is_empty() { of_machine() } else { of_binaries(binaries)? };
    output::write(&diagnosis, json)?;
    Ok(u8::from(!diagnosis.findings.is_empty()))
}

fn of_machine() -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    for ability in abilities::try_all(DEFAULT_FREQUENCY) {
        let works = ability.outcome.map_err(|error| {
            let (message, advice) = match error {
                Error::Refused(Diagnostic { message, advice, .. }) => (message, advice),
                other => (
                    format!("{} failed: {other}", ability.name),
                    "check that /proc and /sys are mounted, and raise `ulimit -n`".into(),
                ),
            };
            diagnosis.findings.push(Finding::new("machine", Affects::Tracewright, message, advice));
        });
        diagnosis.abilities.push(AbilityResult { name: ability.name, detail: works.ok() });
    }
    diagnosis
}

fn of_binaries(paths: Vec<PathBuf>) -> Result<Diagnosis, Failure> {
    let open = |path: PathBuf| {
        let path = find_on_path(&path).unwrap_or(path);
        Binary::open(&path).map_err(|error| Failure::cannot("read", &path, error.cause()))
    };
    let given = paths.into_iter().map(open).collect::<Result<_, _>>()?;
    let search = DebugSearch::default();
    let (modules, mut findings) = libraries::in_load_order(given, &search);
    findings.extend(takeover::findings(&modules));
    let given = || modules.iter().filter(|module| module.is_given);
    for module in given() {
        findings.extend(lttng::findings(module, &modules, &search));
        findings.extend(files::findings(module, &search));
    }
    Ok(Diagnosis { files: given().map(Module::name).collect(), findings, abilities: Vec::new() })
}
