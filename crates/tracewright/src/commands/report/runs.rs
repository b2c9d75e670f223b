//! The files on the two sides of a comparison.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use std::path::PathBuf;

/// `--baseline`, and the files after the first. It is parsed by hand, to tell repeats from lists.
pub struct Runs {
    /// The baseline's runs. There are none without `--baseline`.
    pub older: Vec<PathBuf>,
    /// The new runs beyond the first.
    pub more: Vec<PathBuf>,
    /// The NEW of `--baseline OLD NEW`.
    pub trailing: Option<PathBuf>,
}

impl clap::FromArgMatches for Runs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let paths = |id| matches.get_many(id).into_iter().flatten().cloned().collect::<Vec<_>>();
        let mut older = paths("baseline");
        let lists = matches.get_occurrences::<PathBuf>("baseline").map_or(0, Iterator::count);
        let names_recording = matches.contains_id("file") || matches.contains_id("input");
        let is_pair = lists == 1 && older.len() == 2 && !names_recording;
        let trailing = older.pop_if(|_| is_pair);
        Ok(Self { older, more: paths("more"), trailing })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|runs| *self = runs)
    }
}

impl clap::Args for Runs {
    fn augment_args(command: Command) -> Command {
        let files = |id| {
            Arg::new(id)
                .action(ArgAction::Append)
                .num_args(1..)
                .value_parser(value_parser!(PathBuf))
        };
        let more = files("more")
            .value_name("MORE")
            .requires("baseline")
            .help("Further runs to compare with the baseline, for events and syscalls");
        let baseline = files("baseline").long("baseline").value_name("FILE").help(
            "Show what has changed since this recording; for events and syscalls, since these runs",
        );
        command.arg(more).arg(baseline)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
