//! A byte of settings, and then what a hostile program does to the memory that it shares with the
//! recorder. The recorder has to survive, and to write a sound recording.
#![no_main]

use libfuzzer_sys::fuzz_target;
use std::convert::Infallible;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_capture::{
    AgentSettings, CallSource, Detail, EventOptions, EventSource, FuzzRecorder, HookOptions,
    LockSource, OffCpuSource, ProbeAction, ProbeRequest, Rule, Source, TaskSource,
};
use tracewright_channel::Geometry;
use tracewright_channel::counters::{Caller, Pair};
use tracewright_channel::hooks::PLAN_REQUEST;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_filter::Filter;
use tracewright_fuzz::parts;
use tracewright_recording::Recording;
use tracewright_recording::wire::{Input, from_zigzag};

/// Two threads of one process, and one of another. No real id is this high.
const THREADS: [u64; 3] = [0x50_0000_0050_0000, 0x50_0000_0050_0001, 0x50_0002_0050_0002];

/// It has functions with arguments, and marks.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::temp_dir().join(format!("libfuzzed-{}.so", std::process::id()));
    let mut gcc = Command::new("gcc");
    gcc.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs"));
    gcc.args("-O2 -g -shared -fPIC -nostdlib calls/demo.c places/marks.c -o".split(' '));
    assert!(gcc.arg(&path).status().is_ok_and(|status| status.success()), "{gcc:?} failed");
    path
});

fn sources(has: impl Fn(u8) -> bool) -> Vec<Box<dyn Source>> {
    let target = "*:*".parse().expect("it is a target");
    let hooks = HookOptions {
        requests: vec![
            ProbeRequest::of_target(target, ProbeAction::Time, "--calls".into()).unwrap(),
        ],
        detail: if has(0) { Detail::Arguments(32) } else { Detail::None },
        min_duration: has(1).into(),
        depth: has(2).then_some(2),
        ..HookOptions::default()
    };
    let events = EventOptions {
        rules: vec![Rule::typed("*", true)],
        filter: has(3).then(|| Filter::parse("a != 1").expect("it is a filter")),
        ..EventOptions::default()
    };
    vec![
        Box::new(EventSource(events)),
        Box::new(CallSource(hooks)),
        Box::new(LockSource),
        Box::new(OffCpuSource::default()),
        Box::new(TaskSource { program: None, pids: Vec::new() }),
    ]
}

/// Most words are small, and a mutation would seldom leave them so.
fn words(bytes: &[u8]) -> Vec<u64> {
    let mut input = Input(bytes);
    std::iter::from_fn(|| input.varint().ok()).collect()
}

fn packed(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let padded = |some: &[u8]| std::array::from_fn(|at| some.get(at).copied().unwrap_or(0));
    bytes.chunks(8).map(padded).map(u64::from_ne_bytes)
}

struct Program {
    recorder: FuzzRecorder,
    /// Places in the catalog.
    described: Vec<u16>,
    /// The thread whose messages these are, and those that are still to be committed.
    thread: usize,
    unsent: Vec<u64>,
}

impl Program {
    fn act(&mut self, action: &[u8]) {
        match action {
            [b'd', description @ ..] => self.describe(description),
            [b'l', ..] => self.load_library(),
            [b'w', kind, id, body @ ..] => self.put(*kind, *id, &words(body)),
            [b'b', kind, id, body @ ..] => self.put(*kind, *id, &Vec::from_iter(packed(body))),
            [b'r', raw @ ..] => self.unsent.extend(words(raw)),
            [b't', thread, ..] => {
                self.send();
                self.thread = usize::from(*thread) % THREADS.len();
            }
            [b'p', numbers @ ..] if let [function, module, at, count] = words(numbers)[..] => {
                let caller = Caller::Module(module as u32, at as u32);
                self.count(Pair::new(function as u32 % Pair::MAX_FUNCTIONS, caller), count);
            }
            [b's', segment, writes @ ..] => self.scribble(usize::from(*segment), &words(writes)),
            _ => self.drain(),
        }
    }

    fn drain(&mut self) {
        self.send();
        self.recorder.drain();
    }

    fn describe(&mut self, description: &[u8]) {
        let catalog = self.recorder.channel().catalog();
        self.described.extend(catalog.describe(&|put| put(description)));
    }

    /// At address 0, so that small numbers fall in it.
    fn load_library(&mut self) {
        let path = [LIBRARY.as_os_str().as_bytes(), b"\0"].concat();
        self.describe(&[&path[..], PLAN_REQUEST, &[0; 11]].concat());
        self.put(
            kind::LOAD,
            0,
            &Vec::from_iter([0, 0x5000, 0, 0].into_iter().chain(packed(&path))),
        );
    }

    fn put(&mut self, kind: u8, id: u8, body: &[u64]) {
        let size = HEADER_SIZE + 8 * body.len();
        let head = match kind {
            kind::CALL..=kind::POINT => Head::of_call(kind, id.into(), size),
            kind::WAITING => Head::new(kind, id.into(), size),
            _ => Head::new(kind, *self.described.get(usize::from(id)).unwrap_or(&0), size),
        };
        self.unsent.extend([head.0, self.recorder.stamp()].iter().chain(body));
    }

    fn send(&mut self) {
        let (channel, unsent) = (self.recorder.channel(), std::mem::take(&mut self.unsent));
        let (pool, room) = (channel.pool(), channel.geometry().chunk_size as usize / 8);
        // The agent lets a scribbled ticket wrap, which this build would take for a mistake.
        pool.counters.tickets.fetch_min(u32::MAX.into(), Relaxed);
        for (number, piece) in unsent.chunks(room).enumerate() {
            let Some((index, claim)) = pool.claim(self.thread) else { return };
            let cells = channel.chunk_words(index).iter();
            cells.zip(piece).for_each(|(cell, &word)| cell.store(word, Relaxed));
            let chunk = &pool.chunks[index];
            chunk.continues.store((number > 0).into(), Relaxed);
            chunk.commit(8 * piece.len() as u32);
            chunk.close(claim);
            pool.slots[self.thread].end();
        }
    }

    fn count(&self, pair: Pair, count: u64) {
        let counters = self.recorder.counters();
        let cell = counters.number_of(pair).and_then(|number| counters.shared.get(number as usize));
        cell.into_iter().for_each(|cell| cell.store(count, Relaxed));
    }

    /// A negative place counts from the segment's end.
    fn scribble(&mut self, segment: usize, writes: &[u64]) {
        self.send();
        let memory = self.recorder.memory()[segment % 3];
        for &[place, word] in writes.as_chunks().0 {
            let index = from_zigzag(place).rem_euclid(memory.len() as i64);
            memory[index as usize].store(word, Relaxed);
        }
    }
}

fuzz_target!(|input: &[u8]| {
    let Some((&settings, actions)) = input.split_first() else { return };
    let (has, file) = (|bit: u8| settings >> bit & 1 != 0, tempfile::tempfile().unwrap());
    let recorder = FuzzRecorder::start(
        sources(has),
        AgentSettings {
            with_stacks: has(4),
            pool_size: Geometry::SMALLEST_POOL,
            ..AgentSettings::default()
        },
        has(5),
        file.try_clone().unwrap(),
    );
    THREADS.into_iter().for_each(|owner| _ = recorder.channel().pool().take_slot(owner));
    let mut program = Program { recorder, described: Vec::new(), thread: 0, unsent: Vec::new() };
    parts(actions).for_each(|action| program.act(action));
    program.send();
    program.recorder.finish();

    let recording = Recording::open(file).unwrap();
    let Ok(damage) = recording.visit(|_| Ok::<_, Infallible>(()));
    assert!(recording.ended_cleanly() && damage.is_empty(), "{:?} {damage:?}", recording.warnings);
});
