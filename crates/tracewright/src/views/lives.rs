//! Time by process and by thread.

use super::sheet::{Cell, Column, Look, Sheet, column, json_only};
use tracewright_analysis::{Life, Lives};
use tracewright_recording::Recording;

const COMMON: [Column; 4] = [
    column("cpu_ns", "cpu", Look::Share),
    column("wall_ns", "wall", Look::Number),
    json_only("samples"),
    column("pid", "pid", Look::Number),
];

fn cells<'a>(life: &Life, end: u64, others: impl IntoIterator<Item = Cell<'a>>) -> Vec<Cell<'a>> {
    let wall = Cell::Time(life.end.unwrap_or(end).saturating_sub(life.start));
    let (cpu, samples) = (Cell::Time(life.cpu.time), Cell::Count(life.cpu.samples));
    [cpu, wall, samples, Cell::Id(life.thread.pid.into())].into_iter().chain(others).collect()
}

fn comm(life: &Life) -> Cell<'static> {
    Cell::text(life.comm.as_deref().map(str::to_owned))
}

pub fn processes(recording: &Recording, lives: Lives) -> Sheet<'_> {
    let end = recording.duration();
    let rows = lives.into_processes().into_iter().map(move |life| {
        let executable =
            life.executable.map(|id| recording.definitions.module(id).path.to_string_lossy());
        let argv = || life.argv.clone().map(Cell::Words);
        let command = argv().unwrap_or_else(|| {
            let name = executable.as_deref().or(life.comm.as_deref()).unwrap_or("?");
            Cell::Text(format!("{name} (arguments unknown)").into())
        });
        let (parent, status, argv) = (Cell::id(life.parent_pid), Cell::id(life.status), argv());
        let argv = argv.unwrap_or(Cell::Unknown);
        cells(&life, end, [parent, command, argv, comm(&life), Cell::text(executable), status])
    });
    let shown = [column("parent", "parent", Look::Number), column("", "command", Look::Name)];
    let hidden = ["argv", "comm", "executable", "status"].map(json_only);
    Sheet::new([&COMMON[..], &shown, &hidden].concat(), rows)
}

pub fn threads(recording: &Recording, lives: Lives) -> Sheet<'_> {
    let end = recording.duration();
    let rows = lives.into_threads().into_iter();
    let rows =
        rows.map(move |life| cells(&life, end, [Cell::Id(life.thread.tid.into()), comm(&life)]));
    let own = [column("tid", "tid", Look::Number), column("comm", "name", Look::Name)];
    Sheet::new([&COMMON[..], &own].concat(), rows)
}
