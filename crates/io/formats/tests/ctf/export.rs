//! Builds a recording, exports it, and has babeltrace2 print it.

use std::fs::File;
use std::io;
use std::path::Path;
use tracewright_formats::ctf::CtfWriter;
use tracewright_recording::{Body, Ending, Info, Record, Recording, Thread, ThreadNames, Writer};
use tracewright_schema::{EventKind, EventType, Field, Level};
use tracewright_testkit::{Finished, Scratch, run_ok};

pub const START: u64 = 5_000_000_000;
pub const THREAD: Thread = Thread { pid: 10, tid: 11 };

pub fn event_type(name: &str, fields: Vec<Field>) -> EventType {
    EventType {
        name: name.into(),
        kind: EventKind::Event,
        level: Level(4),
        module: None,
        fields,
        result: None,
    }
}

pub fn at(time: u64, body: Body) -> Record {
    Record { time: START + time, thread: THREAD, body }
}

pub struct Export(pub Scratch);

impl Export {
    pub fn of(build: impl FnOnce(&mut Writer)) -> Self {
        let export = Self(Scratch::new());
        let mut writer = Writer::new(File::create(export.0.path("in.twr")).unwrap()).unwrap();
        let unix_start = Some(1_700_000_000_000_000_000);
        let host = Some("a \"host\"".into());
        writer.describe(&Info { start: START, unix_start, host, ..Info::default() });
        build(&mut writer);
        writer.finish(&Ending { time: START + 1_000_000, ..Ending::default() }).unwrap();
        export.write_to(&export.0.path("trace")).unwrap();
        export
    }

    pub fn write_to(&self, directory: &Path) -> io::Result<()> {
        let recording = Recording::open(File::open(self.0.path("in.twr"))?).unwrap();
        let mut writer = CtfWriter::create(directory, &recording)?;
        let mut names = ThreadNames::default();
        let warnings = recording.visit(|record| {
            names.update(record);
            writer.write(record, names.of(record.thread).map(|comm| &**comm), None)
        })?;
        assert_eq!(warnings, []);
        writer.finish()
    }

    pub fn babeltrace(&self, options: &[&str]) -> Finished {
        let usual = ["trace", "--color=never", "--clock-seconds", "--no-delta"];
        run_ok(self.0.command("babeltrace2").args(usual).args(options))
    }

    /// Each event as `name: { fields }`.
    pub fn events(&self) -> Vec<String> {
        let printed = self.babeltrace(&["--fields=emf"]);
        assert_eq!(printed.stderr, "");
        let shorten = |line: &str| {
            let (name, contexts) =
                line.split_once("] ").unwrap().1.split_once(" { cpu_id").unwrap();
            format!("{name} {}", contexts.split_once("\" }, ").unwrap().1)
        };
        printed.stdout.lines().map(shorten).collect()
    }
}
