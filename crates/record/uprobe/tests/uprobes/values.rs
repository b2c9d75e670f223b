//! What fetch programs take.

use crate::harness::*;
use rustix::time::{ClockId, clock_gettime};
use tracewright_channel::snapshot::{BIAS, Entry, entry_kind::*};
use tracewright_channel::steps::{LONGEST_READ, MAX_STEPS, Operation, Operation::*, Step};
use tracewright_uprobe::{Settings, can_read};

/// An entry's address shows the word of the step.
fn reveal(place: usize) -> Step {
    step(Block, 0, [place as u8, 0])
}

fn summary<'a>(entry: &Entry<'a>) -> (u8, &'a [u8]) {
    (entry.entry_kind, entry.bytes)
}

fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[test]
fn arithmetic_agrees_with_rust() {
    type Reference = fn(u64, u64) -> u64;
    let operations: [(Operation, Reference); 8] = [
        (Add, u64::wrapping_add),
        (Subtract, u64::wrapping_sub),
        (Multiply, u64::wrapping_mul),
        (And, |a, b| a & b),
        (Or, |a, b| a | b),
        (ShiftLeft, |a, b| a << (b & 63)),
        (ShiftRight, |a, b| a >> (b & 63)),
        (ShiftRightSigned, |a, b| (a.cast_signed() >> (b & 63)).cast_unsigned()),
    ];
    const WIDE: u64 = 0xfedc_ba98_8765_4361;
    let mut steps = vec![register(FIRST_ARGUMENT), register(SECOND_ARGUMENT)];
    steps.push(step(Constant, WIDE, [0, 0]));
    for (operation, _) in operations {
        for operands in [[0, 1], [0, 2], [2, 1]] {
            steps.extend([step(operation, 0, operands), reveal(steps.len())]);
        }
    }
    let numbers = [0, 1, 63, 64, 200, 1 << 31, 1 << 63, u64::MAX, 0x1234_5678_9abc_def0];
    let pairs: Vec<_> = numbers.iter().flat_map(|&a| numbers.map(|b| (a, b))).collect();
    let arguments: String = pairs.iter().map(|(a, b)| format!(" {a} {b}")).collect();
    let test_program = TestProgram::build("values");
    for settings in both_link_kinds() {
        let run = test_program.trace(settings, &format!("numbers{arguments}"), "target", &steps);
        assert_eq!(run.hits.len(), pairs.len());
        for (hit, &(a, b)) in run.hits.iter().zip(&pairs) {
            let results = operations.iter().flat_map(|(_, f)| [f(a, b), f(a, WIDE), f(WIDE, b)]);
            let words: Vec<_> = hit.entries().iter().map(|entry| entry.word).collect();
            assert_eq!(words, [a, b].into_iter().chain(results).collect::<Vec<_>>());
        }
    }
}

#[test]
fn longest_programs() {
    // Every sum is needed again at the end.
    let mut sums = vec![register(FIRST_ARGUMENT)];
    sums.extend((0..119).map(|place| step(Add, 0, [place, 0])));
    sums.extend((0..120).map(reveal));
    let mut texts = vec![register(FIRST_ARGUMENT)];
    texts.resize(MAX_STEPS, step(Text, 4096, [0, 0]));
    let test_program = TestProgram::build("values");
    for settings in both_link_kinds() {
        let run = test_program.trace(settings, "numbers 3 0", "target", &sums);
        let words: Vec<_> = run.hits[0].entries()[1..].iter().map(|entry| entry.word).collect();
        assert_eq!(words, (1..=120).map(|times| 3 * times).collect::<Vec<_>>());
        let run = test_program.trace(settings, "pointers", "target", &texts);
        let taken: Vec<_> = run.hits[0].entries()[1..].iter().map(summary).collect();
        assert_eq!(taken, [(TEXT, &b"hello, world"[..]); MAX_STEPS - 1]);
    }
}

#[test]
fn registers_bias_loads_and_time() {
    let test_program = TestProgram::build("values");
    let (known, _) = test_program.find_in("values", "known");
    let mut steps: Vec<_> = (0..=17).map(register).collect();
    steps.extend([step(Bias, 0, [0, 0]), step(Load, 0, [7, 0])]);
    for size in 1..=8 {
        steps.extend([Step { size, ..step(Load, known + 1, [18, 0]) }, reveal(steps.len())]);
    }
    assert!(can_read(16) && !can_read(17));
    for settings in both_link_kinds() {
        let before = now();
        let run = test_program.trace(settings, "registers", "registers_set", &steps);
        let [hit] = &run.hits[..] else { panic!("{:?}", run.hits) };
        assert!((before..now()).contains(&hit.time));
        let entries = hit.entries();
        for (number, entry) in entries[..16].iter().enumerate().filter(|(number, _)| *number != 7) {
            assert_eq!((entry.entry_kind, entry.length), (REGISTER, number));
            assert_eq!(entry.word, 100 + number as u64);
        }
        let [pc, bias, top_of_stack, loads @ ..] = &entries[16..] else { panic!("{entries:?}") };
        assert_eq!((bias.entry_kind, bias.length, bias.word % 4096), (REGISTER, BIAS.into(), 0));
        assert_eq!(pc.word - bias.word, test_program.find_in("values", "registers_set").0);
        assert_eq!(top_of_stack.bytes, 107u64.to_ne_bytes());
        assert_eq!(loads.len(), 16);
        for (size, pair) in (1..).zip(loads.chunks(2)) {
            let value = 0x8988_8786_8584_8382 & u64::MAX >> (64 - 8 * size);
            assert_eq!(summary(&pair[0]), (MEMORY, &value.to_le_bytes()[..size]));
            assert_eq!((pair[0].word, pair[1].word), (bias.word + known + 1, value));
        }
    }
}

#[test]
fn strings_blocks_and_bad_pointers() {
    let reads = [step(Text, 16, [0, 0]), step(Block, 5, [0, 0]), step(Load, 0, [0, 0]), reveal(3)];
    let steps = [&[register(FIRST_ARGUMENT)], &reads[..]].concat();
    let test_program = TestProgram::build("values");
    let [multi, perf] = both_link_kinds();
    for settings in [multi, perf, Settings { paging_in: false, ..perf }] {
        let run = test_program.trace(settings, "pointers", "target", &steps);
        assert_eq!(run.finished.status, 0);
        let hits: Vec<_> = run.hits.iter().map(OwnedHit::entries).collect();
        let texts: Vec<_> = hits.iter().map(|entries| summary(&entries[1])).collect();
        let expected = [
            (TEXT, "hello, world"),
            (TEXT, ""),
            (TEXT, "exactly sixteen!"),
            (CUT_TEXT, "just seventeen.."),
            (TEXT, "end"),
            (CUT_TEXT, "open"),
            (FAULT, ""),
            (FAULT, ""),
            (FAULT, ""),
        ];
        assert_eq!(texts, expected.map(|(entry_kind, text)| (entry_kind, text.as_bytes())));
        assert_eq!(summary(&hits[0][2]), (MEMORY, &b"hello"[..]));
        for entries in &hits[4..] {
            let faults =
                [2, 3].map(|at| (entries[at].entry_kind, entries[at].word, entries[at].length));
            assert_eq!(faults, [(FAULT, entries[0].word, 5), (FAULT, entries[0].word, 8)]);
            assert_eq!(entries[4].word, 0);
        }
    }
}

#[test]
fn untouched_pages_are_read() {
    let test_program = TestProgram::build("values");
    let mut contents: Vec<_> = (0..32 * 4096).map(|at| b'a' + (at % 23) as u8).collect();
    contents[4094 + 65_000] = 0;
    test_program.scratch.write("long", &contents);
    let from_pointer = &contents[4094..];
    for (read, entry_kind, length) in [
        (step(Text, LONGEST_READ, [0, 0]), TEXT, 65_000),
        (step(Block, LONGEST_READ, [0, 0]), MEMORY, 65_536),
        (step(Load, 0, [0, 0]), MEMORY, 8),
    ] {
        let steps = [register(FIRST_ARGUMENT), read];
        for settings in both_link_kinds() {
            let run = test_program.trace(settings, "untouched", "target", &steps);
            let is_whole = |hit: &OwnedHit| {
                summary(&hit.entries()[1]) == (entry_kind, &from_pointer[..length])
            };
            assert_eq!(run.hits.iter().map(is_whole).collect::<Vec<_>>(), [true; 3]);
        }
        // This shows that they were untouched.
        let resident_only = Settings { paging_in: false, ..Settings::default() };
        let run = test_program.trace(resident_only, "untouched", "target", &steps);
        assert_eq!(run.hits[0].entries()[1].entry_kind, FAULT);
    }
}
