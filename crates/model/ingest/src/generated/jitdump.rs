//! Reads a jitdump while it is being written. Linux's `jitdump-specification.txt` has the format.

use super::loads::{Load, Loads, SourceLine};
use super::{MAX_READ, read_rest};
use crate::LiveHost;
use crate::perf_event::{Fields, Short};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;

const MAGIC: u32 = 0x4a69_5444;
const HEADER_SIZE: usize = 40;
const RECORD_HEADER_SIZE: usize = 16;
const STAMPED_BY_CYCLES: u64 = 1;
/// V8 puts this in the header's padding. It also shifts its lines by the size of an ELF header.
const V8_MARK: u32 = 0xdead_beef;
const V8_LINE_SHIFT: u64 = 64;

const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;

pub struct Jitdump {
    file: Arc<File>,
    path: PathBuf,
    offset: u64,
    reader: JitdumpReader,
    host: LiveHost,
    /// The cycle counter and the time, at one moment.
    first_reading: (u64, u64),
}

impl Jitdump {
    pub fn new(file: Arc<File>, path: PathBuf, host: LiveHost) -> Self {
        let first_reading = ((host.cycles)(), (host.now)());
        Self { file, path, offset: 0, reader: JitdumpReader::default(), host, first_reading }
    }

    /// Adds the functions that have been written since the last time.
    pub fn read(&mut self, loads: &mut Loads) -> Result<(), Diagnostic> {
        /// The two readings have to be this many nanoseconds apart to give the counter's rate.
        const LEAST_INTERVAL: u64 = 2_000_000;
        let (first_cycles, first_time) = self.first_reading;
        let wait = (first_time + LEAST_INTERVAL).saturating_sub((self.host.now)());
        std::thread::sleep(std::time::Duration::from_nanos(wait));
        let cycles = (self.host.cycles)();
        let now = (self.host.now)();
        let rate = (now - first_time) as f64 / cycles.wrapping_sub(first_cycles) as f64;
        let time_of = |stamp: u64| {
            now.saturating_add_signed(
                (stamp.wrapping_sub(cycles).cast_signed() as f64 * rate) as i64,
            )
        };
        let Self { file, offset, reader, .. } = self;
        read_rest(file, offset, |bytes| reader.read(bytes, &time_of, loads));
        match reader.is_damaged {
            false => Ok(()),
            true => Err(Diagnostic::new(
                format!("{} is damaged at byte {offset}", self.path.display()),
                "the code that it lists after that has no names",
            )),
        }
    }
}

/// Parses a jitdump piece by piece.
#[derive(Default)]
pub struct JitdumpReader {
    has_header: bool,
    is_stamped_by_cycles: bool,
    line_shift: u64,
    is_damaged: bool,
    /// The lines of the functions that are about to be loaded, by address.
    lines: FxHashMap<u64, Arc<[SourceLine]>>,
    /// Each function's index among the loads, by the dump's own.
    indexes: FxHashMap<u64, u32>,
}

impl JitdumpReader {
    /// Takes the whole records at the start of `bytes`, and returns their size. `time_of` converts a
    /// reading of the cycle counter.
    pub fn read(&mut self, bytes: &[u8], time_of: &dyn Fn(u64) -> u64, loads: &mut Loads) -> usize {
        let mut used = 0;
        while !self.is_damaged {
            let rest = &bytes[used..];
            let (least, size_at) =
                if self.has_header { (RECORD_HEADER_SIZE, 4) } else { (HEADER_SIZE, 8) };
            let Ok(size) = Fields(rest.get(size_at..).unwrap_or_default()).u32() else { break };
            // Some runtimes make their file longer before they write to it.
            if rest.iter().take(least).all(|&byte| byte == 0) {
                break;
            }
            self.is_damaged = !(least as u64..=MAX_READ).contains(&size.into());
            let Some(record) = rest.get(..size as usize).filter(|_| !self.is_damaged) else {
                break;
            };
            self.is_damaged = self.take(Fields(record), time_of, loads).is_err();
            used += if self.is_damaged { 0 } else { record.len() };
        }
        used
    }

    fn take_header(&mut self, mut fields: Fields) -> Result<(), Short> {
        fields.u32().ok().filter(|&magic| magic == MAGIC).ok_or(Short)?;
        let _version_size_and_machine = fields.take(12)?;
        self.line_shift = if fields.u32()? == V8_MARK { V8_LINE_SHIFT } else { 0 };
        let _pid_and_time = fields.take(12)?;
        self.is_stamped_by_cycles = fields.u64()? & STAMPED_BY_CYCLES != 0;
        self.has_header = true;
        Ok(())
    }

    fn take(
        &mut self,
        mut fields: Fields,
        time_of: &dyn Fn(u64) -> u64,
        loads: &mut Loads,
    ) -> Result<(), Short> {
        if !self.has_header {
            return self.take_header(fields);
        }
        let kind = fields.u32()?;
        let _size = fields.u32()?;
        let stamp = fields.u64()?;
        let time = if self.is_stamped_by_cycles { time_of(stamp) } else { stamp };
        match kind {
            DEBUG_INFO => return self.take_lines(fields),
            CODE_LOAD => _ = fields.take(16)?,
            // It also has the old address.
            CODE_MOVE => _ = fields.take(24)?,
            _ => return Ok(()),
        }
        let start = fields.u64()?;
        let addresses = start..start.saturating_add(fields.u64()?);
        let own_index = fields.u64()?;
        let (name, lines) = match self.indexes.get(&own_index).map(|&index| loads.get(index)) {
            _ if kind == CODE_LOAD => {
                (fields.text()?.into(), self.lines.remove(&start).unwrap_or_default())
            }
            Some(moved) => (moved.name.clone(), moved.lines.clone()),
            None => return Ok(()),
        };
        let load = Load { addresses, name, lines, announced: time..=time, may_be_late: false };
        self.indexes.extend(loads.add(load).map(|index| (own_index, index)));
        Ok(())
    }

    fn take_lines(&mut self, mut fields: Fields) -> Result<(), Short> {
        const SAME_FILE: &[u8] = b"\xff";
        let start = fields.u64()?;
        let mut lines = Vec::<SourceLine>::new();
        for _ in 0..fields.u64()? {
            let offset = fields.u64()?.wrapping_sub(start).wrapping_sub(self.line_shift);
            let line = fields.u32()?;
            let _discriminator = fields.u32()?;
            let path = fields.string();
            let last = lines.last().filter(|it| path == SAME_FILE || path == it.file.as_bytes());
            let last = last.map(|it| it.file.clone());
            let text = fields.text()?;
            lines.push(SourceLine { offset, file: last.unwrap_or_else(|| text.into()), line });
        }
        lines.sort_by_key(|it| it.offset);
        self.lines.insert(start, lines.into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, stamp: u64, words: &[u64], rest: &[u8]) -> Vec<u8> {
        let size = (RECORD_HEADER_SIZE + 8 * words.len() + rest.len()) as u64;
        let words = [&[size << 32 | u64::from(kind), stamp], words].concat();
        words.iter().flat_map(|word| word.to_le_bytes()).chain(rest.iter().copied()).collect()
    }

    /// It is stamped by cycles. `f` is loaded at 0x100 with two lines, and is then moved to 0x500.
    fn dump() -> Vec<u8> {
        let header = [u64::from(MAGIC), HEADER_SIZE as u64, 0, 0, STAMPED_BY_CYCLES];
        let second_line = [&0x110_u64.to_le_bytes()[..], &8_u64.to_le_bytes(), b"\xff\0"].concat();
        [
            header.map(u64::to_le_bytes).concat(),
            record(DEBUG_INFO, 10, &[0x100, 2, 0x100, 7], &[b"a.js\0", &second_line[..]].concat()),
            record(CODE_LOAD, 10, &[0, 0, 0x100, 0x20, 9], b"f\0"),
            record(CODE_MOVE, 30, &[0, 0, 0x100, 0x500, 0x20, 9], b""),
        ]
        .concat()
    }

    #[test]
    fn a_dump_reads_alike_wherever_it_is_cut() {
        let dump = dump();
        for cut in 0..=dump.len() {
            let mut loads = Loads::default();
            let mut reader = JitdumpReader::default();
            let used = reader.read(&dump[..cut], &|stamp| 2 * stamp, &mut loads);
            assert_eq!(
                used + reader.read(&dump[used..], &|stamp| 2 * stamp, &mut loads),
                dump.len()
            );
            let line = |address, time| loads.name(loads.at(address, time..=time), address).line;
            let found = [line(0x10f, 19), line(0x10f, 20), line(0x510, 59), line(0x510, 60)];
            assert_eq!(found, [None, Some(7), None, Some(8)], "cut at {cut}");
        }
    }

    #[test]
    fn a_record_with_an_impossible_size_ends_the_dump() {
        let whole = dump();
        let mut reader = JitdumpReader::default();
        let damaged = [&whole[..], &[0xff; 16]].concat();
        assert_eq!(reader.read(&damaged, &|it| it, &mut Loads::default()), whole.len());
        assert!(reader.is_damaged);
    }
}
