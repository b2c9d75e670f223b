//! The commands of `docs/tutorial.md`, run as they are written there, lead to the cause that it names.

use crate::lab::{Lab, as_user, number};
use std::fs;
use tracewright_testkit::workspace_root;

/// One of the tutorial's commands, and what it printed on both of its streams.
struct Step {
    command: String,
    output: String,
}

/// Runs each line that starts with a prompt, without privileges, as the page says that a reader can.
fn follow_the_tutorial(lab: &Lab) -> Vec<Step> {
    let docs = workspace_root().join("docs");
    lab.write("docs/shop.c", fs::read(docs.join("shop.c")).unwrap());
    lab.sh("chmod -R a+rX docs");
    let page = fs::read_to_string(docs.join("tutorial.md")).unwrap();
    let commands = page.lines().filter_map(|line| line.strip_prefix("$ "));
    let run = |command: &str| {
        // On standard input, the command needs no further quoting.
        let script = format!("{} bash -e 2>&1 <<'END'\n{command}\nEND", as_user());
        Step { command: command.to_owned(), output: lab.sh(&script).stdout }
    };
    commands.map(run).collect()
}

/// The output of the first command that contains `words`.
#[track_caller]
fn output_of<'a>(steps: &'a [Step], words: &str) -> &'a str {
    let step = steps.iter().find(|step| step.command.contains(words));
    &step.unwrap_or_else(|| panic!("the tutorial has no command with `{words}`")).output
}

/// The first line of `output` that contains `words`.
#[track_caller]
fn line_with<'a>(output: &'a str, words: &str) -> &'a str {
    let line = output.lines().find(|line| line.contains(words));
    line.unwrap_or_else(|| panic!("no line has `{words}`:\n{output}"))
}

/// The first row of the table that has a column with this `heading`.
#[track_caller]
fn first_row<'a>(output: &'a str, heading: &str) -> &'a str {
    let row = output.lines().skip_while(|line| !line.contains(heading)).nth(1);
    row.unwrap_or_else(|| panic!("no table has `{heading}` and a row:\n{output}"))
}

#[test]
fn the_tutorials_commands_find_the_cause_and_confirm_the_fix() {
    let lab = Lab::new();
    let steps = follow_the_tutorial(&lab);

    let path = output_of(&steps, "--view critical");
    assert!(
        path.lines().any(|line| line.contains("sleeping") && line.contains("ask_supplier")),
        "{path}"
    );

    // The CPU profile points at the wrong function, and says that it does not explain the run.
    let profile = output_of(&steps, "record -- ./shop");
    assert!(first_row(profile, "  function").contains("compute_price"), "{profile}");
    assert!(profile.contains("most of the wall time was not CPU time"), "{profile}");

    // A busy machine can change the order of these rows, but not their counts. Each of the 200 orders
    // takes an item, and the 20 that find an empty shelf try again.
    let calls = output_of(&steps, "--calls");
    assert!(line_with(calls, "take_item").contains(" 220 "), "{calls}");
    assert!(line_with(calls, "ask_supplier").contains(" 20 "), "{calls}");

    let locks = output_of(&steps, "--locks -o slow.twr");
    assert!(first_row(locks, "contended").contains("stock_lock"), "{locks}");
    assert!(line_with(locks, "held by").contains("restock (shop.c:"), "{locks}");
    assert!(locks.lines().any(|line| line.contains("waiter") && line.contains("take_item")));

    let comparison = output_of(&steps, "--baseline");
    let largest_change = first_row(comparison, "self change").trim_start();
    assert!(largest_change.starts_with('-') && largest_change.contains("restock"), "{comparison}");

    let waiting = |file: &str| -> u64 {
        let rows = lab.report(&format!("{file} --view locks")).rows;
        rows.iter().map(|row| number(&row["wait_ns"])).sum()
    };
    assert!(waiting("fixed.twr") < waiting("slow.twr") / 2, "{comparison}");

    let page = fs::read_to_string(lab.path("slow.html")).unwrap();
    assert!(page.contains("<script"), "slow.html is not the page");
}
