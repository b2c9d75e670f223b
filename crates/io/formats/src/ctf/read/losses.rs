//! Finds what is missing between one packet of a stream and the next.

use super::packets::Packet;

/// The counters of a stream's latest packet.
#[derive(Clone, Copy, Default)]
pub struct StreamCounters {
    sequence_number: Option<u64>,
    discarded: Option<u64>,
}

pub struct Losses {
    /// Before this packet.
    pub packets: u64,
    /// Before this packet's end.
    pub events: u64,
}

impl StreamCounters {
    pub fn advance(&mut self, packet: &Packet) -> Losses {
        let (packets, before) = match (self.sequence_number, packet.sequence_number) {
            (Some(last), Some(now)) if now > last => (now - last - 1, self.discarded),
            (_, Some(0)) => (0, Some(0)),
            // It starts midway, as a snapshot does: what was discarded earlier is not its loss.
            (_, Some(_)) => (0, None),
            (_, None) => (0, self.discarded.or(Some(0))),
        };
        let since = |(before, (total, mask)): (u64, (u64, u64))| total.wrapping_sub(before) & mask;
        self.sequence_number = packet.sequence_number;
        self.discarded = packet.discarded.map(|(total, _)| total);
        Losses { packets, events: before.zip(packet.discarded).map_or(0, since) }
    }
}
