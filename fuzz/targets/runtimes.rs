//! What a runtime gives the recorder. The first byte chooses how the rest is read: as a perf map and a
//! jitdump, as Python's tables, as an interpreter's memory, as extras, or as Go's table of functions.
#![no_main]

use libfuzzer_sys::fuzz_target;
use std::sync::{Arc, LazyLock};
use tracewright_abi::{Arch, ElfAddress, FileOffset, RuntimeAddress};
use tracewright_binary::{Binary, DebugSearch, GoTable, Symbolizer};
use tracewright_channel::extras::LONGEST_ENTRY;
use tracewright_channel::python::{Memory, SEEN_KEYS, ThreadIdentity, Walk};
use tracewright_ingest::{
    Backing, Converter, Extras, Identity, InputRecord, KernelSymbols, Kind, LiveHost, Mapping,
    ModuleFile, UserState, fuzzing,
};
use tracewright_recording::{Thread, Writer};

const THREAD: Thread = Thread { pid: 1, tid: 1 };
const NO_HOST: LiveHost = LiveHost {
    now: || 0,
    cycles: || 0,
    open_memory: |_| None,
    inner_pid: |_| None,
    other_root: |_| Some("/nonexistent".into()),
    age: |_| None,
};

/// The stacks are taken to be from this interpreter.
static PYTHON: LazyLock<Arc<ModuleFile>> = LazyLock::new(|| {
    ModuleFile::new(Binary::open("/usr/bin/python3".as_ref()).unwrap(), DebugSearch::default())
});

/// Every address leads into the input, so that most pointers can be followed.
struct Wrapping<'a>(&'a [u8]);

impl Memory for Wrapping<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let rest = &self.0[(address % (self.0.len() as u64 + 1)) as usize..];
        rest.get(..into.len()).map(|bytes| into.copy_from_slice(bytes)).is_some()
    }
}

fn walk(memory: &[u8]) -> Extras {
    let mut walk = Walk {
        layout: &PYTHON.cpython().unwrap().layout.unwrap(),
        memory: Wrapping(memory),
        pid: THREAD.pid,
        seen: &mut [0; SEEN_KEYS],
        hint: &mut 0,
        room: &mut vec![0; 2 * LONGEST_ENTRY],
        used: 0,
    };
    walk.run(0, ThreadIdentity::Near(ThreadIdentity::REACH - 1));
    let mut extras = Extras::default();
    extras.read(&walk.room[..walk.used]).expect("a walk writes whole entries");
    extras
}

/// Puts the frames among native ones, which are all in the interpreter.
fn convert(extras: Extras) {
    let writer = Writer::without_file(Box::new(drop)).unwrap();
    let mut converter = Converter::new(writer, Arch::HOST, KernelSymbols::OtherKernel);
    converter.go_live(NO_HOST);
    let (code, offset): (_, FileOffset) = PYTHON.binary.code_segments().next().unwrap();
    let mapping = Mapping {
        start: RuntimeAddress(code.start),
        length: code.end - code.start,
        offset,
        path: "python3".into(),
        identity: Identity::Unknown,
        backing: Backing::File(PYTHON.clone()),
    };
    converter.take(InputRecord { time: 0, thread: THREAD, kind: Kind::Map(Box::new(mapping)) });
    converter.stack(THREAD.pid, &UserState::Absent.with(extras), false, |_| {});
}

fn read_go(file: &[u8]) {
    let Ok(binary) = Binary::from_bytes(file.to_vec(), "fuzzed".as_ref()).map(Arc::new) else {
        return;
    };
    let Some(table) = GoTable::of(&binary) else { return };
    let search = DebugSearch::within(Some("/nonexistent".as_ref()));
    let mut symbolizer = Symbolizer::new(binary.clone(), &search);
    table.function_named("main.main");
    for address in binary.code_extent().step_by(16).take(64) {
        _ = table.function_at(address).map(|it| (it.is_outermost(), it.writes_sp()));
        symbolizer.resolve(ElfAddress(address));
    }
}

fuzz_target!(|input: &[u8]| {
    let Some((choice, bytes)) = input.split_first() else { return };
    match choice % 5 {
        0 => fuzzing::read_generated_names(bytes),
        1 => fuzzing::read_python_tables(bytes),
        2 => convert(walk(bytes)),
        3 => {
            let mut extras = Extras::default();
            _ = extras.read(bytes).map(|()| convert(extras));
        }
        _ => read_go(bytes),
    }
});
