//! Shortened names: examples from each language, and what has to hold for any text.

use proptest::prelude::*;
use std::collections::HashMap;
use tracewright_demangle::shorten::{Slot, fit, fit_each, forms, own_name, with_class};
use unicode_width::UnicodeWidthStr;

/// Checks the forms of a name, of which the first is the whole.
#[track_caller]
fn check(expected: &[&str]) {
    assert_eq!(forms(expected[0]), expected);
}

#[test]
fn parameters_go_first_then_arguments_from_the_inside_and_then_namespaces() {
    check(&[
        "shop::Till<std::map<int, std::vector<long> > >::ring(int, char const*) const &",
        "shop::Till<std::map<int, std::vector<long>>>::ring",
        "shop::Till<std::map<int, std::vector<…>>>::ring",
        "shop::Till<std::map<…>>::ring",
        "shop::Till<map<…>>::ring",
        "shop::Till<…>::ring",
        "shop::Till::ring",
        "Till::ring",
        "ring",
    ]);
}

#[test]
fn a_rust_method_loses_its_trait_before_its_type() {
    check(&[
        "<alloc::vec::Vec<shop::Item> as core::ops::drop::Drop>::drop",
        "<alloc::vec::Vec<Item> as core::ops::drop::Drop>::drop",
        "<alloc::vec::Vec<…> as core::ops::drop::Drop>::drop",
        "<alloc::vec::Vec as core::ops::drop::Drop>::drop",
        "<Vec as Drop>::drop",
        "Vec::drop",
        "drop",
    ]);
}

#[test]
fn a_remark_outlasts_the_namespaces() {
    check(&["a::step(int)@parse.c:40", "a::step@parse.c:40", "step@parse.c:40", "step"]);
    check(&[
        "pack(int) (same code as unpack(int))",
        "pack (same code as unpack(int))",
        "pack (same code as …)",
        "pack",
    ]);
}

#[test]
fn the_own_name_stays_whatever_its_spelling() {
    for (name, expected) in [
        ("std::operator<< <std::char_traits<char> >(std::ostream&, char)", "operator<<"),
        ("a::operator< <int>(a::B<int> const&, a::B<int> const&)", "operator<"),
        ("a::Box<int>::operator->() const", "operator->"),
        ("a::Box<int>::operator>>=(int)", "operator>>="),
        ("a::Box<int>::operator/(int)", "operator/"),
        ("a::Box<int>::operator[](unsigned long)", "operator[]"),
        ("a::Box<int>::~Box()", "~Box"),
        ("a::Box::operator std::vector<int>() const", "operator std::vector"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("a::cooperator<int>(int)", "cooperator"),
        ("a::Less<int>::operator()(int, int) const", "Less::operator()"),
        (
            "a::run(int)::{lambda(auto:1&)#2}::operator()<int>(int&) const",
            "run::{lambda#2}::operator()",
        ),
        (
            "a::T::run() const::{lambda()#1}::operator()() const::{lambda(int)#3}::operator()(int) const",
            "run::{lambda#1}::{lambda#3}::operator()",
        ),
        ("a::run()::$_0::__invoke(int)", "run::$_0::__invoke"),
        ("(anonymous namespace)::Parser::next(void (*)(int))", "next"),
        ("a::label[abi:cxx11](int)", "label"),
        ("std::pair<int, int> const& a::pick<int>(int) [clone .isra.0] [clone .cold]", "pick"),
        ("void (anonymous namespace)::pick<int>(int)", "pick"),
        ("a::when<(1)<(2), ((3)>(4))>::f(int)", "f"),
        ("a::f(int)@plt", "f@plt"),
        ("shop::serve::{{closure}}::{{closure}}", "serve::{{closure}}::{{closure}}"),
        ("<shop::Till as shop::Ring>::ring::<u8>::{closure#0}", "ring::{closure#0}"),
        ("core::ptr::drop_in_place::<alloc::boxed::Box<dyn Fn(u8) -> u8>>", "drop_in_place"),
        ("core::slice::<impl [T]>::sort", "sort"),
        ("<fn(u8) -> u8 as core::ops::FnOnce<(u8,)>>::call_once", "call_once"),
        ("net/http.(*Server).Serve", "http.(*Server).Serve"),
    ] {
        assert_eq!(own_name(name), expected, "{name}");
    }
    assert_eq!(with_class("a::b::Till<int>::ring(int)"), "Till::ring");
    assert_eq!(with_class("<a::Till<u8> as b::Ring>::ring"), "Till::ring");
}

#[test]
fn text_that_has_no_structure_has_one_form() {
    for name in ["", "malloc", "liblzma.so.5+0x1a2b0", "[no stack: it ran, but was not sampled]"] {
        check(&[name]);
    }
}

#[test]
fn names_that_would_look_alike_keep_the_word_that_differs() {
    let names = [
        "std::vector<shop::Order, std::allocator<shop::Order> >::at(unsigned long)",
        "std::vector<shop::Item, std::allocator<shop::Item> >::at(unsigned long)",
        "shop::ledger::Account::post(int)",
        "shop::ledger::Account::post(double)",
        "shop::ledger::Account::balance(int)",
        "shop::ledger::Account::balance(int) const",
        "north::ledger::accounts::Account::close",
        "south::ledger::accounts::Account::close",
    ];
    let expected = [
        "std::vector<Order…>::at",
        "std::vector<Item…>::at",
        "Account::post(int)",
        "Account::post(double)",
        "ledger::Account::balance",
        "Account::balance const",
        "north::…::Account::close",
        "south::…::Account::close",
    ];
    assert_eq!(fit(&names, 24), expected);
    assert_eq!(fit(&names[..2], 10), ["at [Order]", "at [Item]"]);
}

#[test]
fn names_that_no_word_tells_apart_are_numbered_and_equal_names_are_not() {
    let names = ["a::sum(int, int)", "a::sum(int, int, int)", "a::sum(int, int)"];
    assert_eq!(fit(&names, 9), ["a::sum", "a::sum #2", "a::sum"]);
}

/// Anything quadratic or recursive would not get through these.
#[test]
fn names_of_great_length_and_depth_are_shortened() {
    const COUNT: usize = 30_000;
    let nested = format!("{}{}::f()", "a<".repeat(COUNT), ">".repeat(COUNT));
    assert_eq!(own_name(&nested), "f");
    for piece in ["<", ")", "a::", "f() const", "<a as ", "{lambda()#1}::", " (same code as "] {
        let name = piece.repeat(COUNT) + &">)".repeat(COUNT);
        assert!(own_name(&name).len() <= name.len());
    }
}

/// Text that is made of the pieces of names, in any order.
fn scrambled_name() -> impl Strategy<Value = String> {
    let pieces = "a|bc|日本|operator|impl|const|as| |::|<|>|(|)|[|]|{|}|@|/|->|…|#2|,|$_0|\
        {lambda|[abi:| [clone|(anonymous namespace)| (same code as | as ";
    let piece = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop_oneof![9 => prop::collection::vec(piece, 0..16).prop_map(|it| it.concat()), 1 => ".{0,20}"]
}

/// A well-formed C++ name, whose own name is `own`.
fn cpp_name() -> impl Strategy<Value = String> {
    let kind = "(std::)?(int|Item|Order)".prop_recursive(4, 12, 3, |inner| {
        prop::collection::vec(inner, 1..3).prop_map(|it| format!("a::Box<{} >", it.join(", ")))
    });
    (kind.clone(), kind, "( const)?")
        .prop_map(|(class, parameter, qualifier)| format!("{class}::own({parameter}){qualifier}"))
}

#[track_caller]
fn assert_distinct(slots: &[Slot], fitted: &[String]) {
    let mut names = HashMap::new();
    for (slot, form) in slots.iter().zip(fitted) {
        assert_eq!(*names.entry(form).or_insert(slot.name), slot.name, "both are {form}");
    }
}

fn slots(names: &[(String, usize)]) -> Vec<Slot<'_>> {
    names.iter().map(|(name, room)| Slot { name, room: *room }).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_has_ever_narrower_forms(name in scrambled_name()) {
        let forms = forms(&name);
        prop_assert_eq!(&forms[0], &name);
        prop_assert!(forms.len() <= 18 && forms[1..].iter().all(|form| !form.is_empty()));
        prop_assert!(forms.is_sorted_by(|wider, narrower| wider.width() > narrower.width()));
    }

    #[test]
    fn any_texts_stay_distinct(names in prop::collection::vec((scrambled_name(), 0..12usize), 0..12)) {
        let slots = slots(&names);
        assert_distinct(&slots, &fit_each(&slots));
    }

    #[test]
    fn instances_fit_and_keep_their_own_name(names in prop::collection::vec((cpp_name(), 7..50usize), 0..9)) {
        let slots = slots(&names);
        let fitted = fit_each(&slots);
        assert_distinct(&slots, &fitted);
        for (slot, form) in slots.iter().zip(&fitted) {
            prop_assert!(form.width() <= slot.room && form.contains("own"), "{form}");
        }
    }
}
