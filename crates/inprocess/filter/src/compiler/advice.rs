//! What the writer of a faulty expression probably meant.

use tracewright_diagnostic::abbreviate;

pub const QUOTE_STRINGS: &str = "put a string in double quotes, and the whole filter in single \
                                 quotes for the shell: 'name == \"a*\"'";

/// Advises on an operator of another language, or on one that a word processor has restyled.
pub fn for_other_syntax(text: &str) -> Option<String> {
    let ours = match text.to_lowercase().as_str() {
        "=" | "===" | "eq" | "is" => "==",
        "<>" | "!==" | "≠" | "ne" => "!=",
        "=<" | "≤" | "le" => "<=",
        "=>" | "≥" | "ge" => ">=",
        "lt" => "<",
        "gt" => ">",
        "and" | "," => "&&",
        "or" => "||",
        "not" => "!",
        "−" | "–" => "-",
        "~" | "=~" | "like" | "contains" | "matches" => {
            return Some("`==` takes wildcards: name == \"*part*\"".into());
        }
        "in" => return Some("compare with each value: id == 1 || id == 2".into()),
        "'" | "`" => return Some("strings take double quotes: name == \"text\"".into()),
        "“" | "”" | "„" | "‘" | "’" | "«" | "»" => {
            return Some("strings take straight double quotes: name == \"text\"".into());
        }
        "\\" => return Some("inside the shell's single quotes, nothing needs a backslash".into()),
        _ => return None,
    };
    Some(format!("write `{ours}`"))
}

/// Advises on a name that was probably meant to be a `$ctx` value.
pub fn for_context(name: &str) -> String {
    let last = name.rsplit(['.', '$']).next().unwrap_or(name);
    match last.to_lowercase().as_str() {
        "pid" | "vpid" | "tgid" => "write `$ctx.vpid`",
        "tid" | "vtid" | "pthread_id" => "write `$ctx.vtid`",
        "comm" | "procname" => "write `$ctx.procname`",
        _ => "the contexts are `$ctx.vpid`, `$ctx.vtid` and `$ctx.procname`",
    }
    .into()
}

/// A shell turns `$ctx.vpid` in double quotes into `.vpid`.
pub fn for_expanded_context(rest: &str) -> Option<&'static str> {
    let is_context = [".vpid", ".vtid", ".procname"].iter().any(|name| rest.starts_with(name));
    is_context.then_some("the shell has expanded `$ctx`; put the filter in single quotes")
}

pub fn names_a_context(name: &str) -> bool {
    name.starts_with("ctx.")
        || matches!(name, "pid" | "vpid" | "tid" | "vtid" | "comm" | "procname")
}

/// Returns the known name that is the fewest edits away, or `None` if none is close.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = (name.chars().count() / 3).clamp(1, 3);
    let comparable = known.iter().filter(|known| known.len().abs_diff(name.len()) <= 4 * tolerance);
    let distances =
        comparable.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), *known));
    distances.min().filter(|(distance, _)| *distance <= tolerance).map(|(_, known)| known)
}

/// Suggests the nearest of the known names, or else lists the first few. `plural` says what they
/// are.
pub fn choices(name: &str, known: &[&str], plural: &str) -> String {
    const SHOWN: usize = 12;
    if let Some(near) = nearest(name, known) {
        return format!("did you mean `{}`?", abbreviate(near));
    }
    let listed: Vec<_> =
        known.iter().take(SHOWN).map(|name| format!("`{}`", abbreviate(name))).collect();
    match known.len() {
        0 => format!("it has no {plural}"),
        1..=SHOWN => format!("its {plural} are {}", listed.join(", ")),
        count => format!("its {plural} are {} and {} more", listed.join(", "), count - SHOWN),
    }
}
