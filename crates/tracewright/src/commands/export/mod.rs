use crate::failure::{Failure, USAGE};
use crate::input::Input;
use crate::output_file;
use crate::selectors::Selectors;
use crate::terminal::{notices, text};
use crate::views::trees::describe;
use crate::weight::Weighting;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_analysis::{Health, Measure, Profile, Selection, Tree};
use tracewright_flamegraph::{FlameGraph, Node, write_svg};
use tracewright_formats::ctf::CtfWriter;
use tracewright_formats::folded;
use tracewright_recording::{Body, Recording};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One stack a line, with its time in nanoseconds
    Folded,
    /// An interactive flame graph
    Svg,
    /// A folder in the Common Trace Format 1.8, as LTTng writes
    Ctf,
}

/// Write a recording in another tool's format
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright export --format svg -o flame.svg
  tracewright export --format svg --weight wall -o wall.svg
  tracewright export --format folded --comm 'worker*' -o stacks.txt")]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    selectors: Selectors,
}

pub fn run(
    Arguments { input, format, output, weighting, selectors }: Arguments,
) -> Result<(), Failure> {
    let (recording, selection) = (&mut input.open()?, &weighting.with(selectors));
    let output = output.as_deref().filter(|&path| path != Path::new("-"));
    output_file::check_is_apart(output, input.path())?;
    let health = match format {
        Format::Ctf => write_ctf(recording, selection, output)?,
        Format::Folded => {
            let (nodes, health) = stacks_by_command(recording, selection);
            write_to(output, |out| write_folded(out, &nodes)).map(|()| health)?
        }
        Format::Svg => {
            let (nodes, health) = stacks_by_command(recording, selection);
            let title = match recording.info.command.as_slice() {
                [] => input.path().display().to_string(),
                command => text::command_line(command),
            };
            let title = if health.measure == Measure::Cpu {
                title
            } else {
                format!("{title}: {}", health.measure.noun())
            };
            let notes = health.warnings.iter().map(|warning| warning.message.clone()).collect();
            let graph = FlameGraph {
                title,
                notes,
                nodes: nodes.into_iter().map(|(node, _)| node).collect(),
            };
            write_to(output, |out| write_svg(&graph, out)).map(|()| health)?
        }
    };
    notices::warnings(&health.warnings);
    Ok(())
}

fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>,
) -> Result<(), Failure> {
    let write_all = |out: Box<dyn Write>| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    };
    match path {
        None => Ok(write_all(Box::new(io::stdout().lock()))?),
        Some(path) => tracewright_privacy::create(path)
            .and_then(|file| write_all(Box::new(file)))
            .map_err(|cause| Failure::cannot("write", path, cause)),
    }
}

fn write_ctf(
    recording: &Recording,
    selection: &Selection,
    folder: Option<&Path>,
) -> Result<Health, Failure> {
    let folder = folder
        .ok_or(Failure::new("CTF is a folder").advise("name it with -o").with_status(USAGE))?;
    let written = CtfWriter::create(folder, recording).and_then(|mut writer| {
        let health = selection.visit(recording, |seen| match seen.is_selected {
            true => writer.write(seen.record, seen.comm.map(|comm| &**comm)),
            false => Ok(()),
        })?;
        writer.finish().map(|()| health)
    });
    written.map_err(|cause| Failure::cannot("write", folder, cause))
}

/// A call tree under each thread name, in pre-order, each node with its own time.
fn stacks_by_command(
    recording: &mut Recording,
    selection: &Selection,
) -> (Vec<(Node, u64)>, Health) {
    let mut profiles = BTreeMap::<Option<Arc<str>>, Profile>::new();
    let Ok(mut health) = selection.visit(recording, |seen| {
        if let (Body::Sample { stack, weight }, true) = (seen.record.body, seen.is_selected) {
            profiles.entry(seen.comm.cloned()).or_default().add(stack, weight);
        }
        Ok::<_, Infallible>(())
    });
    if health.measure != Measure::Cpu {
        profiles = std::mem::take(&mut health.by_comm);
    } else if !health.is_sampled {
        selection.add_timed_calls(recording, &mut health);
        profiles.extend(std::mem::take(&mut health.timed_by_comm));
    }
    let mut nodes = Vec::new();
    for (comm, profile) in profiles {
        let (name, weight) = (comm.as_deref().unwrap_or("[unknown]").into(), profile.total().time);
        let tree = Tree::top_down(&profile, recording).into_preorder();
        let roots = tree.iter().filter(|node| node.depth == 0);
        let own = roots.fold(weight, |left, root| left.saturating_sub(root.cost.total.time));
        nodes.push((Node { name, module: None, depth: 0, weight }, own));
        nodes.extend(tree.into_iter().map(|node| {
            let (name, module) = describe(recording, node.label);
            let (name, module, depth) = (name.into(), module.map(Into::into), node.depth + 1);
            (Node { name, module, depth, weight: node.cost.total.time }, node.cost.own.time)
        }));
    }
    (nodes, health)
}

fn write_folded(out: &mut impl Write, nodes: &[(Node, u64)]) -> io::Result<()> {
    let mut path = Vec::new();
    for (node, own) in nodes {
        path.truncate(node.depth as usize);
        path.push(node.name.as_str());
        if *own > 0 {
            folded::write_line(out, path.iter().copied(), *own)?;
        }
    }
    Ok(())
}
