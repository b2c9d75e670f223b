mod alone;
mod binder;
mod bound;
mod dispatch;
mod entries;
mod fields;
mod hit;
mod kernel;
mod limits;
mod live;
mod points;
mod processes;
mod recipes;
mod wishes;
mod withheld;

use crate::engine::Engine;
use crate::failure::Failure;
use crate::terminal::notices;
use crate::{input, output_file};
use dispatch::Dispatcher;
use std::ffi::OsString;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use tracewright_analysis::Selection;
use tracewright_capture::Target;
use tracewright_recording::Body;
use tracewright_script::{Runner, Script, Source, Surroundings, compile};

const LARGEST_SCRIPT: u64 = 4 << 20;

/// Run a SystemTap script on a program or the kernel, or over a recording
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tracewright run -e 'probe process.function("serve") { printf("%s\n", $$parms) }' -- ./server
  tracewright run func_time_stats.stp 'process.function("serve")' -- ./server
  tracewright run -e 'probe kernel.function("kernel_clone") { println(execname()) }'
  tracewright run -e 'global n probe process.tracepoint("shop:*") { n[pp()]++ }' -i trace.twr"#)]
pub struct Arguments {
    /// The script itself
    #[arg(short = 'e', value_name = "SCRIPT", allow_hyphen_values = true)]
    text: Option<String>,
    /// The script's file, unless -e is given, and then its arguments
    #[arg(value_name = "FILE.stp ARG", allow_negative_numbers = true)]
    words: Vec<String>,
    /// Give a global its first value
    #[arg(short = 'G', value_name = "NAME=VALUE", value_parser = assignment)]
    globals: Vec<(String, String)>,
    /// Where the script prints [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Run over this recording
    #[arg(short, long, value_name = "FILE", group = "subject")]
    input: Option<PathBuf>,
    /// Attach to a running process
    #[arg(short, long, short_alias = 'x', group = "subject")]
    pid: Option<u32>,
    /// What plants the probes
    #[arg(long, default_value = "auto", conflicts_with = "input")]
    engine: Engine,
    /// The command as one word, as stap spells it
    #[arg(short = 'c', value_name = "COMMAND", group = "subject", hide = true)]
    command_line: Option<String>,
    /// The program to run, with its arguments
    #[arg(last = true, group = "subject")]
    command: Vec<OsString>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("give NAME=VALUE")
}

type Output = BufWriter<Box<dyn Write>>;

fn create(path: Option<&Path>) -> Result<Box<dyn Write + Send>, Failure> {
    let Some(path) = path.filter(|path| !output_file::is_dash(path)) else {
        return Ok(Box::new(io::stdout()));
    };
    let file = tracewright_privacy::create(path);
    Ok(Box::new(file.map_err(|cause| Failure::cannot("write", path, cause))?))
}

fn read_script(path: &Path) -> Result<String, Failure> {
    let mut text = String::new();
    let read = input::open_script(path)?.take(LARGEST_SCRIPT + 1).read_to_string(&mut text);
    match read.map_err(|cause| Failure::cannot("read", path, cause))? as u64 {
        0..=LARGEST_SCRIPT => Ok(text),
        _ => Err(Failure::cannot("read", path, "a script may have 4 MiB")),
    }
}

pub fn run(
    Arguments { text, mut words, globals, output, input, pid, engine, command_line, command }: Arguments,
) -> Result<u8, Failure> {
    let (name, text) = match text {
        Some(text) => ("-e".to_owned(), text),
        None if words.is_empty() => {
            return Err(
                Failure::new("there is no script").advise("name its file, or give it with -e")
            );
        }
        None => (words[0].clone(), read_script(words.remove(0).as_ref())?),
    };
    let source = Source { name: &name, text: &text, arguments: &words, globals: &globals };
    let script = compile(&source)?;
    let command = match command_line {
        Some(line) if line.contains(|it| "|&;<>()$`\\\"'*?~".contains(it)) => {
            ["sh", "-c", &line].map(Into::into).into()
        }
        Some(line) => line.split_whitespace().map(Into::into).collect(),
        None => command,
    };
    match input {
        Some(path) => over_recording(script, &path, output.as_deref()),
        None if let Some(pid) = pid => {
            live::run(script, Target::Attach(pid), engine, output.as_deref())
        }
        None if command.is_empty() => alone::run(script, output.as_deref()),
        None => live::run(script, Target::Launch(command), engine, output.as_deref()),
    }
}

fn finish(mut runner: Runner<Output>, time: u64) -> Result<(), Failure> {
    dispatch::flush(&mut runner)?;
    let (outcome, warnings) = runner.finish(time);
    warnings.iter().for_each(|message| notices::warning(message));
    Ok(outcome?)
}

fn over_recording(script: Script, path: &Path, output: Option<&Path>) -> Result<u8, Failure> {
    output_file::check_is_apart(output, path)?;
    let recording = input::open(path).map_err(|failure| failure.with_status(1))?;
    // The visit ends at the first program.
    let first = recording.visit(|record| match record.body {
        Body::Exec(program) | Body::Attach { program, .. } => {
            Err((record.thread.pid, program.executable))
        }
        _ => Ok(()),
    });
    let (target, program) = first.err().unwrap_or_default();
    let program = program.map(|module| recording.definitions.module(module).path.clone());
    let subjects = points::subjects(&script, program.as_deref())
        .and_then(|it| limits::check(&script, &it, limits::Source::Recording).map(|()| it))
        .map_err(|it| Failure::from(it).with_status(1))?;
    let surroundings = Surroundings { target, unix_start: recording.info.unix_start.unwrap_or(0) };
    let mut dispatcher = Dispatcher::new(
        Runner::new(script, surroundings, Output::new(create(output)?)),
        subjects,
        None,
    );
    let health =
        Selection::default().visit(&recording, |seen| dispatcher.take(&recording, seen.record));
    notices::warnings(&health?.warnings);
    notices::warnings(&dispatcher.unmatched());
    finish(dispatcher.runner, recording.duration()).map(|()| 0).map_err(|it| it.with_status(1))
}
