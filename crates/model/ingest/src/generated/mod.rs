//! Code that a JIT compiler has made: its names over time, and its bytes for the unwinder.
//!
//! A runtime may announce code long after it ran, and may reuse its address. So each frame keeps the times
//! of its first and its last use, and is named again whenever more has been announced.

mod jitdump;
mod loads;
mod names;
mod perf_map;

use crate::LiveHost;
use crate::live_memory::LiveMemory;
use jitdump::Jitdump;
use loads::{Loads, Verdict};
use perf_map::PerfMap;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use tracewright_abi::Arch;
use tracewright_recording::{Frame, FrameId, ModuleId, Name, Writer};
use tracewright_unwind::Table;

/// For so many nanoseconds, the unwinder may keep what it has learned of the code.
const PLAN_LIFETIME: u64 = 1_000_000_000;
/// Under a jitdump, an innermost frame is a new one every so many nanoseconds...
const MOMENT: u64 = 10_000_000;
/// ...until there are this many frames.
const MAX_SPLIT_FRAMES: usize = 1 << 14;
/// The most bytes of a map or a dump that are parsed at once. It is also the limit on one record.
const MAX_READ: u64 = 32 << 20;

/// The generated code of one program, which its forks share.
pub struct Generated {
    pub module: ModuleId,
    /// `None` unless the process can be read.
    pub table: Option<Table>,
    state: RefCell<State>,
}

struct State {
    host: Option<LiveHost>,
    map: PerfMap,
    dump: Option<Jitdump>,
    loads: Loads,
    /// When the map or the dump was last read.
    read_at: Option<u64>,
    plans_expire_at: u64,
    uses: FxHashMap<FrameId, Use>,
    /// How many loads there were when all frames were last named.
    named_loads: usize,
    unnamed: Vec<FrameId>,
}

struct Use {
    address: u64,
    times: RangeInclusive<u64>,
    /// What it has been named after.
    named: Option<Verdict>,
}

/// Gives `parse` what a file has from `offset` on, and moves that on by what it has used.
fn read_rest(file: &File, offset: &mut u64, mut parse: impl FnMut(&[u8]) -> usize) {
    let size = file.metadata().map_or(0, |it| it.len());
    while *offset < size {
        let mut bytes = vec![0; (size - *offset).min(MAX_READ) as usize];
        let read = file.read_at(&mut bytes, *offset).unwrap_or(0);
        match parse(&bytes[..read]) {
            0 => break,
            used => *offset += used as u64,
        }
    }
}

impl Generated {
    /// `born` is when the process began to run its program, if that was seen.
    pub fn new(module: ModuleId, pid: u32, born: Option<u64>, host: Option<LiveHost>) -> Self {
        let memory = host.and_then(|host| LiveMemory::open(pid, host));
        let state = State {
            host,
            map: PerfMap::new(pid, born, host),
            dump: None,
            loads: Loads::default(),
            read_at: None,
            plans_expire_at: 0,
            uses: FxHashMap::default(),
            named_loads: 0,
            unnamed: Vec::new(),
        };
        let table = memory.map(|memory| Table::of_generated(Arch::HOST, memory));
        Self { module, table, state: state.into() }
    }

    /// Names come from this jitdump from now on. An imported recording's clock may not be the dump's.
    pub fn use_jitdump(&self, file: Arc<File>, path: &std::path::Path) {
        let state = &mut *self.state.borrow_mut();
        if let (None, Some(host)) = (&state.dump, state.host) {
            state.dump = Some(Jitdump::new(file, path.into(), host));
            state.read_at = None;
        }
    }

    /// Returns the id that a frame has at `time`. [`Self::new_names`] will name it.
    pub fn frame(&self, frame: Frame, time: u64, writer: &mut Writer) -> FrameId {
        let state = &mut *self.state.borrow_mut();
        if state.read_at.is_none_or(|read_at| read_at < time) {
            state.read(writer);
        }
        if time > state.plans_expire_at {
            state.plans_expire_at = time.saturating_add(PLAN_LIFETIME);
            self.table.iter().for_each(Table::expire);
        }
        let address = frame.instruction();
        // A dump may be written much later. Then only the frame from the moment of a reuse loses its name.
        let is_split =
            state.dump.is_some() && !frame.is_return_address && state.uses.len() < MAX_SPLIT_FRAMES;
        let moment = if is_split { (time / MOMENT) as u32 } else { 0 };
        let version =
            u64::from(moment) << 32 | u64::from(state.loads.at(address, time..=time).number());
        let id = writer.intern_frame_version(frame, version);
        let used = state.uses.entry(id).or_insert_with(|| {
            state.unnamed.push(id);
            Use { address, times: time..=time, named: None }
        });
        used.times = time.min(*used.times.start())..=time.max(*used.times.end());
        id
    }

    /// The names of the frames that have had none, or a worse one.
    pub fn new_names(&self, writer: &mut Writer) -> Vec<(FrameId, Name)> {
        let state = &mut *self.state.borrow_mut();
        if state.host.is_some() && !state.uses.is_empty() {
            state.read(writer);
        }
        let mut wanted = std::mem::take(&mut state.unnamed);
        if std::mem::replace(&mut state.named_loads, state.loads.count()) != state.loads.count() {
            wanted = state.uses.keys().copied().collect();
            wanted.sort_unstable();
        }
        let name = |id| {
            let used = state.uses.get_mut(&id)?;
            let verdict = state.loads.at(used.address, used.times.clone());
            let is_new = used.named.replace(verdict) != Some(verdict);
            is_new.then(|| (id, state.loads.name(verdict, used.address)))
        };
        wanted.into_iter().filter_map(name).collect()
    }
}

impl State {
    fn read(&mut self, writer: &mut Writer) {
        let now = self.host.map_or(u64::MAX, |host| (host.now)());
        let since = self.read_at.replace(now).unwrap_or(0);
        let problem = match &mut self.dump {
            Some(dump) => dump.read(&mut self.loads),
            None => self.map.read(since..=now, &mut self.loads),
        };
        problem.err().into_iter().for_each(|warning| writer.warn(warning));
    }
}

/// Reads `bytes` as a perf map and as a jitdump, and looks its functions up.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8]) {
    let mut loads = Loads::default();
    perf_map::add_lines(bytes, 0..=1, &mut loads);
    jitdump::JitdumpReader::default().read(bytes, &|stamp| stamp, &mut loads);
    for index in 0..loads.count().min(64) as u32 {
        let address = loads.get(index).addresses.end - 1;
        _ = [0..=0, 2..=u64::MAX].map(|times| loads.name(loads.at(address, times), address));
    }
}
