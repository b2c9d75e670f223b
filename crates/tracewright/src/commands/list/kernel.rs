//! `tracewright list kernel`: the running kernel's tracepoints and system calls.

use crate::failure::Failure;
use crate::terminal::table::{self, Heading};
use crate::terminal::{PLAIN, Terminal};
use serde_json::json;
use std::io::{self, Write};
use tracewright_abi::Arch;
use tracewright_syscalls::{Choice, Table};

struct Row {
    kind: &'static str,
    name: String,
    /// Each field with its type, or each parameter.
    fields: Vec<String>,
    classes: Vec<String>,
}

fn syscalls(pattern: &str) -> Result<Vec<Row>, Failure> {
    let choice = Choice::parse(pattern.split(','))?;
    let chosen = Table::of(Arch::HOST).all().iter().filter(|call| choice.has(call));
    let rows = chosen.map(|call| Row {
        kind: "syscall",
        name: call.name.into(),
        fields: call.parameters.iter().map(|it| it.name.into()).collect(),
        classes: call.classes().map(|class| format!("%{class}")).collect(),
    });
    Ok(rows.collect())
}

fn tracepoints(pattern: &str) -> Result<Vec<Row>, Failure> {
    let rows =
        tracewright_capture::kernel_events(&[pattern.into()])?.into_iter().map(|(event, _)| Row {
            kind: "tracepoint",
            fields: event.fields.iter().map(ToString::to_string).collect(),
            name: event.name,
            classes: Vec::new(),
        });
    Ok(rows.collect())
}

pub fn run(pattern: &str, is_json: bool) -> Result<(), Failure> {
    let rows = pattern.strip_prefix("syscall.").map_or_else(|| tracepoints(pattern), syscalls)?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    if is_json {
        for Row { kind, name, fields, classes } in rows {
            writeln!(
                out,
                "{}",
                json!({"kind": kind, "name": name, "fields": fields, "classes": classes})
            )?;
        }
    } else {
        let cells = |row: Row| vec![row.name, row.classes.join(" "), row.fields.join(", ")];
        let rows: Vec<_> = rows.into_iter().map(cells).collect();
        let headings = ["name", "classes", "fields"].map(|title| Heading {
            title,
            is_number: false,
            style: PLAIN,
        });
        out.write_all(table::format(Terminal::of(io::stdout()), &headings, &rows).as_bytes())?;
    }
    Ok(out.flush()?)
}
