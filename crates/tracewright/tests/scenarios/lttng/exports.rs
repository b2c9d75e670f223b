//! The agent has each symbol that a program can ask LTTng's libraries for.

use crate::lab::Lab;
use std::collections::BTreeSet;

const TOOLS: &str = r#"
    libraries() { for name in "$@"; do gcc -print-file-name=liblttng-ust$name.so; done; }
    symbols() { nm -D --format=just-symbols "$@"; }
"#;

#[test]
fn the_agent_exports_what_the_headers_name_and_the_helper_libraries_import() {
    let lab = Lab::new();
    let words = |script: &str| -> BTreeSet<String> {
        lab.sh(&format!("{TOOLS}{script}")).stdout.split_whitespace().map(String::from).collect()
    };
    let theirs = words("symbols --defined-only $(libraries '' -common -tracepoint)");
    let imported =
        words("symbols -u $(libraries -fork -fd -dl -cyg-profile{,-fast} -{libc,pthread}-wrapper)");
    let named = words(
        r"header=$(gcc -M -include lttng/tracef.h -xc /dev/null | grep -o '/[^ ]*/lttng/tracef\.h')
          grep -rohE '\blttng_ust_\w+' $(dirname $header)",
    );
    let ours = words(
        "preloaded=$(tracewright record -e '*' printenv LD_PRELOAD)
         symbols --defined-only ${preloaded//:/ }",
    );
    // The headers paste these names together, and the manual says to look up `lttng_ust_loaded`.
    let is_reached_otherwise = |name: &str| {
        name.contains("tracelog") || name.contains("tracef") || name == "lttng_ust_loaded"
    };
    let reachable: BTreeSet<_> = theirs
        .into_iter()
        .filter(|it| imported.contains(it) || named.contains(it) || is_reached_otherwise(it))
        .collect();
    assert!(reachable.len() > 90, "{reachable:?}");
    let missing: Vec<_> = reachable.difference(&ours).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}
