use tracewright_abi::ByteOrder;
use tracewright_binary::{AddressMap, BuildId, build_id_from_notes, demangle};

#[test]
fn names_are_those_of_source_functions() {
    for (symbol, expected) in [
        ("main", "main"),
        ("f", "f"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("work.constprop.0.isra.1.cold", "work"),
        ("work.part.3.lto_priv.0", "work"),
        ("work.localalias", "work"),
        ("work.llvm.8812", "work"),
        ("main.part", "main.part"),
        ("_Z3maxIiET_S0_S0_.cold", "max<int>(int, int)"),
        ("_ZNK4shop4Cart4sizeEv@plt", "shop::Cart::size() const@plt"),
        ("_ZN4shop4cart3add17h0123456789abcdefE.llvm.77", "shop::cart::add"),
        ("_RNvNtCs1234_4shop4cart3add", "shop::cart::add"),
        ("_Znot_mangled", "_Znot_mangled"),
    ] {
        assert_eq!(demangle(symbol), expected);
    }
}

#[test]
fn names_that_nest_without_end_are_left_alone() {
    let symbol = format!("_Z1f{}i", "P".repeat(100_000));
    assert_eq!(demangle(&symbol), symbol);
}

#[test]
fn kallsyms_names_code_only() {
    let map = AddressMap::parse_kallsyms(
        b"0 A percpu\n1000 T _stext\n1000 T start\n1100 t helper\n1200 T _etext\n\
          2000 D table\n9000 t probe\t[module]\n",
    );
    let names = [0xfff, 0x1000, 0x11ff, 0x1200, 0x2000, 0x9010, 0x900_0000].map(|a| map.resolve(a));
    assert_eq!(names, [None, Some("start"), Some("helper"), None, None, Some("probe"), None]);
    assert_eq!((map.address_of("_stext"), map.address_of("table")), (Some(0x1000), Some(0x2000)));
    assert!(AddressMap::parse_kallsyms(b"0000 T _stext\n0000 t helper\n").is_empty());
}

#[test]
fn a_build_id_is_found_after_other_notes() {
    let notes = b"\0\0\0\x06\0\0\0\x01\0\0\0\x03Linux\0\0\0\x01\0\0\0\
                  \0\0\0\x04\0\0\0\x02\0\0\0\x03GNU\0\xab\xcd";
    assert_eq!(build_id_from_notes(notes, ByteOrder::Big), Some(BuildId(vec![0xab, 0xcd])));
    assert_eq!(build_id_from_notes(&notes[..notes.len() - 1], ByteOrder::Big), None);
}
