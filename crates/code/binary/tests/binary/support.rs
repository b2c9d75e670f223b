use std::ops::Range;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, DebugSearch, Symbolizer};
use tracewright_testkit::Scratch;

pub const INLINES: &str = "$PROGRAMS/symbols/inlines.c";

/// Function, file name and line, innermost first.
pub type Stack = Vec<(String, String, u32)>;

pub fn built(script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(script);
    scratch
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).expect(text)
}

pub fn open(scratch: &Scratch, file: &str) -> Binary {
    Binary::open(&scratch.path(file)).unwrap()
}

/// Searches the scratch folder's `debug` in place of the system's.
pub fn search(scratch: &Scratch) -> DebugSearch {
    DebugSearch { debug_dirs: vec![scratch.path("debug")], ..DebugSearch::default() }
}

pub fn symbolizer(scratch: &Scratch, file: &str) -> Symbolizer {
    Symbolizer::new(Arc::new(open(scratch, file)), &search(scratch))
}

pub fn functions(symbolizer: &mut Symbolizer, address: u64) -> Vec<String> {
    symbolizer.resolve(ElfAddress(address)).iter().map(|l| l.function.to_string()).collect()
}

/// A symbol's extent according to `llvm-nm`, whose arguments are `file`.
pub fn extent(scratch: &Scratch, file: &str, symbol: &str) -> Range<u64> {
    let listing = scratch.sh(&format!("llvm-nm --defined-only -P {file}")).stdout;
    let line = listing.lines().find(|line| line.split([' ', '@']).next() == Some(symbol));
    let words: Vec<_> = line.expect(symbol).split(' ').collect();
    let start = hex(words[2]);
    start..start + hex(words[3])
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap().to_owned()
}

pub fn stack(symbolizer: &mut Symbolizer, address: u64) -> Stack {
    let locations = symbolizer.resolve(ElfAddress(address)).into_iter();
    let name = |file: Option<Arc<str>>| file_name(file.as_deref().unwrap_or("??"));
    locations.map(|l| (l.function.to_string(), name(l.file), l.line.unwrap_or(0))).collect()
}

pub fn llvm_stacks(scratch: &Scratch, file: &str, addresses: &[u64]) -> Vec<Stack> {
    scratch.write("addresses", addresses.iter().map(|a| format!("{a:#x}\n")).collect::<String>());
    let output = scratch.sh(&format!("llvm-symbolizer --obj={file} < addresses")).stdout;
    let frame = |lines: &[&str]| {
        let place: Vec<_> = lines[1].rsplitn(3, ':').collect();
        (lines[0].to_owned(), file_name(place[2]), place[1].parse().unwrap())
    };
    let stack = |text: &str| text.lines().collect::<Vec<_>>().chunks(2).map(frame).collect();
    let stacks: Vec<Stack> = output.trim_end().split("\n\n").map(stack).collect();
    assert_eq!(stacks.len(), addresses.len());
    stacks
}

/// Compares every byte of a build of `inlines.c` with LLVM's reading of the file `truth`.
#[track_caller]
pub fn check_inlines(scratch: &Scratch, mut symbolizer: Symbolizer, truth: &str, case: &str) {
    let addresses: Vec<_> =
        ["main", "hidden"].iter().flat_map(|name| extent(scratch, truth, name)).collect();
    let expected = llvm_stacks(scratch, truth, &addresses);
    assert!(expected.iter().any(|stack| stack.len() == 3), "{case}: nothing was inlined");
    for (&address, expected) in addresses.iter().zip(expected) {
        assert_eq!(stack(&mut symbolizer, address), expected, "{case} at {address:#x}");
    }
    assert_eq!(symbolizer.take_problems(), [], "{case}");
}

#[track_caller]
pub fn check_problem(symbolizer: &mut Symbolizer, words: &[&str]) {
    let problems = symbolizer.take_problems();
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert!(words.iter().all(|word| problems[0].message.contains(word)), "{problems:?}");
}

/// Zeroes `e_shoff`, `e_shnum` and `e_shstrndx` of a 64-bit file.
pub fn drop_section_headers(scratch: &Scratch, from: &str, to: &str) {
    let mut bytes = std::fs::read(scratch.path(from)).unwrap();
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    scratch.write(to, bytes);
}
