//! Memory: where it was at the peak, what was left, what was allocated most often, and what else is
//! resident.

use super::functions::name;
use super::request::TextRequest;
use super::sheet::{Cell, Column, Look, Sheet, column, json_only, number};
use crate::printing::function_names;
use crate::terminal::table::Need;
use crate::terminal::{BOLD, text};
use std::cmp::Reverse;
use tracewright_analysis::{
    Amount, ChargeKind, HeapPlace, HeapSummary, HeapTotals, HighPoint, Selection, Summary, Unit,
    heap_paths, heap_places,
};
use tracewright_recording::Recording;
use tracewright_sort::SharedSort;

/// How many rows each section shows without `--limit`.
const SECTION_ROWS: usize = 8;

const PLACE: [Column; 3] = [
    column("function", "function", Look::Function),
    column("", "where", Look::Origin),
    column("", "through", Look::Aside).need(Need::Low),
];

fn place_cells<'a>(recording: &'a Recording, place: &HeapPlace) -> [Cell<'a>; 3] {
    let Recording { definitions, names, .. } = recording;
    let origin = place.frame.map(|(frame, at)| match at.file.zip(at.line) {
        Some((file, line)) => {
            Cell::Place { file: names.string(file).rsplit('/').next().unwrap_or_default(), line }
        }
        None => Cell::Text(definitions.module(definitions.frame(frame).module).name()),
    });
    [
        place.frame.map_or(Cell::Unknown, |(_, at)| name(recording, at.function)),
        origin.unwrap_or(Cell::Unknown),
        Cell::text(place.wrapper.map(|it| names.source_name(it))),
    ]
}

/// The figure by which rows are ranked, for a metric of that kind.
fn figure(kind: ChargeKind, totals: &HeapTotals) -> Amount {
    match kind {
        ChargeKind::Allocated => totals.allocated,
        ChargeKind::Allocation => {
            Amount { bytes: totals.allocated.blocks, blocks: totals.allocated.bytes }
        }
        ChargeKind::Live => totals.live,
        ChargeKind::Leaked => totals.leaked,
        ChargeKind::Mapped => totals.mapped,
        _ => totals.peak,
    }
}

fn columns() -> Vec<Column> {
    let figures = [
        number("peak", "peak").need(Need::Essential),
        number("live", "live"),
        number("allocated", "allocated"),
        number("allocations", "allocations"),
        number("temporary", "temporary").need(Need::Medium),
        number("leaked", ""),
        number("mapped", ""),
    ];
    figures.into_iter().chain(PLACE).collect()
}

fn cells<'a>(recording: &'a Recording, place: &HeapPlace) -> Vec<Cell<'a>> {
    let HeapTotals { allocated, temporary, peak, live, leaked, mapped } = place.totals;
    let mut cells = Vec::from([peak, live, allocated].map(|it| Cell::Amount(it.bytes)));
    cells.push(Cell::Count(allocated.blocks));
    cells.push(Cell::count(recording.info.heap_interval.is_none().then_some(temporary)));
    cells.extend([leaked, mapped].map(|it| Cell::Amount(it.bytes)));
    cells.extend(place_cells(recording, place));
    cells
}

/// The `heap` view. JSON has a row for each stack, and text one for each place in the program.
pub fn heap<'a>(recording: &'a Recording, summary: &Summary, selection: &Selection) -> Sheet<'a> {
    let kind = summary.metric.kinds[0];
    let rank =
        move |it: &HeapPlace| Reverse((figure(kind, &it.totals).bytes, it.totals.allocated.bytes));
    let heap = &summary.heap;
    // Only JSON needs the paths, which are slow to find.
    let stacks = HeapSummary { stacks: heap.stacks.clone(), ..HeapSummary::default() };
    let paths = std::iter::once(stacks).flat_map(move |stacks| {
        let mut paths = heap_paths(recording, &stacks);
        paths.shared_sort_by_key(|(_, place)| rank(place));
        paths
    });
    let rows = paths.map(move |(stack, place)| {
        let mut cells = cells(recording, &place);
        cells.push(Cell::Json(place.is_runtimes.into()));
        cells.push(Cell::Json(function_names(recording, stack).into()));
        cells.push(Cell::text(Some(recording.definitions.stacks.end(stack).reason())));
        cells
    });
    let all_columns = columns().into_iter().chain(["runtime", "stack", "stack_end"].map(json_only));
    let report = Report {
        recording,
        places: heap_places(recording, heap),
        highest_heap: heap.highest_heap.filter(|_| heap.levels.len() == 1),
        highest_resident: heap.highest_resident,
        processes: heap.levels.len(),
        is_uncertain: summary.health.is_heap_uncertain,
        first: kind,
        has_end: selection.until.is_some(),
    };
    Sheet::new(all_columns.collect(), rows).with_text(move |request| match request.order {
        Some(_) => request
            .table(Sheet::new(columns(), report.places.iter().map(|it| cells(recording, it)))),
        None => (report.text(request), 0),
    })
}

/// All that the text says.
struct Report<'a> {
    recording: &'a Recording,
    places: Vec<HeapPlace>,
    /// `None` if there are several processes.
    highest_heap: Option<HighPoint>,
    highest_resident: Option<HighPoint>,
    processes: usize,
    is_uncertain: bool,
    /// The kind of the section that comes first.
    first: ChargeKind,
    /// Whether the selection ends before the recording does.
    has_end: bool,
}

impl Report<'_> {
    fn text(&self, request: TextRequest) -> String {
        use ChargeKind::*;
        let mut kinds = vec![self.first];
        let usual = [Peak, Live]
            .into_iter()
            .chain(self.has_end.then_some(Leaked))
            .chain([Allocation, Mapped]);
        kinds.extend(usual.filter(|&kind| kind != self.first));
        let sections = kinds.into_iter().filter_map(|kind| self.section(kind, request));
        let resident =
            self.highest_resident.map(|it| request.terminal.wrap(0, &self.explain(it)) + "\n");
        sections.chain(resident).collect::<Vec<_>>().join("\n")
    }

    fn section(&self, kind: ChargeKind, request: TextRequest) -> Option<String> {
        let hides_runtime = matches!(kind, ChargeKind::Live | ChargeKind::Leaked);
        let used = self.places.iter().filter(|it| figure(kind, &it.totals) != Amount::default());
        let (kept, mut places): (Vec<_>, Vec<_>) =
            used.partition(|it| hides_runtime && it.is_runtimes);
        if places.is_empty() && (!hides_runtime || self.places.is_empty()) {
            return None;
        }
        places.shared_sort_by_key(|it| Reverse(figure(kind, &it.totals).bytes));
        let [sum, of_runtime] = [&places, &kept].map(|places| {
            let mut sum = HeapTotals::default();
            places.iter().for_each(|it| sum += it.totals);
            sum
        });
        let mut title = self.title(kind, &sum);
        if !kept.is_empty() {
            title += &format!(
                ", besides {} that the runtime keeps for itself",
                text::size(figure(kind, &of_runtime).bytes)
            );
        }
        let is_count = kind == ChargeKind::Allocation;
        let figures = match is_count {
            true => vec![
                column("", "allocations", Look::Share),
                number("", "temporary").need(Need::Medium),
                number("", "bytes"),
            ],
            false => vec![column("", "bytes", Look::Share), number("", "blocks")],
        };
        let rows = places.iter().map(|place| {
            let Amount { bytes, blocks } = figure(kind, &place.totals);
            let temporary =
                self.recording.info.heap_interval.is_none().then_some(place.totals.temporary);
            let rest = if is_count {
                vec![Cell::count(temporary), Cell::Text(text::size(blocks).into())]
            } else {
                vec![Cell::Count(blocks)]
            };
            [Cell::Amount(bytes)]
                .into_iter()
                .chain(rest)
                .chain(place_cells(self.recording, place))
                .collect()
        });
        let request = TextRequest {
            whole: figure(kind, &sum).bytes,
            unit: if is_count { Unit::Count } else { Unit::Bytes },
            limit: request.limit.or(Some(SECTION_ROWS)),
            ..request
        };
        let (table, left_out) =
            request.table(Sheet::new(figures.into_iter().chain(PLACE).collect(), rows));
        let more = (left_out > 0)
            .then(|| format!("and {}\n", text::counted(left_out as u64, "more place")));
        let terminal = request.terminal;
        Some(format!(
            "{}\n{table}{}",
            terminal.paint(BOLD, &terminal.wrap(0, &title)),
            more.unwrap_or_default()
        ))
    }

    fn title(&self, kind: ChargeKind, sum: &HeapTotals) -> String {
        let what = match (kind, self.highest_heap) {
            (ChargeKind::Peak, Some(it)) => {
                format!("At the peak, after {}", text::time(it.level.time))
            }
            (ChargeKind::Peak, None) => {
                format!("At the peaks of {} processes, added up", self.processes)
            }
            (ChargeKind::Live, _) => "Left at the end".into(),
            (ChargeKind::Leaked, _) => "Never freed".into(),
            (ChargeKind::Mapped, _) => "Own anonymous mappings, at their most".into(),
            (ChargeKind::Allocated, _) => "Allocated in all".into(),
            _ => "Churn".into(),
        };
        let Amount { bytes, blocks } =
            if kind.is_level() { figure(kind, sum) } else { sum.allocated };
        let is_estimate = self.recording.info.heap_interval.is_some() && kind != ChargeKind::Mapped;
        let doubt = if self.is_uncertain && kind.is_level() {
            " (uncertain, as records are missing)"
        } else {
            ""
        };
        let about = if is_estimate { "about " } else { "" };
        format!("{what}{doubt}: {about}{} in {}", text::size(bytes), text::counted(blocks, "block"))
    }

    /// Says what a process's largest resident size was made of.
    fn explain(&self, HighPoint { pid, level }: HighPoint) -> String {
        let who = if self.processes > 1 { format!("process {pid}") } else { "the process".into() };
        let was_attached = self.recording.info.command.is_empty();
        let earlier = if was_attached { "what was allocated before the recording, " } else { "" };
        let rest = match level.anonymous.saturating_sub(level.heap.saturating_add(level.mapped)) {
            0 => "not all of those had been touched".into(),
            rest => format!(
                "at least {} was neither, but {earlier}the allocator's free and spare room, stacks or globals",
                text::size(rest)
            ),
        };
        format!(
            "At most, {who} had {} resident, after {}; {} of that was files. It then had {} of heap and {} of \
             own mappings; {rest}.",
            text::size(level.resident()),
            text::time(level.time),
            text::size(level.files),
            text::size(level.heap),
            text::size(level.mapped),
        )
    }
}
