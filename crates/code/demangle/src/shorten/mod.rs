//! Shortens the name of a C++ or Rust function by its structure.
//!
//! Parameters go first, then template arguments from the inside out, and then leading namespaces.
//! The function's own name always stays. [`forms`] lists the steps for one name, and [`fit`] picks
//! one for each name of a table.
//!
//! Any text is accepted, and the time is linear in its length. `tokens` splits a name, `stages`
//! decides when each token goes, `outline` writes what is left, and `distinct` tells names apart.

mod distinct;
mod outline;
mod stages;
mod tokens;

pub use distinct::{Slot, fit, fit_each};

use outline::Outline;
use stages::Stage;
use unicode_width::UnicodeWidthStr;

/// The forms of a name, each narrower than the one before. The first is the whole name, and the
/// last is its [`own_name`]. There are at most 18.
///
/// ```
/// use tracewright_demangle::shorten::forms;
///
/// assert_eq!(
///     forms("std::vector<std::pair<int, int> >::at(unsigned long)"),
///     [
///         "std::vector<std::pair<int, int> >::at(unsigned long)",
///         "std::vector<std::pair<int, int>>::at",
///         "std::vector<std::pair<…>>::at",
///         "std::vector<pair<…>>::at",
///         "std::vector<…>::at",
///         "std::vector::at",
///         "vector::at",
///         "at",
///     ]
/// );
/// ```
pub fn forms(name: &str) -> Vec<String> {
    let outline = Outline::of(name);
    let mut forms = vec![name.to_owned()];
    let mut narrowest = name.width();
    for form in outline.forms(&[]) {
        if form.width() < narrowest {
            narrowest = form.width();
            forms.push(form);
        }
    }
    forms
}

/// The shortest form of a name. That of a lambda or a closure includes the function around it.
pub fn own_name(name: &str) -> String {
    Outline::of(name).form(Stage::LAST, &[])
}

/// The own name with its class or innermost namespace, which is the least that reads well.
pub fn with_class(name: &str) -> String {
    Outline::of(name).form(Stage::of_scope(2), &[])
}
