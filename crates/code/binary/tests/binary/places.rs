use crate::support::*;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, DebugSearch, SourcePattern, SourcePlace, Symbolizer};
use tracewright_testkit::{Scratch, program};

const BUILDS: [&str; 7] = [
    "gcc -O0",
    "gcc -O2",
    "clang -O0",
    "clang -O2",
    "gcc -O2 -gdwarf-4",
    "gcc -O2 -flto",
    "clang -O2 -gsplit-dwarf",
];

/// Builds the fixture as `a.out`, from which the linker drops `unused`.
fn build(compiler: &str) -> (Scratch, Symbolizer) {
    let flags = "-g -ffunction-sections -Wl,--gc-sections";
    let scratch = built(&format!("{compiler} {flags} $PROGRAMS/places/lines.c"));
    let symbolizer = symbolizer(&scratch, "a.out");
    (scratch, symbolizer)
}

fn line_of(file: &str, words: &str) -> u32 {
    let source = std::fs::read_to_string(program(&format!("places/{file}"))).unwrap();
    source.lines().position(|line| line.contains(words)).expect(words) as u32 + 1
}

fn pattern(text: &str) -> SourcePattern {
    text.parse().unwrap()
}

fn addresses(places: &[SourcePlace]) -> Vec<u64> {
    places.iter().map(|place| place.address.0).collect()
}

/// Where gdb breaks for each location.
fn breakpoints(scratch: &Scratch, file: &str, locations: &[String]) -> Vec<Vec<u64>> {
    let script = |it| format!("break {it}\necho TABLE\\n\ninfo breakpoints\ndelete\necho END\\n\n");
    scratch.write("commands", locations.iter().map(script).collect::<String>());
    let output = scratch.sh(&format!("gdb -nx -batch -x commands {file}")).stdout;
    let table = |text: &str| {
        let words = text.split("END").next().unwrap().split_whitespace();
        let mut found = Vec::from_iter(words.filter(|word| word.starts_with("0x")).map(hex));
        found.sort();
        found
    };
    let tables: Vec<_> = output.split("TABLE").skip(1).map(table).collect();
    assert_eq!(tables.len(), locations.len());
    tables
}

/// An attribute of each inlined copy of a function, according to llvm-dwarfdump.
fn dumped(scratch: &Scratch, function: &str, attribute: &str) -> Vec<String> {
    let dump = scratch.sh("llvm-dwarfdump a.out").stdout;
    let origin = format!("\"{function}\")");
    let is_copy = |it: &&str| it.contains("DW_TAG_inlined_subroutine") && it.contains(&origin);
    let value = |entry: &str| Some(entry.split_once(attribute)?.1.split(['(', ')']).nth(1)?.into());
    dump.split("\n\n").filter(is_copy).filter_map(value).collect()
}

fn call_lines(scratch: &Scratch, function: &str) -> Vec<u32> {
    dumped(scratch, function, "DW_AT_call_line").iter().map(|it| it.parse().unwrap()).collect()
}

/// The entry addresses of a function's inlined copies. Those of discarded code are left near zero.
fn entries(scratch: &Scratch, function: &str) -> Vec<u64> {
    let all = dumped(scratch, function, "DW_AT_entry_pc");
    let mut live = Vec::from_iter(all.iter().map(|it| hex(it)).filter(|&it| it >= 0x1000));
    live.sort();
    live
}

#[test]
fn statements_and_inlined_copies_are_where_gdb_breaks() {
    let words = ["in twice", "first in total", "prints", "calls total"];
    let mut lines = words.map(|words| line_of("lines.c", words)).to_vec();
    let declared = line_of("lines.c", "declares total");
    lines.extend([declared, declared + 1]);
    for compiler in BUILDS {
        let (scratch, mut symbolizer) = build(compiler);
        let mut locations = Vec::from_iter(lines.iter().map(|line| format!("lines.c:{line}")));
        locations.push("total".into());
        let expected = breakpoints(&scratch, "a.out", &locations);
        let [by_line @ .., total] = &expected[..] else { unreachable!() };
        for (line, expected) in lines.iter().zip(by_line) {
            let found = symbolizer.statements(&pattern(&format!("*@lines.c:{line}")));
            assert_eq!(&addresses(&found), expected, "{compiler}: line {line}");
        }
        assert_eq!(&addresses(&symbolizer.statements(&pattern("total"))), total, "{compiler}");
        let copies = symbolizer.inlined_copies(&pattern("twice"));
        assert_eq!(copies.len(), 2, "{compiler}");
        // gdb 13 ignores the DW_AT_entry_pc of optimised copies.
        let expected = match compiler.starts_with("gcc -O2") {
            true => entries(&scratch, "twice"),
            false => breakpoints(&scratch, "a.out", &["twice".into()]).remove(0),
        };
        assert_eq!(addresses(&copies), expected, "{compiler}");
        assert_eq!(copies[0].line, Some(line_of("lines.c", "int twice")), "{compiler}");
        assert_eq!(symbolizer.take_problems(), [], "{compiler}");
    }
}

#[test]
fn a_line_belongs_to_the_function_that_has_it_in_the_source() {
    let line = |words| line_of("lines.c", words);
    for compiler in &BUILDS[..4] {
        let (scratch, mut symbolizer) = build(compiler);
        for (words, function) in [("in twice", "twice"), ("first in main", "main")] {
            let found =
                symbolizer.statements(&pattern(&format!("*@places/lines.c:{}", line(words))));
            let is_right = found.iter().all(|place| &*place.function == function);
            assert!(is_right && !found.is_empty(), "{compiler}: {found:?}");
        }
        // It has no row of its own from clang -O2, and so gdb would go on to the next line.
        let calling = symbolizer.statements(&pattern(&format!("main@*:{}", line("first in main"))));
        let [calling] = addresses(&calling)[..] else { panic!("{compiler}: {calling:?}") };
        let next = breakpoints(&scratch, "a.out", &[format!("lines.c:{}", line("calls total"))]);
        let start = extent(&scratch, "a.out", "main").start;
        assert!((start..next[0][0]).contains(&calling), "{compiler}");

        let relative = symbolizer.statements(&pattern("total@lines.c+2"));
        assert_eq!(
            Vec::from_iter(relative.iter().map(|it| it.line)),
            [Some(line("first in total"))]
        );

        let empty = pattern(&format!("total@lines.c:{}", line("no code")));
        assert_eq!(symbolizer.statements(&empty), [], "{compiler}");
        assert!(symbolizer.statement_lines_near(&empty).contains(&line("first in total")));

        let start = ElfAddress(extent(&scratch, "a.out", "total").start);
        assert_eq!(symbolizer.declaration(start).unwrap().line, Some(line("declares total")));
        assert_eq!(
            Vec::from_iter(symbolizer.after_prologue(start)),
            symbolizer.statements(&pattern("total"))
        );
        let around =
            ["no code", "prints", "between functions", "in twice", "calls total"].map(|words| {
                let pattern = pattern(&format!("*@lines.c:{}", line(words)));
                (
                    symbolizer.is_in_source(start, &pattern),
                    symbolizer.inlined_copies(&pattern).len(),
                )
            });
        assert_eq!(
            around,
            [(true, 0), (true, 0), (false, 0), (false, 2), (false, 0)],
            "{compiler}"
        );
        assert!(!symbolizer.is_in_source(start, &pattern("*@other.c")));
    }
}

#[test]
fn the_second_half_of_a_function_is_no_call_but_recursion_is() {
    let scratch = built("gcc -O2 -g $PROGRAMS/places/partial.c");
    let mut symbolizer = symbolizer(&scratch, "a.out");
    assert_eq!(call_lines(&scratch, "guarded"), [line_of("partial.c", "void guarded")]);
    assert_eq!(symbolizer.inlined_copies(&pattern("guarded")), []);
    assert_eq!(symbolizer.statements(&pattern("guarded")).len(), 1);
    assert_eq!(symbolizer.statements(&pattern("guarded@partial.c+0-1")).len(), 1);
    let calls = call_lines(&scratch, "descend");
    assert!(calls.contains(&line_of("partial.c", "descend(depth - 1)")), "{calls:?}");
    assert_eq!(symbolizer.inlined_copies(&pattern("descend")).len(), calls.len());
}

#[test]
fn a_lambda_has_its_own_lines_in_each_copy() {
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"] {
        let scratch = built(&format!("{compiler} -g $PROGRAMS/places/lambda.cpp"));
        let mut symbolizer = symbolizer(&scratch, "a.out");
        let [inside, after] = ["in the lambda", "after the lambda"].map(|words| {
            let pattern = pattern(&format!("*@lambda.cpp:{}", line_of("lambda.cpp", words)));
            let found = symbolizer.statements(&pattern);
            Vec::from_iter(found.iter().map(|place| place.function.contains("operator()")))
        });
        assert_eq!((inside, after), (vec![true, true], vec![false]), "{compiler}");
    }
}

#[test]
fn rust_functions_go_by_their_paths() {
    for level in [0, 2] {
        let scratch =
            built(&format!("rustc -g -Copt-level={level} $PROGRAMS/places/lines.rs -o a.out"));
        let mut symbolizer = symbolizer(&scratch, "a.out");
        let line = line_of("lines.rs", "prints");
        let expected = breakpoints(&scratch, "a.out", &[format!("places/lines.rs:{line}")]);
        let found = symbolizer.statements(&pattern(&format!("lines::total@lines.rs:{line}")));
        // gdb breaks once in each block, and a macro has several.
        assert_eq!(addresses(&found), expected[0][..1], "{level}");
        assert_eq!(symbolizer.inlined_copies(&pattern("lines::twice")).len(), 2, "{level}");
        assert_eq!(symbolizer.inlined_copies(&pattern("twice")), []);
    }
}

#[test]
fn an_alias_finds_the_statements_of_a_function_in_libc() {
    let libc = Binary::open("/lib/x86_64-linux-gnu/libc.so.6".as_ref()).unwrap();
    let mut symbolizer = Symbolizer::new(Arc::new(libc), &DebugSearch::default());
    let mut found = symbolizer.statements(&pattern("puts@*:*"));
    // gdb drops a line whose first instruction comes from another file.
    found.retain(|place| symbolizer.resolve(place.address)[0].file == place.file);
    assert!(found.len() > 3, "{found:?}");
    let locations = Vec::from_iter(found.iter().map(|it| format!("ioputs.c:{}", it.line.unwrap())));
    let expected = breakpoints(&Scratch::new(), "/lib/x86_64-linux-gnu/libc.so.6", &locations);
    for (place, expected) in found.iter().zip(expected) {
        assert!(expected.contains(&place.address.0), "{place:x?} {expected:x?}");
    }
}

#[test]
fn on_ppc64le_no_place_is_before_the_local_entry() {
    let scratch = built(
        "clang --target=powerpc64le-linux-gnu -O2 -g -fPIC -shared -nostdlib -fuse-ld=lld \
         $PROGRAMS/places/imports.c -o a.out",
    );
    let start = extent(&scratch, "a.out", "both").start;
    let mut symbolizer = symbolizer(&scratch, "a.out");
    assert!(scratch.sh("readelf -Ws a.out | grep both").stdout.contains("<localentry>: 8"));
    assert_eq!(symbolizer.declaration(ElfAddress(start)).unwrap().address.0, start + 8);
    assert!(symbolizer.statements(&pattern("both@*:*"))[0].address.0 >= start + 8);
}

#[test]
fn damage_never_panics() {
    let scratch = built(
        "gcc -O2 -g -Wl,-z,noseparate-code $PROGRAMS/places/lines.c $PROGRAMS/places/marks.c",
    );
    let sound = std::fs::read(scratch.path("a.out")).unwrap();
    let search = search(&scratch);
    let mut found = 0;
    for (at, value) in (0..sound.len()).step_by(5).zip([0, 0xff, 0x7f].into_iter().cycle()) {
        let mut bytes = sound.clone();
        bytes[at..].iter_mut().take(1 + at % 8).for_each(|byte| *byte = value);
        let Ok(binary) = Binary::from_bytes(bytes, "victim".as_ref()) else { continue };
        found += binary.marks().0.len() + binary.plt_stubs().unwrap_or_default().len();
        let mut symbolizer = Symbolizer::new(Arc::new(binary), &search);
        found += symbolizer.statements(&pattern("*@*+0-9")).len();
        found += symbolizer.inlined_copies(&pattern("*@*:9")).len();
    }
    assert!(found > 0);
}
