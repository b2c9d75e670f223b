use crate::support::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::sync::Arc;
use tracewright_abi::{ElfAddress, FileOffset, RuntimeAddress};
use tracewright_binary::{Binary, Symbolizer};

#[test]
fn damage_gives_an_error_or_a_problem_that_names_the_file() {
    let scratch = built(&format!(
        "small='-g -O1 -Wl,-z,noseparate-code'
         gcc $small {INLINES} -o gcc; clang++ $small $PROGRAMS/symbols/scopes.cpp -o clang
         objcopy --compress-debug-sections=zlib gcc zlib
         objcopy --compress-debug-sections=zstd gcc zstd"
    ));
    drop_section_headers(&scratch, "gcc", "bare");
    let search = search(&scratch);
    for file in ["gcc", "clang", "zlib", "zstd", "bare"] {
        let sound = std::fs::read(scratch.path(file)).unwrap();
        let entry = open(&scratch, file).entry().unwrap().0;
        let value = prop_oneof![Just(0), Just(0xff), any::<u8>()];
        let edits = prop::collection::vec((any::<Index>(), value, 1..9usize), 1..12);
        let cut = prop::option::weighted(0.05, any::<Index>());
        let config = Config {
            cases: 1500,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&(edits, cut), |(edits, cut)| {
            let mut bytes = sound.clone();
            for (place, value, count) in edits {
                bytes[place.index(sound.len())..].iter_mut().take(count).for_each(|b| *b = value);
            }
            bytes.truncate(cut.map_or(sound.len(), |cut| cut.index(sound.len())));
            let messages = match Binary::from_bytes(bytes, "victim".as_ref()) {
                Err(error) => vec![error.to_string()],
                Ok(binary) => {
                    binary.load_bias(RuntimeAddress(0x10000), 0x1000, FileOffset(0));
                    let mut problems = binary.unwind_sections(&search).problems;
                    let mut symbolizer = Symbolizer::new(Arc::new(binary), &search);
                    for address in (entry - 0x60..entry + 0x200).step_by(5).chain([0, u64::MAX]) {
                        symbolizer.resolve(ElfAddress(address));
                    }
                    problems.extend(symbolizer.take_problems());
                    problems.into_iter().map(|problem| problem.message).collect()
                }
            };
            prop_assert!(messages.iter().all(|m| m.starts_with("victim: ")), "{messages:?}");
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}

#[test]
fn corrupt_dwarf_leaves_the_symbols() {
    let huge = r"ZLIB\0\0\1\0\0\0\0\0data";
    for (edit, cause) in [
        ("--update-section .debug_info=junk", "corrupt DWARF"),
        ("--update-section .debug_line=junk", "corrupt DWARF"),
        ("-R .debug_info --add-section .zdebug_info=junk", "cannot expand to 1099511627776"),
    ] {
        let scratch = built(&format!(
            "gcc -g {INLINES} -o full; printf '{huge}' > junk; llvm-objcopy {edit} full app"
        ));
        let mut symbolizer = symbolizer(&scratch, "app");
        assert_eq!(functions(&mut symbolizer, extent(&scratch, "full", "main").start), ["main"]);
        check_problem(&mut symbolizer, &["app: ", cause]);
    }
}
