//! The functions that a point names.

use super::{Place, no_match};
use crate::failure::Failure;
use crate::terminal::{notices, text};
use std::collections::BTreeSet;
use tracewright_analysis::{Glob, nearest};
use tracewright_binary::{
    Binary, DebugSearch, EntryPoint, Part, Point, Role, SourcePattern, SourcePlace, Symbolizer,
};
use tracewright_diagnostic::Diagnostic;

/// Each function once, under the best known of its names that match. There is at least one.
pub fn matching(binary: &Binary, glob: &str) -> Result<Vec<EntryPoint>, Failure> {
    let all = binary.entry_points(&DebugSearch::default());
    let all = all.map_err(|error| Failure::cannot("read", binary.path(), error.cause()))?;
    let wanted = Glob::from(glob);
    // The start of its function is what gets called.
    let all = all.into_iter().filter(|function| function.role != Role::Part);
    let (mut found, others): (Vec<_>, Vec<_>) =
        all.partition(|it| wanted.matches_function(&it.name));
    found.dedup_by_key(|function| function.start);
    if found.is_empty() {
        let shown = binary.path().display().to_string();
        let bare = others.iter().map(|it| it.name.split('(').next().unwrap_or(&it.name));
        let advice = match nearest(glob, bare).join("`, `") {
            near if near.is_empty() => {
                let command =
                    text::command_line(&["tracewright", "list", &shown, "function(\"*\")"]);
                format!("`{command}` shows those that have symbols")
            }
            near => format!("it has `{near}`"),
        };
        return Err(Failure::new(format!("`{glob}` matches no function in {shown}")).advise(advice));
    }
    Ok(found)
}

pub(super) fn places(
    symbolizer: &mut Symbolizer,
    source: &SourcePattern,
    part: Part,
) -> Result<Vec<Place>, Failure> {
    let mut places = Vec::new();
    if part == Part::Inline {
        no_match::needs_dwarf(symbolizer, "inlined functions")?;
    } else {
        // A function that is always inlined has no symbol.
        for function in matching(symbolizer.binary(), &source.function).unwrap_or_default() {
            if symbolizer.is_in_source(function.start, source) {
                places.push(called(symbolizer, function, part));
            }
        }
    }
    if matches!(part, Part::Any | Part::Inline) {
        places.extend(
            symbolizer.inlined_copies(source).into_iter().map(|copy| inlined(copy, symbolizer)),
        );
    }
    if places.is_empty() {
        return Err(explain(symbolizer, source, part)?);
    }
    Ok(places)
}

fn called(symbolizer: &mut Symbolizer, function: EntryPoint, part: Part) -> Place {
    let EntryPoint { name, role, start, entry } = function;
    let address = entry.inspect_err(|error| {
        notices::warnings(&[Diagnostic::new(error.to_string(), "rebuild the file")])
    });
    let prototype = (role == Role::Function).then(|| symbolizer.prototype(start)).flatten();
    let variables = prototype.map(|it| match part {
        Part::Return => Vec::from_iter(it.result.map(|kind| format!("return: {kind}"))),
        _ => it.parameters.iter().map(|(name, kind)| format!("{name}: {kind}")).collect(),
    });
    let (file, line) =
        symbolizer.declaration(start).map(|it| (it.file, it.line)).unwrap_or_default();
    let point = Point::Function { source: SourcePattern::named(&name), part };
    let kind = if role == Role::Resolver { "resolver" } else { "function" };
    let variables = variables.unwrap_or_default();
    Place { function: Some(name), file, line, variables, ..Place::new(point, kind, address.ok()) }
}

fn inlined(copy: SourcePlace, symbolizer: &mut Symbolizer) -> Place {
    let source = SourcePattern::named(&*copy.function);
    Place::in_source(Point::Function { source, part: Part::Inline }, "inline", copy, symbolizer)
}

/// Explains why nothing matched. The `Err` is for a pattern whose function name matches nothing.
fn explain(
    symbolizer: &mut Symbolizer,
    source: &SourcePattern,
    part: Part,
) -> Result<Failure, Failure> {
    let shown = symbolizer.binary().path().display().to_string();
    if !symbolizer.inlined_copies(source).is_empty() {
        return Ok(Failure::new(format!("`{source}` is always inlined in {shown}"))
            .advise("an inlined copy has no call or return; leave out `.call` or `.return`"));
    }
    if part == Part::Inline && places(symbolizer, source, Part::Call).is_ok() {
        return Ok(Failure::new(format!("`{source}` is never inlined in {shown}"))
            .advise("leave out `.inline`"));
    }
    let advice = where_declared(symbolizer, source)?;
    Ok(Failure::new(format!("`{source}` matches no function in {shown}")).advise(advice))
}

/// Advice for a pattern whose file or lines are wrong. Fails if its name is wrong.
pub(super) fn where_declared(
    symbolizer: &mut Symbolizer,
    source: &SourcePattern,
) -> Result<String, Failure> {
    let mut declared = symbolizer.inlined_copies(&SourcePattern::named(&source.function));
    match matching(symbolizer.binary(), &source.function) {
        Ok(found) => {
            declared.extend(found.iter().filter_map(|it| symbolizer.declaration(it.start)))
        }
        Err(_) if declared.is_empty() => return Err(no_such_name(symbolizer, &source.function)),
        Err(_) => {}
    }
    let near = symbolizer.statement_lines_near(source);
    if source.lines.is_some() && !near.is_empty() {
        return Ok(no_match::near_lines(&near));
    }
    let files = declared.iter().filter_map(|it| it.file.as_deref()?.rsplit('/').next());
    let files: BTreeSet<_> = files.collect();
    let mut offered = nearest(source.file.as_deref().unwrap_or(""), files.iter().copied());
    if offered.is_empty() {
        offered.extend(files.iter().take(3));
    }
    Ok(match offered.join("`, `") {
        files if files.is_empty() => "source files are known only with DWARF, as from -g".into(),
        files => format!("`{}` has code in `{files}`", source.function),
    })
}

fn no_such_name(symbolizer: &mut Symbolizer, glob: &str) -> Failure {
    let inlined: BTreeSet<_> = symbolizer.inlined().into_iter().collect();
    let called = symbolizer.binary().entry_points(&DebugSearch::default()).unwrap_or_default();
    let names = called.iter().map(|it| &*it.name).chain(inlined.iter().map(|name| &**name));
    no_match::among(symbolizer.binary(), no_match::FUNCTION, glob, names)
}
