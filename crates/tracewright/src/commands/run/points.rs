//! What a script's probe points mean.

use super::values::refusal;
use crate::commands::list::on_path;
use std::path::{Path, PathBuf};
use tracewright_pattern::{Glob, ModulePattern};
use tracewright_script::{Mistake, Probe, Script, Value};

const POINTS: &str = "the points are function(), with .call or .return, tracepoint(), begin, end, thread.begin and \
                      thread.end, behind process, process(\"PATH\") or process.library(\"GLOB\")";

pub struct Subject {
    /// None for any.
    pub module: Option<ModulePattern>,
    /// The module's file, if the point names just one.
    pub file: Option<PathBuf>,
    pub moment: Moment,
}

pub enum Moment {
    Entry(Glob),
    Return(Glob),
    Tracepoint(Glob),
    Life {
        of_thread: bool,
        is_end: bool,
    },
    /// An optional point of a kind that there is none of.
    Never,
}

/// One for each probe. `program` is what a bare `process` means.
pub fn subjects(script: &Script, program: Option<&Path>) -> Result<Vec<Subject>, Mistake> {
    let each = |probe: &Probe| match subject(probe, program) {
        Err(_) if probe.point.is_optional => {
            Ok(Subject { module: None, file: None, moment: Moment::Never })
        }
        Err((message, advice)) => Err(script.mistake(probe.span, message, Some(advice.into()))),
        Ok(subject) => {
            let refused = probe
                .needs
                .iter()
                .find_map(|need| Some((need.span, refusal(need, &subject.moment)?)));
            refused.map_or(Ok(subject), |(span, (message, advice))| {
                Err(script.mistake(span, message.into(), Some(advice.into())))
            })
        }
    };
    script.probes().iter().map(each).collect()
}

fn subject(probe: &Probe, program: Option<&Path>) -> Result<Subject, (String, &'static str)> {
    let parts = probe.point.components.iter().map(|part| match &part.argument {
        Some(Value::Text(text)) => (part.name.as_str(), Some(text.as_str())),
        Some(Value::Integer(_)) => ("", None),
        None => (part.name.as_str(), None),
    });
    let (parts, unknown) =
        (parts.collect::<Vec<_>>(), || (format!("`{}` cannot be probed", probe.point), POINTS));
    let (named, rest) = match parts[..] {
        [("process", _), ("library", library @ Some(_)), ref rest @ ..] => {
            (library.map(PathBuf::from), rest)
        }
        [("process", Some(name)), ref rest @ ..] => {
            (Some(on_path(name.as_ref()).unwrap_or(name.into())), rest)
        }
        [("process", None), ref rest @ ..] => (None, rest),
        _ => return Err(unknown()),
    };
    let moment = match *rest {
        [("function", Some(name)), ..] if name.contains('@') => {
            return Err((
                format!("`{name}` names a source file, which a script cannot do"),
                "name only the function",
            ));
        }
        [("function", Some(name))] | [("function", Some(name)), ("call", None)] => {
            Moment::Entry(name.into())
        }
        [("function", Some(name)), ("return", None)] => Moment::Return(name.into()),
        [("tracepoint", Some(name))] => Moment::Tracepoint(name.into()),
        [(end @ ("begin" | "end"), None)] => {
            Moment::Life { of_thread: false, is_end: end == "end" }
        }
        [("thread", None), (end @ ("begin" | "end"), None)] => {
            Moment::Life { of_thread: true, is_end: end == "end" }
        }
        _ => return Err(unknown()),
    };
    let is_function = matches!(moment, Moment::Entry(_) | Moment::Return(_));
    let path = named.or(program.filter(|_| is_function).map(Into::into));
    let file = path.as_ref().and_then(|path| path.canonicalize().ok());
    let module =
        file.as_ref().or(path.as_ref()).map(|path| ModulePattern::from(&*path.to_string_lossy()));
    Ok(Subject { module, file, moment })
}
