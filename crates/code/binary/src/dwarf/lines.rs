//! The line table of one unit.

use super::entry::line_number;
use super::file::Unit;
use super::index::LiveCode;
use crate::debug_search::path_from_bytes;
use crate::range_map::RangeMap;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct Lines {
    rows: Vec<Row>,
    /// Runs of `rows` with rising addresses.
    sequences: RangeMap<Range<usize>>,
    paths: FxHashMap<u64, Option<Arc<str>>>,
}

struct Row {
    address: u64,
    file: u32,
    line: u32,
}

impl Lines {
    pub fn parse(unit: Unit, live: &LiveCode) -> gimli::Result<Self> {
        let mut rows = Vec::<Row>::new();
        let mut sequences = Vec::new();
        let mut first = 0;
        if let Some(program) = unit.line_program.clone() {
            let mut machine = program.rows();
            while let Some((_, state)) = machine.next_row()? {
                let address = state.address();
                if state.end_sequence() {
                    match rows.get(first).filter(|row| live.starts_at(row.address)) {
                        Some(row) => sequences.push((row.address..address, first..rows.len())),
                        None => rows.truncate(first),
                    }
                    first = rows.len();
                    continue;
                }
                let file = u32::try_from(state.file_index()).unwrap_or(u32::MAX);
                let line = state.line().and_then(|line| line_number(line.get())).unwrap_or(0);
                match rows[first..].last_mut() {
                    Some(last) if last.address == address => *last = Row { address, file, line },
                    Some(last) if (last.file, last.line) == (file, line) => {}
                    _ => rows.push(Row { address, file, line }),
                }
            }
        }
        Ok(Self { rows, sequences: RangeMap::new(sequences), paths: FxHashMap::default() })
    }

    /// The file index and the line at an address.
    pub fn find(&self, address: u64) -> Option<(u64, Option<u32>)> {
        let rows = &self.rows[self.sequences.find(address)?.1.clone()];
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        Some((row.file.into(), line_number(row.line.into())))
    }

    pub fn path(&mut self, unit: Unit, file: u64) -> Option<Arc<str>> {
        self.paths.entry(file).or_insert_with(|| full_path(unit, file)).clone()
    }
}

pub(super) fn full_path(unit: Unit, index: u64) -> Option<Arc<str>> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index).filter(|_| index != 0 || header.version() >= 5)?;
    let folder = file.directory(header).and_then(|folder| unit.attr_string(folder).ok());
    let name = unit.attr_string(file.path_name()).ok()?;
    // Folder 0 is the compilation folder itself, which may be relative.
    let parts = match file.directory_index() {
        0 => [None, folder.or(unit.comp_dir), Some(name)],
        _ => [unit.comp_dir, folder, Some(name)],
    };
    let path: PathBuf = parts.iter().flatten().map(|part| path_from_bytes(part)).collect();
    Some(path.components().collect::<PathBuf>().to_string_lossy().into())
}
