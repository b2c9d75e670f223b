//! Random tables and stacks. `Space::unwind` asserts that tiny rules equal the general evaluator.

use crate::assemble::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use tracewright_abi::ElfAddress;
use tracewright_unwind::{AddressSpace, End, Section, Sections};

const FUNCTIONS: usize = 6;
const STACK_WORDS: u64 = 64;

fn pc() -> impl Strategy<Value = u64> {
    (0..FUNCTIONS as u64, 0..0x84u64).prop_map(|(function, at)| CODE.start + function * 0x100 + at)
}

fn stack_address() -> impl Strategy<Value = u64> {
    (0..STACK_WORDS).prop_map(|word| SP + word * 8)
}

fn stack() -> impl Strategy<Value = Vec<u64>> {
    let odd = prop_oneof![any::<u64>(), select(&[0, JIT + 1, u64::MAX][..])];
    vec(prop_oneof![24 => pc(), 6 => stack_address(), 1 => odd], STACK_WORDS as usize)
}

fn instruction() -> impl Strategy<Value = Vec<u8>> {
    let register = || select(&[RBP, RBP, RBX, R12, RSP, RIP][..]);
    let expression = (select(&[EXPRESSION, VAL_EXPRESSION][..]), register(), register(), 0..8u8);
    prop_oneof![
        8 => (1..6u8).prop_map(|words| vec![DEF_CFA, RSP, words * 8]),
        3 => (register(), 0..4u8).prop_map(|(it, words)| vec![DEF_CFA, it, words * 8]),
        6 => (register(), 1..6u8).prop_map(|(it, words)| vec![OFFSET | it, words]),
        6 => (1..0x30u8).prop_map(|bytes| vec![ADVANCE | bytes]),
        1 => (select(&[UNDEFINED, SAME_VALUE][..]), register()).prop_map(|(rule, it)| vec![rule, it]),
        1 => (select(&[REGISTER, VAL_OFFSET][..]), register(), register()).prop_map(|(rule, a, b)| vec![rule, a, b]),
        1 => expression.prop_map(|(rule, a, b, words)| vec![rule, a, 2, OP_BREG + b, words * 8]),
    ]
}

fn fdes(program: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<Fde>> {
    vec((program, prop::bool::weighted(0.1)), FUNCTIONS).prop_map(|functions| {
        let placed = CODE.step_by(0x100).zip(functions);
        placed
            .map(|(start, (program, is_signal_frame))| Fde {
                is_signal_frame,
                ..fde(start, &program)
            })
            .collect()
    })
}

fn plausible_fdes() -> impl Strategy<Value = Vec<Fde>> {
    fdes(vec(instruction(), 0..6).prop_map(|instructions| instructions.concat()))
}

fn garbage_program() -> impl Strategy<Value = Vec<u8>> {
    let byte = || prop_oneof![any::<u8>(), 0..0x31u8, Just(0xff)];
    let expression = vec(byte(), 0..16)
        .prop_map(|ops| [vec![VAL_EXPRESSION, RIP, ops.len() as u8 + 2, 0x12, 0x12], ops].concat());
    prop_oneof![vec(byte(), 0..24), expression]
}

fn check(space: &Space, pc: u64, saved: [u64; 3], stack: &[u64]) {
    let (frames, end) =
        space.unwind(pc, &[(RBP, saved[0]), (RBX, saved[1]), (R12, saved[2])], stack);
    assert_eq!(frames[0].address.0, pc);
    assert!(frames.iter().all(|frame| space.locate(frame.lookup_address()).is_some()));
    assert_ne!(end, End::TooDeep, "a cycle went unnoticed");
    assert!(end != End::BadTable || space.0.damage().is_some());
    assert!(space.0.function_range(ElfAddress(pc)).is_none_or(|it| it.contains(&ElfAddress(pc))));
}

fn mutate(section: &mut Option<Section>, changes: &[(Index, u8)]) {
    let section = section.as_mut().unwrap();
    let mut bytes = section.data.to_vec();
    changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    section.data = bytes.into();
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn tiny_rules_equal_the_general_evaluator(
        fdes in plausible_fdes(),
        pc in pc(),
        saved in prop::array::uniform3(stack_address()),
        stack in stack(),
    ) {
        check(&Space::of(&fdes), pc, saved, &stack);
    }

    #[test]
    fn garbage_rules_end_with_a_reason(
        fdes in fdes(garbage_program()),
        pc in pc(),
        saved in any::<[u64; 3]>(),
        stack in stack(),
    ) {
        check(&Space::of(&fdes), pc, saved, &stack);
    }

    #[test]
    fn mutated_sections_end_with_a_reason(
        fdes in plausible_fdes(),
        in_frames in vec(any::<(Index, u8)>(), 0..8),
        in_header in vec(any::<(Index, u8)>(), 0..3),
        code in vec(any::<u8>(), 0..0x100),
        pc in pc(),
        stack in stack(),
    ) {
        let mut sections = sections(&fdes);
        mutate(&mut sections.eh_frame, &in_frames);
        mutate(&mut sections.eh_frame_hdr, &in_header);
        let code = vec![section(pc - 8, code)];
        let debug_frame = sections.eh_frame.clone();
        let Space(table) = Space::new(Sections { debug_frame, plt: code.clone(), ..sections });
        check(&Space(table.with_code(code)), pc, [SP; 3], &stack);
    }
}
