//! All that a page knows, as `web/data.mjs` reads it: a line of JSON, and then the tables' numbers.

use crate::budget::Budget;
use crate::collect::{AllSeries, Collector};
use crate::lanes::Lanes;
use crate::listing::{Listing, PutValue};
use crate::paths::{Paths, ROOT};
use crate::series::Series;
use crate::survey::Survey;
use crate::tables::Table;
use crate::{document, metrics};
use serde::Serialize;
use serde_json::{Value, json};
use tracewright_analysis::{ChargeKind, FunctionTable};
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::EventKind;

/// The most bytes of data, which leaves room for the scripts in a page of 25 MB.
const MOST_DATA: usize = 24_000_000;

/// The text at the top of the page.
#[derive(Serialize)]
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
}

/// All that a page is made from.
pub struct Page<'a> {
    /// The text at its top.
    pub heading: Heading,
    /// The recording that it shows.
    pub survey: &'a Survey<'a>,
    /// The recording that it compares with. `None` if there is none.
    pub baseline: Option<&'a Survey<'a>>,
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

fn assemble(page: &Page, budget: Budget) -> Vec<u8> {
    let survey = page.survey;
    let duration = survey.recording.duration();
    let mut paths = Paths::new(page.baseline.is_some());
    let lanes = Lanes::of(survey, budget.lanes);
    let mut listing = Listing::new(survey, budget, page.put_value);
    let series = AllSeries::new(|kind| match kind {
        Some(ChargeKind::Sample) => Series::new(budget.samples, duration),
        _ => Series::new(budget.records, duration),
    });
    let Collector { series, functions, pathless, .. } =
        Collector::run(survey, &lanes, &mut paths, budget.paths, Some(&mut listing), series);
    let mut tables: Vec<_> = series.into_tables().map(|(name, it)| (name.to_owned(), it)).collect();
    tables.push(("counts".into(), counts(survey, &mut paths)));
    if let Some(baseline) = page.baseline {
        let one_lane = Lanes::default();
        let sums = AllSeries::new(|_| Series::of_sums());
        let Collector { series, .. } =
            Collector::run(baseline, &one_lane, &mut paths, budget.paths, None, sums);
        tables.extend(series.into_tables().map(|(name, it)| (format!("baseline.{name}"), it)));
        tables.push(("baseline.counts".into(), counts(baseline, &mut paths)));
    }
    let (listed, fields) = listing.finish();
    let mut tree = Table::new(paths.tree.nodes.len());
    tree.add_differences("node", paths.tree.nodes.iter().map(|&(parent, _)| parent.into()));
    tree.add("key", paths.tree.nodes.iter().map(|&(_, function)| function.into()));
    tables.extend([("listed".into(), listed), ("tree".into(), tree)]);

    let mut cut_texts = 0;
    let mut fit = |text: &str| match text.char_indices().nth(budget.text) {
        Some((end, _)) => {
            cut_texts += 1;
            format!("{}…", &text[..end])
        }
        None => text.into(),
    };
    let names: Vec<_> = paths.functions.iter().map(|(name, _)| fit(name)).collect();
    let fields: Vec<_> = fields.map(|text| fit(&text)).collect();
    let types =
        survey.recording.definitions.event_types.iter().zip(functions).zip(&listing.strides);
    let types = types.map(|((event, function), stride)| {
        let lasts = matches!(event.kind, EventKind::Span | EventKind::Call);
        json!({"function": function, "kind": event.kind, "lasts": lasts, "stride": stride})
    });
    let since = survey.selection.since.unwrap_or(0);
    let until = survey.selection.until.unwrap_or(duration);
    let description = json!({
        "heading": page.heading,
        "extent": [since.min(duration), until.min(duration)],
        "metrics": metrics::describe(survey, page.baseline),
        "metric": metrics::initial(survey),
        "holdersTable": if survey.selection.selects_stacks() { "holders" } else { ChargeKind::Blame.name() },
        "lanes": lanes.all,
        "names": names,
        "modules": paths.functions.iter().map(|(_, module)| module).collect::<Vec<_>>(),
        "types": types.collect::<Value>(),
        "locks": locks(survey),
        "fields": fields,
        "summarised": {
            "sharingThreads": lanes.sharing, "shortenedShare": paths.shortened_share,
            "pathless": pathless, "cutTexts": cut_texts, "longestText": budget.text,
        },
        "tables": tables,
    });
    let mut bytes = format!("{description}\n").into_bytes();
    tables.iter().for_each(|(_, table)| bytes.extend(&table.bytes));
    bytes
}
