//! `tracewright list`: shows the places in a file that a probe point matches.

pub mod functions;
mod kernel;
mod marks;
mod no_match;
mod place;
mod plt;
mod relocatable;
mod statements;
mod tracepoints;

use crate::failure::{Failure, USAGE};
use crate::terminal::table::{self, Heading};
use crate::terminal::{DIM, PLAIN, Terminal};
use place::Place;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_binary::{Binary, DebugSearch, Point, Symbolizer};
use tracewright_capture::find_on_path;

/// Show what can be probed in a program or library, where, and with which variables
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tracewright list ./shop
  tracewright list libshop.so 'shop:*'
  tracewright list libshop.so 'function("order_*")'
  tracewright list ./shop 'statement("*@cart.c:10-20")'
  tracewright list loop.ko 'module("loop").function("*")'
  tracewright list kernel 'sched:*'
  tracewright list kernel 'syscall.%net'
  tracewright list python3 'mark("gc*")'
  tracewright list ./shop 'process.tracepoint("shop:order")' --json"#)]
pub struct Arguments {
    /// An ELF file, the name of a program on PATH, or `kernel` for its tracepoints and system calls
    binary: PathBuf,
    /// Only these points, such as function("f"), statement("*@a.c:12"), mark("m"), plt("f"), tracepoint("shop:*") or just shop:* [default: all tracepoints and marks]
    point: Option<String>,
    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { binary, point, json }: Arguments) -> Result<(), Failure> {
    if binary.as_os_str() == "kernel" && !binary.is_file() {
        return kernel::run(point.as_deref().unwrap_or("*"), json);
    }
    let point = point.as_deref().unwrap_or("*").parse::<Point>().map_err(|fault| {
        let advice = r#"a point is written as in 'function("f")', 'statement("*@a.c:12")', 'mark("m")', 'plt("f")' or 'tracepoint("shop:*")', or just 'shop:*'"#;
        Failure::new(fault.to_string()).advise(advice).with_status(USAGE)
    })?;
    let path = find_on_path(&binary).unwrap_or(binary);
    let binary = Binary::open(&path).map_err(|e| Failure::cannot("read", &path, e.cause()))?;
    let binary = Arc::new(binary);
    let places = places(&binary, &point).or_else(|failure| {
        let wider = point.in_any_namespace().and_then(|wider| places(&binary, &wider).ok());
        wider.ok_or(failure)
    })?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    if json {
        for place in &places {
            writeln!(out, "{}", place.json(&binary))?;
        }
    } else {
        let rows: Vec<_> = places.iter().map(Place::row).collect();
        let headings = place::COLUMNS.map(|title| {
            let is_number = title == "address";
            Heading { title, is_number, style: if is_number { DIM } else { PLAIN } }
        });
        out.write_all(table::format(Terminal::of(io::stdout()), &headings, &rows).as_bytes())?;
    }
    Ok(out.flush()?)
}

fn places(binary: &Arc<Binary>, point: &Point) -> Result<Vec<Place>, Failure> {
    if binary.is_relocatable() && !matches!(point, Point::Tracepoint(_) | Point::Mark { .. }) {
        return relocatable::places(binary, point);
    }
    let mut symbolizer = Symbolizer::new(binary.clone(), &DebugSearch::default());
    crate::symbols::warn(symbolizer.take_problems());
    let mut places = match point {
        Point::Tracepoint(glob) => tracepoints::places(binary, glob),
        Point::Function { source, part } => functions::places(&mut symbolizer, source, *part),
        Point::Statement(source) => statements::places(&mut symbolizer, source),
        Point::StatementAt(address) => statements::at(&symbolizer, *address),
        Point::Mark { provider, name } => marks::places(binary, provider.as_deref(), name),
        Point::Plt { name, is_return } => plt::places(binary, name, *is_return),
    }?;
    for place in places.iter_mut().filter(|place| place.function.is_none()) {
        if let Some(at) = place.address.and_then(|at| symbolizer.resolve(at).into_iter().next()) {
            place.function = Some(at.function.to_string());
            place.file = at.file;
            place.line = at.line;
        }
    }
    crate::symbols::warn(symbolizer.take_problems());
    Ok(places)
}
