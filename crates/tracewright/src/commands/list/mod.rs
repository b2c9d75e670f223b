pub mod functions;
mod tracepoints;

use crate::failure::{Failure, USAGE};
use crate::terminal::table::{self, Heading};
use crate::terminal::{DIM, PLAIN, Terminal};
use serde_json::json;
use std::env;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::ElfAddress;

use tracewright_binary::{Binary, DebugSearch, Point, Symbolizer};

/// Show what can be probed in a program or library, where, and with which variables
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tracewright list ./shop
  tracewright list libshop.so 'shop:*'
  tracewright list libshop.so 'function("order_*")'
  tracewright list ./shop 'process.tracepoint("shop:order")' --json"#)]
pub struct Arguments {
    /// An ELF file, or the name of a program on PATH
    binary: PathBuf,
    /// Only these points, such as function("f"), tracepoint("shop:*") or just shop:* [default: all tracepoints]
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
        let (Point::Tracepoint(name) | Point::Function { pattern: name, .. }) = &self.point;
        name
    }
}

pub fn run(Arguments { binary, point, json }: Arguments) -> Result<(), Failure> {
    let point = point.as_deref().unwrap_or("*").parse::<Point>().map_err(|fault| {
        let advice = r#"a point is written as in 'function("f")' or 'tracepoint("shop:*")', or just 'shop:*'"#;
        Failure::new(fault.to_string()).advise(advice).with_status(USAGE)
    })?;
    let path = on_path(&binary).unwrap_or(binary);
    let binary = Binary::open(&path).map_err(|e| Failure::cannot("read", &path, e.cause()))?;
    let binary = Arc::new(binary);
    let mut symbolizer = Symbolizer::new(binary.clone(), &DebugSearch::default());
    let places = match &point {
        Point::Tracepoint(glob) => tracepoints::places(&binary, glob)?,
        Point::Function { pattern, is_return } => {
            functions::places(&binary, &mut symbolizer, pattern, *is_return)?
        }
    };
    let mut function = |place: &Place| match &place.point {
        Point::Function { pattern, .. } => Some(pattern.clone()),
        Point::Tracepoint(_) => {
            Some(symbolizer.resolve(place.address?).first()?.function.to_string())
        }
    };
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
