//! The functions and inlined copies of one unit that have code, and where each is declared.

use crate::dwarf::declarations::{Declarations, Position};
use crate::dwarf::entry::Placement;
use crate::dwarf::file::{EntryId, UnitId};
use crate::dwarf::index::Index;
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Scope {
    pub id: EntryId,
    pub name: Option<Arc<str>>,
    pub declared: Position,
    pub entry: u64,
    pub ranges: Vec<Range<u64>>,
    /// The call that it was inlined for, or `None` for an out-of-line function.
    pub call: Option<Call>,
}

pub(super) struct Call {
    /// The caller's index among the unit's scopes.
    pub caller: usize,
    /// The index of the out-of-line function that contains the call, directly or not.
    pub function: usize,
    pub depth: usize,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub column: Option<u64>,
    /// Whether this is no call in the source, but the second half of a function that GCC split and
    /// then inlined again.
    pub is_second_half: bool,
}

/// Reads a unit's scopes. A caller comes before what was inlined into it.
pub(super) fn read(index: &mut Index, id: UnitId, skeleton: usize) -> gimli::Result<Vec<Scope>> {
    let Index { files, live, names, .. } = index;
    let unit = files.unit(id)?;
    let mut declarations = Declarations::new(files, skeleton);
    let mut scopes = Vec::<Scope>::new();
    // The open scopes, with their depths. Whatever is inside a scope that has no code has none
    // either.
    let mut open = Vec::<(isize, Option<usize>)>::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let depth = entries.next_depth();
        let offset = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        while open.pop_if(|(open, _)| *open >= depth).is_some() {}
        let caller = match (abbreviation.tag(), open.last()) {
            (gimli::DW_TAG_subprogram, _) => None,
            (gimli::DW_TAG_inlined_subroutine, Some(&(_, Some(caller)))) => Some(caller),
            _ => {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
        };
        let placement = Placement::read(&mut entries, abbreviation)?;
        let mut ranges = Vec::new();
        placement.for_each_range(unit, |range| ranges.push(range))?;
        let entry = placement.entry(unit, ranges.first())?.filter(|&it| live.starts_at(it));
        let Some(entry) = entry else {
            // gcc gives no address to a copy whose code all belongs to the copies inside it.
            open.push((depth, caller));
            continue;
        };
        ranges.retain(|range| live.starts_at(range.start));
        let id = EntryId { unit: id, offset };
        let origin = placement.origin.and_then(|origin| files.follow(id, origin)).unwrap_or(id);
        let name = names.get(files, origin)?;
        let declared = declarations.of_function(origin)?;
        let file = placement.call_file.map_or(Ok(None), |file| declarations.path(id.unit, file))?;
        let call = caller.map(|caller| {
            let line = placement.call_line;
            let column = placement.call_column;
            let outer = &scopes[caller];
            Call {
                caller,
                function: outer.call.as_ref().map_or(caller, |call| call.function),
                depth: outer.call.as_ref().map_or(1, |call| call.depth + 1),
                file,
                line,
                column,
                // Recursion calls from the body, and the second half is called from the name.
                is_second_half: outer.name == name
                    && (line, column) == (declared.line, declared.column),
            }
        });
        open.push((depth, Some(scopes.len())));
        scopes.push(Scope { id, name, declared, entry, ranges, call });
    }
    Ok(scopes)
}
