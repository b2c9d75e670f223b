//! The functions that a point names.

use super::Place;
use crate::failure::Failure;
use crate::terminal::{notices, text};
use tracewright_analysis::{Glob, nearest};
use tracewright_binary::{Binary, DebugSearch, EntryPoint, Point, Role, Symbolizer};
use tracewright_recording::Warning;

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

/// `pattern` is `NAME` or `NAME@FILE`.
pub(super) fn places(
    binary: &Binary,
    symbolizer: &mut Symbolizer,
    pattern: &str,
    is_return: bool,
) -> Result<Vec<Place>, Failure> {
    let (glob, file) =
        pattern.split_once('@').map_or((pattern, None), |(name, file)| (name, Some(file)));
    let mut places = Vec::new();
    for EntryPoint { name, role, start, entry } in matching(binary, glob)? {
        let is_in = |wanted: &str, symbolizer: &mut Symbolizer| {
            let source = symbolizer.resolve(start).pop().and_then(|at| at.file);
            source.is_some_and(|path| {
                [wanted.into(), format!("*/{wanted}")]
                    .iter()
                    .any(|it| Glob::from(&**it).matches(&path))
            })
        };
        if file.is_some_and(|wanted| !is_in(wanted, symbolizer)) {
            continue;
        }
        let address = entry.inspect_err(|error| {
            notices::warnings(&[Warning::new(error.to_string(), "rebuild the file")])
        });
        let prototype = (role == Role::Function).then(|| symbolizer.prototype(start)).flatten();
        let variables = prototype.map(|it| match is_return {
            true => Vec::from_iter(it.result.map(|kind| format!("return: {kind}"))),
            false => it.parameters.iter().map(|(name, kind)| format!("{name}: {kind}")).collect(),
        });
        places.push(Place {
            point: Point::Function { pattern: name, is_return },
            kind: if role == Role::Resolver { "resolver" } else { "function" }.into(),
            level: None,
            address: address.ok(),
            variables: variables.unwrap_or_default(),
        });
    }
    if let (Some(file), []) = (file, &places[..]) {
        let message = format!("no function that `{glob}` matches is in the source file `{file}`");
        return Err(
            Failure::new(message).advise("source files are known only with DWARF, as from -g")
        );
    }
    Ok(places)
}
