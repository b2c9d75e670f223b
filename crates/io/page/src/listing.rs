//! The events that the page lists one by one, with their fields. Severe kinds get their room
//! first. Rare kinds are listed whole, and the others share what is left. The slices that
//! `notable.rs` has picked are listed besides.

use crate::budget::Budget;
use crate::series::RowKey;
use crate::survey::Survey;
use crate::tables::Table;
use tracewright_recording::{Definitions, EventTypeId, Syscall};
use tracewright_schema::{EventKind, EventType, Field, Level, Values};
use tracewright_sort::SharedSort;

/// Appends a field's value as the user is to read it. The number is the field's own word of the values.
pub type PutValue = fn(&mut Vec<u8>, &Field, Values, u64);

/// The least severe level that counts as severe.
const WARNING: Level = Level(4);

/// Whether the type's events are warnings or worse. A call has no level of its own.
pub fn is_severe(event: &EventType) -> bool {
    !event.is_call() && event.level <= WARNING
}

/// Whether the type's events have a duration.
pub fn lasts(event: &EventType) -> bool {
    matches!(event.kind, EventKind::Span | EventKind::Call | EventKind::Syscall)
}

struct Listed {
    key: RowKey,
    start: u64,
    duration: u64,
    /// The number of its critical path, or 0.
    path: u32,
    text: Vec<u8>,
}

pub struct Listing {
    /// For each event type, one in this many is listed.
    pub strides: Vec<u64>,
    seen: Vec<u64>,
    rows: Vec<Listed>,
    put_value: PutValue,
    max_text: usize,
    /// How many more slices may be listed whose entries were not seen.
    room_for_unentered: usize,
}

/// Shares `room` rows out among event types with these counts, and gives each type's stride.
fn strides(counts: &[u64], mut room: u64) -> Vec<u64> {
    let mut order: Vec<_> = (0..counts.len()).collect();
    order.shared_sort_by_key(|&index| counts[index]);
    let mut strides = vec![1; counts.len()];
    for (done, index) in order.into_iter().enumerate() {
        let fair = (room / (counts.len() - done) as u64).max(1);
        strides[index] = counts[index].div_ceil(fair).max(1);
        room = room.saturating_sub(counts[index].div_ceil(strides[index]));
    }
    strides
}

/// Like [`strides`], where the severe types may take half of the room, or all that the others leave.
fn strides_by_severity(counts: &[u64], is_severe: &[bool], room: u64) -> Vec<u64> {
    let counts_where = |wanted: bool| -> Vec<_> {
        counts
            .iter()
            .zip(is_severe)
            .map(|(&count, &it)| if it == wanted { count } else { 0 })
            .collect()
    };
    let severe = counts_where(true);
    let mild = counts_where(false);
    let mild_count = mild.iter().copied().fold(0, u64::saturating_add);
    let of_severe = strides(&severe, room - mild_count.min(room / 2));
    let taken: u64 = severe.iter().zip(&of_severe).map(|(count, &it)| count.div_ceil(it)).sum();
    let of_mild = strides(&mild, room.saturating_sub(taken));
    of_severe.into_iter().zip(of_mild).map(|(severe, mild)| severe.max(mild)).collect()
}

impl Listing {
    pub fn new(survey: &Survey, budget: Budget, put_value: PutValue) -> Self {
        let types = 0..survey.recording.definitions.event_types.len() as u32;
        let counts: Vec<_> =
            types.map(|id| survey.summary.events.totals(EventTypeId(id)).count).collect();
        let severities: Vec<_> =
            survey.recording.definitions.event_types.iter().map(is_severe).collect();
        Self {
            strides: strides_by_severity(&counts, &severities, budget.listed as u64),
            seen: vec![0; counts.len()],
            rows: Vec::new(),
            put_value,
            max_text: budget.text,
            room_for_unentered: budget.notable,
        }
    }

    /// Counts an event, and says whether its turn to be listed has come.
    pub fn is_due(&mut self, event_type: EventTypeId) -> bool {
        let index = event_type.0 as usize;
        self.seen[index] += 1;
        (self.seen[index] - 1).is_multiple_of(self.strides[index])
    }

    /// Lists an event, and gives its index.
    pub fn add(&mut self, key: RowKey, start: u64, event: &EventType, values: Values) -> usize {
        let index = self.push(key, start);
        let fields = event.fields.iter().zip(values.words).skip(event.is_call().into());
        fields.for_each(|(field, &word)| self.add_field(index, &field.name, field, values, word));
        index
    }

    /// Lists a system call, and gives its index.
    pub fn add_syscall(
        &mut self,
        key: RowKey,
        time: u64,
        call: &Syscall,
        definitions: &Definitions,
    ) -> usize {
        let index = self.push(key, time.saturating_sub(call.elapsed()));
        let mut text = String::new();
        call.describe(definitions, &mut text);
        self.rows[index].text = text.bytes().take(4 * (self.max_text + 1)).collect();
        index
    }

    /// Lists a slice that began before the selection, if there is room, and gives its index.
    pub fn add_unentered(&mut self, key: RowKey, start: u64) -> Option<usize> {
        self.room_for_unentered = self.room_for_unentered.checked_sub(1)?;
        Some(self.push(key, start))
    }

    fn push(&mut self, key: RowKey, start: u64) -> usize {
        self.rows.push(Listed { key, start, duration: 0, path: 0, text: Vec::new() });
        self.rows.len() - 1
    }

    /// Adds a field to a listed event's text.
    pub fn add_field(
        &mut self,
        index: usize,
        name: &str,
        field: &Field,
        values: Values,
        word: u64,
    ) {
        let text = &mut self.rows[index].text;
        text.extend([if text.is_empty() { "" } else { "  " }, name, "="].concat().bytes());
        (self.put_value)(text, field, values, word);
        // Enough to tell later that it is too long, whatever its characters.
        text.truncate(4 * (self.max_text + 1));
    }

    /// Notes the number of a listed span's or call's critical path.
    pub fn set_path(&mut self, index: usize, number: u32) {
        self.rows[index].path = number;
    }

    /// Notes how long a listed span or call lasted, and how it ended.
    pub fn end(&mut self, index: usize, duration: u64, mark: u32) {
        self.rows[index].duration = duration;
        self.rows[index].key.mark = mark;
    }

    /// Gives the listed events, and the text of each one's fields.
    pub fn finish(&self) -> (Table, impl Iterator<Item = String>) {
        let mut table = Table::new(self.rows.len());
        let rows = || self.rows.iter();
        table.add_differences("start", rows().map(|row| row.start));
        table.add("length", rows().map(|row| row.duration));
        table.add("lane", rows().map(|row| row.key.lane.into()));
        table.add("key", rows().map(|row| row.key.key.into()));
        table.add("stack", rows().map(|row| row.key.stack.into()));
        table.add("mark", rows().map(|row| row.key.mark.into()));
        table.add("path", rows().map(|row| row.path.into()));
        (table, rows().map(|row| String::from_utf8_lossy(&row.text).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rare_kinds_are_listed_whole() {
        assert_eq!(super::strides(&[1_000_000, 0, 20, 4000], 1020), [2000, 1, 1, 8]);
        assert_eq!(super::strides(&[500, 500], 1000), [1, 1]);
    }

    #[test]
    fn severe_kinds_get_their_room_first() {
        let strides = super::strides_by_severity;
        let counts = [450, 10_000, 10_000, 10_000];
        assert_eq!(strides(&counts, &[false; 4], 1000)[0], 2);
        assert_eq!(strides(&counts, &[true, false, false, false], 1000), [1, 55, 55, 54]);
        assert_eq!(strides(&[9000, 100], &[true, false], 1000), [10, 1]);
    }
}
