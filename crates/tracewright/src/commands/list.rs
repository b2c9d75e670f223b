use crate::failure::{Failure, USAGE};
use crate::terminal::table::{self, Heading};
use crate::terminal::{DIM, PLAIN, Terminal, notices, text};
use serde_json::json;
use std::env;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_analysis::{Glob, nearest};
use tracewright_binary::{Binary, DebugSearch, LttngTracepoint, Point, Symbolizer};
use tracewright_recording::Warning;

/// Show what can be probed in a program or library, where, and with which variables
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tracewright list ./shop
  tracewright list libshop.so 'shop:*'
  tracewright list ./shop 'process.tracepoint("shop:order")' --json"#)]
pub struct Arguments {
    /// An ELF file, or the name of a program on PATH
    binary: PathBuf,
    /// Only these points, such as tracepoint("shop:*") or just shop:*
    point: Option<String>,
    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
}

/// One place where a probe goes.
struct Place {
    point: Point,
    /// As in "span".
    kind: String,
    level: Option<String>,
    address: Option<ElfAddress>,
    /// As in `id: i64`.
    variables: Vec<String>,
}

impl Place {
    fn name(&self) -> &str {
        let Point::Tracepoint(name) = &self.point;
        name
    }
}

pub fn run(Arguments { binary, point, json }: Arguments) -> Result<(), Failure> {
    let point = point.as_deref().unwrap_or("*").parse::<Point>().map_err(|fault| {
        let advice = r#"a point is written as in 'tracepoint("shop:*")', or just 'shop:*'"#;
        Failure::new(fault.to_string()).advise(advice).with_status(USAGE)
    })?;
    let path = on_path(&binary).unwrap_or(binary);
    let binary = Binary::open(&path).map_err(|e| Failure::cannot("read", &path, e.cause()))?;
    let places = match &point {
        Point::Tracepoint(glob) => tracepoint_places(&binary, glob)?,
    };

    let binary = Arc::new(binary);
    let mut symbolizer = Symbolizer::new(binary.clone(), &DebugSearch::default());
    let mut function =
        |place: &Place| Some(symbolizer.resolve(place.address?).first()?.function.to_string());
    let mut out = io::BufWriter::new(io::stdout().lock());
    if json {
        for place in &places {
            let offset = place.address.and_then(|address| binary.file_offset(address));
            let object = json!({
                "point": place.point.to_string(),
                "function": function(place),
                "address": place.address.map(|address| address.to_string()),
                "file_offset": offset.map(|offset| offset.to_string()),
                "variables": place.variables,
                "kind": place.kind,
                "level": place.level,
            });
            writeln!(out, "{object}")?;
        }
    } else {
        let rows: Vec<_> = places.iter().map(|place| row(place, function(place))).collect();
        let headings =
            ["point", "kind", "level", "address", "function", "variables"].map(|title| {
                let is_number = title == "address";
                Heading { title, is_number, style: if is_number { DIM } else { PLAIN } }
            });
        out.write_all(table::format(Terminal::of(io::stdout()), &headings, &rows).as_bytes())?;
    }
    Ok(out.flush()?)
}

fn row(place: &Place, function: Option<String>) -> Vec<String> {
    let (kind, level) = (place.kind.clone(), place.level.clone());
    let address = place.address.map(|address| address.to_string());
    let [level, address, function] =
        [level, address, function].map(|cell| cell.unwrap_or("-".into()));
    vec![place.point.to_string(), kind, level, address, function, place.variables.join(", ")]
}

/// A file in the current folder wins over PATH.
pub fn on_path(name: &Path) -> Option<PathBuf> {
    if name.components().count() != 1 || name.is_file() {
        return None;
    }
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}

fn tracepoint_places(binary: &Binary, glob: &str) -> Result<Vec<Place>, Failure> {
    let all = binary.tracepoints();
    let lttng = binary.lttng_tracepoints(&DebugSearch::default());
    for problem in all.problems.iter().cloned().chain(lttng.as_ref().err().cloned().map(Into::into))
    {
        notices::warnings(&[Warning::new(problem.message, problem.advice)]);
    }
    let mut places = Vec::new();
    for tracepoint in &all.found {
        let event = &tracepoint.event;
        let unplaced = tracepoint.uses.is_empty().then_some(None);
        places.extend(tracepoint.uses.iter().copied().map(Some).chain(unplaced).map(|address| {
            Place {
                point: Point::Tracepoint(event.name.clone()),
                kind: format!("{:?}", event.kind).to_lowercase(),
                level: Some(event.level.to_string()),
                address,
                variables: event.fields.iter().map(ToString::to_string).collect(),
            }
        }));
    }
    places.extend(lttng.unwrap_or_default().found.into_iter().map(lttng_place));
    let wanted = Glob::from(glob);
    let (matching, others): (Vec<_>, Vec<_>) =
        places.into_iter().partition(|place| wanted.matches(place.name()));
    if matching.is_empty() {
        return Err(no_match(binary.path(), glob, &others, all.defines_more));
    }
    Ok(matching)
}

/// The table says nothing of where the call sites are, and the level is the provider's to say.
fn lttng_place(LttngTracepoint { name, arguments }: LttngTracepoint) -> Place {
    Place {
        point: Point::Tracepoint(name),
        kind: "lttng".into(),
        level: None,
        address: None,
        variables: arguments.iter().map(|(c_type, name)| format!("{name}: {c_type}")).collect(),
    }
}

fn no_match(path: &Path, glob: &str, places: &[Place], defines_more: bool) -> Failure {
    let shown = path.display().to_string();
    let mut names: Vec<_> = places.iter().map(Place::name).collect();
    names.dedup();
    if names.is_empty() && defines_more {
        return Failure::new(format!("{shown} makes its tracepoints as it runs"))
            .advise("record it with `-e '*'`; `tracewright report --view events` then names them");
    }
    if names.is_empty() {
        return Failure::new(format!("{shown} has no tracepoints")).advise(
            "list its libraries one by one, or add some with `tracewright header` or the crate \
             tracewright-events",
        );
    }
    let command = text::command_line(&["tracewright", "list", &shown]);
    let everything =
        format!("`{command}` shows its {}", text::counted(names.len() as u64, "tracepoint"));
    let near = nearest(glob, names.into_iter()).join("`, `");
    Failure::new(format!("`{glob}` matches no tracepoint in {shown}")).advise(if near.is_empty() {
        everything
    } else {
        format!("it has `{near}`; {everything}")
    })
}
