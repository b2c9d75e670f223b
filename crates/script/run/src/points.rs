//! What a script's probe points mean.

use crate::kernel::KernelPoint;
use std::path::{Path, PathBuf};
use tracewright_binary::{Argument, Part, Point};
use tracewright_capture::find_on_path;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::ModulePattern;
use tracewright_script::{Probe, Script, Value};

const POINTS: &str = "the points are function(), statement(), mark(), plt(), tracepoint(), begin, end, thread.begin \
                      and thread.end, behind process, process(\"PATH\") or process.library(\"GLOB\"); and \
                      kernel.function(), module().function(), kernel.trace(), timer.profile and \
                      kernel.statement(ADDRESS).absolute";

/// A probe point, with its module and its kind worked out.
pub struct ResolvedPoint {
    /// The modules that it may be in, or `None` for any.
    pub module: Option<ModulePattern>,
    /// The module's file, if the point names just one.
    pub file: Option<PathBuf>,
    pub kind: PointKind,
}

/// What makes a probe fire.
pub enum PointKind {
    /// A function, a statement, a mark or a tracepoint in a program.
    UserSpace(Point),
    /// A function or an address in the kernel.
    Kernel(KernelPoint),
    /// The beginning or the end of a process or a thread.
    Lifecycle(Lifecycle),
    /// An optional point that does not exist, or one that yields to an earlier point.
    Never,
}

/// The points `process.begin`, `process.end`, `process.thread.begin` and `process.thread.end`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    ProcessBegin,
    ProcessEnd,
    ThreadBegin,
    ThreadEnd,
}

impl ResolvedPoint {
    /// The point, if it needs a hook in a program's code. A tracepoint does not: its values are its
    /// record's fields.
    pub fn in_code(&self) -> Option<&Point> {
        match &self.kind {
            PointKind::UserSpace(point) if !matches!(point, Point::Tracepoint(_)) => Some(point),
            _ => None,
        }
    }

    pub fn in_kernel(&self) -> Option<&KernelPoint> {
        if let PointKind::Kernel(point) = &self.kind { Some(point) } else { None }
    }

    pub fn is_in_program(&self) -> bool {
        matches!(self.kind, PointKind::UserSpace(_) | PointKind::Lifecycle(_))
    }

    pub fn is_return(&self) -> bool {
        self.in_kernel().is_some_and(KernelPoint::is_return)
            || matches!(
                self.kind,
                PointKind::UserSpace(
                    Point::Function { part: Part::Return, .. } | Point::Plt { is_return: true, .. }
                )
            )
    }
}

/// Resolves each probe's point. `program` is what a bare `process` means.
pub fn resolve_all(
    script: &Script,
    program: Option<&Path>,
) -> Result<Vec<ResolvedPoint>, Diagnostic> {
    let each = |probe: &Probe| match resolve(probe, program) {
        Err(_) if probe.point.is_optional => {
            Ok(ResolvedPoint { module: None, file: None, kind: PointKind::Never })
        }
        found => found.map_err(|message| script.error_at(probe.span, message, Some(POINTS.into()))),
    };
    script.probes().iter().map(each).collect()
}

fn resolve(probe: &Probe, program: Option<&Path>) -> Result<ResolvedPoint, String> {
    let parts = probe.point.components.iter().map(|part| {
        let argument = part.argument.as_ref().map(|argument| match argument {
            Value::Text(text) => Argument::Text(text),
            Value::Integer(number) => Argument::Number(number.cast_unsigned()),
        });
        (part.name.as_str(), argument)
    });
    let parts = parts.collect::<Vec<_>>();
    let unknown = format!("`{}` cannot be probed", probe.point);
    let (named, rest) = match &parts[..] {
        [("process", _), ("library", Some(Argument::Text(library))), rest @ ..] => {
            (Some(PathBuf::from(library)), rest)
        }
        [("process", Some(Argument::Text(name))), rest @ ..] => {
            (Some(find_on_path(name.as_ref()).unwrap_or(name.into())), rest)
        }
        [("process", None), rest @ ..] => (None, rest),
        [("kernel" | "module" | "kprobe" | "timer", _), ..] => {
            let point = KernelPoint::from_components(&parts)
                .map_err(|cause| format!("{unknown}: {cause}"))?;
            return Ok(ResolvedPoint { module: None, file: None, kind: PointKind::Kernel(point) });
        }
        _ => return Err(unknown),
    };
    let kind = match rest {
        [("begin", None)] => PointKind::Lifecycle(Lifecycle::ProcessBegin),
        [("end", None)] => PointKind::Lifecycle(Lifecycle::ProcessEnd),
        [("thread", None), ("begin", None)] => PointKind::Lifecycle(Lifecycle::ThreadBegin),
        [("thread", None), ("end", None)] => PointKind::Lifecycle(Lifecycle::ThreadEnd),
        _ => PointKind::UserSpace(
            Point::from_components(rest).map_err(|cause| format!("{unknown}: {cause}"))?,
        ),
    };
    // A tracepoint and a mark have a name of their own, so they are sought in the libraries too.
    let is_anywhere = matches!(
        kind,
        PointKind::Lifecycle(_) | PointKind::UserSpace(Point::Tracepoint(_) | Point::Mark { .. })
    );
    let path = named.or(program.filter(|_| !is_anywhere).map(Into::into));
    let file = path.as_ref().and_then(|path| path.canonicalize().ok());
    let module =
        file.as_ref().or(path.as_ref()).map(|path| ModulePattern::from(&*path.to_string_lossy()));
    Ok(ResolvedPoint { module, file, kind })
}
