//! `stacks` shows what every thread of a process is doing now.

use crate::failure::Failure;
use crate::input::FrameChoice;
use crate::printing::function_names;
use crate::terminal::{BOLD, DIM, Terminal, notices, text};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use tracewright_capture::{LockWait, Snapshot, ThreadSnapshot};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Recording, StackId};
use tracewright_sort::SharedSort;

/// A group's heading names at most this many of its threads.
const MAX_NAMED_THREADS: usize = 6;

/// Show every thread's stack now, and what it waits for
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tracewright stacks 1234
  tracewright stacks $(pgrep -d, postgres) --json")]
pub struct Arguments {
    /// The processes to look at
    #[arg(value_name = "PID", value_delimiter = ',', required = true)]
    pids: Vec<u32>,
    /// Write one JSON object for each thread
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    frames: FrameChoice,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let mut snapshot = Snapshot::take(&arguments.pids)?;
    arguments.frames.apply(&mut snapshot.recording);
    let Snapshot { threads, recording } = &snapshot;
    let mut out = BufWriter::new(io::stdout().lock());
    if arguments.json {
        threads.iter().try_for_each(|thread| writeln!(out, "{}", to_json(recording, thread)))?;
    } else {
        let terminal = Terminal::of(io::stdout());
        for process in threads.chunk_by(|one, other| one.thread.pid == other.thread.pid) {
            write_process(&mut out, terminal, recording, process)?;
        }
    }
    out.flush()?;
    notices::warnings(&[recording.warnings.clone(), deadlocks(threads)].concat());
    Ok(())
}

fn lock_name(recording: &Recording, lock: LockWait) -> String {
    let variable = lock.variable.and_then(|frame| recording.names.locations(frame).first());
    let named = variable.filter(|at| recording.names.function(at.function).unnamed.is_none());
    named.map_or_else(
        || format!("{:#x}", lock.address),
        |at| recording.names.function_name(at.function).into(),
    )
}

fn to_json(recording: &Recording, it: &ThreadSnapshot) -> serde_json::Value {
    json!({
        "pid": it.thread.pid,
        "tid": it.thread.tid,
        "comm": it.comm,
        "state": it.state,
        "syscall": it.system_call,
        "lock": it.lock.map(|lock| lock_name(recording, lock)),
        "holder_tid": it.lock.and_then(|lock| lock.holder),
        "stack": function_names(recording, it.stack),
        "stack_end": recording.definitions.stacks.end(it.stack).reason(),
    })
}

/// Writes the groups of threads that are alike, the smallest first, since those tell the most.
fn write_process(
    out: &mut impl Write,
    terminal: Terminal,
    recording: &Recording,
    threads: &[ThreadSnapshot],
) -> io::Result<()> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for it in threads {
        let holder = it.lock.and_then(|lock| Some((lock.address, lock.holder?)));
        groups.entry((it.stack, it.state, &it.system_call, holder)).or_default().push(it);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.shared_sort_by_key(|group| (group.len(), group[0].thread));
    let first = &threads[0];
    let count = text::counted(threads.len() as u64, "thread");
    let heading = format!("process {} ({}): {count}", first.thread.pid, text::safe(&first.comm));
    writeln!(out, "{}\n", terminal.paint(BOLD, &heading))?;
    for group in groups {
        writeln!(out, "{}", terminal.paint(BOLD, &terminal.wrap(0, &describe(recording, &group))))?;
        write_stack(out, terminal, recording, group[0].stack)?;
        writeln!(out)?;
    }
    Ok(())
}

/// As in "2 threads: 7, 8 (worker): sleeping in futex, on `queue`".
fn describe(recording: &Recording, group: &[&ThreadSnapshot]) -> String {
    let named = group.iter().take(MAX_NAMED_THREADS);
    let mut names: Vec<_> = named.map(|it| format!("{} ({})", it.thread.tid, it.comm)).collect();
    names.extend(
        group
            .get(MAX_NAMED_THREADS)
            .map(|_| format!("and {} more", group.len() - MAX_NAMED_THREADS)),
    );
    let who = if group.len() == 1 { "thread".into() } else { format!("{} threads:", group.len()) };
    let first = group[0];
    let mut line = format!("{who} {}, {}", names.join(", "), first.state);
    line.extend(first.system_call.iter().map(|call| format!(" in {call}")));
    match first.lock {
        Some(lock) if group.iter().all(|it| it.lock == first.lock) => {
            line += &format!(" on `{}`", lock_name(recording, lock));
            line.extend(lock.holder.map(|tid| format!(", held by thread {tid}")));
        }
        Some(_) => line += " on several locks",
        None => {}
    }
    line
}

fn write_stack(
    out: &mut impl Write,
    terminal: Terminal,
    recording: &Recording,
    stack: StackId,
) -> io::Result<()> {
    let Recording { definitions, names, .. } = recording;
    for (frame, at) in recording.locations(stack) {
        let frame = definitions.frame(frame);
        let file = at.file.and_then(|file| names.string(file).rsplit('/').next());
        let line = file.zip(at.line).map(|(file, line)| format!("{file}:{line}"));
        let mut place = line.unwrap_or_else(|| definitions.module(frame.module).name().into());
        place += if frame.guessed { " (guessed)" } else { "" };
        let room =
            terminal.width.map(|width| width.saturating_sub(text::width(&place) + 6).max(30));
        let function = text::fit_name(names.function_name(at.function), room);
        writeln!(out, "    {function}  {}", terminal.paint(DIM, &text::safe(&place)))?;
    }
    let missing = definitions.stacks.end(stack).placeholder_name();
    missing.iter().try_for_each(|missing| writeln!(out, "    {missing}"))
}

/// A warning for each circle of threads that wait for one another's mutexes.
fn deadlocks(threads: &[ThreadSnapshot]) -> Vec<Diagnostic> {
    let holders: BTreeMap<_, _> =
        threads.iter().filter_map(|it| Some((it.thread.tid, it.lock?.holder?))).collect();
    let circle_from = |&first: &u32| {
        // Each circle is reported from its lowest id.
        let next = |tid: &u32| holders.get(tid).copied().filter(|&holder| holder > first);
        let path: Vec<_> = std::iter::successors(Some(first), next).take(holders.len()).collect();
        (holders.get(path.last()?) == Some(&first)).then_some(path)
    };
    let warn = |circle: Vec<u32>| {
        let others: String =
            circle[1..].iter().map(|tid| format!("{tid}, which waits for ")).collect();
        let message = format!("deadlock: thread {0} waits for {others}{0}", circle[0]);
        Diagnostic::new(message, "take those locks in the same order everywhere")
    };
    holders.keys().filter_map(circle_from).map(warn).collect()
}
