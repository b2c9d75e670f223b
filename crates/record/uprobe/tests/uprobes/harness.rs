//! Builds a program, and runs it under probes as the recorder would.

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tracewright_channel::snapshot::{Entry, entries};
use tracewright_channel::steps::{Operation, Step};
use tracewright_testkit::{Finished, Scratch};
use tracewright_uprobe::{SetId, Settings, Site, Uprobes};

pub const FIRST_ARGUMENT: u64 = 5;
pub const SECOND_ARGUMENT: u64 = 4;

pub fn both_link_kinds() -> [Settings; 2] {
    [true, false].map(|multi_links| Settings { multi_links, ..Settings::default() })
}

pub fn open(settings: Settings) -> Uprobes {
    Uprobes::open_with(settings, Box::new(|| {})).unwrap()
}

pub fn step(operation: Operation, number: u64, operands: [u8; 2]) -> Step {
    Step { number, operation, size: 8, operands }
}

pub fn register(number: u64) -> Step {
    step(Operation::Register, number, [0, 0])
}

#[derive(Debug)]
pub struct OwnedHit {
    pub site: u32,
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    snapshot: Vec<u8>,
}

impl OwnedHit {
    pub fn entries(&self) -> Vec<Entry<'_>> {
        entries(&self.snapshot).collect()
    }
}

pub fn drain(uprobes: &mut Uprobes) -> Vec<OwnedHit> {
    let mut hits = Vec::new();
    uprobes.drain(|hit| {
        let snapshot = hit.snapshot.to_vec();
        hits.push(OwnedHit {
            site: hit.site,
            time: hit.time,
            pid: hit.pid,
            tid: hit.tid,
            snapshot,
        });
    });
    hits
}

pub struct TestProgram {
    pub scratch: Scratch,
    name: &'static str,
}

impl TestProgram {
    pub fn build(name: &'static str) -> Self {
        let scratch = Scratch::new();
        scratch.sh(&format!("gcc -O1 -pthread $PROGRAMS/uprobes/{name}.c -o {name}"));
        Self { scratch, name }
    }

    pub fn file(&self) -> File {
        File::open(self.scratch.path(self.name)).unwrap()
    }

    /// A symbol's address and file offset.
    pub fn find_in(&self, file: &str, symbol: &str) -> (u64, u64) {
        let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
        let address = hex(&self.scratch.sh(&format!("nm {file} | grep ' {symbol}$'")).stdout[..16]);
        let segments = self.scratch.sh(&format!("readelf -lW {file} | grep LOAD")).stdout;
        let offset = segments.lines().find_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let within = address.checked_sub(hex(fields[2]))?;
            (within < hex(fields[4])).then(|| hex(fields[1]) + within)
        });
        (address, offset.unwrap())
    }

    pub fn site_in(&self, file: &str, number: u32, symbol: &str, steps: &[Step]) -> Site {
        let (address, file_offset) = self.find_in(file, symbol);
        Site { number, address, file_offset, semaphore_offset: None, steps: steps.to_vec() }
    }

    pub fn site(&self, number: u32, symbol: &str, steps: &[Step]) -> Site {
        self.site_in(self.name, number, symbol, steps)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.scratch.command(self.scratch.path(self.name));
        command.args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    /// Probes one symbol for a whole run.
    pub fn trace(&self, settings: Settings, arguments: &str, symbol: &str, steps: &[Step]) -> Run {
        let mut uprobes = open(settings);
        let set = uprobes.add(self.file(), vec![self.site(1, symbol, steps)]).unwrap();
        let child = launch(&mut uprobes, self.command(arguments), set);
        finish(&mut uprobes, child)
    }
}

pub fn spawn_held(
    uprobes: &mut Uprobes,
    mut command: Command,
) -> (Child, tracewright_uprobe::Exec) {
    uprobes.gate().unwrap().install(&mut command);
    let child = command.spawn().unwrap();
    let exec = eventually(|| uprobes.take_execs().pop());
    assert_eq!(exec.pid, child.id());
    (child, exec)
}

pub fn launch(uprobes: &mut Uprobes, command: Command, set: SetId) -> Child {
    let (child, exec) = spawn_held(uprobes, command);
    assert_eq!(uprobes.attach(exec.pid, set), []);
    child
}

pub struct Run {
    pub finished: Finished,
    pub hits: Vec<OwnedHit>,
    /// After the first.
    pub execs: usize,
    pub lost: u64,
}

/// Ends the input, and waits. The ring is drained only then.
pub fn finish(uprobes: &mut Uprobes, mut child: Child) -> Run {
    drop(child.stdin.take());
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    let mut execs = 0;
    eventually(|| {
        execs += uprobes.take_execs().len();
        waitid(WaitId::Pid(Pid::from_child(&child)), peek).unwrap().filter(|event| !event.trapped())
    });
    assert_eq!(uprobes.take_problems(), [""; 0]);
    let finished = child.wait_with_output().unwrap().into();
    Run { finished, hits: drain(uprobes), execs, lost: uprobes.lost() }
}

/// The limit is only there to turn a hang into a failure.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    for _ in 0..60_000 {
        match attempt() {
            Some(result) => return result,
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    panic!("it never happened");
}

/// A command that runs one of these tests again, under `wrapper`.
pub fn rerun(wrapper: &str, test: &str) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper.split_whitespace()).arg(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]);
    command
}
