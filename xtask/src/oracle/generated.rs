//! Compares the recording of a generated program with what the generator knows.

use super::model::{CALLS, FUNCTIONS_PER_CALLER, Language, Program, Slot};
use super::tally::Tally;
use super::{TestDir, gdb};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tracewright_pattern::plain_name;

/// Returns the number in a name such as `corpus::f_3(int)` or `caller_3`.
fn number_in(name: &Value) -> Option<usize> {
    plain_name(name.as_str()?).rsplit_once('_')?.1.parse().ok()
}

fn is_same(found: &Value, expected: &Value) -> bool {
    found == expected || (expected.is_f64() && found.as_f64() == expected.as_f64())
}

pub fn check(dir: &TestDir, language: Language, seed: u64, build: &str) -> Result<Tally> {
    let program = Program::generate(language, seed);
    std::fs::write(dir.folder.join(language.file_name()), language.write(&program))?;
    dir.sh(build)?;
    dir.sh("\"$1\" record -q --calls 'corpus:f_*' --args ./corpus 2>/dev/null")?;
    let mut tally = Tally::default();
    compare_pairs(&program, &dir.report("pairs")?["rows"], &mut tally);

    let mut calls = vec![[Vec::new(), Vec::new()]; program.functions.len()];
    for line in dir.sh("\"$1\" print --json 2>/dev/null")?.lines() {
        let record: Value = serde_json::from_str(line)?;
        let side = ["enter", "leave"].iter().position(|kind| record["kind"] == *kind);
        if let Some((side, number)) = side.zip(number_in(&record["name"])) {
            calls[number][side].push(record);
        }
    }
    let answers = gdb::ask(dir, &program, language)?;
    ensure!(answers.len() > program.functions.len(), "gdb showed only {} values", answers.len());
    for (number, (function, [entries, returns])) in program.functions.iter().zip(&calls).enumerate()
    {
        let what = format!("f_{number} of seed {seed}");
        tally.compare(
            &format!("the calls of {what}"),
            &json!([entries.len(), returns.len()]),
            &json!([CALLS, CALLS]),
            Value::eq,
        );
        let mut compare = |name: &str, slot: &Slot, found: Vec<&Value>| {
            let Some(first) = program.value(slot, 0) else { return };
            let answer =
                answers.get(&(number, name.into())).and_then(|it| it.parse::<Value>().ok());
            let gdb_knows = answer.is_some_and(|it| is_same(&it, &first));
            tally.count_coverage(gdb_knows, found.first().is_some_and(|it| !it.is_null()));
            for (call, found) in found.into_iter().enumerate() {
                let expected = program.value(slot, call).unwrap_or_default();
                tally.compare(&format!("{name} of {what}"), found, &expected, is_same);
            }
        };
        for (position, slot) in function.parameters.iter().enumerate() {
            compare(
                &format!("p{position}"),
                slot,
                entries.iter().map(|it| &it["args"][position]).collect(),
            );
        }
        if let Some(slot) = &function.result {
            compare("return", slot, returns.iter().map(|it| &it["return"]).collect());
        }
    }
    Ok(tally)
}

fn compare_pairs(program: &Program, rows: &Value, tally: &mut Tally) {
    for number in 0..program.functions.len() {
        let own = rows
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| number_in(&it["callee"]) == Some(number));
        let own: Vec<_> = own.collect();
        let found: Value =
            own.iter().map(|it| json!([number_in(&it["caller"]), it["calls"]])).collect();
        let expected = json!([[number / FUNCTIONS_PER_CALLER, CALLS]]);
        let is_uncertain = found != expected && own.iter().any(|it| it["indirect"] == true);
        let found = if is_uncertain { Value::Null } else { found };
        tally.compare(&format!("the callers of f_{number}"), &found, &expected, Value::eq);
    }
}
