//! What differs from a baseline by source line, by module, and between callers and callees.

use crate::changes::{Change, Side};
use crate::functions::FunctionTable;
use crate::matching::{BASELINE, Matching, NEWER};
use crate::selection::Selection;
use crate::tree::Label;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_recording::{Declaration, FunctionId, Module, ModuleId, Recording};
use tracewright_sort::SharedSort;

/// How one source line differs from the baseline.
#[derive(Default)]
pub struct LineChange<'a> {
    /// Its function and its own file, with its weights.
    pub change: Change<'a>,
    /// Its number in the newer build. `None` if that is not known.
    pub line: Option<u32>,
    /// Its number in the baseline. `None` if it has no weight there.
    pub baseline_line: Option<u32>,
    /// Its function in the newer recording. `None` if the line has no weight there.
    pub function: Option<FunctionId>,
}

fn file_name(path: &str) -> Option<&str> {
    path.rsplit('/').next()
}

fn declaration(recording: &Recording, function: FunctionId) -> Option<&Declaration> {
    recording.names.identity(function).declaration.as_ref()
}

/// Compares source lines, with the largest change first. A line is matched by its distance from
/// its function's declaration, so a function may move within its file.
pub fn changed_lines(sides: [Side<'_>; 2]) -> Vec<LineChange<'_>> {
    let matching = Matching::between(sides.map(|side| side.recording));
    let name = |side: usize, id| matching.name(side, sides[side].recording.names.function_name(id));
    let newer = sides[NEWER].recording;
    let functions = (0..newer.names.functions().len() as u32).map(FunctionId);
    let declared = functions.filter_map(|id| Some((name(NEWER, id), declaration(newer, id)?)));
    let declared: FxHashMap<_, _> = declared.collect();
    let mut lines = BTreeMap::<_, LineChange>::new();
    for (side, Side { recording, summary }) in sides.into_iter().enumerate() {
        for (at, cost) in summary.profile.by_line(recording) {
            let name = name(side, at.function);
            let mut file = at.file.map(|file| recording.names.string(file));
            let mut line = at.line;
            if side == BASELINE
                && let Some((old, new)) =
                    declaration(recording, at.function).zip(declared.get(name))
                && [old, new].iter().all(|it| it.file_name() == file.and_then(file_name))
            {
                let moved = || at.line?.checked_add(new.line?)?.checked_sub(old.line?);
                line = moved().or(line);
                file = new.file.as_deref();
            }
            let found = lines.entry((name, file.and_then(file_name), line)).or_default();
            found.change.name = name.into();
            found.change.module = Label::Function(at.function).module(recording);
            found.change.file = file;
            found.change.add(side, cost);
            found.line = line;
            match side {
                BASELINE => found.baseline_line = at.line,
                _ => found.function = Some(at.function),
            }
        }
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.shared_sort_by_key(|line| Reverse(line.change.size()));
    lines
}

/// How one module differs from the baseline.
pub struct ModuleChange<'a> {
    /// Its weights.
    pub change: Change<'a>,
    /// The module in the newer recording, or else in the baseline.
    pub module: &'a Module,
}

/// A module's file name without its version, so that `libz.so.1.2` matches `libz.so.1.3`.
fn unversioned(module: &Module) -> String {
    let name = module.name();
    name.split_once(".so.").map_or(name.to_string(), |(stem, _)| format!("{stem}.so"))
}

/// Compares modules by their file names, with the largest change first.
pub fn changed_modules(sides: [Side<'_>; 2]) -> Vec<ModuleChange<'_>> {
    let mut modules = BTreeMap::<String, ModuleChange>::new();
    for (side, Side { recording, summary }) in sides.into_iter().enumerate() {
        let definitions = &recording.definitions;
        let mut firsts = FxHashMap::default();
        let all = (0..).map(ModuleId).zip(&definitions.modules);
        let first_of_name: Vec<_> =
            all.map(|(id, module)| *firsts.entry(unversioned(module)).or_insert(id)).collect();
        let key = |frame| Some(first_of_name[definitions.frame(frame).module.0 as usize]);
        for (id, cost) in summary.profile.by_frame_key(recording, key) {
            let module = definitions.module(id);
            let empty = ModuleChange { change: Change::default(), module };
            let found = modules.entry(unversioned(module)).or_insert(empty);
            found.module = module;
            found.change.add(side, cost);
        }
    }
    let mut modules: Vec<_> = modules.into_values().collect();
    modules.shared_sort_by_key(|module| Reverse(module.change.size()));
    modules
}

/// How the calls from one function to another differ from the baseline.
pub struct EdgeChange<'a> {
    /// The name by which the caller was matched. `None` if the caller is unknown.
    pub caller: Option<String>,
    /// The callee's matched name, with the total weight and the calls between the two.
    pub change: Change<'a>,
}

/// Compares the edges of the call graph, with the largest change first.
pub fn changed_edges<'a>(sides: [Side<'a>; 2], selection: &Selection) -> Vec<EdgeChange<'a>> {
    let matching = Matching::between(sides.map(|side| side.recording));
    let mut edges = BTreeMap::<_, Change>::new();
    for (side, Side { recording, summary }) in sides.into_iter().enumerate() {
        let mut table = FunctionTable::new(recording, summary, selection);
        table.add_stack_edges(summary);
        let name = |index: usize| matching.name(side, &table.rows[index].name).to_owned();
        for edge in table.edges() {
            let change = edges.entry((edge.caller.map(name), name(edge.callee))).or_default();
            let total = &mut change.figures(side).cost.total.value;
            *total = total.saturating_add(edge.value.unwrap_or(0));
            change.add_calls(side, edge.calls);
        }
    }
    let edges = edges.into_iter().map(|((caller, callee), change)| EdgeChange {
        caller,
        change: Change { name: callee.into(), ..change },
    });
    let mut edges: Vec<_> = edges.collect();
    edges.shared_sort_by_key(|edge| Reverse(edge.change.size()));
    edges
}
