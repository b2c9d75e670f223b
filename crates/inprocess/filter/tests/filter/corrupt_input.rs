//! No bytecode and no text causes a panic.

use crate::sample::{Sample, compile};
use crate::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tracewright_filter::accepts;

const EVERY_KIND: &str = r#"(id << paid & 7 | shorts[1] < -small) && item == "a*c*b"
    && item < $ctx.procname && state == "F*" || floats[0] == id"#;

#[test]
fn damage_to_any_byte_is_survived() {
    let valid = compile(EVERY_KIND).unwrap();
    let sample = Sample::new();
    assert!(accepts(&valid, &sample));
    let mut verdicts = [0, 0];
    for at in 0..valid.len() {
        verdicts[usize::from(accepts(&valid[..at], &sample))] += 1;
        for byte in 0..=u8::MAX {
            let mut damaged = valid.clone();
            damaged[at] = byte;
            verdicts[usize::from(accepts(&damaged, &sample))] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}

#[test]
fn wiped_bytecode_accepts_nothing() {
    for bytecode in [&[][..], &[0; 64], &[0xff; 64]] {
        assert!(!accepts(bytecode, &Sample::new()));
    }
}

const FRAGMENTS: &[&str] = &[
    "id", "item", "state", "raw", "$ctx.", "not", "(", ")", "[", "]", "\"", "\\", "*", "/", "==",
    "<", "&&", "-", "0", "0x", "1e", ".", " ", "\r\n", "\u{feff}", "日", "\u{301}", "\0",
];

proptest! {
    #![proptest_config(seeded(10_000))]

    /// Small bytes are the ones that mean something.
    #[test]
    fn random_bytecode_ends(code in vec(prop_oneof![4 => 0..3u8, 8 => 0..28u8, 1 => any::<u8>()], 0..64)) {
        let sample = Sample::new();
        prop_assert_eq!(accepts(&code, &sample), accepts(&code, &sample));
    }

    #[test]
    fn random_text_compiles_or_is_explained(fragments in vec(select(FRAGMENTS), 0..10)) {
        match compile(&fragments.concat()) {
            Ok(bytecode) => prop_assert!(!bytecode.is_empty()),
            Err(mistake) => {
                prop_assert_eq!(mistake.excerpt.as_deref().unwrap().matches(char::is_control).collect::<String>(), "\n");
                prop_assert!(!mistake.message.contains(char::is_control));
            }
        }
    }
}
