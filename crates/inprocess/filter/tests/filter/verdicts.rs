//! Which filters accept the sample.

use crate::sample::verdict;
use tracewright_filter::MAX_NESTING;

#[track_caller]
fn check(accepting: &[&str], rejecting: &[&str]) {
    for (filters, expected) in [(accepting, true), (rejecting, false)] {
        for filter in filters {
            assert_eq!(verdict(filter), Ok(expected), "{filter}");
        }
    }
}

#[test]
fn literals_and_contexts() {
    check(
        &[
            "id == 0x6",
            "010 == 8",
            "id == 6UL",
            "half == .5",
            "id > 5.",
            "half == 5e-1f",
            "größe == 3",
        ],
        &["id == 0xe", "0", "false"],
    );
    check(&["paid", "paid == true", "$ctx.vpid == 10 && $ctx.vtid == 11"], &["!paid"]);
    check(
        &[r#"$ctx.procname == "till""#, r#"$ctx.procname == "*ll""#],
        &[r#"$ctx.procname == "t""#],
    );
}

/// LTTng 2.13 gives these verdicts too.
#[test]
fn where_lttng_differs_from_c() {
    check(
        &["2 & 2 == 2", "neg >> 60 == 15", "(0 || id) == 6"],
        &["neg >> 1 == -4", "(1 << 64) == 0 || id == 6", "(id && id) == 1", "half && id"],
    );
    check(&["(id || id) == 1", "1 < id < 2", "~id == -7", "-half < 0"], &["!half"]);
}

#[test]
fn integers_compare_by_value_whatever_their_signs() {
    check(
        &["big > 0", "big > neg", "big == 18446744073709551615", "neg < big", "big > 1.5"],
        &["big == -1", "big < 5", "neg > 9223372036854775808"],
    );
}

#[test]
fn floats() {
    check(&["small == -1.5", "small < -1", "nan != nan", "id > half"], &["nan == nan", "nan <= 1"]);
}

#[test]
fn an_element_that_is_missing_rejects_the_event() {
    check(
        &["shorts[1] == -2", "floats[0] == 2.5", "raw[1] == 255", "id == 6 || shorts[2] == 0"],
        &[
            "shorts[2] == 0 || id == 6",
            "!(shorts[2] == 0)",
            "absent[0] == 0",
            "raw[4294967295] != 1",
        ],
    );
}

#[test]
fn strings_and_wildcards() {
    let matching = ["abcab", "*", "**", "a*", "*ab", "ab*ab", "*b*b", "a*c*b", "abcab*", "*ca*"];
    let other = ["", "abca", "abc*cab", "*b*b*b", "b*", "ABCAB", r"a\*", "*abcabc*"];
    for (patterns, is_match) in [(&matching[..], true), (&other[..], false)] {
        for pattern in patterns {
            assert_eq!(verdict(&format!(r#"item == "{pattern}""#)), Ok(is_match), "{pattern}");
            assert_eq!(verdict(&format!(r#""{pattern}" != item"#)), Ok(!is_match), "{pattern}");
        }
    }
    check(
        &[
            r#"starred == "a\*b""#,
            "odd == \"\\\"\\\\\\n\u{a0}é\"",
            r#"item < "b""#,
            "item == padded",
        ],
        &["item == starred", r#"item >= "b""#],
    );
    check(&[r#"nothing == "(null)""#, r#"nothing != "x""#], &[r#"nothing == """#]);
}

#[test]
fn enums_by_label_or_value() {
    check(
        &[r#"state == "FAILED""#, r#""F*" == state"#, r#"state != "IDLE""#, "state == -1"],
        &[r#"state == "FULL""#, r#"state != "F*""#],
    );
}

#[test]
fn pasted_text_reads_like_clean_text() {
    let pasted = [
        "\u{feff}id == 6\r\n",
        "id\u{a0}==\u{202f}6\u{200b}",
        "\tid == 6 &&\r\n  paid\n\n",
        "id == 6 \\\r\n && paid",
        "id /* order */ == 6 // only\r\n && paid",
    ];
    check(&pasted, &[]);
}

#[test]
fn long_and_deep_filters_fit_the_evaluator() {
    let list: Vec<_> = (6..2006).rev().map(|id| format!("id == {id}")).collect();
    let chain = format!("{}id", "id&".repeat(5000));
    let deep = format!("{}id{}", "id & (".repeat(MAX_NESTING), ")".repeat(MAX_NESTING));
    let balanced = (0..12).fold("id".to_owned(), |half, _| format!("({half}|{half})"));
    check(&[&list.join(" || "), &chain, &deep, &format!("{balanced} == 6")], &[]);
}
