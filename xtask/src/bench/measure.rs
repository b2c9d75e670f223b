//! One run of one command: its time, its memory and its output.

use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

pub struct Run {
    pub wall_seconds: f64,
    /// The CPU time of the command and of all that it has waited for.
    pub cpu_seconds: f64,
    pub peak_rss_bytes: f64,
    /// The file with its output. That stays out of our memory, since a child's peak RSS starts from
    /// its parent's.
    stdout: PathBuf,
}

impl Run {
    /// Runs a command that has to succeed, with its output going to files in `dir`.
    pub fn of(command: &mut Command, dir: &Path) -> Result<Self> {
        let stdout = dir.join("stdout");
        let stderr = dir.join("stderr");
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        // No run may be timed while it waits for a download.
        command.env_remove("DEBUGINFOD_URLS");

        let start = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let (status, usage) = wait_with_usage(child)?;
        let wall_seconds = start.elapsed().as_secs_f64();

        ensure!(status.success(), "{command:?} failed ({status})\n{}", fs::read_to_string(stderr)?);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        Ok(Self {
            wall_seconds,
            cpu_seconds,
            peak_rss_bytes: usage.ru_maxrss as f64 * 1024.0,
            stdout,
        })
    }

    /// What follows `label` on the first line of output that has it.
    pub fn text_after(&self, label: &str) -> Result<String> {
        for line in BufReader::new(File::open(&self.stdout)?).split(b'\n') {
            if let Some((_, rest)) = String::from_utf8_lossy(&line?).split_once(label) {
                return Ok(rest.into());
            }
        }
        anyhow::bail!("`{label}` is missing from the output in {}", self.stdout.display())
    }

    /// A figure that the program measured for itself, such as `ns per event: 14.2`.
    pub fn number_after(&self, label: &str) -> Result<f64> {
        let text = self.text_after(label)?;
        let number = text.split_whitespace().next().and_then(|word| word.parse().ok());
        number.with_context(|| format!("no number in `{label}{text}`"))
    }
}

fn wait_with_usage(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: rusage holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_testkit::Scratch;

    #[test]
    fn a_run_has_the_programs_memory_and_measurements() {
        let scratch = Scratch::new();
        let program = "block = b'x' * 200_000_000; print('cost: 14.5 ns')";
        let run = Run::of(Command::new("python3").args(["-c", program]), scratch.dir()).unwrap();
        assert!((200e6..300e6).contains(&run.peak_rss_bytes), "{}", run.peak_rss_bytes);
        assert_eq!(run.number_after("cost:").unwrap(), 14.5);
        assert!(run.number_after("price:").is_err());
    }

    #[test]
    fn a_failed_run_is_an_error_with_its_message() {
        let scratch = Scratch::new();
        let run =
            Run::of(Command::new("sh").args(["-c", "echo $((6*7)) >&2; false"]), scratch.dir());
        assert!(run.err().unwrap().to_string().ends_with("42\n"));
    }
}
