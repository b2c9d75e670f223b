//! Time by process and by thread.

use super::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use tracewright_analysis::{Life, Lives};
use tracewright_recording::{Info, Recording, State};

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
    life: &Life,
    end: u64,
    others: impl IntoIterator<Item = Cell<'a>>,
) -> Vec<Cell<'a>> {
    let Info { has_off_cpu, sample_period, .. } = recording.info;
    let wall = Cell::Time(life.end.unwrap_or(end).saturating_sub(life.start));
    let (cpu, samples) = (Cell::Time(life.cpu.time), Cell::Count(life.cpu.samples));
    let is_known = |state| has_off_cpu && (state != State::Unsampled || sample_period.is_some());
    let [unsampled, sleeping, preempted] = [State::Unsampled, State::Sleeping, State::Preempted]
        .map(|state| Cell::time(is_known(state).then_some(life.stretches[state as usize])));
    [cpu, unsampled, sleeping, preempted, wall, samples, Cell::Id(life.thread.pid.into())]
        .into_iter()
        .chain(others)
        .collect()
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
        cells(
            recording,
            &life,
            end,
            [parent, command, argv, comm(&life), Cell::text(executable), status],
        )
    });
    let shown = [column("parent", "parent", Look::Number), column("", "command", Look::Name)];
    let hidden = ["argv", "comm", "executable", "status"].map(json_only);
    Sheet::new([&COMMON[..], &shown, &hidden].concat(), rows)
}

pub fn threads(recording: &Recording, lives: Lives) -> Sheet<'_> {
    let end = recording.duration();
    let rows = lives.into_threads().into_iter();
    let rows = rows.map(move |life| {
        cells(recording, &life, end, [Cell::Id(life.thread.tid.into()), comm(&life)])
    });
    let own = [column("tid", "tid", Look::Number), column("comm", "name", Look::Name)];
    Sheet::new([&COMMON[..], &own].concat(), rows)
}
