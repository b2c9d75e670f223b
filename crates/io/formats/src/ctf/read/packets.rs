//! Reads a stream file, a packet at a time.

use super::classes::{StreamPlan, TracePlan};
use super::decode::{Decoder, OVERRUN};
use super::losses::{StreamCounters, WrappingCount};
use super::metadata::Role;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const MAGIC: u64 = 0xc1fc_1fc1;
/// A packet's header and context must fit in this.
const MAX_HEADER_BYTES: u64 = 4096;
/// A decoded value's length has 30 bits, which limits the size of a packet.
const MAX_CONTENT_BYTES: u64 = (1 << 30) - 1;
pub const CUT: &str = "the stream is cut short";

/// Why a stream file cannot be read further, and at which byte.
pub struct Damage {
    pub offset: u64,
    pub cause: String,
}

/// Identifies a stream within its trace, across all of its files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    class: u64,
    /// LTTng has an instance of each class for each CPU.
    instance: u64,
}

pub struct Packet<'p> {
    pub plan: &'p StreamPlan,
    pub offset: u64,
    /// `None` if the header has no instance id, so that the files of one stream cannot be matched
    /// up.
    pub stream: Option<StreamId>,
    pub counters: StreamCounters,
    /// The clock's ticks at the packet's start, if the trace has them. `end` is the same for its
    /// end.
    pub begin: Option<WrappingCount>,
    pub end: Option<WrappingCount>,
    /// Whether the file ends inside the packet's events.
    pub is_cut: bool,
    content_bits: u64,
}

pub struct Packets<'p> {
    plan: &'p TracePlan,
    file: File,
    size: u64,
    next: u64,
}

impl<'p> Packets<'p> {
    pub fn open(path: &Path, plan: &'p TracePlan) -> Result<Self, Damage> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) =
            opened.map_err(|cause| Damage { offset: 0, cause: cause.to_string() })?;
        Ok(Self { plan, file, size, next: 0 })
    }

    /// Decodes the next packet's header and context.
    pub fn next_header(&mut self, decoder: &mut Decoder) -> Result<Option<Packet<'p>>, Damage> {
        let offset = self.next;
        if offset == self.size {
            return Ok(None);
        }
        let header_of_next =
            if offset > self.size { Err(CUT.into()) } else { self.header_of_next(decoder) };
        header_of_next.map(Some).map_err(|cause| Damage { offset: offset.min(self.size), cause })
    }

    /// Leaves `decoder` at the packet's first event.
    pub fn load_events(&mut self, packet: &Packet, decoder: &mut Decoder) -> Result<(), Damage> {
        let loaded = self.load(packet.offset, packet.content_bits, decoder);
        loaded.map_err(|cause| Damage { offset: packet.offset, cause: cause.to_string() })
    }

    fn header_of_next(&mut self, decoder: &mut Decoder) -> Result<Packet<'p>, String> {
        let offset = self.next;
        let header = &self.plan.packet_header;
        let left = self.size - offset;
        self.load(offset, 8 * MAX_HEADER_BYTES, decoder).map_err(|cause| cause.to_string())?;
        decoder.position = 0;
        decoder.slots.resize(self.plan.slots, 0);
        let explain = |cause| if cause == OVERRUN && left < MAX_HEADER_BYTES { CUT } else { cause };
        decoder.run(&header.steps).map_err(explain)?;
        let get = |role| header.with_role(role).map(|field| decoder.slots[field.slot]);
        if get(Role::Magic).is_some_and(|magic| magic != MAGIC) {
            return Err("a packet does not start with CTF's magic number".into());
        }
        let class = get(Role::StreamClass).unwrap_or(0);
        let instance = get(Role::StreamInstance);
        let plan = self.plan.streams.get(&class);
        let plan = plan.ok_or_else(|| format!("the metadata describes no stream {class}"))?;
        let context = &plan.packet_context;
        decoder.run(&context.steps).map_err(explain)?;
        let wrapping = |role| {
            let field = context.with_role(role)?;
            Some(WrappingCount { total: decoder.slots[field.slot], mask: field.mask })
        };
        let get = |role| wrapping(role).map(|count| count.total);
        let padded_content = get(Role::ContentSize).map(|bits| bits.saturating_add(7) & !7);
        let packet_bits =
            get(Role::PacketSize).or(padded_content).unwrap_or(left.saturating_mul(8));
        let content_bits = get(Role::ContentSize).unwrap_or(packet_bits);
        if packet_bits < 8 || !(decoder.position..=packet_bits).contains(&content_bits) {
            return Err("a packet's sizes are impossible".into());
        } else if content_bits / 8 >= MAX_CONTENT_BYTES {
            return Err("a packet holds 1 GiB or more".into());
        }
        self.next = offset.saturating_add(packet_bits / 8);
        Ok(Packet {
            plan,
            offset,
            stream: instance.map(|instance| StreamId { class, instance }),
            counters: StreamCounters {
                sequence_number: get(Role::SequenceNumber),
                discarded: wrapping(Role::Discarded),
            },
            begin: wrapping(Role::Timestamp),
            end: wrapping(Role::EndTimestamp),
            is_cut: content_bits.div_ceil(8) > left,
            content_bits,
        })
    }

    fn load(&mut self, offset: u64, bits: u64, decoder: &mut Decoder) -> io::Result<()> {
        let length = bits.div_ceil(8).min(self.size - offset);
        decoder.bytes.clear();
        decoder.bytes.try_reserve(length as usize + MAX_HEADER_BYTES as usize)?;
        self.file.seek(SeekFrom::Start(offset))?;
        (&self.file).take(length).read_to_end(&mut decoder.bytes)?;
        decoder.finish_loading(bits);
        Ok(())
    }
}
