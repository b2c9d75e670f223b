//! Finding the unit for an address, and putting its lines and functions together.

use super::entry::Placement;
use super::file::{DwarfFile, EntryId, FileId, Files, UnitId, load_sections};
use super::functions::{Functions, inlined_origins};
use super::lines::Lines;
use super::names::Names;
use super::places::UnitCode;
use super::split::SplitLoader;
use super::{Arena, SymbolAt, corrupt};
use crate::error::OrReport;
use crate::range_map::RangeMap;
use crate::task::Task;
use crate::{Binary, DebugSearch, Error, Location};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use tracewright_diagnostic::Diagnostic;

/// The size in bytes below which a unit is parsed in less time than a thread takes to start.
const MIN_SIZE_FOR_THREAD: usize = 64 << 10;

/// Tells real code from functions that the linker discarded. Their records stay, moved to
/// address 0 or another marker, from where a large one reaches into real code.
pub(super) struct LiveCode(RangeMap<()>);

impl LiveCode {
    pub fn starts_at(&self, address: u64) -> bool {
        address != 0 && self.0.find(address).is_some()
    }
}

/// A binary's DWARF, with whatever has been parsed of it so far.
pub(super) struct Index<'data> {
    pub files: Files<'data>,
    pub live: LiveCode,
    pub unit_ranges: RangeMap<usize>,
    /// The units that have been parsed, by index. `None` marks a corrupt one.
    pub parsed: FxHashMap<usize, Option<ParsedUnit>>,
    /// The functions that have been resolved so far, without a file or line.
    pub described: FxHashMap<EntryId, Option<Location>>,
    /// The units that have been searched for places in the source.
    pub code: FxHashMap<usize, Arc<UnitCode>>,
    pub names: Names,
    split_loader: SplitLoader<'data>,
    /// The file that holds the DWARF.
    pub source: Arc<Binary>,
    /// The advice that has been given. A lost build folder fails every unit alike, and is reported
    /// once.
    advice_given: Vec<String>,
}

pub(super) struct ParsedUnit {
    pub lines: Lines,
    pub functions: Functions,
    /// The unit that holds the functions' DIEs: this one, or its split unit.
    pub entries: UnitId,
}

impl<'data> Index<'data> {
    pub fn load(
        arena: &'data Arena,
        binary: Arc<Binary>,
        source: Arc<Binary>,
        search: &DebugSearch,
        problems: &mut Vec<Diagnostic>,
    ) -> Result<Self, Error> {
        let load = |file: &Binary| load_sections(arena, file, |id| Some(id.name()));
        let mut dwarf = load(&source)?;
        let shared = search.supplement(&source).or_report(problems).flatten();
        let shared = shared.and_then(|file| load(&file).or_report(problems));
        if let Some(shared) = &shared {
            dwarf.set_sup(gimli::Dwarf { debug_str: shared.debug_str, ..Default::default() });
        }
        let files = Files {
            main: DwarfFile::new(dwarf),
            supplement: DwarfFile::new(shared.unwrap_or_default()),
            split: Vec::new(),
            packaged_types: None,
        };
        let live = LiveCode(binary.code_ranges());
        let (mut ranges, damage) = unit_ranges(&files.main);
        ranges.retain(|(range, _)| live.starts_at(range.start));
        let mut index = Self {
            files,
            live,
            unit_ranges: RangeMap::new(ranges),
            parsed: FxHashMap::default(),
            described: FxHashMap::default(),
            code: FxHashMap::default(),
            names: Names::default(),
            split_loader: SplitLoader::new(arena, binary, source.clone(), search),
            source,
            advice_given: Vec::new(),
        };
        if let Some(error) = damage {
            index.report(corrupt(&index.source, error), problems);
        }
        Ok(index)
    }

    pub fn frames(
        &mut self,
        address: u64,
        symbol_at: SymbolAt,
        problems: &mut Vec<Diagnostic>,
    ) -> Vec<Location> {
        let units: Vec<_> = self.unit_ranges.covering(address).map(|&(_, unit)| unit).collect();
        for unit in units {
            match self.frames_in(unit, address, symbol_at, problems) {
                Ok(frames) if frames.is_empty() => {}
                Ok(frames) => return frames,
                Err(error) => {
                    self.parsed.insert(unit, None);
                    self.report(corrupt(&self.source, error), problems);
                }
            }
        }
        Vec::new()
    }

    /// Calls `read` on the DIE of the function that starts at `address`.
    pub fn with_function<T>(
        &mut self,
        address: u64,
        problems: &mut Vec<Diagnostic>,
        read: impl Fn(&Files, EntryId) -> Option<T>,
    ) -> Option<T> {
        let units: Vec<_> = self.unit_ranges.covering(address).map(|&(_, unit)| unit).collect();
        units.into_iter().find_map(|index| {
            let ParsedUnit { functions, entries, .. } = self.parsed(index, problems).ok()??;
            let function = EntryId { unit: *entries, offset: functions.starting_at(address)? };
            read(&self.files, function)
        })
    }

    /// A function's name for each place where it was inlined.
    pub fn inlined(&mut self, problems: &mut Vec<Diagnostic>) -> Vec<Arc<str>> {
        let mut names = Vec::new();
        for index in 0..self.files.main.units.len() {
            let unit = self.entries_of(index, problems);
            let origins = inlined_origins(&self.files, unit).unwrap_or_default().into_iter();
            names.extend(origins.filter_map(|origin| self.names.get(&self.files, origin).ok()?));
        }
        names
    }

    /// The unit that holds a unit's DIEs: itself, or its split unit.
    pub fn entries_of(&mut self, index: usize, problems: &mut Vec<Diagnostic>) -> UnitId {
        let is_split = self.files.main.unit(index).is_ok_and(|unit| unit.dwo_id.is_some());
        let split = is_split.then(|| Some(self.parsed(index, problems).ok()??.entries));
        split.flatten().unwrap_or(UnitId { file: FileId::Main, index })
    }

    pub fn parsed(
        &mut self,
        index: usize,
        problems: &mut Vec<Diagnostic>,
    ) -> gimli::Result<Option<&ParsedUnit>> {
        if !self.parsed.contains_key(&index) {
            let parsed = self.parse_unit(index, problems)?;
            self.parsed.insert(index, Some(parsed));
        }
        Ok(self.parsed[&index].as_ref())
    }

    fn parse_unit(
        &mut self,
        index: usize,
        problems: &mut Vec<Diagnostic>,
    ) -> gimli::Result<ParsedUnit> {
        let unit = self.files.main.unit(index)?;
        let mut entries = UnitId { file: FileId::Main, index };
        match unit.dwo_id.map(|id| self.split_loader.load(unit, id)) {
            Some(Ok((file, index))) => {
                entries = UnitId { file: FileId::Split(self.files.split.len()), index };
                self.files.split.push(file);
                let packaged_types = self.files.packaged_types.take();
                self.files.packaged_types =
                    packaged_types.or_else(|| self.split_loader.packaged_types());
            }
            Some(Err(problem)) => self.report(problem, problems),
            None => {}
        }
        let unit = self.files.main.unit(index)?;
        let entries_unit = self.files.unit(entries)?;
        let live = &self.live;
        let (lines, functions) = thread::scope(|scope| {
            let is_large = entries_unit.header.unit_length() >= MIN_SIZE_FOR_THREAD;
            let lines = Task::start(scope, is_large, move || Lines::parse(unit, live));
            let functions = Functions::parse(entries_unit, live);
            (lines.finish(), functions)
        });
        Ok(ParsedUnit { lines: lines?, functions: functions?, entries })
    }

    pub fn report(&mut self, problem: Diagnostic, problems: &mut Vec<Diagnostic>) {
        if !self.advice_given.contains(&problem.advice) {
            self.advice_given.push(problem.advice.clone());
            problems.push(problem);
        }
    }
}

/// The address ranges of each unit, and the first error met. `.debug_aranges` saves parsing the
/// units that it lists, but clang leaves its own out.
fn unit_ranges(file: &DwarfFile) -> (Vec<(Range<u64>, usize)>, Option<gimli::Error>) {
    let mut ranges = listed_ranges(file).unwrap_or_default();
    let mut is_listed = vec![false; file.units.len()];
    for &(_, index) in &ranges {
        is_listed[index] = true;
    }
    let mut damage = file.damage;
    for index in (0..file.units.len()).filter(|&index| !is_listed[index]) {
        let outcome = file.unit(index).and_then(|unit| {
            let mut entries = unit.entries_raw(None)?;
            let Some(root) = entries.read_abbreviation()? else { return Ok(()) };
            Placement::read(&mut entries, root)?
                .for_each_range(unit, |range| ranges.push((range, index)))
        });
        damage = damage.or(outcome.err());
    }
    (ranges, damage)
}

fn listed_ranges(file: &DwarfFile) -> gimli::Result<Vec<(Range<u64>, usize)>> {
    let mut ranges = Vec::new();
    let mut headers = file.dwarf.debug_aranges.headers();
    while let Some(header) = headers.next()? {
        let Some(index) = file.unit_index(header.debug_info_offset()) else { continue };
        let mut entries = header.entries();
        while let Some(entry) = entries.next()? {
            ranges.push((entry.range().begin..entry.range().end, index));
        }
    }
    Ok(ranges)
}
