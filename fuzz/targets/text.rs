//! Two texts, given to each of the small parsers: filters, signatures, patterns, points, symbols'
//! names and maps of addresses.
#![no_main]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../crates/inprocess/filter/tests/filter/sample.rs"]
mod sample;

use libfuzzer_sys::fuzz_target;
use sample::Sample;
use std::path::Path;
use tracewright_binary::{AddressMap, Point, SourcePattern, demangle};
use tracewright_demangle::shorten;
use tracewright_filter::{Filter, accepts};
use tracewright_fuzz::two_parts;
use tracewright_pattern::{Glob, Target};
use tracewright_schema::EventType;

fn filter(text: &str, signature: &str) {
    let mut compiled = vec![sample::compile(text)];
    let enumerators = signature.lines().skip(1).zip(0..);
    let described = EventType::from_signature(signature.lines().next().unwrap_or(""), enumerators);
    compiled.extend(described.map(|event| Filter::parse(text)?.compile(&event)));
    for outcome in compiled {
        match outcome {
            Ok(bytecode) => _ = accepts(&bytecode, &Sample::new()),
            Err(mistake) => {
                assert_eq!(mistake.excerpt.as_deref().unwrap().lines().count(), 2, "{mistake:?}")
            }
        }
    }
}

fn patterns(text: &str, name: &str) {
    let glob = Glob::from(text);
    glob.matches_function(name);
    glob.matches_module(Path::new(name));
    _ = text.parse::<Target>().map(|target| target.to_string());
    _ = text.parse::<SourcePattern>().map(|pattern| pattern.to_string());
    _ = text.parse::<Point>().map(|point| point.to_string()).map_err(|bad| bad.to_string());
}

fn symbols(bytes: &[u8], name: &str) {
    let map = AddressMap::parse_kallsyms(bytes);
    for address in [0, u64::MAX].into_iter().chain(map.address_of(name)) {
        map.resolve(address);
    }
    let name = demangle(name);
    let other = String::from_utf8_lossy(bytes);
    let fitted = shorten::fit(&[&name, &other], 20);
    assert_eq!(fitted[0] == fitted[1], name == other, "{fitted:?}");
    shorten::forms(&name);
}

fuzz_target!(|input: &[u8]| {
    let (first, second) = two_parts(input);
    let (text, other) = (String::from_utf8_lossy(first), String::from_utf8_lossy(second));
    // The bytecode lies where the program can write.
    accepts(first, &Sample::new());
    filter(&text, &other);
    patterns(&text, &other);
    symbols(first, &other);
});
