//! Tells from its text whether a script probes only user space, even if it does not compile.

use regex_lite::Regex;

fn without(text: &str, pattern: &str, replacement: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text, replacement).into_owned()
}

/// The text between each `probe` and its body, with no arguments, marks or spaces.
fn headers(text: &str) -> Vec<String> {
    let text = without(text, r#"(?s)%\{.*?%\}|/\*.*?\*/|"(\\.|[^"\\])*"|[$@]#|(#|//)[^\n]*"#, " ");
    let text = without(&text, r"(?s)%\([^{]*?%\?|%:|%\)", ",");
    let header = Regex::new(r"\bprobe\s+((\{[^}]*\})?(\.\{[^}]*\}|[^{])*)").unwrap();
    let bare = |mut header: String| {
        for _ in 0..header.matches('(').count() {
            header = without(&header, r"(\bif\s*)?\([^()]*\)", "");
        }
        without(&header, r"[\s?!+]", "")
    };
    header.captures_iter(&text).map(|found| bare(found[1].to_owned())).collect()
}

fn is_user_point(point: &str, aliases: &[(&str, &str)]) -> bool {
    let is_named = |name: &str| point == name || point.starts_with(&format!("{name}."));
    if let Some(at) = aliases.iter().position(|alias| alias.0.split(',').any(is_named)) {
        let others = [&aliases[..at], &aliases[at + 1..]].concat();
        return aliases[at].1.split(',').all(|inner| is_user_point(inner, &others));
    }
    match point.split('.').collect::<Vec<_>>()[..] {
        ["" | "begin" | "end" | "error" | "oneshot" | "never"] => true,
        // `timer.profile` is the kernel's tick, on every CPU.
        ["timer", unit, ..] => unit != "profile",
        ["process", "library", kind, ..] | ["process", kind, ..] => {
            ["function", "statement", "mark", "plt", "begin", "end", "thread"].contains(&kind)
        }
        _ => point.starts_with('$'),
    }
}

pub fn is_user_space(text: &str) -> bool {
    let headers = headers(text);
    let aliases: Vec<_> = headers.iter().filter_map(|header| header.split_once('=')).collect();
    let handlers = headers.iter().filter(|header| !header.contains('='));
    let points: Vec<_> = handlers.flat_map(|header| header.split(',')).collect();
    !points.is_empty() && points.iter().all(|point| is_user_point(point, &aliases))
}
