//! Symbols against c++filt, against the source's own names, and against damage.

use proptest::prelude::*;
use tracewright_demangle::{Piece, demangle, demangle_in_fortran, piece};
use tracewright_testkit::Scratch;

/// The functions that a library exports, each with c++filt's reading.
fn functions_of(library: &str) -> Vec<(String, String)> {
    let listed = Scratch::new().sh(&format!(
        "nm -D --defined-only --without-symbol-versions {library} |
         awk '$2 ~ /[TW]/ && $3 ~ /^_Z[^TG]/ {{ print $3 }}' >symbols
         c++filt -i <symbols | paste symbols -"
    ));
    let pairs = listed.stdout.lines().filter_map(|line| line.split_once('\t'));
    pairs.map(|(symbol, name)| (symbol.into(), name.into())).collect()
}

#[test]
fn all_of_libstdcxx_and_llvm_reads_as_in_cxxfilt() {
    for library in ["$(g++ -print-file-name=libstdc++.so)", "$(llvm-config --libdir)/libLLVM.so"] {
        let functions = functions_of(library);
        assert!(functions.len() > 4000, "{library}");
        for (symbol, theirs) in functions {
            let ours = demangle(&symbol);
            assert_ne!(ours, symbol);
            // c++filt also gives a template's return type, and drops the comma after an empty pack.
            let is_alike = theirs
                .replace(", ", "")
                .replace(' ', "")
                .contains(&ours.replace(", ", "").replace(' ', ""));
            assert!(is_alike || theirs == symbol, "{symbol}\n{ours}\n{theirs}");
        }
    }
}

#[test]
fn a_piece_has_the_name_of_its_function() {
    for (symbol, name, kind) in [
        ("_Z4brewv.resume", "brew()", Some(Piece::Outlined)),
        ("_Z5grindv._omp_fn.0", "grind()", Some(Piece::Outlined)),
        ("parse.part.0.cold", "parse", Some(Piece::Cold)),
        ("parse.isra.0", "parse", Some(Piece::Clone)),
        ("parse.lto_priv.3", "parse", None),
        ("_ZThn8_N4RackD1Ev", "Rack::~Rack()", None),
        ("_ZN4shop5total17h0123456789abcdefE.llvm.42", "shop::total", None),
        ("_RNvCs1234_4shop5total", "shop::total", None),
        ("__kitchen_MOD_portions", "kitchen::portions", None),
        ("runtime.main", "runtime.main", None),
    ] {
        assert_eq!((&*demangle(symbol), piece(symbol)), (name, kind));
    }
    assert_eq!([demangle("tidy_"), demangle_in_fortran("tidy_")], ["tidy_", "tidy"]);
}

#[test]
fn a_symbol_that_nests_or_doubles_without_end_is_bounded() {
    let nested = format!("_Z1f{}i", "P".repeat(1_000_000));
    assert_eq!(demangle(&nested), nested);
    // Each back-reference stands for two of the one before.
    let pairs = (1..35).map(|it| char::from_digit(it, 36).unwrap().to_ascii_uppercase());
    let doubling: String = pairs.map(|last| format!("S_IS{last}_S{last}_E")).collect();
    let symbol = format!("_Z1f1pIiiES_IS0_S0_E{doubling}");
    let name = demangle(&symbol);
    assert!(name.starts_with("f(p<") && name.len() < 1 << 20, "{}", name.len());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_symbol_still_has_a_name(at in 2..70usize, removed in 0..4usize, added in "[A-Za-z0-9_é]{0,4}") {
        let mut symbol = "_ZZN4shop4TillIJiRKcEE4ringIXadL_Z1fvEEEEDTcl1gfp_EEOT_ENKUlS5_E0_clB3tagES5_".to_owned();
        symbol.replace_range(at..at + removed, &added);
        prop_assert!(!demangle(&symbol).is_empty());
    }
}
