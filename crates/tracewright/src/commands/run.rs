//! `run` compiles a script, and runs it on a program, on the kernel or over a recording.

use crate::engine::Engine;
use crate::failure::{Failure, OWN_FAILURE};
use crate::terminal::notices;
use crate::{input, output_file, printing, symbols};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tracewright_capture::{Exit, Launched, Target};
use tracewright_diagnostic::Diagnostic;
use tracewright_run::{Console, LiveOutcome};
use tracewright_script::{Script, Source, compile};

const CONSOLE: Console = Console {
    warn: |warning| notices::warnings(&[warning]),
    note: |note| notices::note(&note.message, &note.excerpt.unwrap_or_default()),
    put_value: printing::put_value,
};

const MAX_SCRIPT_SIZE: u64 = 4 << 20;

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
    /// A folder of tapsets: *.stp files with functions and aliases, and *.stpm files with macros
    #[arg(short = 'I', value_name = "DIR")]
    folders: Vec<PathBuf>,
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

fn create(path: Option<&Path>) -> Result<Box<dyn Write + Send>, Diagnostic> {
    let Some(path) = path.filter(|path| !output_file::is_dash(path)) else {
        return Ok(Box::new(io::stdout()));
    };
    let file = tracewright_privacy::create(path);
    Ok(Box::new(file.map_err(|cause| Diagnostic::cannot("write", path, cause))?))
}

fn read_script(path: &Path) -> Result<String, Failure> {
    let mut text = String::new();
    let read = input::open_script(path)?.take(MAX_SCRIPT_SIZE + 1).read_to_string(&mut text);
    match read.map_err(|cause| Failure::cannot("read", path, cause))? as u64 {
        0..=MAX_SCRIPT_SIZE => Ok(text),
        _ => Err(Failure::cannot("read", path, "a script may have 4 MiB")),
    }
}

/// Each tapset's name and text. Macros come first, so that the rest can use them.
fn read_tapsets(folders: &[PathBuf]) -> Result<Vec<(String, String)>, Failure> {
    let mut paths = Vec::new();
    for folder in folders {
        let entries = folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.map_err(|cause| Failure::cannot("read", folder, cause))?;
        let start = paths.len();
        paths.extend(entries.iter().map(std::fs::DirEntry::path));
        paths[start..].sort();
    }
    let ending_in =
        |ending| paths.iter().filter(move |it| it.extension().is_some_and(|it| it == ending));
    let tapsets = ending_in("stpm").chain(ending_in("stp"));
    tapsets.map(|path| Ok((path.display().to_string(), read_script(path)?))).collect()
}

pub fn run(
    Arguments {
        text,
        mut words,
        globals,
        folders,
        output,
        input,
        pid,
        engine,
        command_line,
        command,
    }: Arguments,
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
    let tapsets = read_tapsets(&folders)?;
    let source = Source {
        name: &name,
        text: &text,
        arguments: &words,
        globals: &globals,
        tapsets: &tapsets,
    };
    let script = compile(&source)?;
    let command = match command_line {
        Some(line) if line.contains(|it| "|&;<>()$`\\\"'*?~".contains(it)) => {
            ["sh", "-c", &line].map(Into::into).into()
        }
        Some(line) => line.split_whitespace().map(Into::into).collect(),
        None => command,
    };
    let output = output.as_deref();
    match input {
        Some(path) => over_recording(script, &path, output),
        None if let Some(pid) = pid => {
            beside_program(script, Target::Attach(vec![pid]), engine, output)
        }
        None if command.is_empty() => {
            tracewright_run::run_alone(script, &|| create(output), CONSOLE)?;
            Ok(0)
        }
        None => beside_program(script, Target::Launch(command), engine, output),
    }
}

fn over_recording(script: Script, path: &Path, output: Option<&Path>) -> Result<u8, Failure> {
    output_file::check_is_apart(output, path)?;
    let recording = input::open(path).map_err(|failure| failure.with_status(1))?;
    match tracewright_run::run_over_recording(script, &recording, &|| create(output), CONSOLE) {
        Ok(()) => Ok(0),
        Err(error @ tracewright_run::Error::Script(_)) => Err(Failure::from(error).with_status(1)),
        Err(error) => Err(error.into()),
    }
}

fn beside_program(
    script: Script,
    target: Target,
    engine: Engine,
    output: Option<&Path>,
) -> Result<u8, Failure> {
    symbols::fetch_ahead(target.program().as_deref());
    let LiveOutcome { result, launched } =
        tracewright_run::run_live(script, &target, engine.into(), &|| create(output), CONSOLE)?;
    // A script that has failed says so at once, while its program runs on.
    let own_status = result.err().map(|error| Failure::from(error).report(OWN_FAILURE));
    let exit = launched.map(Launched::wait).transpose();
    let exit =
        exit.map_err(|cause| Failure::new(format!("cannot wait for the program: {cause}")))?;
    let own_status = own_status.filter(|&status| status != 0);
    Ok(own_status.unwrap_or_else(|| exit.map_or(0, Exit::propagate)))
}
