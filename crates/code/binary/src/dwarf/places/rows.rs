//! A unit's line table with every row and its flags, which profiles have no use for.

use crate::dwarf::entry::line_number;
use crate::dwarf::file::Unit;
use crate::dwarf::index::LiveCode;
use crate::dwarf::lines::full_path;
use std::ops::Range;
use std::sync::Arc;
use tracewright_sort::SharedSort;

#[derive(Clone)]
pub(super) struct Row {
    pub address: u64,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub is_statement: bool,
    ends_prologue: bool,
}

/// A unit's rows in order of address, and at each address in the table's order.
#[derive(Default)]
pub(super) struct Rows(pub Vec<Row>);

/// The paths of a unit's source files, by their numbers in the line table.
pub(super) fn paths(unit: Unit) -> impl Iterator<Item = Option<Arc<str>>> {
    let count = unit.line_program.as_ref().map_or(0, |it| it.header().file_names().len());
    (0..=count as u64).map(move |file| full_path(unit, file))
}

impl Row {
    pub fn statement(address: u64, file: Option<Arc<str>>, line: u32) -> Self {
        Self { address, file, line: Some(line), is_statement: true, ends_prologue: false }
    }
}

impl Rows {
    pub fn read(unit: Unit, live: &LiveCode) -> gimli::Result<Self> {
        let Some(program) = unit.line_program.clone() else { return Ok(Self::default()) };
        let paths: Vec<_> = paths(unit).collect();
        let mut rows = Vec::new();
        let mut sequence = Vec::<Row>::new();
        let mut machine = program.rows();
        while let Some((_, state)) = machine.next_row()? {
            let address = state.address();
            if state.end_sequence() {
                let is_live = sequence.first().is_some_and(|row| live.starts_at(row.address));
                rows.extend(sequence.drain(..).filter(|row| is_live && row.address < address));
                continue;
            }
            sequence.push(Row {
                address,
                file: paths.get(state.file_index() as usize).cloned().flatten(),
                line: state.line().and_then(|line| line_number(line.get())),
                is_statement: state.is_stmt(),
                ends_prologue: state.prologue_end(),
            });
        }
        rows.shared_sort_by_key(|row| row.address);
        Ok(Self(rows))
    }

    /// The first row after a function's prologue. GCC does not mark that row, but gives the
    /// prologue one row of its own. In optimised code the next is at the same address, and the
    /// variables' locations hold from there.
    pub fn after_prologue(&self, function: Range<u64>) -> Option<&Row> {
        let later = &self.0[self.0.partition_point(|row| row.address < function.start)..];
        let rows = &later[..later.partition_point(|row| row.address < function.end)];
        let second = || rows.iter().filter(|row| row.is_statement).nth(1);
        rows.iter().find(|row| row.ends_prologue).or_else(second).or(rows.first())
    }
}
