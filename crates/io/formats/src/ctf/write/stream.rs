//! Packets, and the header and contexts of each event.

use super::text;
use std::fs::File;
use std::io::{self, Write};
use tracewright_recording::{Location, Recording, RenderedStacks, StackId, Thread};

/// The metadata for the bytes that this file writes.
pub const LAYOUT: &str = "\
trace {
	major = 1;
	minor = 8;
	byte_order = le;
	packet.header := struct {
		unsigned int magic;
		unsigned int stream_id;
	};
};

stream {
	id = 0;
	packet.context := struct {
		integer { size = 64; align = 8; map = clock.monotonic.value; } timestamp_begin;
		integer { size = 64; align = 8; map = clock.monotonic.value; } timestamp_end;
		unsigned long content_size;
		unsigned long packet_size;
		unsigned long packet_seq_num;
		unsigned long events_discarded;
		unsigned int cpu_id;
	};
	event.header := struct {
		unsigned int id;
		integer { size = 64; align = 8; map = clock.monotonic.value; } timestamp;
	};
	event.context := struct {
		int _vpid;
		int _vtid;
		string _procname;
	};
};
";

const MAGIC: u32 = 0xc1fc_1fc1;
const PACKET_HEADER_SIZE: usize = 60;
const FULL_PACKET_SIZE: usize = 1 << 20;

/// What every event has before its payload.
pub struct EventContext<'a> {
    /// The clock's reading.
    pub time: u64,
    pub thread: Thread,
    pub comm: &'a str,
}

pub struct Stream {
    file: File,
    /// The packet that is being filled. It starts with room for the header.
    packet: Vec<u8>,
    packet_start: u64,
    /// The latest time written. No event gets an earlier one, since readers give up on a stream
    /// whose time goes backwards.
    latest: u64,
    packets: u64,
    discarded: u64,
    stacks: RenderedStacks,
}

impl Stream {
    pub fn new(file: File, start: u64) -> Self {
        let packet = vec![0; PACKET_HEADER_SIZE];
        let stacks = RenderedStacks::default();
        Self { file, packet, packet_start: start, latest: start, packets: 0, discarded: 0, stacks }
    }

    /// Begins an event. The caller appends its payload.
    #[inline]
    pub fn event(&mut self, id: u32, context: &EventContext) -> &mut Vec<u8> {
        self.latest = self.latest.max(context.time);
        self.packet.extend(id.to_le_bytes());
        self.packet.extend(self.latest.to_le_bytes());
        self.packet.extend(context.thread.pid.to_le_bytes());
        self.packet.extend(context.thread.tid.to_le_bytes());
        text::put(&mut self.packet, context.comm);
        &mut self.packet
    }

    /// Ends the event's payload with a stack.
    pub fn put_stack(&mut self, recording: &Recording, stack: StackId) {
        self.stacks.put(&mut self.packet, stack, |out| render_stack(out, recording, stack));
    }

    pub fn count_discarded(&mut self, events: u64) {
        // babeltrace2 keeps the highest values for "unknown".
        self.discarded = self.discarded.saturating_add(events).min(i64::MAX as u64);
    }

    pub fn is_packet_full(&self) -> bool {
        self.packet.len() >= FULL_PACKET_SIZE
    }

    pub fn end_packet(&mut self, time: u64) -> io::Result<()> {
        self.latest = self.latest.max(time);
        let bits = 8 * self.packet.len() as u64;
        let stream_id = 0u32;
        let cpu_id = 0u32;
        let context = [self.packet_start, self.latest, bits, bits, self.packets, self.discarded];
        let mut header = &mut self.packet[..PACKET_HEADER_SIZE];
        header.write_all([MAGIC, stream_id].map(u32::to_le_bytes).as_flattened())?;
        header.write_all(context.map(u64::to_le_bytes).as_flattened())?;
        header.write_all(&cpu_id.to_le_bytes())?;
        self.file.write_all(&self.packet)?;
        self.packet.truncate(PACKET_HEADER_SIZE);
        self.packet_start = self.latest;
        self.packets += 1;
        Ok(())
    }
}

/// Innermost first, with an entry for each inlined call.
fn render_stack(
    out: &mut Vec<u8>,
    Recording { definitions, names, .. }: &Recording,
    stack: StackId,
) {
    let frames = || definitions.stacks.frames(stack);
    let entries: usize = frames().map(|id| names.locations(id).len().max(1)).sum();
    out.extend((entries as u32).to_le_bytes());
    for id in frames() {
        let frame = definitions.frame(id);
        let locations = names.locations(id);
        let mut put_entry = |function: &str, file: Option<&str>, line: Option<u32>| {
            text::put(out, function);
            text::put(out, file.unwrap_or_default());
            out.extend(line.unwrap_or(0).to_le_bytes());
            text::put(out, &*definitions.module(frame.module).name());
            out.extend(frame.address.to_le_bytes());
        };
        if locations.is_empty() {
            put_entry("", None, None);
        }
        for &Location { function, file, line } in locations {
            put_entry(names.function_name(function), file.map(|file| names.string(file)), line);
        }
    }
    text::put(out, definitions.stacks.end(stack).reason());
}
