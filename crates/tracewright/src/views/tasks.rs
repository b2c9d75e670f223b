//! Async tasks: a table of them, and then where the worst have kept their workers.

use super::sheet::{Cell, Column, Look, Shape, Sheet, column, json_only, number};
use super::stack_describer::StackDescriber;
use crate::terminal::table::Need;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal, text};
use std::rc::Rc;
use tracewright_analysis::{AsyncTaskTable, ScheduledTask, TaskTotals};
use tracewright_recording::{Recording, StackId, TaskKind};

const TASKS_IN_DETAIL: usize = 3;
const FRAMES_OF_EACH: usize = 5;
/// A poll of so many nanoseconds holds up the other tasks of its worker.
const BLOCKING_POLL: u64 = 1_000_000;
const INDENT: usize = 14;

const COLUMNS: [Column; 19] = [
    number("longest_poll_ns", "longest poll").need(Need::Essential),
    number("polls", "polls"),
    number("running_ns", "running"),
    number("ready_ns", "ready").need(Need::Medium),
    number("idle_ns", "idle").need(Need::Medium),
    json_only("pid"),
    number("task", "task"),
    column("kind", "kind", Look::Aside),
    column("", "end", Look::Aside).need(Need::Essential),
    column("name", "name", Look::Function),
    column("", "spawned in", Look::Function).need(Need::Low),
    json_only("unfinished"),
    json_only("longest_poll_time"),
    json_only("longest_poll_tid"),
    json_only("longest_poll_state"),
    json_only("longest_poll_stack"),
    json_only("longest_poll_stack_end"),
    json_only("spawn_stack"),
    json_only("spawn_stack_end"),
];

type Task = (ScheduledTask, TaskTotals);

struct Tasks<'a> {
    recording: &'a Recording,
    describer: StackDescriber<'a>,
    all: Vec<Task>,
}

impl<'a> Tasks<'a> {
    fn name(&self, task: &ScheduledTask) -> Option<&'a str> {
        self.recording.future_name(task.future?.name)
    }

    fn cells(&self, (task, totals): &Task) -> Vec<Cell<'a>> {
        let longest = (totals.polls > 0).then_some(totals.longest);
        let cause = totals.longest.cause;
        let spawner = task.spawn_stack.and_then(|stack| self.describer.places(stack).next());
        let mut cells = vec![
            Cell::Time(totals.longest.duration),
            Cell::Count(totals.polls),
            Cell::Time(totals.running),
            Cell::Time(totals.ready),
            Cell::Time(totals.idle),
            Cell::Id(task.pid.into()),
            Cell::Id(task.id.number),
            Cell::text(task.future.map(|future| future.kind.name())),
            Cell::text(totals.is_unfinished.then_some("in a poll")),
            Cell::text(self.name(task)),
            Cell::text(spawner),
            Cell::Json(totals.is_unfinished.into()),
            longest.map_or(Cell::Unknown, |poll| Cell::Moment(poll.start)),
            Cell::id(longest.map(|poll| poll.tid)),
            Cell::text(cause.map(|(state, _)| state.name())),
        ];
        cells.extend(self.describer.json_cells(cause.map(|(_, stack)| stack)));
        cells.extend(self.describer.json_cells(task.spawn_stack));
        cells
    }

    fn sheet(self: Rc<Self>, most: usize) -> Sheet<'a> {
        let count = self.all.len();
        let rows = (0..count.min(most)).map(move |index| self.cells(&self.all[index]));
        Sheet { shape: Shape::FirstOf(count), ..Sheet::new(COLUMNS.into(), rows) }
    }

    /// The tasks that have held up their workers longest, one for each future.
    fn blockers(&self) -> Vec<&Task> {
        let mut blockers = Vec::<&Task>::new();
        let is_blocker = |(task, totals): &&Task| {
            task.future.is_some_and(|future| future.kind == TaskKind::Async)
                && totals.longest.duration >= BLOCKING_POLL
        };
        for task in self.all.iter().take_while(is_blocker) {
            if blockers.len() < TASKS_IN_DETAIL
                && blockers.iter().all(|earlier| earlier.0.future != task.0.future)
            {
                blockers.push(task);
            }
        }
        blockers
    }

    /// Where a task's longest poll was, and where it was spawned.
    fn detail(&self, (task, totals): &Task, terminal: Terminal) -> String {
        let title = format!(
            "task {} kept its worker for {}: {}",
            task.id.number,
            text::time(totals.longest.duration),
            text::safe(self.name(task).unwrap_or_default())
        );
        let mut out = terminal.paint(BOLD, &text::fit_name(&title, terminal.width)) + "\n";
        let cause = totals.longest.cause.map(|(state, stack)| (state.name(), stack));
        for (label, stack) in cause.into_iter().chain(task.spawn_stack.map(|it| ("spawned", it))) {
            out += &self.frames(label, stack, terminal);
        }
        out
    }

    fn frames(&self, label: &str, stack: StackId, terminal: Terminal) -> String {
        let room = terminal.width.map(|width| width.saturating_sub(INDENT + 2));
        let places = self.describer.places(stack).take(FRAMES_OF_EACH).enumerate();
        let line = |(depth, place): (usize, String)| {
            let place = text::fit_name(&text::safe(&place), room);
            let (start, style, mark) = match depth {
                0 => (format!("  {label} in"), PLAIN, ""),
                _ => (String::new(), DIM, "← "),
            };
            format!("{start:INDENT$} {}\n", terminal.paint(style, &format!("{mark}{place}")))
        };
        places.map(line).collect()
    }
}

/// The `tasks` view, which need have only `max_rows` rows.
pub fn tasks(recording: &Recording, table: AsyncTaskTable, max_rows: usize) -> Sheet<'_> {
    let all = table.into_rows(recording);
    let tasks = Rc::new(Tasks { recording, describer: StackDescriber::new(recording), all });
    tasks.clone().sheet(max_rows).with_text(move |request| {
        let (table, left_out) = request.table(tasks.clone().sheet(max_rows));
        let details = tasks.blockers().into_iter().map(|it| tasks.detail(it, request.terminal));
        let parts: Vec<_> = [table].into_iter().chain(details).collect();
        (parts.join("\n"), left_out)
    })
}
