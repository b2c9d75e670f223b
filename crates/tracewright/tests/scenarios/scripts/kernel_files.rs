//! `list` on files shaped like a kernel and its modules, against readelf.

use crate::lab::Lab;
use serde_json::Value;
use std::collections::BTreeMap;

/// By name: the section, the address, and the offset in the file.
type Places = BTreeMap<String, (String, u64, u64)>;

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

fn listed(lab: &Lab, file: &str, point: &str) -> Places {
    let lines = lab.sh(&format!("tracewright list {file} '{point}' --json")).stdout;
    let place = |line| {
        let json: Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| json[key].as_str().unwrap_or_default().to_owned();
        (text("function"), (text("section"), hex(&text("address")), hex(&text("file_offset"))))
    };
    lines.lines().map(place).collect()
}

/// Also says how many have a local entry of their own.
fn by_readelf(lab: &Lab, file: &str, mask: u64) -> (Places, usize) {
    let sections = lab.sh(&format!("readelf -WS {file} | tr -d '[]'")).stdout;
    let symbols = lab.sh(&format!("readelf -Ws {file} | grep ' FUNC .* driver_'")).stdout;
    let place = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [_, value, .., index, name] = words[..] else { panic!("{line}") };
        let mut rows = sections.lines().map(|row| Vec::from_iter(row.split_whitespace()));
        let section = rows.find(|row| row.first() == Some(&index)).unwrap();
        let address = (hex(value) & mask) + if line.contains("<localentry>: 8") { 8 } else { 0 };
        (name.into(), (section[1].into(), address, address - hex(section[3]) + hex(section[4])))
    };
    (symbols.lines().map(place).collect(), symbols.matches("<localentry>: 8").count())
}

#[test]
fn a_modules_functions_count_from_their_sections() {
    let lab = Lab::new();
    for (target, mask, local_entries) in [
        ("powerpc64le-linux-gnu", !0, 4),
        ("aarch64-linux-gnu", !0, 0),
        ("arm-linux-gnueabihf", !1, 0),
        ("x86_64-linux-gnu", !0, 0),
    ] {
        lab.sh(&format!("clang --target={target} -O2 -g -c $PROGRAMS/scripts/module.c -o x.ko"));
        let (expected, found) = by_readelf(&lab, "x.ko", mask);
        assert_eq!((expected.len(), found), (5, local_entries), "{target}");
        assert_eq!(listed(&lab, "x.ko", r#"module("x").function("*")"#), expected, "{target}");
    }
    assert!(
        lab.sh("tracewright list x.ko 'function(driver_start)'").stdout.contains(".init.text+0x0")
    );
    lab.fails("tracewright list x.ko 'function(driver_strat)'", 1, &["`driver_start`"]);
    lab.fails("tracewright list x.ko 'statement(0x8)'", 1, &["not linked"]);
}

#[test]
fn an_elfv1_modules_functions_are_found_through_their_descriptors() {
    let lab = Lab::new();
    lab.sh("clang --target=powerpc64-linux-gnu -O2 -ffunction-sections -c $PROGRAMS/scripts/module.c -o x.ko");
    let places = listed(&lab, "x.ko", "function(*)");
    let places =
        Vec::from_iter(places.values().map(|(section, address, _)| (&**section, *address)));
    let sections = [
        ".text.driver_count",
        ".text.driver_leaf",
        ".text.driver_private",
        ".init.text",
        ".exit.text",
    ];
    assert_eq!(places, sections.map(|section| (section, 0)));
}

#[test]
fn a_ppc64le_kernel_gives_local_entries() {
    let lab = Lab::new();
    lab.write("rest.c", "int counter; int elsewhere(int x) { return x; }");
    lab.sh("clang --target=powerpc64le-linux-gnu -O2 -g -static -nostdlib -fuse-ld=lld -Wl,-e,driver_start \
            -Wl,--image-base=0xc000000000000000 $PROGRAMS/scripts/module.c rest.c -o vmlinux");
    let (mut expected, local_entries) = by_readelf(&lab, "vmlinux", !0);
    expected.values_mut().for_each(|(section, ..)| section.clear());
    assert_eq!((expected.len(), local_entries), (5, 4));
    assert_eq!(listed(&lab, "vmlinux", r#"kernel.function("driver_*")"#), expected);
}
