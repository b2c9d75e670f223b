//! Spells field names for the metadata, where readers drop one leading underscore.

use std::collections::HashSet;

const KEYWORDS: [&str; 28] = [
    "align",
    "callsite",
    "char",
    "clock",
    "const",
    "double",
    "enum",
    "env",
    "event",
    "floating_point",
    "float",
    "int",
    "integer",
    "long",
    "short",
    "signed",
    "stream",
    "string",
    "struct",
    "trace",
    "typealias",
    "typedef",
    "unsigned",
    "variant",
    "void",
    "_Bool",
    "_Complex",
    "_Imaginary",
];

/// The names in one structure, as readers will show them.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    /// A spelling that readers show as `wanted`, or else as near to it as CTF allows.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        loop {
            if let Some(spelling) = self.spell(&name) {
                self.0.insert(name);
                return spelling;
            }
            name.push('_');
        }
    }

    fn spell(&self, name: &str) -> Option<String> {
        if name.is_empty() || self.0.contains(name) {
            return None;
        }
        let bare = name.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| name.to_owned());
        // babeltrace2 2.0 takes the spelling `_a` for a duplicate of a field that it shows as `_a`.
        let is_free =
            |spelling: &String| !KEYWORDS.contains(&&**spelling) && !self.0.contains(spelling);
        [format!("_{name}")].into_iter().chain(bare).find(is_free)
    }
}
