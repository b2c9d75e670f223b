//! One line for each record, and one more for each function on its stack.

use super::{Printer, calls, kind};
use crate::terminal::text::{self, safe};
use tracewright_analysis::Seen;
use tracewright_recording::{Body, Program, Recording, StackEnd, StackId};

pub struct TextPrinter<'a> {
    pub recording: &'a Recording,
}

impl Printer for TextPrinter<'_> {
    fn print(&mut self, out: &mut Vec<u8>, seen: &Seen) {
        let (time, thread, mut body) = (seen.record.time, seen.record.thread, seen.record.body);
        let (seconds, fraction) = (time / 1_000_000_000, time % 1_000_000_000);
        let comm = safe(seen.comm.map_or("?", |comm| comm));
        let line = format!(
            "{seconds:4}.{fraction:09} {comm:>15} {:>7}/{:<7} {} {}",
            thread.pid,
            thread.tid,
            kind(seen),
            safe(&self.details(body)),
        );
        out.extend(line.trim_end().as_bytes());
        out.push(b'\n');
        if let Some(&mut stack) = body.stack_mut() {
            self.stack(out, stack);
        }
    }
}

impl TextPrinter<'_> {
    fn details(&self, body: Body) -> String {
        let path = |module| self.recording.definitions.module(module).path.display().to_string();
        let command = |program: Program| match program.argv() {
            Some(argv) => text::command_line(&argv),
            None => program.executable.map(path).unwrap_or_default(),
        };
        match body {
            Body::Sample { weight, .. } => text::time(weight),
            Body::Fork { parent } => format!("from {}/{}", parent.pid, parent.tid),
            Body::Exec(program) | Body::Attach { program, .. } => command(program),
            Body::Exit { status: Some(status) } => format!("with status {status}"),
            Body::Exit { status: None } | Body::ThreadExit | Body::Rename { .. } => String::new(),
            Body::Load { module, start } | Body::Unload { module, start } => {
                format!("{} at {start}", path(module))
            }
            Body::Lost { count, source } => format!("{count} ({})", source.name()),
        }
    }

    fn stack(&self, out: &mut Vec<u8>, stack: StackId) {
        let definitions = &self.recording.definitions;
        for call in calls(self.recording, stack) {
            let module = definitions.module(call.frame.module).name();
            let mut line = format!("{}  ({module}", call.function);
            if let Some((file, number)) = call.file.zip(call.line) {
                line += &format!(", {file}:{number}");
            }
            for remark in call.is_inlined.then_some("inlined").into_iter().chain(call.reason) {
                line += &format!(", {remark}");
            }
            out.extend(format!("        {})\n", safe(&line)).as_bytes());
        }
        match definitions.stacks.end(stack) {
            StackEnd::Complete => {}
            end => out.extend(format!("        [incomplete: {}]\n", end.reason()).as_bytes()),
        }
    }
}
