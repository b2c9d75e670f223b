//! A scratch folder in which shell lines can say `tracewright`, and ways to read the results.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};
use tracewright_testkit::{Finished, Scratch, run, run_ok};

pub struct Lab(Scratch);

/// The outermost frame of a main thread. PowerPC's `_start` jumps, and so leaves no frame.
pub const OUTERMOST: &str =
    if cfg!(target_arch = "powerpc64") { "__libc_start_main" } else { "_start" };

impl Deref for Lab {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

/// Goes before a command that is to run without privileges.
pub fn as_user() -> &'static str {
    "setpriv --reuid=65534 --regid=65534 --clear-groups"
}

/// Whether the kernel describes its types, which Debian 12's for ppc64le does not.
pub fn has_btf() -> bool {
    std::path::Path::new("/sys/kernel/btf/vmlinux").exists()
}

/// Samples from which [`Report::assert_stacks_complete`] can tell.
const ENOUGH_SAMPLES: u64 = 2000;

/// For a test that maps one library where another has just been. With two CPUs, QEMU 7.2 sometimes
/// goes on running the first one's code.
pub fn keep_to_one_emulated_cpu() {
    if std::env::var_os("TRACEWRIGHT_GUEST").is_some() {
        let mut first = rustix::thread::CpuSet::new();
        first.set(0);
        rustix::thread::sched_setaffinity(None, &first).unwrap();
    }
}

impl Lab {
    pub fn new() -> Self {
        // Scenarios check both what root sees and what others do. Without root, half would vanish.
        assert!(rustix::process::geteuid().is_root(), "run these as root, by `cargo xtask test`");
        let lab = Self(Scratch::new());
        // Not a symbolic link: another user may be unable to reach the build folder.
        let built = env!("CARGO_BIN_EXE_tracewright");
        lab.0.sh(&format!("mkdir bin; ln '{built}' bin/ 2>/dev/null || cp '{built}' bin/"));
        lab
    }

    /// With `tests/programs/cpu/NAME.c` built as `NAME`, optimised and without frame pointers.
    pub fn with(name: &str) -> Self {
        let lab = Self::new();
        lab.sh(&format!("gcc -O2 -g -pthread $PROGRAMS/cpu/{name}.c -o {name}"));
        lab
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.args(["-eo", "pipefail", "-c", script]).env("PATH", path).env("HOME", self.dir());
        command.env_remove("COLUMNS").env_remove("NO_COLOR");
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        run_ok(&mut self.shell(script))
    }

    #[track_caller]
    pub fn try_sh(&self, script: &str) -> Finished {
        run(&mut self.shell(script))
    }

    /// Checks the status, and that standard error holds each of `words`.
    #[track_caller]
    pub fn fails(&self, script: &str, status: i32, words: &[&str]) -> Finished {
        let finished = self.try_sh(script);
        assert_eq!(finished.status, status, "{script}: {finished:?}");
        assert!(words.iter().all(|word| finished.stderr.contains(word)), "{script}: {finished:?}");
        finished
    }

    /// Starts a command in a process group of its own, and waits for its first line of output.
    pub fn start(&self, command: &str) -> Running {
        let mut command = self.shell(&format!("exec {command}"));
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = Running(Some(command.spawn().unwrap()));
        running.next_line();
        running
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Report {
        let json = self.sh(&format!("tracewright report --json {arguments}")).stdout;
        let mut json: Value = serde_json::from_str(&json).unwrap();
        Report { health: json["health"].take(), rows: json["rows"].as_array().unwrap().clone() }
    }

    #[track_caller]
    pub fn records(&self, kind: &str, arguments: &str) -> Vec<Value> {
        let lines = self.sh(&format!("tracewright print --json {arguments}")).stdout;
        let records = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| kind.is_empty() || record["kind"] == kind).collect()
    }

    /// The samples in `function` or its callees: each stack from there out, and how it ended.
    #[track_caller]
    pub fn stacks_from(&self, function: &str, arguments: &str) -> Vec<(Vec<String>, String)> {
        let samples = self.records("sample", arguments);
        let stacks = samples.iter().filter_map(|sample| {
            let names = strings(&sample["stack"]);
            let start = names.iter().position(|name| name == function)?;
            Some((names[start..].to_vec(), sample["stack_end"].as_str().unwrap().to_owned()))
        });
        let stacks: Vec<_> = stacks.collect();
        assert!(
            stacks.len() >= 10,
            "only {} of {} samples are in {function}",
            stacks.len(),
            samples.len()
        );
        stacks
    }

    /// Runs the recording that `script` makes for a scale of 1, and then for larger ones until it has
    /// enough samples. How much work that takes depends on the machine.
    #[track_caller]
    pub fn record_enough(&self, script: impl Fn(u64) -> String) -> Report {
        let mut scale = 1;
        loop {
            self.sh(&script(scale));
            let report = self.report("");
            let samples = number(&report.health["samples"]);
            if samples >= ENOUGH_SAMPLES {
                return report;
            }
            scale *= (3 * ENOUGH_SAMPLES / 2).div_ceil(samples.max(1)).min(10);
            assert!(scale <= 1000, "more work gives no more samples: {:#}", report.health);
        }
    }

    /// Gives this test, and all that it starts from now on, a loopback of its own. Any port is free there.
    #[cfg(target_arch = "x86_64")]
    pub fn leave_the_network(&self) {
        // SAFETY: only the network namespace changes, and no descriptor or memory with it.
        unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWNET) }.unwrap();
        self.sh("ip link set lo up");
    }

    /// Polls until a script succeeds.
    #[track_caller]
    pub fn until(&self, script: &str) {
        self.sh(&format!(
            "for _ in $(seq 1200); do if {script}; then exit; fi; sleep 0.05; done; exit 1"
        ));
    }
}

/// Its whole group is killed if a test fails before it has finished.
pub struct Running(Option<Child>);

impl Running {
    pub fn pid(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn next_line(&mut self) -> String {
        let (mut line, stdout) = (String::new(), self.0.as_mut().unwrap().stdout.as_mut().unwrap());
        BufReader::with_capacity(1, stdout).read_line(&mut line).unwrap();
        line
    }

    /// Sends a line, and waits for one in answer.
    pub fn tell(&mut self, line: &str) -> String {
        writeln!(self.0.as_mut().unwrap().stdin.as_mut().unwrap(), "{line}").unwrap();
        self.next_line()
    }

    /// Ends its standard input, and waits until all that hold its output have ended.
    pub fn finish(mut self) -> Finished {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let group = rustix::process::Pid::from_child(&child);
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            let _ = child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Report {
    pub health: Value,
    pub rows: Vec<Value>,
}

impl Report {
    #[track_caller]
    pub fn row(&self, key: &str, value: &str) -> &Value {
        let row = self.rows.iter().find(|row| row[key] == value);
        row.unwrap_or_else(|| panic!("no row has {key} = {value}: {self:#?}"))
    }

    #[track_caller]
    pub fn assert_warns(&self, words: &str) {
        assert!(self.health["warnings"].to_string().contains(words), "{:#}", self.health);
    }

    /// At least 99.9% are, of enough samples to tell.
    #[track_caller]
    pub fn assert_stacks_complete(&self) {
        let (samples, complete) =
            (number(&self.health["samples"]), number(&self.health["complete_stacks"]));
        assert!(samples >= ENOUGH_SAMPLES && 1000 * complete >= 999 * samples, "{:#}", self.health);
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn strings(value: &Value) -> Vec<String> {
    serde_json::from_value(value.clone()).unwrap()
}

/// Sampled time against the CPU time that the program counted for itself.
#[track_caller]
pub fn assert_about_ms(nanoseconds: &Value, expected: u64) {
    let found = number(nanoseconds) / 1_000_000;
    assert!(found.abs_diff(expected) <= expected / 4, "{found} ms is not about {expected} ms");
}
