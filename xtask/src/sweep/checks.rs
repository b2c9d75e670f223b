//! Whether a program was harmed, and whether its recording hides a gap.

use super::catalogue::Way;
use super::sandbox::{Sandbox, TRACEWRIGHT};
use super::trial::{Behaviour, OUTPUT, text_of};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::collections::BTreeSet;

/// What a recording, or a script's output, says about a trial.
pub struct TraceSummary {
    /// The names of the programs that it has seen.
    pub programs: BTreeSet<String>,
    pub warnings: Vec<String>,
    pub timed_calls: u64,
}

/// Fails unless the program did the same both times.
pub fn compare(plain: &Behaviour, traced: &Behaviour) -> Result<()> {
    if plain.status != traced.status {
        bail!("it ended with {}, not {}, and said: {}", traced.status, plain.status, traced.stderr);
    }
    compare_text("standard output", &plain.stdout, &traced.stdout)?;
    let (expected, _) = split_notices(&plain.stderr);
    let (found, _) = split_notices(&traced.stderr);
    compare_text("standard error", expected.as_bytes(), found.as_bytes())?;
    for path in plain.files.keys().chain(traced.files.keys()) {
        ensure!(plain.files.get(path) == traced.files.get(path), "{} differs", path.display());
    }
    Ok(())
}

/// What stands for the recording, if `--tasks` has refused a program for having no tokio.
pub fn refusal(way: &Way, notices: &str) -> Option<TraceSummary> {
    let message = notices.lines().next()?.strip_prefix("error: ")?;
    let is_refused =
        way.args.iter().any(|arg| arg == "--tasks") && message.ends_with("has no tokio");
    let warnings = vec![message.into()];
    is_refused.then_some(TraceSummary { programs: BTreeSet::new(), warnings, timed_calls: 0 })
}

fn compare_text(what: &str, plain: &[u8], traced: &[u8]) -> Result<()> {
    if plain == traced {
        return Ok(());
    }
    let common = plain.iter().zip(traced).take_while(|(a, b)| a == b).count();
    let start = plain[..common].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let excerpt = |text: &[u8]| {
        String::from_utf8_lossy(&text[start..text.len().min(common + 300)]).into_owned()
    };
    bail!("its {what} has {:?} in place of {:?}", excerpt(traced), excerpt(plain))
}

/// Separates standard error into the program's own text and the recorder's warnings.
fn split_notices(stderr: &str) -> (String, Vec<String>) {
    let mut own = String::new();
    let mut warnings: Vec<String> = Vec::new();
    let mut is_in_warning = false;
    for line in stderr.split_inclusive('\n') {
        if let Some(message) = line.strip_prefix("warning: ") {
            warnings.push(message.trim().into());
            is_in_warning = true;
        } else if !(is_in_warning && line.starts_with("  ")) {
            own.push_str(line);
            is_in_warning = false;
        }
    }
    (own, warnings)
}

/// Reads what the way has written, and fails unless that ends cleanly. `stderr` is the recorder's.
pub fn read_output(sandbox: &Sandbox, way: &Way, stderr: &str) -> Result<TraceSummary> {
    if way.is_script() {
        let output = text_of(OUTPUT);
        let programs = output.strip_suffix("end\n").context("the script did not reach its end")?;
        let programs = programs.lines().map(str::to_owned).collect();
        return Ok(TraceSummary { programs, warnings: split_notices(stderr).1, timed_calls: 0 });
    }
    let report = read(sandbox, &["report", "--json", "--view", "health"])?;
    let report: Value = serde_json::from_str(&report)?;
    let health = &report["health"];
    ensure!(health["ended_cleanly"] == true, "the recording did not end cleanly");
    let warnings = health["warnings"].as_array().context("the report lists no warnings")?;
    let warnings = warnings.iter().filter_map(|warning| warning["message"].as_str());
    Ok(TraceSummary {
        programs: programs_in_recording(sandbox, way)?,
        warnings: warnings.map(str::to_owned).collect(),
        timed_calls: health["timed_calls"].as_u64().context("the report counts no calls")?,
    })
}

/// The kernel reports an exec even if the source never reached that program. So where the way hooks
/// each program's start, only the hook's records count.
fn programs_in_recording(sandbox: &Sandbox, way: &Way) -> Result<BTreeSet<String>> {
    let (selector, kinds): (&[&str], &[&str]) = match way.hooks_starts() {
        true => (&["--function", "__libc_start_main*"], &["enter", "calls"]),
        false => (&[], &["exec"]),
    };
    let mut programs = BTreeSet::new();
    let markers: Vec<_> = kinds.iter().map(|kind| format!(r#""kind":"{kind}""#)).collect();
    for line in read(sandbox, &[&["print", "--json"], selector].concat())?.lines() {
        if markers.iter().any(|marker| line.contains(marker)) {
            let record: Value = serde_json::from_str(line)?;
            programs.extend(record["comm"].as_str().map(str::to_owned));
        }
    }
    Ok(programs)
}

fn read(sandbox: &Sandbox, args: &[&str]) -> Result<String> {
    let output = sandbox.command(&[&[TRACEWRIGHT], args, &[OUTPUT]].concat()).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed ({}): {stderr}", args[0], output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Fails unless each program that ran is in the recording, or is named in a warning.
pub fn check_gaps(started: &BTreeSet<String>, summary: &TraceSummary) -> Result<()> {
    let is_named = |name: &str| {
        let quoted = format!("`{name}`");
        // Only the first few of a kind are named, and nothing knows what a debugger has started.
        let mentions = [&quoted, "more programs", "its children"];
        summary.warnings.iter().any(|warning| mentions.iter().any(|it| warning.contains(it)))
    };
    let missing: Vec<_> =
        started.difference(&summary.programs).filter(|it| !is_named(it)).collect();
    ensure!(
        missing.is_empty(),
        "nothing says that {missing:?} ran; the warnings: {:?}",
        summary.warnings
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::trial::FileState;
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    fn behaviour(stderr: &str) -> Behaviour {
        let files = [("a".into(), FileState { mode: 0o644, contents: b"one".into() })].into();
        Behaviour {
            status: ExitStatus::from_raw(0),
            stdout: b"1\n2\n".into(),
            stderr: stderr.into(),
            files,
        }
    }

    #[test]
    fn any_change_but_a_warning_is_harm() {
        let plain = behaviour("own\n");
        compare(&plain, &behaviour("own\nwarning: few samples\n  help: work more\n")).unwrap();
        let changed = [
            behaviour("own\nERROR: ld.so: object cannot be preloaded\n"),
            Behaviour { status: ExitStatus::from_raw(11), ..behaviour("own\n") },
            Behaviour { stdout: b"1\n".into(), ..behaviour("own\n") },
            Behaviour { files: [].into(), ..behaviour("own\n") },
            Behaviour {
                files: [("a".into(), FileState { mode: 0o644, contents: b"two".into() })].into(),
                ..behaviour("own\n")
            },
        ];
        for traced in &changed {
            assert!(compare(&plain, traced).is_err());
        }
    }

    #[test]
    fn a_missing_program_has_to_be_named() {
        let started = ["sh".into(), "ld".into()].into();
        let warned = |warning: &str| TraceSummary {
            programs: ["sh".into()].into(),
            warnings: vec![warning.into()],
            timed_calls: 0,
        };
        check_gaps(&started, &warned("`ld` is a static program")).unwrap();
        assert!(check_gaps(&started, &warned("`ldd` is a static program")).is_err());
    }
}
