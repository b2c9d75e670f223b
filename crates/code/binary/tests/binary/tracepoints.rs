use crate::support::*;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, Tracepoint, ValuePlan};
use tracewright_testkit::{Scratch, workspace_root};

fn build(script: &str) -> Scratch {
    let crates = workspace_root().join("crates");
    built(&format!("crates={crates:?}; export CPATH=$crates/tracewright/include\n{script}"))
}

fn describe(Tracepoint { event, .. }: &Tracepoint) -> String {
    let fields = event.fields.iter().map(|field| {
        let labels = field.labels.iter().map(|l| format!(" {}={}", l.name, l.first as i64));
        format!(", {field}{}", labels.collect::<String>())
    });
    format!("{} {:?} {}{}", event.name, event.kind, event.level, fields.collect::<String>())
}

/// A probe's address and semaphore, according to readelf.
fn readelf_probe(scratch: &Scratch, file: &str, name: &str) -> (u64, u64) {
    let listing = scratch.sh(&format!("readelf -n {file} | grep -A1 'Name: {name}$'")).stdout;
    let after = |key| hex(listing.split(key).nth(1).unwrap().split(',').next().unwrap());
    (after("Location: "), after("Semaphore: "))
}

#[test]
fn every_linker_s_notes_are_read_as_readelf_reads_them() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        let scratch = build(&format!(
            "gcc -O1 -ffunction-sections -fcf-protection -fuse-ld={linker} -Wl,--gc-sections -s \
                $PROGRAMS/header/shop.c -o shop"
        ));
        drop_section_headers(&scratch, "shop", "bare");
        let (address, semaphore) = readelf_probe(&scratch, "shop", "order");
        for (file, uses) in [("shop", vec![ElfAddress(address)]), ("bare", vec![])] {
            let binary = open(&scratch, file);
            let all = binary.tracepoints();
            assert!(binary.has_tracepoints() && all.problems.is_empty(), "{linker} {file}");
            assert_eq!(
                all.found.iter().map(describe).collect::<Vec<_>>(),
                [
                    "shop:checkout Span warning",
                    "shop:order Event info, id: i32, item: str, note: str, state: enum LOST=-5 PAID=3",
                    "shop:unreachable Event info"
                ]
            );
            assert_eq!((all.found[1].site.0 + 8, &all.found[1].uses), (semaphore, &uses));
            let bytes = std::fs::read(scratch.path(file)).unwrap();
            for &address in all.found.iter().flat_map(|found| &found.uses) {
                let offset = binary.file_offset(address).unwrap().0 as usize;
                assert_eq!(bytes[offset], 0x90, "{linker}: no nop at {address}");
            }
        }
    }
}

#[test]
fn other_architectures_give_the_same_notes() {
    let targets: [(_, _, &[u8], u64); 4] = [
        ("powerpc64le-linux-gnu", "", &[0, 0, 0, 0x60], 64 << 10),
        ("aarch64-linux-gnu", "", &[0x1f, 0x20, 0x03, 0xd5], 64 << 10),
        ("arm-linux-gnueabihf", "-marm", &[0, 0xf0, 0x20, 0xe3], 4 << 10),
        ("arm-linux-gnueabihf", "-mthumb", &[0, 0xbf], 4 << 10),
    ];
    for (triple, flags, nop, page) in targets {
        for compiler in [format!("{triple}-gcc"), format!("clang --target={triple} -fuse-ld=lld")] {
            let case = format!("{compiler} {flags} -O2 -ffunction-sections -Wl,--gc-sections");
            let scratch = build(&format!("{case} $PROGRAMS/header/shop.c -o shop"));
            let binary = open(&scratch, "shop");
            let order = &binary.tracepoints().found[1];
            let expected =
                "shop:order Event info, id: i32, item: str, note: str, state: enum LOST=-5 PAID=3";
            assert_eq!(describe(order), expected, "{case}");

            let (address, semaphore) = readelf_probe(&scratch, "shop", "order");
            assert_eq!(order.uses, [ElfAddress(address)], "{case}");
            let offset = |address| binary.file_offset(ElfAddress(address)).unwrap().0;
            let bytes = std::fs::read(scratch.path("shop")).unwrap();
            assert!(bytes[offset(address) as usize..].starts_with(nop), "{case}");
            assert!(offset(semaphore) % page < 256, "{case}: the sites do not start a page");

            let (marks, problems) = binary.marks();
            let mark = marks.iter().find(|mark| mark.name == "order").unwrap();
            let numbers = mark.arguments.iter().filter(|it| matches!(it, ValuePlan::Number { .. }));
            assert_eq!((numbers.count(), mark.is_own, problems), (5, true, vec![]), "{case}");
        }
    }
}

#[test]
fn rust_gives_the_same_notes() {
    let scratch = build(
        "rustc --edition 2024 --crate-type rlib --crate-name events $crates/events/src/lib.rs
         rustc --edition 2024 --extern tracewright_events=libevents.rlib $PROGRAMS/header/shop.rs",
    );
    let [order] = &open(&scratch, "shop").tracepoints().found[..] else { panic!("not one") };
    let expected =
        "shop:order Event info, id: i32, item: str, note: str, state: enum Lost=-5 Paid=3";
    assert_eq!(describe(order), expected);
    assert_eq!(order.uses, [ElfAddress(readelf_probe(&scratch, "shop", "order").0)]);
}

#[test]
fn wide_enumerators_keep_their_values() {
    let scratch = build("g++ -shared -fPIC $PROGRAMS/header/scopes.cpp -o lib.so");
    let found = open(&scratch, "lib.so").tracepoints().found;
    assert_eq!(
        describe(&found[1]),
        "cxx:shared Event info, size: enum Small=-1 Huge=1099511627776"
    );
}

#[test]
fn a_damaged_note_costs_only_tracepoints() {
    let scratch = build("gcc $PROGRAMS/header/shop.c -o shop");
    let sound = std::fs::read(scratch.path("shop")).unwrap();
    let read = |at: usize, value| {
        let mut bytes = sound.clone();
        bytes[at] = value;
        Binary::from_bytes(bytes, "victim".as_ref()).unwrap().tracepoints()
    };
    let find = |text: &[u8]| sound.windows(text.len()).position(|at| at == text).unwrap();
    let newer = read(find(b".i32.id") + 1, b'q');
    assert_eq!(newer.found.len(), 2);
    assert!(newer.problems[0].message.ends_with("an unknown type, `q32`"), "{newer:?}");
    let start = find(b"tracewright\0") - 12;
    for at in start..start + 400 {
        assert!([0, 0xff].iter().all(|&value| read(at, value).found.len() <= 3));
    }
}

#[test]
fn only_a_dynamic_program_has_an_interpreter() {
    let scratch = built(&format!("gcc {INLINES} -o dynamic; gcc -static {INLINES} -o static"));
    let interpreter = open(&scratch, "dynamic").interpreter().unwrap();
    let listing = scratch.sh("readelf -l dynamic").stdout;
    assert!(listing.contains(&format!("interpreter: {}]", interpreter.display())), "{listing}");
    assert_eq!(open(&scratch, "static").interpreter(), None);
    assert!(!open(&scratch, "dynamic").has_tracepoints());
}
