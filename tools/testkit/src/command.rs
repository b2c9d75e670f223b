//! Running a command to its end.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

/// The status and output of a command that has ended.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, as a shell reports it: 128+N for signal N.
    pub status: i32,
    /// Its standard output, with any invalid UTF-8 replaced.
    pub stdout: String,
    /// Its standard error, with any invalid UTF-8 replaced.
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let signalled = || 128 + output.status.signal().expect("it exited or was signalled");
        Self {
            status: output.status.code().unwrap_or_else(signalled),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// Runs a command that may fail. It panics only if the command cannot be started.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    match command.output() {
        Ok(output) => output.into(),
        Err(error) => panic!(
            "cannot start {command:?}: {error}\n`cargo xtask test` installs what the tests need"
        ),
    }
}

/// Runs a command that has to succeed.
#[track_caller]
pub fn run_ok(command: &mut Command) -> Finished {
    let finished = run(command);
    let Finished { status, stdout, stderr } = &finished;
    assert!(*status == 0, "{command:?} ended with {status}\n{stdout}\n{stderr}");
    finished
}
