//! The shorter forms of functions' names, among which `web/names.mjs` picks by the room that it has.

use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tracewright_demangle::shorten;

/// No column or frame has room for more characters than this.
const WIDEST: usize = 200;
/// The widths at which names are told apart, for a wide column and for a narrow one.
const DISTINCT_WIDTHS: [usize; 2] = [64, 32];

/// The forms of each name, longest first, without the whole name.
pub struct Forms {
    /// Each step of shortening. The last is the function's own name.
    pub plain: Vec<Vec<String>>,
    /// Forms that no other name has. A name whose own name is unique needs none.
    pub distinct: Vec<Vec<String>>,
}

impl Forms {
    pub fn of(names: &[&str]) -> Self {
        let plain: Vec<_> = names.iter().map(|name| shorter_forms(name)).collect();
        let own_name = |index: usize| plain[index].last().map_or(names[index], String::as_str);
        let mut namesakes = FxHashMap::<&str, Vec<usize>>::default();
        (0..names.len()).for_each(|it| namesakes.entry(own_name(it)).or_default().push(it));

        let mut distinct = vec![Vec::new(); names.len()];
        for group in namesakes.values().filter(|group| group.len() > 1) {
            let whole: Vec<_> = group.iter().map(|&index| names[index]).collect();
            for width in DISTINCT_WIDTHS {
                for (&index, form) in group.iter().zip(shorten::fit(&whole, width)) {
                    let is_useful = form != names[index] && form.len() <= WIDEST;
                    if is_useful && !distinct[index].contains(&form) {
                        distinct[index].push(form);
                    }
                }
            }
        }
        Self { plain, distinct }
    }
}

/// Ends a text with `…` after `most` characters, if it has more.
pub fn cut(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

fn shorter_forms(name: &str) -> Vec<String> {
    let mut forms = shorten::forms(name).split_off(1);
    let own_name = forms.pop().map(|form| cut(&form, WIDEST).into_owned());
    forms.retain(|form| form.len() <= WIDEST);
    forms.extend(own_name);
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_namesakes_get_distinct_forms() {
        let long =
            |item| format!("std::vector<shop::{item}, std::allocator<shop::{item}> >::at(int)");
        let forms = Forms::of(&["main", &long("Order"), &long("Receipt"), "shop::pay(int)"]);
        assert!(forms.plain[0].is_empty());
        assert_eq!(forms.plain[1].last(), forms.plain[2].last());
        assert_eq!(forms.plain[3], ["shop::pay", "pay"]);
        assert!(forms.distinct[0].is_empty() && forms.distinct[3].is_empty());
        assert!(forms.distinct[1].last().unwrap().contains("Order"));
        assert!(forms.distinct[2].last().unwrap().contains("Receipt"));
    }
}
