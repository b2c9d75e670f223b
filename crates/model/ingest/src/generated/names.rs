//! From a runtime's name for its code to the function that it stands for.

use std::sync::Arc;
use tracewright_binary::demangle;
use tracewright_recording::{Declaration, Identity, Name};

/// What V8 puts before a function of JavaScript, in its various versions.
const V8_KINDS: [&str; 6] =
    ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"];
/// One of these follows, and says which of its compilers made the code.
const V8_TIERS: [char; 5] = ['~', '^', '+', '*', '\''];

/// All tiers of one function get the same name.
pub fn name_of(spelled: &str) -> Name {
    from_v8(spelled)
        .unwrap_or_else(|| Name { function: demangle(spelled).into(), ..Name::default() })
}

/// V8 writes `JS:*total /srv/cart.js:12:8`.
fn from_v8(spelled: &str) -> Option<Name> {
    let rest = V8_KINDS.iter().find_map(|kind| spelled.strip_prefix(kind))?;
    let mut numbers = rest.trim_start_matches(V8_TIERS).rsplitn(3, ':');
    let column = numbers.next()?.parse().ok()?;
    let line = numbers.next()?.parse().ok()?;
    let rest = numbers.next()?;
    // Both a name and a path may have spaces.
    let before_path =
        [" /", " file://", " node:"].iter().filter_map(|start| rest.find(start)).min();
    let (function, file) = rest.split_at(before_path.or_else(|| rest.rfind(' '))?);
    let file: Option<Arc<str>> = Some(file[1..].trim_start_matches("file://").into());
    let declaration =
        Declaration { file: file.clone(), line: Some(line), column: Some(column), is_local: true };
    Some(Name {
        function: if function.is_empty() { "(anonymous)" } else { function }.into(),
        file,
        line: None,
        unnamed: None,
        identity: Identity { declaration: Some(declaration), shares_code_with: None },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn v8_names_lose_their_tiers_and_give_their_files() {
        for (spelled, function, file) in [
            ("JS:*total /srv/my cart.js:12:8", "total", Some("/srv/my cart.js")),
            ("LazyCompile:~get size node:internal/url:1:2", "get size", Some("node:internal/url")),
            ("JS:^ file:///a.mjs:1:1", "(anonymous)", Some("/a.mjs")),
            ("Builtin:ArrayMap", "Builtin:ArrayMap", None),
            ("long Hot.spin(long)", "long Hot.spin(long)", None),
        ] {
            let name = name_of(spelled);
            assert_eq!((&*name.function, name.file.as_deref()), (function, file));
        }
    }
}
