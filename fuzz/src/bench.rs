//! A folder in which Tracewright's reading commands run on an input.

use std::ffi::OsString;
use std::fs;
use tempfile::TempDir;

/// Each way to read a file. `seed.sh` knows how many there are.
const READINGS: [&str; 38] = [
    "print",
    "print --json --frames",
    "print --during * --function *",
    "report",
    "report --view flat --weight wall --json",
    "report --view tree --own-code --sort self",
    "report --view tree --weight blame --during * --min-duration 1us",
    "report --view callers --module *",
    "report --view graph --root *a* --fold *e* --hide *i*",
    "report --view pairs",
    "report --view slowest",
    "report --view slowest --json --since 1ms",
    "report --view critical",
    "report --view critical --json --during * --since 1ms",
    "report --view tree --weight critical --task *",
    "report --view contrast --during *",
    "report --view tasks",
    "report --view events --baseline ./trace.twr --fail-above 5",
    "report --view locks",
    "report --view locks --json",
    "report --view lines",
    "report --view annotate",
    "report --view processes",
    "report --view threads",
    "report --view modules --weight sleep",
    "report --view events",
    "report --view heap --since 1ms --until 20ms",
    "report --view heap --json",
    "report --view processes --weight peak",
    "report --view health",
    "export --format svg",
    "export --format folded --weight wait",
    "export --format ctf -o ./exported",
    "export --format pprof",
    "export --format firefox",
    "export --format perfetto",
    "export --format parquet -o ./tables",
    "view --source -o ./page.html",
];

pub struct Bench(TempDir);

impl Bench {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        for (name, contents) in files {
            fs::write(folder.path().join(name), contents).expect("the folder has room");
        }
        Self(folder)
    }

    /// A word of `command` that starts with `./` is in the folder, as are the paths in the input.
    pub fn run(&self, command: &str) {
        let resolve = |word: &str| match word.strip_prefix("./") {
            Some(name) => self.0.path().join(name).into(),
            None => OsString::from(word),
        };
        let line = format!("tracewright {command} --sysroot ./");
        let status = tracewright::run(&Vec::from_iter(line.split(' ').map(resolve)));
        assert!(status <= 1, "`{line}` ended with {status}");
    }

    /// Runs the one of `READINGS` that `choice` picks.
    pub fn read(&self, choice: u8, arguments: &str) {
        self.run(&format!("{} {arguments}", READINGS[usize::from(choice) % READINGS.len()]));
    }
}
