//! An LTTng session daemon that is isolated from all others.

use crate::{Finished, Scratch, run, run_ok};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// As root, LTTng ignores `LTTNG_HOME`; and any user's program also looks for root's daemon. So
/// the folders where they meet are covered, in a mount namespace. Others than root get that through
/// a user namespace, where root is the only group.
const START: &str = "
    mount -t tmpfs private /var/run
    mount -t tmpfs private /dev/shm
    touch isolated
    exec lttng-sessiond --no-kernel --group=root";

const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A private `lttng-sessiond`, which is stopped on drop.
pub struct LttngDaemon {
    process: Child,
    home: Scratch,
}

impl LttngDaemon {
    /// Starts the daemon, and returns once it answers.
    pub fn start() -> Self {
        let home = Scratch::new();
        let log = File::create(home.path("log")).unwrap();
        let mut unshare = home.command("unshare");
        unshare.args((!is_root()).then_some("--map-root-user"));
        unshare.args(["--mount", "sh", "-ec", START]).env("LTTNG_HOME", home.dir());
        unshare.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let mut daemon = Self { process: unshare.spawn().expect("cannot start unshare"), home };
        daemon.wait_until_ready();
        daemon
    }

    /// A command whose tracepoints register with this daemon alone. It starts in `/`.
    pub fn command(&self, executable: impl AsRef<OsStr>) -> Command {
        let mut command = self.home.command("nsenter");
        command.args(["--mount", "--target", &self.process.id().to_string()]);
        if !is_root() {
            command.args(["--user", "--preserve-credentials"]);
        }
        command.arg(executable).env("LTTNG_HOME", self.home.dir());
        // By default a program goes on untraced after 3 s, which a busy machine can take.
        command.env("LTTNG_UST_REGISTER_TIMEOUT", TIMEOUT.as_millis().to_string());
        command
    }

    /// Runs an `lttng` command that has to succeed.
    #[track_caller]
    pub fn lttng(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
        run_ok(self.client().args(args))
    }

    /// Starts a session whose channel is large enough to drop nothing. `trace` is an absolute path.
    #[track_caller]
    pub fn start_session(&self, glob: &str, trace: &Path) {
        run_ok(self.client().args(["create", "--output"]).arg(trace));
        self.lttng(["enable-channel", "-u", "--subbuf-size=4M", "--num-subbuf=8", "large"]);
        self.lttng(["enable-event", "-u", "--channel=large", glob]);
        self.lttng(["start"]);
    }

    /// Destroys the current session, and returns once the whole trace is in its files.
    #[track_caller]
    pub fn end_session(&self) {
        self.lttng(["destroy"]);
    }

    fn client(&self) -> Command {
        let mut client = self.command("lttng");
        // Without this, the client would start a daemon of its own if ours had died.
        client.arg("--no-sessiond");
        client
    }

    fn wait_until_ready(&mut self) {
        let start = Instant::now();
        // Any earlier, a client would join the machine's own namespace.
        while !self.home.path("isolated").exists() || run(self.client().arg("list")).status != 0 {
            assert!(
                self.is_running() && start.elapsed() < TIMEOUT,
                "lttng-sessiond did not start\n{}",
                fs::read_to_string(self.home.path("log")).unwrap()
            );
            sleep(POLL_INTERVAL);
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for LttngDaemon {
    fn drop(&mut self) {
        // SIGTERM first, so that it stops its consumer daemons.
        if self.is_running() {
            Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().ok();
        }
        let start = Instant::now();
        while self.is_running() && start.elapsed() < TIMEOUT {
            sleep(POLL_INTERVAL);
        }
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0)
}
