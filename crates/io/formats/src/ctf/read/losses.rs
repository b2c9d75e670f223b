//! Finds what is missing between one packet of a stream and the next.

/// The counters in a packet's context. Each is `None` if the trace does not have it.
#[derive(Clone, Copy, Default)]
pub struct StreamCounters {
    /// The packet's number in its stream, from 0.
    pub sequence_number: Option<u64>,
    /// How many events the tracer has discarded since the stream began.
    pub discarded: Option<WrappingCount>,
}

/// A running total that may be narrower than 64 bits.
#[derive(Clone, Copy)]
pub struct WrappingCount {
    pub total: u64,
    /// The highest total, after which it wraps to 0. All its low bits are set.
    pub mask: u64,
}

#[derive(Debug, PartialEq)]
pub struct Losses {
    /// Whole packets that are missing just before this one.
    pub packets: u64,
    /// Events that were discarded between the previous packet's end and this one's.
    pub events: u64,
}

impl StreamCounters {
    /// Moves on to the counters of the stream's next packet, and returns what was lost in between.
    pub fn advance(&mut self, next: Self) -> Losses {
        let discarded = self.discarded.map(|count| count.total);
        let (packets, before) = match (self.sequence_number, next.sequence_number) {
            (Some(last), Some(now)) if now > last => (now - last - 1, discarded),
            (_, Some(0)) => (0, Some(0)),
            // The trace starts midway, as a snapshot does, so earlier discards are not its losses.
            (_, Some(_)) => (0, None),
            (_, None) => (0, discarded.or(Some(0))),
        };
        *self = next;
        let events = match (before, next.discarded) {
            (Some(before), Some(now)) => now.total.wrapping_sub(before) & now.mask,
            _ => 0,
        };
        Losses { packets, events }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(sequence_number: u64, discarded: u64) -> StreamCounters {
        let discarded = WrappingCount { total: discarded, mask: 0xff };
        StreamCounters { sequence_number: Some(sequence_number), discarded: Some(discarded) }
    }

    #[test]
    fn gaps_and_discards_are_counted_across_a_wrap() {
        let mut stream = StreamCounters::default();
        assert_eq!(stream.advance(packet(0, 250)), Losses { packets: 0, events: 250 });
        assert_eq!(stream.advance(packet(3, 4)), Losses { packets: 2, events: 10 });
    }

    #[test]
    fn a_snapshot_has_not_lost_what_came_before_it() {
        let mut stream = StreamCounters::default();
        assert_eq!(stream.advance(packet(7, 100)), Losses { packets: 0, events: 0 });
        assert_eq!(stream.advance(packet(8, 101)), Losses { packets: 0, events: 1 });
    }
}
