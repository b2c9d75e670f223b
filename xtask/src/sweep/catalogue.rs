//! The programs, and the ways of recording them, as `xtask/sweep` lists them.

use anyhow::{Context, Result, bail};
use std::fs;
use std::path::PathBuf;
use tracewright_testkit::workspace_root;

/// A way that hooks this function shows which programs it has reached.
const START: &str = "__libc_start_main";

pub fn folder() -> PathBuf {
    workspace_root().join("xtask/sweep")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A line of `commands.txt`.
    Command,
    /// A script in `workloads`, which waits at the gate by itself.
    Workload,
    /// A workload that serves HTTP while it waits there.
    Service,
}

pub struct Program {
    pub name: String,
    pub kind: Kind,
    pub packages: Vec<String>,
    pub argv: Vec<String>,
    /// Programs that need not be accounted for. On musl, the agent starts after libc has.
    pub starts_unseen: Vec<String>,
    /// The script whose `setup` makes what the program needs, below `folder()`.
    pub script: String,
}

impl Program {
    pub fn matches_name(&self, name: &str) -> bool {
        match self.kind {
            Kind::Command => [&self.name, &self.packages[0], "commands"].contains(&name),
            Kind::Workload | Kind::Service => [&self.name, "workloads"].contains(&name),
        }
    }
}

/// One way of recording, which is a line of `ways.txt`: one source under one engine.
pub struct Way {
    pub name: String,
    pub needs_root: bool,
    /// The arguments for `tracewright`, starting with the subcommand.
    pub args: Vec<String>,
}

impl Way {
    pub fn is_script(&self) -> bool {
        self.args[0] == "run"
    }

    pub fn hooks_starts(&self) -> bool {
        self.args.iter().any(|arg| arg.contains(START))
    }
}

/// The command that calls a function of a script.
pub fn call(script: &str, function: &str) -> Vec<String> {
    let line = format!(". /tmp/kit/common.sh; . /tmp/kit/{script}; {function}");
    vec!["sh".into(), "-ec".into(), line]
}

/// The long ones come first, so that the workers end together.
pub fn programs() -> Result<Vec<Program>> {
    let mut programs = workloads()?;
    programs.extend(commands()?);
    Ok(programs)
}

fn workloads() -> Result<Vec<Program>> {
    let mut workloads = Vec::new();
    for entry in fs::read_dir(folder().join("workloads"))? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let text = fs::read_to_string(&path)?;
        let list = |label| {
            let lists = text.lines().filter_map(|line| line.strip_prefix(label));
            lists.flat_map(str::split_whitespace).map(str::to_owned).collect()
        };
        let is_service = text.lines().any(|line| line.starts_with("# Serves "));
        let script = format!("workloads/{name}.sh");
        workloads.push(Program {
            name,
            kind: if is_service { Kind::Service } else { Kind::Workload },
            packages: list("# Packages: "),
            starts_unseen: list("# Starts unseen: "),
            argv: call(&script, "run"),
            script,
        });
    }
    workloads.sort_by_key(|it| (it.kind != Kind::Service, it.name.clone()));
    Ok(workloads)
}

fn commands() -> Result<Vec<Program>> {
    let mut commands = Vec::new();
    let mut package = String::new();
    for argv in lines_of("commands.txt")? {
        match argv[0].strip_suffix(':') {
            Some(name) => package = name.into(),
            None => commands.push(Program {
                name: argv[0].clone(),
                kind: Kind::Command,
                packages: vec![package.clone()],
                argv,
                starts_unseen: Vec::new(),
                script: "fixtures.sh".into(),
            }),
        }
    }
    Ok(commands)
}

pub fn ways() -> Result<Vec<Way>> {
    let way = |words: Vec<String>| match &words[..] {
        [name, users, args @ ..] if !args.is_empty() && (users == "root" || users == "anyone") => {
            Ok(Way { name: name.clone(), needs_root: users == "root", args: args.into() })
        }
        _ => bail!("a way is a name, `root` or `anyone`, and arguments, unlike {words:?}"),
    };
    lines_of("ways.txt")?.into_iter().map(way).collect()
}

/// The words of each line that has any, split as a shell would.
fn lines_of(file: &str) -> Result<Vec<Vec<String>>> {
    let mut lines = Vec::new();
    for line in fs::read_to_string(folder().join(file))?.lines() {
        let words =
            shlex::split(line).with_context(|| format!("{file} has an open quote: {line}"))?;
        if !words.is_empty() {
            lines.push(words);
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_sweep_is_broad_and_deep() {
        let programs = programs().unwrap();
        let (commands, workloads): (Vec<_>, Vec<_>) =
            programs.iter().partition(|program| program.kind == Kind::Command);
        let executables: BTreeSet<_> = commands.iter().map(|command| &command.name).collect();
        assert!(executables.len() >= 300, "{}", executables.len());
        assert!(workloads.len() >= 25, "{}", workloads.len());
    }
}
