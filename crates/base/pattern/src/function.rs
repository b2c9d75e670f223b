//! The shorter spellings of a function's name, by which users may ask for it.

/// What may follow the word `operator`, longest first.
const OPERATORS: [&str; 14] =
    ["<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">", ""];

/// The text that starts the remark on a function that the linker has folded with identical ones.
pub const SHARED_CODE: &str = " (same code as ";

/// Strips what was added to a displayed name to tell it from others: an `@FILE:LINE` suffix, and
/// the remark on folded code. `@plt` stays.
pub fn without_remarks(shown: &str) -> &str {
    let name = shown.split_once(SHARED_CODE).map_or(shown, |(name, _)| name);
    match name.split_once('@') {
        Some((function, place)) if place != "plt" => function,
        _ => name,
    }
}

/// Strips a C++ name's parameters, and the qualifiers after them.
pub fn without_parameters(name: &str) -> &str {
    let is_qualifier = |word| ["", "const", "volatile", "restrict", "&", "&&"].contains(&word);
    let Some(close) = name.rfind(')').filter(|&at| name[at + 1..].split(' ').all(is_qualifier))
    else {
        return name;
    };
    let mut depth = 0;
    let open = name[..=close].rfind(|letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    });
    let bare = open.map(|open| &name[..open]);
    bare.filter(|bare| !bare.is_empty() && !ends_with_keyword(bare)).unwrap_or(name)
}

/// Counts the parameters that a C++ name lists, apart from `...`.
pub fn parameter_count(name: &str) -> usize {
    let list = name[without_parameters(name).len()..].replace("->", "").replace("...", "");
    let mut depth = 0;
    let mut count = 0;
    let mut is_counted = false;
    for letter in list.chars() {
        depth += i32::from("(<{".contains(letter)) - i32::from(")>}".contains(letter));
        if depth == 1 && letter == ',' {
            is_counted = false;
        } else if depth == 1 && letter.is_alphabetic() && !is_counted {
            count += 1;
            is_counted = true;
        }
    }
    count
}

/// Whether the name ends with the keyword `operator`, and not with a word such as `cooperator`.
fn ends_with_keyword(name: &str) -> bool {
    let before = name.strip_suffix("operator");
    before.is_some_and(|before| !before.ends_with(|it: char| it.is_alphanumeric() || it == '_'))
}

/// Strips C++ ABI tags, such as `[abi:cxx11]`.
fn without_tags(name: &str) -> String {
    let mut pieces = name.split("[abi:");
    let first = pieces.next();
    let after_tags = pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest));
    first.into_iter().chain(after_tags).collect()
}

/// Rust's `<Type as Trait>::method` becomes `Type::method`.
fn without_trait(name: &str) -> Option<String> {
    let inside = name.strip_prefix('<')?;
    let mut depth = 1;
    let close = inside.char_indices().position(|(at, letter)| {
        let is_arrow = inside[..at].ends_with('-');
        depth += i32::from(letter == '<') - i32::from(letter == '>' && !is_arrow);
        depth == 0
    })?;
    let (close, _) = inside.char_indices().nth(close)?;
    let kind = inside[..close].rsplit_once(" as ").map_or(&inside[..close], |(kind, _)| kind);
    Some(format!("{kind}{}", &inside[close + 1..]))
}

/// Strips everything in angle brackets, but keeps operators such as `<<` and `->`.
fn without_template_arguments(name: &str) -> String {
    let mut plain = String::new();
    let mut rest = name;
    let mut depth = 0u32;
    while let Some(letter) = rest.chars().next() {
        let is_operator = ends_with_keyword(&name[..name.len() - rest.len()]);
        let operator = OPERATORS.iter().find(|it| is_operator && rest.starts_with(**it));
        let arrow = rest.starts_with("->").then_some(2);
        let length = operator.map(|it| it.len()).filter(|&it| it > 0).or(arrow);
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(letter.len_utf8()));
        match token {
            "<" if length.is_none() => depth += 1,
            ">" if length.is_none() => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push_str(token),
            _ => {}
        }
    }
    // Rust has `::` before a function's arguments, and C++ a space after `operator<`.
    plain.replace("::::", "::").trim_end_matches([':', ' ']).into()
}

/// The name that all of a function's overloads and instances share.
pub fn plain_name(name: &str) -> String {
    let name = without_tags(without_parameters(without_remarks(name)));
    without_template_arguments(&without_trait(&name).unwrap_or(name))
}

/// Whether any spelling of the name passes the test.
pub(crate) fn any_spelling(shown: &str, test: impl Fn(&str) -> bool) -> bool {
    if test(shown) {
        return true;
    } else if !shown.contains(['(', '<', '[', '@']) {
        return false;
    }
    let name = without_remarks(shown);
    let untagged = without_tags(name);
    let of_type = without_trait(name);
    let mut longer = [name, &untagged].into_iter().chain(of_type.as_deref());
    longer.any(|name| test(name) || test(without_parameters(name))) || test(&plain_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remarks_are_stripped_but_a_plt_stub_keeps_its_suffix() {
        assert_eq!(without_remarks("step@x.c:2"), "step");
        assert_eq!(without_remarks("left (same code as right)"), "left");
        assert_eq!(without_remarks("malloc@plt"), "malloc@plt");
    }

    #[test]
    fn parameters_are_counted_past_their_own_commas() {
        let names = [
            "f",
            "f() const",
            "f(int, ...)",
            "f(map<int, char>, void (*)(int, int), a::{lambda(int, int)#1})",
        ];
        assert_eq!(names.map(parameter_count), [0, 0, 1, 3]);
    }

    #[test]
    fn a_plain_name_has_no_parameters_arguments_tags_or_traits() {
        for (name, plain) in [
            ("getenv", "getenv"),
            ("step@x.c:2", "step"),
            ("malloc@plt", "malloc@plt"),
            ("label[abi:cxx11]() const &", "label"),
            ("std::vector<int, std::allocator<int> >::push_back(int&&)", "std::vector::push_back"),
            (
                "(anonymous namespace)::T::operator()(void (*)(int)) const",
                "(anonymous namespace)::T::operator()",
            ),
            ("main::{unnamed type}::operator()", "main::{unnamed type}::operator()"),
            ("std::operator<< <std::char_traits<char> >(char)", "std::operator<<"),
            ("Box<int>::operator->() const", "Box::operator->"),
            ("cooperator<int>(int)", "cooperator"),
            ("handle()::{lambda()#1}::operator()() const", "handle()::{lambda()#1}::operator()"),
            ("<shop::Cart<fn() -> u8> as core::fmt::Debug>::fmt", "shop::Cart::fmt"),
            ("shop::total::<u32>", "shop::total"),
        ] {
            assert_eq!(plain_name(name), plain);
        }
    }
}
