//! `extras` installs the files that go with the executable.

use super::{completions, header};
use crate::cli;
use crate::failure::Failure;
use crate::terminal::{notices, text};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tracewright_privacy::{Draft, Folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BUILD_FILES: [(&str, &str); 3] = [
    ("share/pkgconfig/tracewright.pc", include_str!("../../share/tracewright.pc")),
    (
        "share/cmake/tracewright/tracewright-config.cmake",
        include_str!("../../share/tracewright-config.cmake"),
    ),
    (
        "share/cmake/tracewright/tracewright-config-version.cmake",
        include_str!("../../share/tracewright-config-version.cmake"),
    ),
];
const COMPLETIONS: [(&str, Shell); 3] = [
    ("share/bash-completion/completions/tracewright", Shell::Bash),
    ("share/zsh/site-functions/_tracewright", Shell::Zsh),
    ("share/fish/vendor_completions.d/tracewright.fish", Shell::Fish),
];

/// Install the man pages, the shell completions, and the header with its pkg-config and CMake files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright extras ~/.local
  sudo tracewright extras /usr/local")]
pub struct Arguments {
    /// The folder under which `include` and `share` go
    prefix: PathBuf,
}

pub fn run(Arguments { prefix }: Arguments) -> Result<(), Failure> {
    let mut files = vec![("include/tracewright.h".to_owned(), header::HEADER.to_vec())];
    files.extend(
        BUILD_FILES.map(|(path, text)| (path.into(), text.replace("@VERSION@", VERSION).into())),
    );
    files.extend(COMPLETIONS.map(|(path, shell)| (path.into(), completions::script(shell))));
    let mut grammar = cli::grammar().disable_help_subcommand(true);
    grammar.build();
    add_man_pages(&grammar, &mut files)?;
    for (path, contents) in &files {
        let path = prefix.join(path);
        install(&path, contents).map_err(|cause| Failure::cannot("write", &path, cause))?;
    }
    let count = text::counted(files.len() as u64, "file");
    notices::progress(&format!("wrote {count} under {}", prefix.display()));
    Ok(())
}

fn add_man_pages(command: &Command, files: &mut Vec<(String, Vec<u8>)>) -> io::Result<()> {
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let man = Man::new(command.clone().after_help(None)).source(format!("Tracewright {VERSION}"));
    let mut page = Vec::new();
    let mut section = Roff::new();
    man.render(&mut page)?;
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    examples.lines().skip(1).for_each(|line| _ = section.text([roman(line.trim())]));
    section.control("fi", []).to_writer(&mut page)?;
    files.push((format!("share/man/man1/{}", man.get_filename()), page));
    command
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
        .try_for_each(|it| add_man_pages(it, files))
}

fn install(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = Folder::make_public(path.parent().unwrap_or(path))?;
    let (draft, mut file) = Draft::new(&folder, path.file_name().unwrap_or_default())?;
    file.write_all(contents)?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    draft.publish()
}
