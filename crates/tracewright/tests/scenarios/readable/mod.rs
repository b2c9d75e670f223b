//! Tables that can be read at a glance, at the usual widths of a terminal.

mod comparing;
mod long_tier;
mod made_up;

use crate::lab::{Lab, number};
use crate::tracepoints::expect::build;
use made_up::{Call, MILLISECOND, MadeUp, call};
use serde_json::{Value, json};
use tracewright_testkit::workspace_root;

const STACK_VIEWS: [&str; 7] = ["flat", "tree", "callers", "graph", "lines", "annotate", "modules"];

/// The lines of a report below its heading, none of which may be wider than `width`.
#[track_caller]
fn table(lab: &Lab, width: usize, arguments: &str) -> Vec<String> {
    let text = lab.sh(&format!("COLUMNS={width} tracewright report {arguments}")).stdout;
    assert!(text.lines().all(|line| line.chars().count() <= width), "{arguments}:\n{text}");
    text.lines().skip_while(|line| !line.is_empty()).skip(1).map(Into::into).collect()
}

#[track_caller]
fn line_with<'a>(lines: &'a [String], words: &str) -> &'a str {
    let line = lines.iter().find(|line| line.contains(words));
    line.unwrap_or_else(|| panic!("no line has `{words}`: {lines:#?}"))
}

fn values(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

fn instance(element: &str) -> String {
    let pair = format!("std::pair<std::__cxx11::basic_string<char> const, shop::{element}>");
    format!("std::_Rb_tree<{pair}, std::allocator<{pair} > >::_M_insert_unique({pair} const&)")
}

/// Two instances of a template, and a function that two modules have.
fn with_long_names() -> Lab {
    let lab = Lab::new();
    let mut recording = MadeUp::new(&lab, "trace.twr");
    recording.sample(40, &[call("main"), call(&instance("Order"))]);
    recording.sample(30, &[call("main"), call(&instance("Refund"))]);
    recording.sample(20, &[call("main"), call("copy")]);
    recording.sample(10, &[call("main"), Call { module: "/lib/libz.so.1", ..call("copy") }]);
    recording.finish();
    lab
}

#[test]
fn rows_keep_their_own_names_and_what_tells_them_apart() {
    let lab = with_long_names();
    for width in [60, 80, 120] {
        for view in ["flat", "tree", "callers", "graph"] {
            let lines = table(&lab, width, &format!("--view {view}"));
            assert!(line_with(&lines, "Order").contains("_M_insert_unique"), "{lines:#?}");
            assert!(line_with(&lines, "Refund").contains("_M_insert_unique"), "{lines:#?}");
            assert!(line_with(&lines, "libz.so.1").contains("copy"), "{lines:#?}");
        }
    }
    for view in STACK_VIEWS {
        table(&lab, 30, &format!("--view {view}"));
    }
    for flags in ["--full-names", "--json"] {
        let text = lab.sh(&format!("COLUMNS=80 tracewright report {flags}")).stdout;
        assert!(text.contains(&instance("Order")), "{text}");
    }
}

#[test]
fn a_table_is_sorted_before_it_is_limited() {
    let lab = with_long_names();
    let first = |flags| lab.report(&format!("--limit 1 {flags}")).rows[0].clone();
    assert_eq!(first("--sort total")["function"], "main");
    assert_eq!(first("--sort total_ns --reverse")["total_ns"], 10 * MILLISECOND);
    assert_eq!(first("--sort module")["module"], "libz.so.1");
    assert!(table(&lab, 80, "--view flat --sort function --limit 1")[1].contains("copy"));
    assert!(table(&lab, 80, "--view flat --sort samples")[0].contains("samples"));

    let tree = first("--view tree --sort self --reverse");
    let expected = [10, 20, 30, 40].map(|it| it * MILLISECOND);
    assert_eq!(values(tree["children"].as_array().unwrap(), "self"), Value::from_iter(expected));
    assert!(table(&lab, 80, "--view tree --sort function")[2].contains("copy"));

    lab.fails("tracewright report --sort tolal", 2, &["no column `tolal`", "self, total, calls"]);
    lab.fails("tracewright report --view health --sort self", 2, &["no table"]);
}

#[test]
fn text_folds_runs_and_recursion_while_json_keeps_them() {
    let lab = Lab::new();
    let runtime: Vec<_> = (0..200).map(|depth| format!("std::rt::layer{depth}")).collect();
    let mut recording = MadeUp::new(&lab, "trace.twr");
    for depth in 1..=30 {
        let mut calls: Vec<_> = runtime.iter().map(|name| call(name)).collect();
        calls.extend([call("sort")].repeat(depth));
        recording.sample(1, &calls);
        calls.push(call("merge"));
        recording.sample(2, &calls);
    }
    recording.finish();

    let lines = table(&lab, 80, "--view tree");
    let names = ["std::rt::layer0", "⋮ 199 frames", "↻ sort", "merge"];
    assert!(lines[1..5].iter().zip(names).all(|(line, name)| line.contains(name)), "{lines:#?}");
    assert!(lines[3].starts_with("30.0 ms") && lines[4].starts_with("60.0 ms"), "{lines:#?}");
    assert_eq!(table(&lab, 80, "--view tree --limit 0").len(), 1 + 200 + 60);
    // It is nested too deeply for our JSON parser.
    let json = lab.sh("tracewright report --view tree --json").stdout;
    assert_eq!(json.matches("\"children\"").count(), 200 + 60);
}

#[test]
fn annotate_shows_whole_hot_lines_with_their_context() {
    let lab = Lab::new();
    let long = format!("total += {}last;", "term + ".repeat(14));
    let line = |number| if number == 250 { long.clone() } else { format!("statement_{number};") };
    lab.write("shop.c", (1..=300).map(|number| line(number) + "\n").collect::<String>());
    let mut recording = MadeUp::new(&lab, "trace.twr");
    for (milliseconds, line) in [(300, 10), (1, 100), (700, 250)] {
        recording.sample(milliseconds, &[Call { lines: Some([5, line]), ..call("add") }]);
    }
    recording.finish();

    let lines = table(&lab, 80, "--view annotate");
    let text = lines.concat();
    assert_eq!(lines[0], "add (shop.c)");
    assert!([8, 12, 248, 252].iter().all(|it| text.contains(&line(*it))), "{lines:#?}");
    assert!(!text.contains(&line(100)) && text.matches("term").count() == 14, "{lines:#?}");
    assert!(text.contains("last;") && !text.contains('…'), "{lines:#?}");
    assert!(table(&lab, 80, "--view annotate --limit 0").concat().contains(&line(100)));
    assert_eq!(lab.report("--view annotate").rows.len(), 249);
}

#[test]
fn processes_form_a_tree_that_says_which_file_each_compiled() {
    let lab = Lab::new();
    let mut recording = MadeUp::new(&lab, "trace.twr");
    recording.spawn(1, 2, "make");
    let options = "-quiet -imultiarch x86_64-linux-gnu -D_GNU_SOURCE -fasynchronous-unwind-tables";
    for (pid, file) in [(10, "lexer"), (20, "parser")] {
        recording.spawn(2, pid, &format!("cc -c {file}.c"));
        let command = format!("/usr/lib/gcc/cc1 {options} /home/me/src/{file}.c {options}");
        recording.spawn(pid, pid + 1, &command);
        recording.sample_of(pid, 1, &[call("main")]);
        recording.sample_of(pid + 1, pid.into(), &[call("main")]);
    }
    recording.finish();

    let lines = table(&lab, 80, "--view processes");
    assert!(line_with(&lines, "make").contains("32.0 ms"), "{lines:#?}");
    assert!(line_with(&lines, "├ cc -c parser.c").contains("21.0 ms"), "{lines:#?}");
    assert!(line_with(&lines, "│ └ cc1 ").contains(" parser.c "), "{lines:#?}");
    assert!(line_with(&lines, "   └ cc1 ").contains(" lexer.c "), "{lines:#?}");
    let rows = lab.report("--view processes --sort total --limit 4").rows;
    let expected = [32, 21, 20, 11].map(|it| it * MILLISECOND);
    assert_eq!(values(&rows, "total_cpu_ns"), Value::from_iter(expected));
}

/// The tutorial's program, whose threads queue for `stock_lock`, as `shop`.
fn with_shop() -> Lab {
    let lab = Lab::new();
    let source = workspace_root().join("docs/shop.c");
    lab.sh(&format!("gcc -O2 -fno-inline -g -pthread '{}' -o shop", source.display()));
    lab
}

#[test]
fn the_slowest_calls_keep_their_cause_and_their_arguments() {
    let lab = with_shop();
    lab.sh("tracewright record --calls serve_order --args --cpu --off-cpu --locks ./shop");
    let all = lab.report("--view slowest").rows;
    let first = &lab.report("--view slowest --sort lock_ns --limit 1").rows[0];
    assert_eq!(all.iter().map(|row| number(&row["lock_ns"])).max(), first["lock_ns"].as_u64());

    let lines = table(&lab, 80, "--view slowest --limit 0");
    let rows: Vec<_> = lines.iter().filter(|line| line.contains("  serve_order")).collect();
    assert_eq!(rows.len(), all.len());
    for (line, row) in rows.iter().zip(&all) {
        assert!(line.contains(&format!("  {}", row["cause"].as_str().unwrap())), "{line}: {row}");
        let fields = &row["fields"];
        line_with(&lines, &format!("shelf={} order={}", fields["shelf"], fields["order"]));
    }
    line_with(&lines, "stock_lock");
    line_with(&lines, "in restock (shop.c:");
}

#[test]
fn the_slowest_spans_have_their_fields() {
    let lab = build("$CC $PROGRAMS/events/shop.c -o shop");
    lab.sh("tracewright record -e shop:checkout ./shop");
    let rows = lab.report("--view slowest --sort start").rows;
    let carts = (1..=100).map(|cart| json!({ "cart": cart }));
    assert_eq!(values(&rows, "fields"), Value::from_iter(carts));
    let last = table(&lab, 80, "--view slowest --sort start --reverse --limit 1");
    assert!(last[1].contains("shop:checkout") && last[1].ends_with("cart=100"), "{last:#?}");
}
