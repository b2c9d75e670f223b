//! The messages for faulty filters.

use crate::sample::compile;
use tracewright_filter::{MAX_LENGTH, MAX_NESTING};

/// The filter, what the carets mark, and parts of the message and of the advice.
const CASES: &[(&str, &str, &str, &str)] = &[
    ("", "", "is empty", "id > 5"),
    ("id >\n", "", "ends where a value should be", ""),
    ("id = 5", "=", "expected an operator", "`==`"),
    ("id => 5", "=>", "expected an operator", "`>=`"),
    ("id > 1 AND paid", "AND", "expected an operator", "`&&`"),
    ("not paid", "not", "not an operator", "`!`"),
    ("item == 'a'", "'", "expected a value", "double quotes"),
    ("item == “a”", "“", "expected a value", "straight double quotes"),
    ("item == \"a", "\"a", "does not end", "close it"),
    (r#"item == "a\d""#, r"\d", "not an escape", r"\*"),
    ("item == apple", "apple", "no field `apple`", "\"apple\""),
    ("item == app*", "*", "multiplication", "double quotes"),
    ("item == 10.0.0.1", "10.0.0.1", "not a number", "double quotes"),
    ("item == 5", "item == 5", "`item` is a string, and `5` is an integer", "\"5\""),
    ("id == \"5\"", "id == \"5\"", "is a string", "no quotes"),
    ("state == IDLE", "IDLE", "no field", "\"IDLE\""),
    ("state == \"idle\"", "\"idle\"", "no label", "`IDLE`"),
    ("state < \"IDLE\"", "state < \"IDLE\"", "only with `==` and `!=`", ""),
    ("paid || itme == \"a\"", "itme", "`shop:order` has no field `itme`", "did you mean `item`"),
    ("colour > 1", "colour", "no field", "its fields are `id`, `neg`"),
    ("$ctx.pid == 1", "$ctx.pid", "no context", "`$ctx.vpid`"),
    ("$app.a:b == 1", "$app.a:b", "no context", "the contexts are"),
    ("tid == 1", "tid", "no field", "`$ctx.vtid`"),
    (".vpid == 1", ".", "expected a value", "the shell has expanded"),
    ("id + 1 == 7", "+", "addition", ""),
    ("id % 2 == 0", "%", "remainder", "mask"),
    ("strlen(item) > 1", "strlen", "functions", "wildcard"),
    ("(id > 1", "(", "never closed", ""),
    ("id > 1)", ")", "closes nothing", ""),
    ("id /* x", "/*", "does not end", ""),
    ("id == 09", "09", "octal", "leading zero"),
    ("id == 18446744073709551616", "18446744073709551616", "64 bits", ""),
    ("shorts[id] == 1", "id", "constant integer", ""),
    ("shorts == 1", "shorts", "is an array", "`shorts[0]`"),
    ("id[0] == 1", "id[0]", "not an array", ""),
    ("item[0] == 97", "item[0]", "a string", "wildcard"),
    ("(half) & 1", "(half)", "a float, not an integer", ""),
    ("item && paid", "item", "not a condition", "item != \"\""),
    ("half", "half", "not a condition", "half != 0"),
    ("\"a*\" == \"*b\"", "\"a*\" == \"*b\"", "only one", ""),
];

#[test]
fn mistakes_are_marked_and_explained() {
    for &(filter, marked, message, advice) in CASES {
        let mistake = compile(filter).expect_err(filter);
        let excerpt = mistake.excerpt.as_deref().unwrap();
        let (line, carets) = excerpt.split_once('\n').unwrap();
        let above = line.chars().zip(carets.chars()).filter(|(_, caret)| *caret == '^');
        assert_eq!(above.map(|(c, _)| c).collect::<String>(), marked, "{filter}");
        assert!(mistake.message.contains(message), "{mistake:?}");
        assert_eq!(mistake.advice.is_empty(), advice.is_empty(), "{mistake:?}");
        assert!(mistake.advice.contains(advice), "{mistake:?}");
    }
}

#[test]
fn an_excerpt_is_two_sanitized_aligned_lines() {
    let cases = [
        ("id >", "id >", 4),
        ("item == \"日本\" = 1", "item == \"日本\" = 1", 15),
        ("\u{feff}paid &&\r\n\tid = 1\r\n", "paid &&  id = 1", 12),
        ("item == \"\x1b[2J\u{202e}\" = 1", "item == \"\u{fffd}[2J\u{fffd}\" = 1", 16),
    ];
    for (filter, line, column) in cases {
        assert_eq!(
            compile(filter).unwrap_err().excerpt.as_deref().unwrap(),
            format!("{line}\n{}^", " ".repeat(column))
        );
    }
}

#[test]
fn a_long_excerpt_is_a_window() {
    let filter = format!("{}id = 1{}", "paid && ".repeat(99), " && paid".repeat(99));
    let excerpt = compile(&filter).unwrap_err().excerpt.unwrap();
    let (line, carets) = excerpt.split_once('\n').unwrap();
    assert!(line.starts_with('…') && line.ends_with('…') && line.chars().count() <= 76, "{line}");
    assert_eq!(line.chars().nth(carets.len() - 1), Some('='));
}

#[test]
fn limits_are_stated() {
    let cases = [
        ("é".repeat(MAX_LENGTH), "32768 is the most"),
        ("(".repeat(MAX_LENGTH), "more than 100 deep"),
        (format!("{}id", "!".repeat(MAX_NESTING + 1)), "more than 100 deep"),
        (format!("{}1", "1<".repeat(10_000)), "more than 65536 bytes"),
    ];
    for (filter, expected) in cases {
        let mistake = compile(&filter).unwrap_err();
        assert!(mistake.message.contains(expected), "{}", mistake.message);
        assert!(mistake.excerpt.as_deref().unwrap().len() < 400);
    }
}
