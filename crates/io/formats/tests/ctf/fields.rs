//! Every type of field, at its extremes, and awkward names.

use crate::export::{Export, at, event_type};
use tracewright_recording::Body;
use tracewright_schema::Scalar::{Bool, Float, Hex, Pointer, Signed, Unsigned};
use tracewright_schema::{EventType, Extent, Field, FieldKind, Label, Scalar, Values};

fn field(name: &str, kind: FieldKind) -> Field {
    Field { name: name.into(), kind, labels: Vec::new(), extent: Extent::Own }
}

fn export(event_type: &EventType, words: &[u64], data: &[u8]) -> Export {
    Export::of(|writer| {
        let event_type = writer.add_event_type(event_type);
        let values = Values { words, data };
        writer.record(&at(1, Body::Event { event_type, values, stack: None }));
    })
}

/// What is printed of one field. The one after it shows that it took the right number of bytes.
#[track_caller]
fn check(field: Field, word: u64, data: &[u8], expected: &str, marks: &[&str]) {
    let fields = vec![field, self::field("z", FieldKind::Scalar(Unsigned(8)))];
    let events = export(&event_type("p:e", fields), &[word, 7], data).events();
    assert_eq!(events[0], format!("p:e: {{ {expected}, z = 7 }}"));
    assert_eq!(events[1..], *marks);
}

const SCALARS: &[(Scalar, [(u64, &str); 2])] = &[
    (Signed(8), [(i8::MIN as u64, "-128"), (127, "127")]),
    (Signed(16), [(i16::MIN as u64, "-32768"), (32767, "32767")]),
    (Signed(32), [(i32::MIN as u64, "-2147483648"), (i32::MAX as u64, "2147483647")]),
    (Signed(64), [(1 << 63, "-9223372036854775808"), (i64::MAX as u64, "9223372036854775807")]),
    (Unsigned(8), [(0, "0"), (255, "255")]),
    (Unsigned(16), [(0, "0"), (65535, "65535")]),
    (Unsigned(32), [(0, "0"), (u32::MAX as u64, "4294967295")]),
    (Unsigned(64), [(0, "0"), (u64::MAX, "18446744073709551615")]),
    (Hex(8), [(0, "0x0"), (0xfe, "0xFE")]),
    (Hex(16), [(0, "0x0"), (0xfffe, "0xFFFE")]),
    (Hex(32), [(0, "0x0"), (0xffff_fffe, "0xFFFFFFFE")]),
    (Hex(64), [(0, "0x0"), (u64::MAX, "0xFFFFFFFFFFFFFFFF")]),
    (Pointer, [(0, "0x0"), (0xffff_8000_0000_1234, "0xFFFF800000001234")]),
    (Bool, [(0, "0"), (1, "1")]),
    (Float(32), [(f32::MIN.to_bits() as u64, "-3.40282e+38"), (1, "1.4013e-45")]),
    (Float(32), [(f32::NAN.to_bits() as u64, "nan"), (f32::INFINITY.to_bits() as u64, "inf")]),
    (Float(64), [(f64::MAX.to_bits(), "1.79769e+308"), (1, "4.94066e-324")]),
    (Float(64), [((-0f64).to_bits(), "-0"), (f64::NEG_INFINITY.to_bits(), "-inf")]),
];

#[test]
fn scalars_keep_their_extremes() {
    for &(scalar, extremes) in SCALARS {
        for (word, shown) in extremes {
            check(field("f", FieldKind::Scalar(scalar)), word, &[], &format!("f = {shown}"), &[]);
        }
    }
}

#[test]
fn arrays_are_sequences_with_a_length() {
    for &(scalar, [(a, first), (b, second)]) in SCALARS {
        let data = [a, b].map(|word| word.to_le_bytes()[..scalar.size()].to_vec()).concat();
        let expected = format!("_f_length = 2, f = [ [0] = {first}, [1] = {second} ]");
        let word = Values::span(0, data.len(), false);
        check(field("f", FieldKind::Array(scalar)), word, &data, &expected, &[]);
    }
}

#[test]
fn strings_stay_text() {
    let long = "x".repeat(100_000);
    let cases: [(&[u8], &str); 6] = [
        (b"", ""),
        ("naïve 日本".as_bytes(), "naïve 日本"),
        (b"\"a\\b\"\n", r#"\"a\\b\"\n"#),
        (b"a\0b\0", r"a\\x00b\\x00"),
        (b"\xffa\xe6\x97", r"\\xffa\\xe6\\x97"),
        (long.as_bytes(), &long),
    ];
    for (data, shown) in cases {
        let word = Values::span(0, data.len(), false);
        check(field("f", FieldKind::Text), word, data, &format!("f = \"{shown}\""), &[]);
    }
}

#[test]
fn cut_and_null_values_are_marked() {
    let cut: &[_] = &[r#"tracewright:cut: { field = "f" }"#];
    let null: &[_] = &[r#"tracewright:null: { field = "f" }"#];
    let shorts = FieldKind::Array(Signed(16));
    let empty = "_f_length = 0, f = [ ]";
    let cases = [
        (FieldKind::Text, Values::NULL, r#"f = "(null)""#, &[][..]),
        (FieldKind::Text, Values::span(0, 2, true), r#"f = "ab""#, cut),
        (FieldKind::Bytes, Values::span(0, 0, false), empty, &[]),
        (FieldKind::Bytes, Values::NULL, empty, null),
        (
            FieldKind::Bytes,
            Values::span(2, 2, true),
            "_f_length = 2, f = [ [0] = 0x0, [1] = 0xFF ]",
            cut,
        ),
        (shorts, Values::NULL, empty, null),
        (shorts, Values::span(0, 3, true), "_f_length = 1, f = [ [0] = 25185 ]", cut),
    ];
    for (kind, word, expected, marks) in cases {
        check(field("f", kind), word, b"ab\0\xff", expected, marks);
    }
}

#[test]
fn enums_keep_their_labels() {
    let labels = [
        ("MIN", 1 << 63, 1 << 63),
        ("_under", 5, 5),
        ("a \"b\"\\\n\0é", 6, 9),
        ("AROUND", -2i64 as u64, 2),
        ("TOP", u64::MAX - 3, u64::MAX - 2),
    ];
    let labels = labels.map(|(name, first, last)| Label { name: name.into(), first, last });
    let cases = [
        (Signed(64), 1 << 63, r#""MIN" : container = -9223372036854775808"#),
        (Signed(64), 5, r#""_under" : container = 5"#),
        (Signed(64), 9, r#""a \"b\"\\\n\\x00é" : container = 9"#),
        (Signed(8), u64::MAX, r#""AROUND" : container = -1"#),
        (Signed(64), 3, "<unknown> : container = 3"),
        (Unsigned(64), u64::MAX - 2, r#""TOP" : container = 18446744073709551613"#),
    ];
    for (scalar, word, shown) in cases {
        let field = Field { labels: labels.to_vec(), ..field("f", FieldKind::Scalar(scalar)) };
        check(field, word, &[], &format!("f = ( {shown} )"), &[]);
    }
}

#[test]
fn field_names_are_kept_where_ctf_can_spell_them() {
    let kept = [
        "struct",
        "int",
        "Bool",
        "_a",
        "a",
        "b",
        "_b",
        "id",
        "magic",
        "timestamp",
        "2d",
        "uint8_t",
    ];
    let changed = [("a; }\n\"\0", "a______"), ("größe", "gr__e"), ("gr  e", "gr__e_"), ("", "_")];
    let names: Vec<_> = kept.map(|name| (name, name)).into_iter().chain(changed).collect();
    let fields = names.iter().map(|(name, _)| field(name, FieldKind::Scalar(Bool))).collect();
    let shown: Vec<_> = names.iter().map(|(_, shown)| format!("{shown} = 1")).collect();
    let events = export(&event_type("p:e", fields), &vec![1; names.len()], &[]).events();
    assert_eq!(events, [format!("p:e: {{ {} }}", shown.join(", "))]);
}

#[test]
fn a_length_gives_way_to_a_field_of_its_name() {
    let fields = vec![field("f", FieldKind::Bytes), field("_f_length", FieldKind::Scalar(Bool))];
    let events = export(&event_type("p:e", fields), &[Values::span(0, 1, false), 0], b"a").events();
    assert_eq!(events, ["p:e: { _f_length_ = 1, f = [ [0] = 0x61 ], _f_length = 0 }"]);
}

#[test]
fn an_event_name_cannot_escape_its_quotes() {
    let printed = export(&event_type("p:\"; };\\\n\0é*/", vec![]), &[], &[]).babeltrace(&[]).stdout;
    assert!(printed.contains(" p:\"; };\\\n\\x00é*/: { cpu_id"), "{printed}");
}

#[test]
fn a_fixed_extent_has_no_length() {
    let fixed = |kind, count| Field { extent: Extent::Fixed(count), ..field("f", kind) };
    let word = Values::span(0, 2, false);
    check(fixed(FieldKind::Text, 5), word, b"ab", r#"f = "ab""#, &[]);
    check(fixed(FieldKind::Text, 2), word, b"ab", r#"f = "ab""#, &[]);
    check(fixed(FieldKind::Array(Signed(16)), 1), word, b"\xff\xff", "f = [ [0] = -1 ]", &[]);
}

#[test]
fn a_length_that_is_a_field_is_not_repeated() {
    let cases = [
        (FieldKind::Text, 9, r#"_f_length = 9, f = "ab""#),
        (FieldKind::Array(Unsigned(8)), 2, "_f_length = 2, f = [ [0] = 97, [1] = 98 ]"),
        (FieldKind::Array(Unsigned(8)), 9, "_f_length = 2, f = [ [0] = 97, [1] = 98 ]"),
    ];
    for (kind, length, expected) in cases {
        let fields = vec![
            field("_f_length", FieldKind::Scalar(Unsigned(16))),
            Field { extent: Extent::PreviousField, ..field("f", kind) },
            field("z", FieldKind::Scalar(Unsigned(8))),
        ];
        let words = [length, Values::span(0, 2, false), 7];
        let events = export(&event_type("p:e", fields), &words, b"ab").events();
        assert_eq!(events, [format!("p:e: {{ {expected}, z = 7 }}")]);
    }
}
