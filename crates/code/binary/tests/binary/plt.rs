use crate::support::*;
use std::collections::BTreeSet;
use tracewright_binary::Binary;

const SHARED: &str = "-O2 -fPIC -shared -nostdlib $PROGRAMS/places/imports.c -o a.out";

#[test]
fn stubs_are_where_the_calls_go() {
    let linkers = ["bfd", "gold", "lld", "mold"].map(|linker| format!("gcc -fuse-ld={linker}"));
    let split = ["bfd -Wl,-z,ibtplt", "lld -Wl,-z,force-ibt"]
        .map(|it| format!("gcc -fcf-protection -fuse-ld={it}"));
    let foreign = ["aarch64-linux-gnu", "armv7-linux-gnueabihf", "powerpc64le-linux-gnu"]
        .map(|target| format!("clang --target={target} -fuse-ld=lld"));
    for compiler in linkers.iter().chain(&split).chain(&foreign) {
        let scratch = built(&format!("{compiler} {SHARED}"));
        let code =
            scratch.sh("llvm-objdump --disassemble-symbols=both --no-show-raw-insn a.out").stdout;
        let calls =
            code.lines().filter_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [_, "callq" | "bl", target, ..] => Some(hex(target)),
                _ => None,
            });
        let expected = Vec::from_iter(calls.zip(["first", "second"].map(String::from)));
        let stubs = open(&scratch, "a.out").plt_stubs().unwrap();
        let mut found = Vec::from_iter(stubs.into_iter().map(|(stub, name)| (stub.start, name)));
        found.sort_by(|a, b| a.1.cmp(&b.1));
        assert_eq!((found, expected.len()), (expected, 2), "{compiler}");
    }
}

#[test]
fn each_import_of_a_foreign_library_has_a_stub() {
    let scratch = tracewright_testkit::Scratch::new();
    for target in
        ["aarch64-linux-gnu", "arm-linux-gnueabihf", "powerpc64le-linux-gnu", "powerpc64-linux-gnu"]
    {
        let file = format!("/usr/{target}/lib/libresolv.so.2");
        let slots = scratch.sh(&format!("readelf -Wr {file} | grep -E 'JU?MP_SLOT'")).stdout;
        let name = |line: &str| {
            line.split_whitespace().nth(4).unwrap().split('@').next().unwrap().to_owned()
        };
        let expected: BTreeSet<_> = slots.lines().map(name).collect();
        let stubs = Binary::open(file.as_ref()).unwrap().plt_stubs().unwrap();
        assert_eq!(
            BTreeSet::from_iter(stubs.into_iter().map(|(_, name)| name)),
            expected,
            "{target}"
        );
    }
}
