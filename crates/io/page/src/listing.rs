//! The events that the page lists one by one, with their fields. Rare kinds are listed whole, and
//! the others share the room that is left.

use crate::budget::Budget;
use crate::series::RowKey;
use crate::survey::Survey;
use crate::tables::Table;
use tracewright_recording::EventTypeId;
use tracewright_schema::{EventType, Field, Values};
use tracewright_sort::SharedSort;

/// Appends a field's value as the user is to read it. The number is the field's own word of the values.
pub type PutValue = fn(&mut Vec<u8>, &Field, Values, u64);

struct Listed {
    key: RowKey,
    start: u64,
    duration: u64,
    text: Vec<u8>,
}

pub struct Listing {
    /// For each event type, one in this many is listed.
    pub strides: Vec<u64>,
    seen: Vec<u64>,
    rows: Vec<Listed>,
    put_value: PutValue,
    most_text: usize,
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

impl Listing {
    pub fn new(survey: &Survey, budget: Budget, put_value: PutValue) -> Self {
        let types = 0..survey.recording.definitions.event_types.len() as u32;
        let counts: Vec<_> =
            types.map(|id| survey.summary.events.totals(EventTypeId(id)).count).collect();
        let strides = strides(&counts, budget.listed as u64);
        let seen = vec![0; counts.len()];
        Self { strides, seen, rows: Vec::new(), put_value, most_text: budget.text }
    }

    /// Lists the event if its turn has come, and then gives its index.
    pub fn offer(
        &mut self,
        key: RowKey,
        start: u64,
        event: &EventType,
        values: Values,
    ) -> Option<usize> {
        let seen = &mut self.seen[key.key as usize];
        *seen += 1;
        if !(*seen - 1).is_multiple_of(self.strides[key.key as usize]) {
            return None;
        }
        self.rows.push(Listed { key, start, duration: 0, text: Vec::new() });
        let index = self.rows.len() - 1;
        let fields = event.fields.iter().zip(values.words).skip(event.is_call().into());
        fields.for_each(|(field, &word)| self.add_field(index, &field.name, field, values, word));
        Some(index)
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
        text.truncate(4 * (self.most_text + 1));
    }

    /// Notes how long a listed span or call lasted, and how it ended.
    pub fn end(&mut self, index: usize, duration: u64, mark: u32) {
        self.rows[index].duration = duration;
        self.rows[index].key.mark = mark;
    }

    /// Gives the listed events in time order, and the text of each one's fields.
    pub fn finish(&self) -> (Table, impl Iterator<Item = String>) {
        let mut table = Table::new(self.rows.len());
        let rows = || self.rows.iter();
        table.add_differences("start", rows().map(|row| row.start));
        table.add("length", rows().map(|row| row.duration));
        table.add("lane", rows().map(|row| row.key.lane.into()));
        table.add("key", rows().map(|row| row.key.key.into()));
        table.add("node", rows().map(|row| row.key.node.into()));
        table.add("mark", rows().map(|row| row.key.mark.into()));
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
}
