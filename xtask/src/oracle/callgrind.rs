//! Compares our count of every function of a real program with callgrind's.

use super::TestDir;
use super::tally::Tally;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use tracewright_demangle::{Piece, Variant, demangle, piece, variant};
use tracewright_pattern::without_remarks;
use tracewright_testkit::workspace_root;

/// A wildcard leaves these out.
const START_UP: [&str; 7] = [
    "_start",
    "_init",
    "_fini",
    "frame_dummy",
    "register_tm_clones",
    "deregister_tm_clones",
    "__do_global_dtors_aux",
];

/// Whether a call is only one piece of a function going on to the next.
fn is_inside_one_call(caller: &str, callee: &str) -> bool {
    let goes_inwards = match (variant(caller), variant(callee)) {
        _ if piece(callee) == Some(Piece::Rest) => piece(caller) != Some(Piece::Rest),
        (Some(Variant::Thunk), None) => true,
        (outer, inner) => outer.is_some() && outer < inner,
    };
    goes_inwards && demangle(caller) == demangle(callee)
}

/// The symbols at each function's start.
fn symbols(dir: &TestDir) -> Result<BTreeMap<u64, Vec<String>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for line in dir.sh("nm --defined-only corpus")?.lines() {
        if let [address, "t" | "T" | "W", symbol] = line.split(' ').collect::<Vec<_>>()[..] {
            all.entry(u64::from_str_radix(address, 16)?).or_default().push(symbol.to_owned());
        }
    }
    Ok(all)
}

/// Callgrind takes a jump to a function's start for a call, as we do.
fn counts(dir: &TestDir, symbols: &BTreeMap<u64, Vec<String>>) -> Result<BTreeMap<String, u64>> {
    let options =
        "--demangle=no --dump-instr=yes --compress-pos=no --compress-strings=no --separate-recs=1";
    dir.sh(&format!(
        "valgrind -q --tool=callgrind {options} --callgrind-out-file=calls ./corpus >/dev/null"
    ))?;
    let mut counts = BTreeMap::new();
    let mut caller = "";
    let text = std::fs::read_to_string(dir.folder.join("calls"))?;
    for line in text.lines() {
        caller = line.strip_prefix("fn=").unwrap_or(caller);
        let Some((count, rest)) = line.strip_prefix("calls=").and_then(|it| it.split_once(" 0x"))
        else {
            continue;
        };
        let address = u64::from_str_radix(rest.split(' ').next().unwrap_or(rest), 16)?;
        let Some(callee) = symbols.get(&address).and_then(|names| names.first()) else { continue };
        if piece(callee) != Some(Piece::Cold) && !is_inside_one_call(caller, callee) {
            *counts.entry(demangle(callee).into_owned()).or_default() += count.parse::<u64>()?;
        }
    }
    Ok(counts)
}

pub fn check(dir: &TestDir, build: &str) -> Result<Tally> {
    dir.sh(&format!("ORACLE='{}'; {build}", workspace_root().join("xtask/oracle").display()))?;
    let symbols = symbols(dir)?;
    let expected = counts(dir, &symbols)?;
    dir.sh("\"$1\" record -q --count 'corpus:*' ./corpus >/dev/null 2>&1")?;
    let report = dir.report("flat")?;
    let name_in =
        |row: &Value| without_remarks(row["function"].as_str().unwrap_or_default()).to_owned();
    let mut ours = BTreeMap::<_, u64>::new();
    for row in report["rows"].as_array().context("the report has no rows")? {
        row["calls"]
            .as_u64()
            .into_iter()
            .for_each(|calls| *ours.entry(name_in(row)).or_default() += calls);
    }
    let skipped = report["health"]["functions"]["skipped"].as_array().into_iter().flatten();
    let mut unknown: BTreeSet<_> = skipped.map(name_in).collect();
    // We say of these that they share their code, and so their count.
    for names in symbols.values() {
        let names: BTreeSet<_> = names.iter().map(|symbol| demangle(symbol).into_owned()).collect();
        unknown.extend(Some(names).filter(|names| names.len() > 1).into_iter().flatten());
    }

    let mut tally = Tally::default();
    let names: BTreeSet<_> = expected.keys().chain(ours.keys()).collect();
    for name in names.into_iter().filter(|name| !START_UP.contains(&name.as_str())) {
        let found = (!unknown.contains(name)).then(|| ours.get(name).unwrap_or(&0));
        tally.compare(
            &format!("the calls of {name}"),
            &json!(found),
            &json!(expected.get(name).unwrap_or(&0)),
            Value::eq,
        );
    }
    Ok(tally)
}
