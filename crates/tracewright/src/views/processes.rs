//! Time by process, by thread and by cgroup.

use super::sheet::{Cell, Column, Look, Row, SELF, Shape, Sheet, column, json_only, number};
use crate::terminal::table::Need;
use std::rc::Rc;
use tracewright_analysis::{CgroupTable, Metric, ProcessNode, Task, TaskTable, process_tree};
use tracewright_recording::{Info, Recording};
use tracewright_sort::SharedSort;

const COMMON: [Column; 8] = [
    column("cpu_ns", "cpu", Look::Share),
    number("count", "count"),
    number("unsampled_ns", "unsampled").need(Need::Low),
    number("sleeping_ns", "sleeping"),
    number("preempted_ns", "preempted").need(Need::Medium),
    number("wall_ns", "wall"),
    json_only("samples"),
    number("pid", "pid").need(Need::Essential),
];
/// Where a process has its time with that of its descendants.
const TOTAL_CPU: usize = 1;

fn cells<'a>(
    recording: &Recording,
    metric: &Metric,
    task: &Task,
    others: impl IntoIterator<Item = Cell<'a>>,
) -> Vec<Cell<'a>> {
    let Info { has_off_cpu, sample_period, .. } = recording.info;
    let wall = Cell::Time(task.end.unwrap_or(recording.duration()).saturating_sub(task.start));
    let cpu = cpu_time(recording, task.cpu.value);
    let counted = Cell::amount(is_counted(metric).then_some(task.counted));
    let samples = Cell::Count(task.cpu.count);
    let unsampled = Cell::time((has_off_cpu && sample_period.is_some()).then_some(task.unsampled));
    let sleeping = Cell::time(has_off_cpu.then_some(task.sleeping));
    let preempted = Cell::time(has_off_cpu.then_some(task.preempted));
    [cpu, counted, unsampled, sleeping, preempted, wall, samples, Cell::Id(task.thread.pid.into())]
        .into_iter()
        .chain(others)
        .collect()
}

/// Whether the column `count` has that metric.
fn is_counted(metric: &Metric) -> bool {
    metric.counter().is_some() || metric.is_of_memory()
}

/// Where only counters took samples, or only the heap was recorded, nothing is known of the CPU time.
fn cpu_time(Recording { info, .. }: &Recording, time: u64) -> Cell<'static> {
    Cell::time(
        (info.sample_period.is_some() || info.counters.is_empty() && !info.has_heap)
            .then_some(time),
    )
}

fn comm(task: &Task) -> Cell<'static> {
    Cell::text(task.comm.as_deref().map(str::to_owned))
}

fn process_cells<'a>(
    recording: &'a Recording,
    metric: &Metric,
    task: &Task,
    total_cpu: u64,
) -> Vec<Cell<'a>> {
    let executable =
        task.executable.map(|id| recording.definitions.module(id).path.to_string_lossy());
    let command = task.argv.clone().map(Cell::Words).unwrap_or_else(|| {
        let name = executable.as_deref().or(task.comm.as_deref()).unwrap_or("?");
        Cell::Text(format!("{name} (arguments unknown)").into())
    });
    let parent = Cell::id(task.parent_pid);
    let status = Cell::id(task.status);
    let argv = task.argv.clone().map_or(Cell::Unknown, Cell::Words);
    let own = [parent, command, argv, comm(task), Cell::text(executable), status];
    let mut cells = cells(recording, metric, task, own);
    cells.insert(TOTAL_CPU, cpu_time(recording, total_cpu));
    cells
}

fn process_columns(parent_title: &'static str) -> Vec<Column> {
    let parent = number("parent", parent_title).need(Need::Low);
    let hidden = ["argv", "comm", "executable", "status"].map(json_only);
    let mut columns =
        [&COMMON[..], &[parent, column("", "command", Look::Command)], &hidden].concat();
    columns.insert(TOTAL_CPU, column("total_cpu_ns", "total", Look::Share));
    columns
}

/// The `processes` view. Its text is a tree, unless it is sorted, and its JSON is a list.
pub fn processes<'a>(recording: &'a Recording, table: TaskTable, metric: &'a Metric) -> Sheet<'a> {
    let tasks = Rc::new(table.into_processes());
    let tree = process_tree(&tasks);
    let mut busiest_first = tree.clone();
    busiest_first.shared_sort_by_key(|node| node.index);
    let cells = move |node: ProcessNode| {
        process_cells(recording, metric, &tasks[node.index], node.total_cpu)
    };
    let list = busiest_first.into_iter().map(cells.clone());
    Sheet::new(process_columns("parent"), list.clone()).with_text(move |request| {
        // The tree is weighed by CPU time.
        if request.order.is_some() || is_counted(metric) {
            return request.table(Sheet::new(process_columns("parent"), list));
        }
        let shape = Shape::Family(tree.iter().map(|node| node.total_cpu).collect());
        let rows = tree.into_iter().map(|node| Row { depth: node.depth, cells: cells(node) });
        request.table(Sheet::shaped(shape, process_columns(""), rows))
    })
}

/// The `threads` view.
pub fn threads<'a>(recording: &'a Recording, table: TaskTable, metric: &'a Metric) -> Sheet<'a> {
    let rows = table.into_threads().into_iter();
    let rows = rows.map(move |task| {
        cells(recording, metric, &task, [Cell::Id(task.thread.tid.into()), comm(&task)])
    });
    let own = [number("tid", "tid").need(Need::Essential), column("comm", "name", Look::Name)];
    Sheet::new([&COMMON[..], &own].concat(), rows)
}

/// The `cgroups` view.
pub fn cgroups<'a>(table: CgroupTable) -> Sheet<'a> {
    let rows = table.into_rows().into_iter().map(|row| {
        let path = row.path.as_deref().unwrap_or("[unknown]").to_owned();
        let processes = Cell::Count(row.pids.len() as u64);
        vec![Cell::Amount(row.weight.value), processes, Cell::Text(path.into())]
    });
    let columns =
        vec![SELF, number("processes", "processes"), column("cgroup", "cgroup", Look::Name)];
    Sheet::new(columns, rows)
}
