//! A diagnosis as text or as JSON.

use super::finding::{Affects, Finding};
use super::{AbilityResult, Diagnosis};
use crate::terminal::table::{self, Heading};
use crate::terminal::{CYAN, DIM, PLAIN, Terminal, YELLOW, text};
use serde_json::{Value, json};
use std::io::{self, Write};

pub fn write(diagnosis: &Diagnosis, as_json: bool) -> io::Result<()> {
    let output = match as_json {
        true => format!("{}\n", as_json_object(diagnosis)),
        false => as_text(diagnosis, Terminal::of(io::stdout())),
    };
    match io::stdout().write_all(output.as_bytes()) {
        // The exit status must still give the verdict if the reader closes the pipe early.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn as_json_object(Diagnosis { abilities, files, findings }: &Diagnosis) -> Value {
    let abilities = abilities
        .iter()
        .map(|AbilityResult { name, detail }| json!({ "name": name, "works": detail.is_some(), "detail": detail }));
    json!({ "abilities": Vec::from_iter(abilities), "files": files, "findings": findings })
}

fn as_text(Diagnosis { abilities, files, findings }: &Diagnosis, terminal: Terminal) -> String {
    let mut paragraphs = Vec::new();
    if !abilities.is_empty() {
        let headings = ["ability", "works", "detail"].map(|title| Heading {
            title,
            is_number: false,
            style: PLAIN,
        });
        let rows = abilities.iter().map(|AbilityResult { name, detail }| {
            let cells = detail.as_deref().map_or([name, "no", "see below"], |d| [name, "yes", d]);
            cells.map(String::from).to_vec()
        });
        paragraphs.push(table::format(terminal, &headings, &Vec::from_iter(rows)));
    }
    paragraphs.extend(findings.iter().map(|finding| paragraph(finding, terminal)));
    let count = text::counted(findings.len() as u64, "finding");
    paragraphs.push(match files.len() as u64 {
        0 => format!("{count} for this machine and user\n"),
        files => format!("{count} in {}\n", text::counted(files, "file")),
    });
    paragraphs.join("\n")
}

fn paragraph(finding: &Finding, terminal: Terminal) -> String {
    let line = |style, label: &str, text: &str| {
        format!("{} {}\n", terminal.paint(style, label), terminal.wrap(label.len() + 1, text))
    };
    let affects = match finding.affects {
        Affects::Lttng => "only LTTng; `tracewright record` repairs it",
        Affects::Tracewright => "tracewright",
        Affects::Both => "LTTng and tracewright",
    };
    line(YELLOW, "finding:", &finding.message)
        + &line(DIM, "affects:", affects)
        + &line(CYAN, "   help:", &finding.advice)
}
