//! Time by process and by thread.

use super::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use tracewright_analysis::{ProcessTable, Task};
use tracewright_recording::{Info, Recording};

const COMMON: [Column; 7] = [
    column("cpu_ns", "cpu", Look::Share),
    number("unsampled_ns", "unsampled"),
    number("sleeping_ns", "sleeping"),
    number("preempted_ns", "preempted"),
    column("wall_ns", "wall", Look::Number),
    json_only("samples"),
    column("pid", "pid", Look::Number),
];

fn cells<'a>(
    recording: &Recording,
    task: &Task,
    end: u64,
    others: impl IntoIterator<Item = Cell<'a>>,
) -> Vec<Cell<'a>> {
    let Info { has_off_cpu, sample_period, .. } = recording.info;
    let wall = Cell::Time(task.end.unwrap_or(end).saturating_sub(task.start));
    let cpu = Cell::Time(task.cpu.value);
    let samples = Cell::Count(task.cpu.count);
    let unsampled = Cell::time((has_off_cpu && sample_period.is_some()).then_some(task.unsampled));
    let sleeping = Cell::time(has_off_cpu.then_some(task.sleeping));
    let preempted = Cell::time(has_off_cpu.then_some(task.preempted));
    [cpu, unsampled, sleeping, preempted, wall, samples, Cell::Id(task.thread.pid.into())]
        .into_iter()
        .chain(others)
        .collect()
}

fn comm(task: &Task) -> Cell<'static> {
    Cell::text(task.comm.as_deref().map(str::to_owned))
}

/// The `processes` view.
pub fn processes(recording: &Recording, table: ProcessTable) -> Sheet<'_> {
    let end = recording.duration();
    let rows = table.into_processes().into_iter().map(move |task| {
        let executable =
            task.executable.map(|id| recording.definitions.module(id).path.to_string_lossy());
        let command = task.argv.clone().map(Cell::Words).unwrap_or_else(|| {
            let name = executable.as_deref().or(task.comm.as_deref()).unwrap_or("?");
            Cell::Text(format!("{name} (arguments unknown)").into())
        });
        let parent = Cell::id(task.parent_pid);
        let status = Cell::id(task.status);
        let argv = task.argv.clone().map_or(Cell::Unknown, Cell::Words);
        cells(
            recording,
            &task,
            end,
            [parent, command, argv, comm(&task), Cell::text(executable), status],
        )
    });
    let shown = [column("parent", "parent", Look::Number), column("", "command", Look::Name)];
    let hidden = ["argv", "comm", "executable", "status"].map(json_only);
    Sheet::new([&COMMON[..], &shown, &hidden].concat(), rows)
}

/// The `threads` view.
pub fn threads(recording: &Recording, table: ProcessTable) -> Sheet<'_> {
    let end = recording.duration();
    let rows = table.into_threads().into_iter();
    let rows = rows.map(move |task| {
        cells(recording, &task, end, [Cell::Id(task.thread.tid.into()), comm(&task)])
    });
    let own = [column("tid", "tid", Look::Number), column("comm", "name", Look::Name)];
    Sheet::new([&COMMON[..], &own].concat(), rows)
}
