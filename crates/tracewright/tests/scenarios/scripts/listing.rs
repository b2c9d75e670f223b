//! `list` gives the address at which a probe sees every call, for any architecture's file.

use super::lab;
use crate::lab::{Lab, strings};
use serde_json::Value;
use std::collections::BTreeSet;

fn listed(lab: &Lab, file: &str, point: &str) -> Vec<Value> {
    let lines = lab.sh(&format!("tracewright list {file} '{point}' --json")).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

fn addresses(lab: &Lab, file: &str, glob: &str) -> BTreeSet<u64> {
    let places = listed(lab, file, &format!("function(\"{glob}\")"));
    places.iter().map(|place| hex(place["address"].as_str().unwrap())).collect()
}

/// By readelf: each function's value, and how far from it the local entry is.
fn symbols(lab: &Lab, file: &str, filter: &str) -> Vec<(u64, u64)> {
    let lines = lab
        .sh(&format!(
            "readelf -Ws {file} | grep -E ' I?FUNC ' | grep -v ' UND ' | grep -E '{filter}'"
        ))
        .stdout;
    let symbol = |line: &str| {
        let local =
            line.split_once("<localentry>: ").map(|(_, rest)| rest.split(']').next().unwrap());
        // 1 stands for a single entry that does not keep the TOC pointer.
        let distance = local.map(|text| text.parse().unwrap()).filter(|&distance| distance > 1);
        (hex(line.split_whitespace().nth(1).unwrap()), distance.unwrap_or(0))
    };
    lines.lines().map(symbol).collect()
}

#[test]
fn every_function_of_a_foreign_libc_agrees_with_readelf() {
    let lab = Lab::new();
    for (target, mask) in
        [("powerpc64le-linux-gnu", !0), ("aarch64-linux-gnu", !0), ("arm-linux-gnueabihf", !1)]
    {
        let libc = format!("/usr/{target}/lib/libc.so.6");
        let expected: BTreeSet<_> = symbols(&lab, &libc, ".")
            .iter()
            .map(|(value, distance)| (value & mask) + distance)
            .collect();
        assert!(expected.len() > 2000, "{target}");
        assert_eq!(addresses(&lab, &libc, "*"), expected, "{target}");
    }
}

#[test]
fn elfv1_functions_are_found_through_their_descriptors() {
    let (lab, libc) = (Lab::new(), "/usr/powerpc64-linux-gnu/lib/libc.so.6");
    let section = lab.sh(&format!("readelf -WS {libc} | sed -n 's/.* .opd *PROGBITS//p'")).stdout;
    let [address, offset] =
        [0, 1].map(|column| hex(section.split_whitespace().nth(column).unwrap()));
    let bytes = std::fs::read(libc).unwrap();
    let code = |&(value, _): &(u64, u64)| {
        u64::from_be_bytes(*bytes[(value - address + offset) as usize..].first_chunk().unwrap())
    };
    let expected: BTreeSet<_> = symbols(&lab, libc, ".").iter().map(code).collect();
    assert!(expected.len() > 2000);
    assert_eq!(addresses(&lab, libc, "*"), expected);
}

#[test]
fn on_ppc64le_the_local_entry_comes_with_the_variables() {
    let lab = Lab::new();
    lab.sh("clang --target=powerpc64le-linux-gnu -O2 -g -fPIC -shared -nostdlib -fuse-ld=lld $PROGRAMS/scripts/entry.c -o entry");
    let [(start, distance @ 8)] = symbols(&lab, "entry", " target$")[..1] else {
        panic!("it has one entry")
    };
    let places = listed(&lab, "entry", r#"process.function("target")"#);
    assert_eq!(places.len(), 1);
    assert_eq!(hex(places[0]["address"].as_str().unwrap()), start + distance);
    assert_eq!(strings(&places[0]["variables"]), ["x: i64"]);
}

#[test]
fn a_source_file_narrows_a_glob_and_a_wrong_name_gets_the_near_ones() {
    let lab = lab();
    let places = listed(&lab, "entry", r#"function("*@entry.c")"#);
    let names: BTreeSet<_> =
        places.iter().map(|place| place["function"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(names), ["main", "target"]);
    lab.fails(r#"tracewright list entry 'function("targt")'"#, 1, &["`target`"]);
}

fn column(places: &[Value], key: &str) -> Vec<String> {
    places.iter().map(|place| place[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn inlined_copies_and_statements_are_listed_or_explained() {
    let lab = Lab::new();
    lab.sh("gcc -O2 -g $PROGRAMS/places/lines.c; strip -g a.out -o bare");
    let kinds = |point: &str| column(&listed(&lab, "a.out", point), "kind");
    assert_eq!(kinds(r#"function("t*@lines.c")"#), ["function", "inline", "inline", "inline"]);
    assert_eq!(kinds(r#"function("t*@lines.c").call"#), ["function"]);
    assert_eq!(kinds(r#"function("t*").inline"#), ["inline"; 3]);
    assert_eq!(
        column(&listed(&lab, "a.out", r#"function("*@lines.c:18")"#), "function"),
        ["total"]
    );

    let places = listed(&lab, "a.out", r#"statement("*@lines.c:21")"#);
    let [address] = &column(&places, "address")[..] else { panic!("{places:?}") };
    let gdb = lab.sh("gdb -nx -batch -ex 'break lines.c:21' a.out").stdout;
    assert!(gdb.contains(&format!(" at {address}:")), "{gdb}");
    assert_eq!(listed(&lab, "a.out", &column(&places, "point")[0]), places);
    assert_eq!(
        column(&listed(&lab, "a.out", &format!("statement({address})")), "function").len(),
        1
    );

    for (arguments, words) in [
        (r#"a.out 'statement("total@lines.c:18")'"#, "17, 19"),
        (r#"a.out 'statement("total@line.c:17")'"#, "`lines.c`"),
        (r#"a.out 'statement("twise@lines.c:9")'"#, "`twice`"),
        ("a.out 'statement(0x9999999)'", "no code at"),
        (r#"a.out 'function("twice").return'"#, "always inlined"),
        (r#"a.out 'function("total").inline'"#, "never inlined"),
        (r#"bare 'statement("total")'"#, "no DWARF"),
    ] {
        lab.fails(&format!("tracewright list {arguments}"), 1, &[words]);
    }
}

#[test]
fn marks_and_stubs_are_listed_or_explained() {
    let lab = Lab::new();
    lab.write("own.c", "#include \"tracewright.h\"\nvoid own(void) { TW_EVENT(shop, own); }\n");
    lab.sh("tracewright header > tracewright.h
        gcc -O2 -g own.c $PROGRAMS/places/lines.c $PROGRAMS/places/marks.c");
    assert_eq!(
        column(&listed(&lab, "a.out", "shop:*"), "kind"),
        ["event", "mark", "mark", "mark", "mark"]
    );
    let sizes = listed(&lab, "a.out", r#"process.provider("sh*").mark("sizes")"#);
    assert_eq!(column(&sizes, "function"), ["sizes"]);
    assert_eq!(strings(&sizes[0]["variables"])[..3], ["arg1: i8", "arg2: u16", "arg3: i32"]);

    let stub = lab.sh("objdump -d a.out | grep '<getenv@plt>:' | cut -d' ' -f1").stdout;
    assert_eq!(
        hex(&column(&listed(&lab, "a.out", r#"plt("get*")"#), "address")[0]),
        hex(stub.trim())
    );

    lab.fails(r#"tracewright list a.out 'mark("size")'"#, 1, &["`sizes`"]);
    lab.fails(r#"tracewright list a.out 'provider("shap").mark("*")'"#, 1, &["`shop`"]);
    lab.fails(r#"tracewright list a.out 'plt("getemv")'"#, 1, &["`getenv`"]);
}
