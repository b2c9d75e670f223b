//! All that a page knows, as `web/data.mjs` reads it: a line of JSON, and then the tables' numbers.

use crate::collect::{Collector, NAMES};
use crate::lanes::Lanes;
use crate::listing::Listing;
use crate::paths::{Paths, ROOT};
use crate::series::Series;
use crate::tables::Table;
use crate::{Budget, Page, Survey};
use serde_json::{Value, json};
use tracewright_analysis::{FunctionTable, Measure};
use tracewright_schema::EventKind;

/// How often each function called each hooked one, in the whole selection.
fn counts<'a>(survey: &Survey<'a>, paths: &mut Paths<'a>) -> Table {
    let functions = FunctionTable::new(survey.recording, &survey.health, survey.selection);
    let mut id = |place: usize| {
        let row = &functions.rows[place];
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

fn measure(survey: &Survey) -> &'static str {
    match survey.health.measure {
        Measure::Cpu if survey.recording.info.sample_period.is_some() => "cpu",
        Measure::Cpu => "slices",
        Measure::Sleep => "sleep",
        Measure::Wall => "wall",
        Measure::Wait => "wait",
        Measure::Blame => "blame",
    }
}

fn named_tables(
    prefix: &str,
    series: [Series; NAMES.len()],
) -> impl Iterator<Item = (String, Table)> {
    NAMES
        .into_iter()
        .zip(series)
        .map(move |(name, it)| (format!("{prefix}{name}"), it.into_table()))
}

pub fn assemble(page: &Page, budget: Budget) -> Vec<u8> {
    let (survey, duration) = (page.survey, page.survey.recording.duration());
    let (mut paths, lanes) = (Paths::new(page.baseline.is_some()), Lanes::of(survey, budget.lanes));
    let mut listing = Listing::new(survey, budget, page.put_value);
    let most = |name| if name == "samples" { budget.samples } else { budget.records };
    let series = NAMES.map(|name| Series::new(most(name), duration));
    let Collector { series, functions, pathless, .. } =
        Collector::run(survey, &lanes, (&mut paths, budget.paths), Some(&mut listing), series);
    let mut tables: Vec<_> = named_tables("", series).collect();
    tables.push(("counts".into(), counts(survey, &mut paths)));
    if let Some(baseline) = page.baseline {
        let (one_lane, sums) = (Lanes::default(), NAMES.map(|_| Series::of_sums()));
        let Collector { series, .. } =
            Collector::run(baseline, &one_lane, (&mut paths, budget.paths), None, sums);
        tables.extend(named_tables("baseline.", series));
        tables.push(("baseline.counts".into(), counts(baseline, &mut paths)));
    }
    let ((listed, fields), mut tree) = (listing.finish(), Table::new(paths.tree.nodes.len()));
    tree.add_rising("node", paths.tree.nodes.iter().map(|&(parent, _)| parent.into()));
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
    let (since, until) =
        (survey.selection.since.unwrap_or(0), survey.selection.until.unwrap_or(duration));
    let description = json!({
        "heading": page.heading,
        "extent": [since.min(duration), until.min(duration)],
        "measure": measure(survey),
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
