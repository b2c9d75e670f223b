//! Parses the records of perf_event_open(2), from a ring or from a file.

use crate::{Backing, CgroupId, Identity, InputRecord, Kind, Mapping, Sample, UserState};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_channel::rules::KnownFrame;
use tracewright_recording::{LossSource, State, Thread};

/// The size of `struct perf_event_header`.
pub const HEADER_SIZE: usize = 8;

/// The values of `PERF_RECORD_*` that are read.
pub mod record_type {
    /// Memory was mapped.
    pub const MMAP: u32 = 1;
    /// The ring was full, and records were dropped.
    pub const LOST: u32 = 2;
    /// A thread was renamed, perhaps by an exec.
    pub const COMM: u32 = 3;
    /// A thread ended.
    pub const EXIT: u32 = 4;
    /// The kernel stopped sampling for a while.
    pub const THROTTLE: u32 = 5;
    /// A thread or a process was created.
    pub const FORK: u32 = 7;
    /// A sample, with the fields that `sample_type` asks for.
    pub const SAMPLE: u32 = 9;
    /// Memory was mapped, and the record identifies its file.
    pub const MMAP2: u32 = 10;
    /// Samples were dropped before they reached a ring.
    pub const LOST_SAMPLES: u32 = 13;
    /// A thread left a CPU, or got one.
    pub const SWITCH: u32 = 14;
    /// The same, from an event that watches a CPU.
    pub const SWITCH_CPU_WIDE: u32 = 15;
    /// A cgroup was made.
    pub const CGROUP: u32 = 19;
}

/// The bits of `sample_type`.
pub mod field {
    /// The instruction pointer.
    pub const IP: u64 = 1 << 0;
    /// The pid and the tid.
    pub const TID: u64 = 1 << 1;
    /// The time stamp.
    pub const TIME: u64 = 1 << 2;
    /// The address of the data that was accessed.
    pub const ADDR: u64 = 1 << 3;
    /// The values of counters.
    pub const READ: u64 = 1 << 4;
    /// The addresses that the kernel found by walking the stack.
    pub const CALLCHAIN: u64 = 1 << 5;
    /// The event's id.
    pub const ID: u64 = 1 << 6;
    /// The CPU's number.
    pub const CPU: u64 = 1 << 7;
    /// How many counts the sample stands for.
    pub const PERIOD: u64 = 1 << 8;
    /// The id of the event itself, where `ID` may be that of the one it was inherited from.
    pub const STREAM_ID: u64 = 1 << 9;
    /// A tracepoint's own bytes.
    pub const RAW: u64 = 1 << 10;
    /// The latest branches that were taken.
    pub const BRANCH_STACK: u64 = 1 << 11;
    /// The user-space registers.
    pub const REGS_USER: u64 = 1 << 12;
    /// A copy of the user-space stack.
    pub const STACK_USER: u64 = 1 << 13;
    /// The event's id again, at a place that no other field shifts.
    pub const IDENTIFIER: u64 = 1 << 16;
    /// A piece of a hardware trace.
    pub const AUX: u64 = 1 << 20;
    /// The id of the thread's cgroup.
    pub const CGROUP: u64 = 1 << 21;
    /// The sizes of the pages that hold the data and the code.
    pub const PAGE_SIZES: u64 = 3 << 22;
}

const MISC_MODE: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_MMAP_DATA: u16 = 1 << 13;
const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_SWITCH_OUT: u16 = 1 << 13;
const MISC_SWITCH_PREEMPTED: u16 = 1 << 14;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
const MISC_EXACT_IP: u16 = 1 << 14;
const CONTEXT_KERNEL: u64 = -128i64 as u64;
const CONTEXT_USER: u64 = -512i64 as u64;
const FIRST_CONTEXT: u64 = -4095i64 as u64;
const REGS_ABI_32: u64 = 1;

/// A `struct perf_event_header`, which starts each record.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The record's type, such as one in [`record_type`].
    pub kind: u32,
    /// The `PERF_RECORD_MISC_*` bits.
    pub misc: u16,
    /// The record's size in bytes, with the header.
    pub size: usize,
}

impl Header {
    /// Reads a little-endian header.
    pub fn parse([a, b, c, d, e, f, g, h]: [u8; HEADER_SIZE]) -> Self {
        Self {
            kind: u32::from_le_bytes([a, b, c, d]),
            misc: u16::from_le_bytes([e, f]),
            size: u16::from_le_bytes([g, h]).into(),
        }
    }

    /// Whether the CPU was running the kernel's code.
    pub fn is_in_kernel(self) -> bool {
        self.misc & MISC_MODE == MISC_KERNEL
    }
}

/// The error for a record that ends before its fields do.
#[derive(Debug, thiserror::Error)]
#[error("a record is shorter than its fields")]
pub struct Short;

/// Little-endian fields that are still to be read.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// Reads the next `length` bytes.
    pub fn take(&mut self, length: u64) -> Result<&'a [u8], Short> {
        self.0.split_off(..usize::try_from(length).map_err(|_| Short)?).ok_or(Short)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Short> {
        self.take(N as u64)?.try_into().map_err(|_| Short)
    }

    /// Reads a 4-byte number.
    pub fn u32(&mut self) -> Result<u32, Short> {
        self.array().map(u32::from_le_bytes)
    }

    /// Reads an 8-byte number.
    pub fn u64(&mut self) -> Result<u64, Short> {
        self.array().map(u64::from_le_bytes)
    }

    /// Reads `count` 8-byte numbers.
    pub fn words(&mut self, count: u64) -> Result<impl Iterator<Item = u64> + use<'a>, Short> {
        let (words, _) = self.take(count.saturating_mul(8))?.as_chunks();
        Ok(words.iter().copied().map(u64::from_le_bytes))
    }

    /// The rest, up to its first zero byte.
    pub fn string(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// Takes a string and its zero byte.
    pub fn text(&mut self) -> Result<String, Short> {
        let text = String::from_utf8_lossy(self.string()).into_owned();
        self.take(self.string().len() as u64 + 1).map(|_| text)
    }

    fn thread(&mut self) -> Result<Thread, Short> {
        Ok(Thread { pid: self.u32()?, tid: self.u32()? })
    }
}

/// The parts of an event's attributes that decide how its records are laid out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// Which fields a sample has, as bits from [`field`].
    pub sample_type: u64,
    /// The `PERF_FORMAT_*` bits, which decide the size of a sample's counters.
    pub read_format: u64,
    /// The `PERF_SAMPLE_BRANCH_*` bits, which decide the size of a sample's branches.
    pub branch_sample_type: u64,
    /// A bit for each user-space register in a sample.
    pub register_mask: u64,
    /// Records other than samples end with a sample's identifying fields, such as its time.
    pub sample_id_all: bool,
    /// What a sample's raw bytes are.
    pub raw: RawBytes,
}

/// What the raw bytes of an event's samples hold.
#[derive(Clone, Copy, Debug, Default)]
pub enum RawBytes {
    /// Nothing that is read.
    #[default]
    Ignored,
    /// A tracepoint's fields, which the reader will decode.
    Kept,
    /// The fields of the tracepoint for wake-ups.
    WakeUp {
        /// Where the id of the woken thread is among them.
        tid_offset: u16,
    },
    /// The frames of a thread that is leaving its CPU, innermost first.
    SwitchFrames,
}

impl Layout {
    fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    /// How many bytes those of these 8-byte fields take that are present.
    fn size_of(&self, fields: u64) -> u64 {
        8 * u64::from((self.sample_type & fields).count_ones())
    }

    fn optional(&self, field: u64, fields: &mut Fields) -> Result<Option<u64>, Short> {
        self.has(field).then(|| fields.u64()).transpose()
    }

    /// Which event a record came from. The place is the same for all events of one file.
    pub fn event_id(&self, header: Header, body: &[u8]) -> Option<u64> {
        use field::*;
        let from_end = |size: u64| (body.len() as u64).checked_sub(size);
        let offset = match (header.kind == record_type::SAMPLE, self.has(IDENTIFIER)) {
            (false, _) if !self.sample_id_all => None,
            (true, true) => Some(0),
            (false, true) => from_end(8),
            _ if !self.has(ID) => None,
            (true, false) => Some(self.size_of(IP | TID | TIME | ADDR)),
            (false, false) => from_end(self.size_of(ID | STREAM_ID | CPU)),
        };
        Fields(body.get(offset? as usize..)?).u64().ok()
    }

    /// Gives `None` for the kinds of record that say nothing of user-space stacks. A sample's
    /// weight is its period, or 0.
    pub fn parse(&self, header: Header, body: &[u8]) -> Result<Option<InputRecord>, Short> {
        use record_type::*;
        match header.kind {
            SAMPLE => return self.sample(header, Fields(body)).map(Some),
            MMAP | MMAP2 if header.misc & MISC_MMAP_DATA != 0 => return Ok(None),
            MMAP | MMAP2 | COMM | FORK | EXIT | LOST | THROTTLE | SWITCH | SWITCH_CPU_WIDE
            | CGROUP => {}
            _ => return Ok(None),
        }
        let (mut fields, mut thread, mut time) = self.split_trailer(body)?;
        let kind = match header.kind {
            FORK | EXIT => {
                let pid = fields.u32()?;
                let parent_pid = fields.u32()?;
                thread = Thread { pid, tid: fields.u32()? };
                let parent = Thread { pid: parent_pid, tid: fields.u32()? };
                time = fields.u64()?;
                if header.kind == FORK { Kind::Fork { parent } } else { Kind::Exit }
            }
            COMM => {
                thread = fields.thread()?;
                let comm = String::from_utf8_lossy(fields.string()).into_owned();
                match header.misc & MISC_COMM_EXEC {
                    0 => Kind::Rename { comm },
                    _ => Kind::Exec { comm },
                }
            }
            LOST => {
                let _event_id = fields.u64()?;
                let count = fields.u64()?;
                Kind::Lost { count, source: LossSource::Samples, duration: 0 }
            }
            THROTTLE => Kind::Throttled,
            CGROUP => Kind::CgroupPath { id: CgroupId(fields.u64()? as u32), path: fields.text()? },
            SWITCH | SWITCH_CPU_WIDE => Kind::Switch(match header.misc {
                misc if misc & MISC_SWITCH_OUT == 0 => None,
                misc if misc & MISC_SWITCH_PREEMPTED == 0 => Some(State::Sleeping),
                _ => Some(State::Preempted),
            }),
            _ => {
                thread = fields.thread()?;
                Kind::Map(Box::new(mapping(header, fields)?))
            }
        };
        Ok(Some(InputRecord { time, thread, kind }))
    }

    fn split_trailer<'a>(&self, body: &'a [u8]) -> Result<(Fields<'a>, Thread, u64), Short> {
        use field::*;
        if !self.sample_id_all {
            return Ok((Fields(body), Thread::default(), 0));
        }
        let size = self.size_of(TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER) as usize;
        let (body, trailer) = body.split_at(body.len().checked_sub(size).ok_or(Short)?);
        let (thread, time) = self.thread_and_time(&mut Fields(trailer))?;
        Ok((Fields(body), thread, time))
    }

    fn thread_and_time(&self, fields: &mut Fields) -> Result<(Thread, u64), Short> {
        let thread = if self.has(field::TID) { fields.thread()? } else { Thread::default() };
        Ok((thread, self.optional(field::TIME, fields)?.unwrap_or(0)))
    }

    fn sample(&self, header: Header, mut fields: Fields) -> Result<InputRecord, Short> {
        use field::*;
        fields.take(self.size_of(IDENTIFIER))?;
        let ip = self.optional(IP, &mut fields)?;
        let (thread, time) = self.thread_and_time(&mut fields)?;
        fields.take(self.size_of(ADDR | ID | STREAM_ID | CPU))?;
        let weight = self.optional(PERIOD, &mut fields)?.unwrap_or(0);
        let readings = self.readings(&mut fields)?;

        let mut kernel_chain = Vec::new();
        let mut user_chain = Vec::new();
        let mut context = 0;
        let length = self.optional(CALLCHAIN, &mut fields)?.unwrap_or(0);
        for entry in fields.words(length)? {
            match context {
                _ if entry >= FIRST_CONTEXT => context = entry,
                CONTEXT_KERNEL => kernel_chain.push(entry),
                CONTEXT_USER => user_chain.push(entry),
                _ => {}
            }
        }
        if header.is_in_kernel() && kernel_chain.is_empty() {
            kernel_chain.extend(ip);
        }
        let is_precise = header.misc & MISC_EXACT_IP != 0;
        let own_chain = if header.is_in_kernel() { &mut kernel_chain } else { &mut user_chain };
        if is_precise && let Some((first, ip)) = own_chain.first_mut().zip(ip) {
            // The chain starts where the interrupt came, which is later.
            *first = ip;
        }
        match self.raw {
            RawBytes::Ignored | RawBytes::Kept => {}
            RawBytes::WakeUp { tid_offset } => {
                let _size = fields.u32()?;
                fields.take(tid_offset.into())?;
                // The waker may be outside the recording, so it is not kept.
                let kind = Kind::Woken { tid: fields.u32()? };
                return Ok(InputRecord { time, thread: Thread::default(), kind });
            }
            RawBytes::SwitchFrames => {
                let count = fields.u32()? as usize / KnownFrame::SIZE;
                let mut words = fields.words((count * KnownFrame::SIZE / 8) as u64)?;
                let mut frames = Vec::with_capacity(count);
                frames.extend(std::iter::from_fn(|| KnownFrame::decode(&mut words)));
                let kind = Kind::SwitchStack(Box::new(UserState::Walked(frames)));
                return Ok(InputRecord { time, thread, kind });
            }
        }
        let raw = self.raw_bytes(&mut fields)?;
        let calls = self.open_calls(&mut fields)?;
        let cgroup = self.cgroup(&fields)?;
        let pc = ip.filter(|_| !header.is_in_kernel());
        let user = if self.has(REGS_USER) && self.has(STACK_USER) {
            self.stack_copy(&mut fields)?
        } else if !calls.is_empty() {
            UserState::Branches(
                user_chain.first().copied().or(pc).into_iter().chain(calls).collect(),
            )
        } else if user_chain.is_empty() {
            UserState::NotRecorded { pc: pc.map(RuntimeAddress) }
        } else {
            UserState::Chain(user_chain)
        };
        let sample = Sample {
            weight,
            kernel_chain,
            user,
            cgroup,
            is_precise,
            readings,
            raw,
            ..Sample::default()
        };
        Ok(InputRecord { time, thread, kind: Kind::Sample(Box::new(sample)) })
    }

    /// It is found from the sample's end, past which come only fields of a fixed size.
    fn cgroup(&self, rest: &Fields) -> Result<Option<CgroupId>, Short> {
        if !self.has(field::CGROUP) || self.has(field::AUX) {
            return Ok(None);
        }
        let size = self.size_of(field::CGROUP | field::PAGE_SIZES) as usize;
        let start = rest.0.len().checked_sub(size).ok_or(Short)?;
        // No cgroup has the id 0. The kernel leaves a zero there after an empty copy of a stack.
        Ok(Some(Fields(&rest.0[start..]).u32()?).filter(|&id| id != 0).map(CgroupId))
    }

    fn stack_copy(&self, fields: &mut Fields) -> Result<UserState, Short> {
        let abi = fields.u64()?;
        if abi == 0 {
            return Ok(UserState::Absent);
        }
        let registers = fields.words(self.register_mask.count_ones().into())?.collect();
        let room = fields.u64()?;
        let copy = fields.take(room)?;
        let used = if room == 0 { 0 } else { fields.u64()? };
        Ok(UserState::Copy {
            is_32_bit: abi == REGS_ABI_32,
            registers,
            register_mask: self.register_mask,
            stack: Fields(copy).take(used)?.to_vec(),
            hit_limit: used == room,
        })
    }

    /// The id and the value of each counter. Without ids they cannot be told apart, and are left out.
    fn readings(&self, fields: &mut Fields) -> Result<Vec<(u64, u64)>, Short> {
        const TIMES: u64 = 0b11;
        const ID: u64 = 0b100;
        const GROUP: u64 = 0b1000;
        const LOST: u64 = 0b10000;
        let mut readings = Vec::new();
        if !self.has(field::READ) {
            return Ok(readings);
        }
        let size_of = |bits: u64| 8 * u64::from((self.read_format & bits).count_ones());
        let is_group = self.read_format & GROUP != 0;
        let counters = if is_group { fields.u64()? } else { 1 };
        // A group has its times once, before the values.
        let (shared_times, own_times) = if is_group { (TIMES, 0) } else { (0, TIMES) };
        fields.take(size_of(shared_times))?;
        for _ in 0..counters {
            let value = fields.u64()?;
            fields.take(size_of(own_times))?;
            if self.read_format & ID != 0 {
                readings.push((fields.u64()?, value));
            }
            fields.take(size_of(LOST))?;
        }
        Ok(readings)
    }

    fn raw_bytes(&self, fields: &mut Fields) -> Result<Vec<u8>, Short> {
        let size = if self.has(field::RAW) { fields.u32()? } else { 0 };
        let bytes = fields.take(size.into())?;
        Ok(if matches!(self.raw, RawBytes::Kept) { bytes.to_vec() } else { Vec::new() })
    }

    /// The addresses of the calls in a branch stack, innermost first. Other branches say nothing of
    /// the stack, so there are none unless the CPU has dropped each call at its return.
    fn open_calls(&self, fields: &mut Fields) -> Result<Vec<u64>, Short> {
        const CALL_STACK: u64 = 1 << 11;
        const HARDWARE_INDEX: u64 = 1 << 17;
        const COUNTERS: u64 = 1 << 19;
        /// A branch is its source, its target and its flags.
        const WORDS: u64 = 3;
        let Some(branches) = self.optional(field::BRANCH_STACK, fields)? else {
            return Ok(Vec::new());
        };
        let word_if = |bit: u64| if self.branch_sample_type & bit == 0 { 0 } else { 8 };
        fields.take(word_if(HARDWARE_INDEX))?;
        let sources = fields.words(branches.saturating_mul(WORDS))?.step_by(WORDS as usize);
        fields.take(branches.saturating_mul(word_if(COUNTERS)))?;
        let is_call_stack = self.branch_sample_type & CALL_STACK != 0;
        Ok(sources.take_while(|&source| is_call_stack && source != 0).collect())
    }
}

fn mapping(header: Header, mut fields: Fields) -> Result<Mapping, Short> {
    let start = fields.u64()?;
    let length = fields.u64()?;
    let offset = fields.u64()?;
    let mut identity = Identity::Unknown;
    if header.kind == record_type::MMAP2 {
        let mut file = Fields(fields.take(24)?);
        let _protection_and_flags = fields.take(8)?;
        identity = if header.misc & MISC_MMAP_BUILD_ID != 0 {
            let [size, ..] = file.array::<4>()?;
            Identity::BuildId(file.take(size.into())?.to_vec())
        } else {
            let _device = file.take(8)?;
            Identity::Inode { number: file.u64()?, generation: file.u64()? }
        };
    }
    Ok(Mapping {
        start: RuntimeAddress(start),
        length,
        offset: FileOffset(offset),
        path: OsStr::from_bytes(fields.string()).into(),
        identity,
        backing: Backing::Anonymous,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_stack_of_branches_is_a_stack_and_other_branches_are_none() {
        let sample_type = field::IP | field::BRANCH_STACK;
        let body = [0xa, 2, 0xb, 1, 0, 0xc, 2, 0].map(u64::to_le_bytes).concat();
        let stack = |branch_sample_type| {
            let layout = Layout { sample_type, branch_sample_type, ..Layout::default() };
            let record = layout.parse(Header { kind: 9, misc: 2, size: 8 + body.len() }, &body);
            let Kind::Sample(sample) = record.unwrap().unwrap().kind else {
                panic!("it is no sample")
            };
            sample.user
        };
        assert!(matches!(stack(1 << 11), UserState::Branches(calls) if calls == [0xa, 0xb, 0xc]));
        assert!(matches!(stack(1 << 3), UserState::NotRecorded { .. }));
    }

    #[test]
    fn a_sample_is_split_into_its_kernel_and_user_frames() {
        let sample_type = field::TID | field::TIME | field::PERIOD | field::CALLCHAIN;
        let layout = Layout { sample_type, ..Layout::default() };
        let ids = (8 << 32) | 7;
        let words = [ids, 1000, 50, 5, CONTEXT_KERNEL, 0xa, CONTEXT_USER, 0xb, 0xc];
        let body = words.map(u64::to_le_bytes).concat();
        let header =
            Header { kind: record_type::SAMPLE, misc: MISC_KERNEL, size: HEADER_SIZE + body.len() };
        let record = layout.parse(header, &body).unwrap().unwrap();
        assert_eq!(record.thread, Thread { pid: 7, tid: 8 });
        assert_eq!(record.time, 1000);
        let Kind::Sample(sample) = record.kind else { panic!("it is no sample") };
        assert_eq!(sample.weight, 50);
        assert_eq!(sample.kernel_chain, [0xa]);
        assert!(matches!(&sample.user, UserState::Chain(chain) if *chain == [0xb, 0xc]));
        for length in 0..body.len() {
            assert!(layout.parse(header, &body[..length]).is_err(), "{length} bytes");
        }
    }
}
