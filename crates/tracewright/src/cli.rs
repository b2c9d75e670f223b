//! The command line, and the exit status that it ends with.

use crate::commands::{
    completions, control, doctor, export, extras, header, import, list, print, record, report, run,
    stacks, top, view,
};
use crate::failure::{Failure, OWN_FAILURE, USAGE};
use crate::{language, symbols};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::ffi::OsString;
use tracewright_analysis::Language;

/// Traces and profiles native Linux programs
#[derive(Parser)]
#[command(name = "tracewright", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  tracewright record -- ./program                profile a program
  tracewright report --view tree                 see where its time went
  tracewright top -p 1234                        watch a running one
  tracewright view                               explore it in a browser
  tracewright record -e 'shop:*' -- ./program    record its tracepoints";

#[derive(Subcommand)]
enum Command {
    Record(Box<record::Arguments>),
    Top(Box<top::Arguments>),
    Stacks(stacks::Arguments),
    Report(report::Arguments),
    Print(print::Arguments),
    View(view::Arguments),
    Export(export::Arguments),
    Import(import::Arguments),
    List(list::Arguments),
    Run(run::Arguments),
    Control(control::Arguments),
    Doctor(doctor::Arguments),
    Header(header::Arguments),
    Completions(completions::Arguments),
    Extras(extras::Arguments),
    #[command(hide = true)]
    Script {
        #[arg(allow_hyphen_values = true)]
        ignored: Vec<OsString>,
    },
}

/// The whole command line, from which the man pages and the completions are also made.
pub fn grammar() -> clap::Command {
    Cli::command().mut_subcommands(symbols::add_flag)
}

/// Runs a command, and returns its exit status. The first of `words` is the executable's name.
pub fn run(words: &[OsString]) -> u8 {
    // Any lower status could be the program's own.
    let runs_a_program = words
        .get(1)
        .is_some_and(|command| command == "record" || command == "top" || command == "run");
    let matches = grammar().try_get_matches_from(words);
    if let Some((_, arguments)) = matches.as_ref().ok().and_then(|it| it.subcommand()) {
        symbols::configure(arguments, runs_a_program);
    }
    Language::read_files_with(language::of_module);
    let command = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command,
        Err(message) => {
            let _nowhere_to_report = message.print();
            return match message.use_stderr() {
                false => 0,
                true if runs_a_program => OWN_FAILURE,
                true => USAGE,
            };
        }
    };
    let result = dispatch(command);
    result.unwrap_or_else(|failure| failure.report(if runs_a_program { OWN_FAILURE } else { 1 }))
}

// The commands have 32 KiB of locals. With those under the parser's own large frames, a profile of
// Tracewright would have stacks that are deeper than the kernel's copy.
#[inline(never)]
fn dispatch(command: Command) -> Result<u8, Failure> {
    match command {
        Command::Record(arguments) => record::run(*arguments),
        Command::Top(arguments) => top::run(*arguments),
        Command::Stacks(arguments) => stacks::run(arguments).map(|()| 0),
        Command::Report(arguments) => report::run(arguments).map(|()| 0),
        Command::Print(arguments) => print::run(arguments).map(|()| 0),
        Command::View(arguments) => view::run(arguments).map(|()| 0),
        Command::Export(arguments) => export::run(arguments).map(|()| 0),
        Command::Import(arguments) => import::run(arguments).map(|()| 0),
        Command::Run(arguments) => run::run(arguments),
        Command::List(arguments) => list::run(arguments).map(|()| 0),
        Command::Control(arguments) => control::run(arguments).map(|()| 0),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Header(arguments) => header::run(arguments).map(|()| 0),
        Command::Completions(arguments) => completions::run(arguments).map(|()| 0),
        Command::Extras(arguments) => extras::run(arguments).map(|()| 0),
        Command::Script { .. } => Err(Failure::new("there is no `script` command")
            .advise("`tracewright print` shows every record, as `perf script` does")
            .with_status(USAGE)),
    }
}
