//! One run of one program inside a sandbox: plain, launched by a recorder, or attached to.
//!
//! Every program stops once at the gate: it makes `READY`, and reads its standard input to the end.
//! That is where a recorder attaches.

use super::catalogue::{Kind, Program, Way};
use super::sandbox::{Sandbox, TRACEWRIGHT, WORK};
use crate::process::run;
use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, kill_process_group, pidfd_open};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const READY: &str = "/tmp/trial/ready";
const STDOUT: &str = "/tmp/trial/stdout";
const STDERR: &str = "/tmp/trial/stderr";
/// A recording, or what a script prints.
pub const OUTPUT: &str = "/tmp/trial/output";
/// What a recorder that attaches says.
pub const NOTICES: &str = "/tmp/trial/notices";
/// Only something that hangs takes this long.
const TIMEOUT: Duration = Duration::from_secs(240);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Launched,
    Attached,
}

/// All that can be observed of a program's run.
pub struct Behaviour {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// A recorder that launched it has written here too.
    pub stderr: String,
    /// Everything in its working folder, by path.
    pub files: BTreeMap<PathBuf, FileState>,
}

#[derive(PartialEq)]
pub struct FileState {
    pub mode: u32,
    /// A file's bytes, or a link's target.
    pub contents: Vec<u8>,
}

/// A process, whose whole group is killed when this is dropped.
pub struct ProcessGroup(Child);

impl ProcessGroup {
    fn spawn(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot start {command:?}"))
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    /// The process is not reaped, so its id cannot be reused.
    fn ends_within(&self, time: Duration) -> Result<bool> {
        let process = pidfd_open(self.pid(), PidfdFlags::empty())?;
        let time = Timespec::try_from(time)?;
        Ok(poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&time))? > 0)
    }

    fn wait(&mut self) -> Result<ExitStatus> {
        ensure!(self.ends_within(TIMEOUT)?, "it hangs");
        self.kill_group();
        Ok(self.0.wait()?)
    }

    /// Waits for a condition that this process is to bring about.
    fn wait_until(&self, what: &str, condition: impl Fn() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !condition()? {
            ensure!(!self.ends_within(Duration::ZERO)?, "it ended before it {what}");
            ensure!(start.elapsed() < TIMEOUT, "it never {what}");
            thread::sleep(Duration::from_millis(2) + start.elapsed() / 8);
        }
        Ok(())
    }

    fn kill_group(&self) {
        // The group may be empty by now.
        let _ = kill_process_group(self.pid(), Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            self.kill_group();
            let _ = self.0.wait();
        }
    }
}

/// The program under trial.
pub struct Tracee(ProcessGroup);

impl Tracee {
    /// `launcher` is a command that runs the command after it, or is empty.
    pub fn start(
        sandbox: &Sandbox,
        program: &Program,
        mode: Mode,
        launcher: &[String],
    ) -> Result<Self> {
        let mut argv = launcher.to_vec();
        if program.kind == Kind::Command {
            let copy = ["cp", "-R", "--preserve=mode,timestamps", "/tmp/built/.", WORK];
            run(&mut sandbox.command(&copy))?;
            if mode == Mode::Attached {
                let gate = format!(": >{READY}; read -r _; exec \"$@\" </dev/null");
                argv.extend(["sh".into(), "-c".into(), gate, "sh".into()]);
            }
        }
        argv.extend(program.argv.iter().cloned());
        let mut command = sandbox.command(&argv);
        command.stdout(File::create(STDOUT)?).stderr(File::create(STDERR)?);
        if mode == Mode::Attached {
            command.stdin(Stdio::piped());
        }
        let running = ProcessGroup::spawn(&mut command)?;
        if mode == Mode::Attached {
            let waited = running.wait_until("reached the gate", || Ok(Path::new(READY).exists()));
            waited.with_context(|| format!("the program said: {}", text_of(STDERR)))?;
        }
        Ok(Self(running))
    }

    /// Opens the gate, and waits for the end.
    pub fn finish(mut self) -> Result<Behaviour> {
        drop(self.0.0.stdin.take());
        let status =
            self.0.wait().with_context(|| format!("the program said: {}", text_of(STDERR)))?;
        let mut files = BTreeMap::new();
        read_tree(Path::new(WORK), &mut files)?;
        Ok(Behaviour { status, stdout: fs::read(STDOUT)?, stderr: text_of(STDERR), files })
    }
}

/// The command with which a way launches a program.
pub fn launcher(way: &Way) -> Vec<String> {
    recorder_command(way, &["--"])
}

fn recorder_command(way: &Way, target: &[&str]) -> Vec<String> {
    let mut argv = vec![TRACEWRIGHT];
    argv.extend(way.args.iter().map(String::as_str));
    if !way.is_script() {
        argv.push("--quiet");
    }
    argv.extend(["-o", OUTPUT]);
    argv.extend(target);
    argv.into_iter().map(str::to_owned).collect()
}

/// A recorder that has attached to the program.
pub struct Recorder(ProcessGroup);

impl Recorder {
    /// Returns once it is recording.
    pub fn attach(sandbox: &Sandbox, way: &Way, tracee: &Tracee) -> Result<Self> {
        let pid = tracee.0.pid().to_string();
        let mut command = sandbox.command(&recorder_command(way, &["-p", &pid]));
        let running = ProcessGroup::spawn(command.stderr(File::create(NOTICES)?))?;
        let status = [TRACEWRIGHT, "control", &running.pid().to_string(), "status"];
        let answers = || Ok(sandbox.command(&status).output()?.status.success());
        running.wait_until("answered", answers).with_context(Self::stderr_context)?;
        Ok(Self(running))
    }

    pub fn interrupt(&self) -> Result<()> {
        Ok(kill_process(self.0.pid(), Signal::INT)?)
    }

    /// Waits for it to end, and returns what it said.
    pub fn finish(mut self) -> Result<String> {
        let status = self.0.wait().with_context(Self::stderr_context)?;
        if !status.success() {
            bail!("{} ({status})", Self::stderr_context());
        }
        Ok(text_of(NOTICES))
    }

    fn stderr_context() -> String {
        format!("the recorder said: {}", text_of(NOTICES))
    }
}

/// A file that was never made reads as empty.
pub fn text_of(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn read_tree(folder: &Path, files: &mut BTreeMap<PathBuf, FileState>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let metadata = path.symlink_metadata()?;
        let mut contents = Vec::new();
        if metadata.is_dir() {
            read_tree(&path, files)?;
        } else if metadata.is_symlink() {
            contents = path.read_link()?.into_os_string().into_vec();
        } else if metadata.is_file() {
            contents = fs::read(&path)?;
        }
        files.insert(path, FileState { mode: metadata.mode(), contents });
    }
    Ok(())
}
