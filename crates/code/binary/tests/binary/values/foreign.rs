//! Code for other architectures is not run. Its DWARF and its data stand in for a thread.

use super::notation::{parse, show};
use crate::support::{built, search, symbolizer};
use tracewright_abi::{Arch, ByteOrder, ElfAddress};
use tracewright_binary::{Binary, Convention, ProbePosition, Term, TermContext, Type, ValuePlan};

/// The file's data, and a different pattern in every register and on the stack.
struct Image<'a>(&'a Binary);

impl TermContext for Image<'_> {
    type Fault = String;

    fn bias(&self) -> Result<u64, String> {
        Ok(0)
    }

    fn register(&self, number: u16) -> Result<u64, String> {
        let pattern = (u64::from(number) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Ok(if self.0.arch() == Arch::Arm && number < 16 { pattern >> 32 } else { pattern })
    }

    fn input(&self, index: u8) -> Result<u64, String> {
        Err(format!("input {index}"))
    }

    fn load(&self, address: u64, size: u8) -> Result<u64, String> {
        let pattern = || (0..size).map(|index| (address as u8).wrapping_add(index)).collect();
        let mut bytes = self.0.read(ElfAddress(address), size.into()).unwrap_or_else(pattern);
        if self.0.arch().byte_order() == ByteOrder::Little {
            bytes.reverse();
        }
        Ok(bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

/// `load` is the instruction with which `eleventh` fetches its argument from `offset`.
fn check(target: &str, version: u8, load: &str, offset: i64) {
    let scratch = built(&format!(
        "clang --target={target} -O2 -gdwarf-{version} -c $PROGRAMS/values/foreign.c -o foreign.o
         llvm-objdump -d foreign.o | tr '\\t' ' ' | grep -qF '{load}'
         {} -e 0 foreign.o -o program",
        if target.starts_with("powerpc64-") { "ld.lld --noinhibit-exec" } else { "ld.lld" }
    ));
    let mut symbolizer = symbolizer(&scratch, "program");
    let binary = symbolizer.binary().clone();
    let image = Image(&binary);
    let convention = Convention::of(binary.arch());
    let mut compared = 0;
    for point in binary.entry_points(&search(&scratch)).unwrap() {
        let spot = ProbePosition::Entry { start: point.start, entry: point.entry.unwrap() };
        let prototype = symbolizer.prototype(point.start).unwrap();
        let terms = convention.parameters(&prototype);
        if point.name == "eleventh" {
            let stack = Term::Register(convention.stack_pointer());
            let expected = stack.plus(offset).load(binary.arch().word_size());
            assert_eq!(convention.argument(11), expected, "{target}");
            let last = terms[10].as_ref().unwrap().evaluate(&image).unwrap();
            assert_eq!(last as u32, expected.evaluate(&image).unwrap() as u32, "{target}");
            continue;
        }
        for ((name, kind), term) in prototype.parameters.iter().zip(terms) {
            if matches!(kind, Type::Plain { .. }) {
                continue;
            }
            let case = format!("{target}: {name} of {}", point.name);
            match symbolizer.read(spot, &parse(name)).unwrap() {
                ValuePlan::Number { bits, .. } => {
                    assert_eq!(
                        term.expect(&case).evaluate(&image),
                        bits.evaluate(&image),
                        "{case}"
                    );
                    compared += 1;
                }
                other => assert_eq!(other, ValuePlan::OptimisedOut, "{case}"),
            }
        }
    }
    assert!(compared >= 18, "{target}: {compared}");
    let nowhere = ProbePosition::Inside { address: ElfAddress(1), scope: None };
    for (text, expected) in [("head.a", "5"), ("head.b", "-300"), ("head.next->row$", "[4, -5, 6]")]
    {
        let reading = symbolizer.read(nowhere, &parse(text)).unwrap();
        assert_eq!(show(&reading, &image), expected, "{target}: {text}");
    }
}

#[test]
fn conventions_agree_with_clang() {
    check("x86_64-linux-gnu", 5, "40(%rsp), %rax", 40);
    check("aarch64-linux-gnu", 5, "x0, [sp, #16]", 16);
    check("armv7a-linux-gnueabihf", 4, "r0, [sp, #24]", 24);
    check("powerpc64le-linux-gnu", 5, "ld 3, 112(1)", 112);
    check("powerpc64-linux-gnu", 4, "ld 3, 128(1)", 128);
}

#[test]
fn registers_have_their_dwarf_numbers() {
    let numbers = |arch, names: &str| -> Vec<_> {
        names.split(' ').map(|name| Convention::of(arch).register_named(name)).collect()
    };
    assert_eq!(numbers(Arch::X86_64, "rdi edi r9d sp rip"), [5, 5, 9, 7, 16].map(Some));
    assert_eq!(numbers(Arch::X86_64, "r3 r16 x0"), [None; 3]);
    assert_eq!(numbers(Arch::Aarch64, "x0 w7 lr sp pc"), [0, 7, 30, 31, 32].map(Some));
    assert_eq!(numbers(Arch::Arm, "r3 sp pc"), [3, 13, 15].map(Some));
    assert_eq!(numbers(Arch::Ppc64, "r3 sp lr"), [3, 1, 65].map(Some));
}

/// Has one value in every register.
struct Filled(u64);

impl TermContext for Filled {
    type Fault = ();

    fn bias(&self) -> Result<u64, ()> {
        Err(())
    }

    fn register(&self, _: u16) -> Result<u64, ()> {
        Ok(self.0)
    }

    fn input(&self, _: u8) -> Result<u64, ()> {
        Err(())
    }

    fn load(&self, _: u64, _: u8) -> Result<u64, ()> {
        Err(())
    }
}

#[test]
fn ppc64_holds_a_float_as_a_double() {
    let result = Convention::of(Arch::Ppc64Le).result(&Type::Float { size: 4 }).unwrap();
    for single in [0.0, -0.0, 1.5, -3e38, f32::MIN_POSITIVE, 1e-40, -1e-45, f32::INFINITY] {
        let found = result.evaluate(&Filled(f64::from(single).to_bits()));
        assert_eq!(found, Ok(single.to_bits().into()), "{single}");
    }
}
