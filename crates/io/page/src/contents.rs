//! All that a page knows, as `web/data.mjs` reads it: a line of JSON, and then the tables' numbers.

use crate::budget::Budget;
use crate::code::Code;
use crate::collect::{AllSeries, Collector, Details};
use crate::lanes::Lanes;
use crate::listing::{Listing, PutValue, is_severe, lasts};
use crate::names::{self, Forms};
use crate::paths::{Paths, ROOT};
use crate::roles::Roles;
use crate::series::Series;
use crate::stacks::Stacks;
use crate::survey::Survey;
use crate::tables::Table;
use crate::{call_paths, document, metrics};
use serde::Serialize;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_analysis::{ChargeKind, FunctionTable, Level, Shaping};
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::EventKind;

/// The most bytes of data, which leaves room for the scripts in a page of 25 MB.
const MOST_DATA: usize = 24_000_000;
/// How many processes get a row that shows their memory over time.
const MOST_MEMORY_ROWS: usize = 50;

/// The text at the top of the page.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Heading {
    /// What was recorded, such as its command line.
    pub title: String,
    /// What the baseline is called. `None` if there is none.
    pub baseline: Option<String>,
    /// Short remarks, such as the recording's length and its host.
    pub facts: Vec<String>,
    /// The counts of records, in one line.
    pub health: String,
    /// What the user should know before trusting the page.
    pub warnings: Vec<Diagnostic>,
    /// How many more warnings there are, which hardly affect it.
    pub minor_warnings: usize,
}

/// All that a page is made from.
pub struct Page<'a> {
    /// The text at its top.
    pub heading: Heading,
    /// The recording that it shows.
    pub survey: &'a Survey<'a>,
    /// The recording that it compares with. `None` if there is none.
    pub baseline: Option<&'a Survey<'a>>,
    /// The shaping that it opens with. The surveys' selections have none.
    pub shaping: &'a Shaping,
    /// The recording's source and instructions. `None` leaves them out.
    pub code: Option<Code>,
    /// Formats the fields of the listed events.
    pub put_value: PutValue,
}

impl Page<'_> {
    /// Makes the whole document, and summarises as much as it must to stay under 25 MB.
    pub fn to_html(&self) -> String {
        // How well a recording compresses shows only by trying.
        let mut data = String::new();
        for divisor in [1, 2, 4, 16, 64] {
            data = document::pack(&assemble(self, Budget::FULL.divided(divisor)));
            if data.len() <= MOST_DATA {
                break;
            }
        }
        document::html(&data)
    }
}

/// How often each function called each hooked one, in the whole selection.
fn counts<'a>(survey: &Survey<'a>, paths: &mut Paths<'a>) -> Table {
    let functions = FunctionTable::new(survey.recording, &survey.summary, survey.selection);
    let mut id = |index: usize| {
        let row = &functions.rows[index];
        let module = row.module.map(|id| survey.recording.definitions.module(id).name());
        u64::from(paths.function(row.name.clone(), module.unwrap_or_default()))
    };
    let edges = functions.edges().into_iter();
    let rows: Vec<_> = edges
        .filter_map(|it| Some([it.calls?, it.caller.map_or(ROOT.into(), &mut id), id(it.callee)]))
        .collect();
    let mut table = Table::new(rows.len());
    for (index, name) in ["count", "mark", "key"].into_iter().enumerate() {
        table.add(name, rows.iter().map(|row| row[index]));
    }
    table
}

fn locks(survey: &Survey) -> Value {
    let rows = survey.locks.iter().map(|row| {
        let acquired = (row.is_counted && survey.selection.counts_locks()).then_some(row.totals.acquired);
        json!({"name": row.name, "kind": row.kind.name(), "idle": row.kind.is_idle(), "acquired": acquired})
    });
    rows.collect()
}

/// The levels of the processes with the most memory, by their pids.
fn memory(survey: &Survey) -> BTreeMap<u32, Vec<[u64; 4]>> {
    let mut all: Vec<_> = survey.summary.heap.levels.iter().collect();
    all.sort_by_cached_key(|(_, levels)| {
        Reverse(levels.iter().map(|it| it.heap.max(it.resident())).max())
    });
    let numbers = |it: &Level| [it.time, it.heap, it.mapped, it.resident()];
    all.into_iter()
        .take(MOST_MEMORY_ROWS)
        .map(|(&pid, levels)| (pid, levels.iter().map(numbers).collect()))
        .collect()
}

fn event_types(survey: &Survey, functions: &[u32], strides: &[u64]) -> Value {
    let types = survey.recording.definitions.event_types.iter().zip(functions).zip(strides);
    let types = types.map(|((event, function), stride)| {
        json!({
            "function": function,
            "kind": event.kind,
            "level": if event.is_call() || event.kind == EventKind::Syscall { "" } else { event.level.name() },
            "severity": event.level,
            "isSevere": is_severe(event),
            "lasts": lasts(event),
            "stride": stride,
        })
    });
    types.collect()
}

/// The page's line of JSON.
#[derive(Serialize)]
struct Description<'a> {
    #[serde(flatten)]
    roles: Roles<'a>,
    #[serde(flatten)]
    rest: Value,
}

fn assemble(page: &Page, budget: Budget) -> Vec<u8> {
    let survey = page.survey;
    let duration = survey.recording.duration();
    let mut paths = Paths::new(page.baseline.is_some());
    let mut stacks = Stacks::default();
    let lanes = Lanes::of(survey, budget.lanes);
    let mut listing = Listing::new(survey, budget, page.put_value);
    let info = &survey.recording.info;
    let series = AllSeries::new(info, |kind| match kind {
        Some(ChargeKind::Sample) => Series::new(budget.samples, duration),
        _ => Series::new(budget.records, duration),
    });
    let details = Details { listing: &mut listing, code: page.code.as_ref() };
    let Collector { series, ids, pathless, stack_rows, .. } =
        Collector::run(survey, &lanes, &mut paths, &mut stacks, budget, Some(details), series);
    let mut tables: Vec<_> = series.into_tables(info).collect();
    tables.extend(call_paths::tables(survey.call_paths.as_ref(), &lanes, &stack_rows, budget));
    tables.push(("counts".into(), counts(survey, &mut paths)));
    let baseline_ids = page.baseline.map(|baseline| {
        let one_lane = Lanes::default();
        let info = &baseline.recording.info;
        let sums = AllSeries::new(info, |_| Series::of_sums());
        let Collector { series, ids, .. } =
            Collector::run(baseline, &one_lane, &mut paths, &mut stacks, budget, None, sums);
        tables.extend(series.into_tables(info).map(|(name, it)| (format!("baseline.{name}"), it)));
        tables.push(("baseline.counts".into(), counts(baseline, &mut paths)));
        ids
    });
    let mut roles = Roles::new(page.shaping, &mut paths);
    roles.add(survey.recording, &ids);
    if let Some((baseline, ids)) = page.baseline.zip(baseline_ids) {
        roles.add(baseline.recording, &ids);
    }
    let code = page.code.as_ref().map(|code| code.describe(&ids, &mut stacks));
    let (listed, fields) = listing.finish();
    let mut tree = Table::new(paths.tree.nodes.len());
    tree.add_differences("parent", paths.tree.nodes.iter().map(|&(parent, _)| parent.into()));
    tree.add("key", paths.tree.nodes.iter().map(|&(_, function)| function.into()));
    tables.extend([("listed".into(), listed), ("tree".into(), tree)]);
    tables.extend(stacks.tables().map(|(name, table)| (name.into(), table)));

    let mut cut_texts = 0;
    let mut fit = |text: &str, most: usize| {
        let kept = names::cut(text, most);
        cut_texts += usize::from(kept != text);
        kept.into_owned()
    };
    let whole_names: Vec<_> = paths.functions.iter().map(|it| &*it.name).collect();
    let forms = Forms::of(&whole_names);
    let names: Vec<_> = whole_names.iter().map(|name| fit(name, budget.name)).collect();
    let fields: Vec<_> = fields.map(|text| fit(&text, budget.text)).collect();
    let holders = survey.holders.iter().map(|(&tid, name)| (tid, name.as_str()));
    let has_rows = |name: &str| tables.iter().any(|it| it.0 == name && !it.1.is_empty());
    let since = survey.selection.since.unwrap_or(0);
    let until = survey.selection.until.unwrap_or(duration);
    let rest = json!({
        "heading": page.heading,
        "extent": [since.min(duration), until.min(duration)],
        "metrics": metrics::describe(survey, page.baseline, has_rows),
        "metric": metrics::initial(survey),
        "lanes": lanes.all,
        "threadNames": holders.chain(lanes.names()).collect::<BTreeMap<_, _>>(),
        "names": names,
        "forms": forms.plain,
        "distinctForms": forms.distinct,
        "modules": paths.functions.iter().map(|it| &it.module).collect::<Vec<_>>(),
        "files": stacks.paths(survey.recording),
        "code": code,
        "types": event_types(survey, &ids.of_types, &listing.strides),
        "locks": locks(survey),
        "fields": fields,
        "memory": memory(survey),
        "summarised": {
            "sharingThreads": lanes.sharing, "shortenedShare": paths.shortened_share,
            "linelessShare": stacks.lineless_share,
            "pathless": pathless, "cutTexts": cut_texts,
        },
        "tables": tables,
    });
    let mut bytes = serde_json::to_vec(&Description { roles, rest }).expect("its keys are text");
    bytes.push(b'\n');
    tables.iter().for_each(|(_, table)| bytes.extend(&table.bytes));
    bytes
}
