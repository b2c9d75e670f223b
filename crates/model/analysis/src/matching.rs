//! Which function of a baseline is which of the recording. Another build has other addresses, and
//! may have other paths and lines.

use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tracewright_demangle::demangle_in_fortran;
use tracewright_pattern::{plain_name, without_remarks};
use tracewright_recording::{FunctionId, Recording};

/// The baseline's index in an array of both sides.
pub(crate) const BASELINE: usize = 0;
/// The newer recording's.
pub(crate) const NEWER: usize = 1;

/// For each side, a map from the name that a function is shown by to the name that it is compared
/// by.
pub(crate) struct Matching<'a>([FxHashMap<&'a str, &'a str>; 2]);

/// The functions that share a name, by file, line and column, with the names that they are shown by.
type Namesakes<'a> = BTreeMap<(Option<&'a str>, Option<u32>, Option<u32>), &'a str>;

fn functions(recording: &Recording) -> impl Iterator<Item = FunctionId> + use<> {
    (0..recording.names.functions().len() as u32).map(FunctionId)
}

fn namesakes(recording: &Recording) -> FxHashMap<&str, Namesakes<'_>> {
    let names = &recording.names;
    let mut all = FxHashMap::<_, Namesakes>::default();
    for id in functions(recording).filter(|&id| names.function_name(id) != names.source_name(id)) {
        if let Some(it) = &names.identity(id).declaration {
            let place = (it.file_name(), it.line, it.column);
            all.entry(names.source_name(id)).or_default().insert(place, names.function_name(id));
        }
    }
    all
}

impl<'a> Matching<'a> {
    pub fn between(sides: [&'a Recording; 2]) -> Self {
        let mut matching = Self(<_>::default());
        let [older, newer] = sides.map(namesakes);
        for (name, after) in newer {
            // Namesakes are compared as one, unless both builds have as many in each file.
            let is_alike =
                |before: &&Namesakes| before.keys().map(|it| it.0).eq(after.keys().map(|it| it.0));
            for (old, new) in older
                .get(name)
                .filter(is_alike)
                .iter()
                .flat_map(|it| it.values().zip(after.values()))
            {
                matching.0[BASELINE].insert(old, new);
                matching.0[NEWER].insert(new, new);
            }
        }
        if sides[BASELINE].format_version != sides[NEWER].format_version {
            matching.join_spellings(sides);
        }
        matching
    }

    /// Version 1 of the format spells some template arguments, parameters and pieces in other ways.
    fn join_spellings(&mut self, sides: [&'a Recording; 2]) {
        let all_names = |recording: &'a Recording| -> FxHashSet<_> {
            let called = recording.definitions.event_types.iter().filter(|it| it.is_call());
            let called = called.map(|it| without_remarks(&it.name));
            functions(recording).map(|id| recording.names.source_name(id)).chain(called).collect()
        };
        let names = sides.map(all_names);
        let mut unmatched = BTreeMap::<String, [Vec<&str>; 2]>::new();
        for side in [BASELINE, NEWER] {
            for name in names[side].difference(&names[1 - side]) {
                let plain = plain_name(&demangle_in_fortran(name.trim_end_matches(".part")));
                unmatched.entry(plain).or_default()[side].push(name);
            }
        }
        for spellings in unmatched.values().filter(|it| !it[BASELINE].is_empty()) {
            let Some(shown) = spellings[NEWER].iter().min() else { continue };
            for side in [BASELINE, NEWER] {
                self.0[side].extend(spellings[side].iter().map(|&name| (name, *shown)));
            }
        }
    }

    /// The name by which one side's function is compared.
    pub fn name<'n>(&self, side: usize, shown: &'n str) -> &'n str
    where
        'a: 'n,
    {
        let name = without_remarks(shown);
        self.0[side].get(shown).or(self.0[side].get(name)).copied().unwrap_or(name)
    }
}
