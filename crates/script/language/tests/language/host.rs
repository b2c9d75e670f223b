//! A host whose program makes three calls: `work(1)`, `work(2)` and `work(3)`. It panics if a
//! handler reads anything that its probe did not list.

use std::collections::BTreeSet;
use tracewright_diagnostic::Diagnostic;
use tracewright_script::*;

pub struct FakeHit<'a> {
    pub probe: &'a Probe,
    pub at_entry: bool,
    pub x: i64,
    pub time: u64,
}

fn argument(number: u32) -> i64 {
    (1 << 32) - i64::from(number)
}

fn memory(address: u64, size: u8) -> u64 {
    address.wrapping_neg() & (u64::MAX >> (64 - 8 * size))
}

impl FakeHit<'_> {
    /// Every number that a formula can stand for.
    fn numbers(&self, formula: &Formula) -> Vec<i64> {
        match formula {
            Formula::Constant(number) => vec![*number],
            Formula::Argument(number) => vec![argument(*number)],
            Formula::Register(name) => vec![name.len() as i64],
            Formula::Load { address, size } => {
                self.numbers(address).iter().map(|&at| memory(at as u64, *size) as i64).collect()
            }
            Formula::Binary(arithmetic, left, right) => {
                self.pair(&self.numbers(left), *arithmetic, std::slice::from_ref(right))
            }
            Formula::TargetValue(need) => {
                let Some(Value::Integer(base)) = self.base(*need) else { return Vec::new() };
                let inputs = self.probe.needs[*need].inputs.iter();
                inputs.fold(vec![base], |sums, input| self.pair(&sums, Arithmetic::Add, input))
            }
        }
    }

    fn pair(&self, left: &[i64], arithmetic: Arithmetic, right: &[Formula]) -> Vec<i64> {
        let apply = |left: i64, right: i64| match arithmetic {
            Arithmetic::Add => left.wrapping_add(right),
            Arithmetic::Subtract => left.wrapping_sub(right),
            Arithmetic::Multiply => left.wrapping_mul(right),
            Arithmetic::And => left & right,
            Arithmetic::Or => left | right,
            _ if !(0..64).contains(&right) => panic!("a shift by {right}"),
            Arithmetic::ShiftLeft => left << right,
            Arithmetic::ShiftRight => (left as u64 >> right) as i64,
            Arithmetic::ShiftRightSigned => left >> right,
        };
        let right = right.iter().flat_map(|formula| self.numbers(formula));
        let all: BTreeSet<_> =
            right.flat_map(|right| left.iter().map(move |&left| apply(left, right))).collect();
        all.into_iter().collect()
    }

    /// A need's value, before its inputs are added.
    fn base(&self, need: usize) -> Option<Value> {
        Some(match &self.probe.needs[need].root {
            _ if !self.is_defined(need) => return None,
            Root::Variable(_) | Root::Global { .. } => Value::Integer(self.x),
            Root::Cast { .. } => Value::Integer(0),
            Root::Return | Root::RawReturn => Value::Integer(self.x * 10),
            Root::ReturnText => Value::Text(format!("return={}", self.x * 10)),
            Root::Name => Value::Text("work".into()),
            _ => Value::Text(format!("x={}", self.x)),
        })
    }

    fn assert_listed(&self, address: u64, covers: impl Fn(Extent) -> bool) {
        let is_at = |formula: &Formula| self.numbers(formula).contains(&(address as i64));
        let is_it = |read: &Read| {
            read.at_entry == self.at_entry
                && covers(read.extent)
                && read.address.as_ref().is_none_or(is_at)
        };
        assert!(
            self.probe.reads.iter().any(is_it),
            "{address:#x} is not in {:?}",
            self.probe.reads
        );
    }
}

impl Hit for FakeHit<'_> {
    fn time(&self) -> u64 {
        self.time
    }
    fn pid(&self) -> u32 {
        10
    }
    fn parent_pid(&self) -> u32 {
        9
    }
    fn address(&self) -> u64 {
        0x1000
    }
    fn tid(&self) -> u32 {
        11
    }
    fn execname(&self) -> &str {
        "app"
    }
    fn function(&self) -> &str {
        "work"
    }
    fn point(&self) -> &str {
        "here"
    }
    fn is_defined(&self, need: usize) -> bool {
        !matches!(&self.probe.needs[need].root, Root::Variable(name) if name == "gone")
    }
    fn value(&self, need: usize, inputs: &[i64]) -> Result<Value, String> {
        let listed = &self.probe.needs[need];
        assert_eq!((listed.at_entry, listed.inputs.len()), (self.at_entry, inputs.len()));
        for (formulas, input) in listed.inputs.iter().zip(inputs) {
            let is_listed = formulas.iter().any(|formula| self.numbers(formula).contains(input));
            assert!(formulas.is_empty() || is_listed, "{input} is not in {formulas:?}");
        }
        Ok(match self.base(need).ok_or("optimised out")? {
            Value::Integer(base) => {
                Value::Integer(inputs.iter().copied().fold(base, i64::wrapping_add))
            }
            text => text,
        })
    }
    fn argument(&self, number: u32) -> Result<i64, String> {
        assert!(number > 6 || self.probe.arguments.contains(&number));
        Ok(argument(number))
    }
    fn register(&self, name: &str) -> Result<i64, String> {
        assert!(self.probe.registers.iter().any(|it| it.as_ref().is_none_or(|it| it == name)));
        Ok(name.len() as i64)
    }
    fn read_text(&self, address: u64, max: usize) -> Result<String, String> {
        self.assert_listed(address, |it| matches!(it, Extent::Text(n) if n.unwrap_or(max) >= max));
        if address == 0 { Err("bad pointer".into()) } else { Ok("hello"[..max.min(5)].into()) }
    }
    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String> {
        self.assert_listed(address, |it| it == Extent::Integer(size));
        Ok(memory(address, size))
    }
    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, String> {
        self.assert_listed(
            address,
            |it| matches!(it, Extent::Bytes(n) if n.unwrap_or(length) >= length),
        );
        if address == 0 {
            Err("bad pointer".into())
        } else {
            Ok(b"hi\n".iter().copied().cycle().take(length).collect())
        }
    }
    fn stack(&self) -> Result<Vec<String>, String> {
        Ok(vec!["work".into(), "main".into()])
    }
}

pub fn compile_with(text: &str, arguments: &[&str]) -> Result<Script, Diagnostic> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_string()).collect();
    compile(&Source { name: "test", text, arguments: &arguments, globals: &[], tapsets: &[] })
}

/// Call `x` starts at `x` ms and takes `x` µs.
pub fn run(script: Script) -> (String, Result<(), Diagnostic>) {
    let probes = script.probes().to_vec();
    let mut out = Vec::new();
    let mut runner = Runner::new(script, RunContext { target: 10, unix_start: 1 << 40 }, &mut out);
    let mut entered: Vec<_> =
        probes.iter().map(|_| tracewright_script::EntryValues::default()).collect();
    runner.begin();
    for (x, is_returning) in (1..=3).flat_map(|x| [(x, false), (x, true)]) {
        let time = x * if is_returning { 1_001_000 } else { 1_000_000 };
        runner.advance(time);
        for (index, probe) in probes.iter().enumerate() {
            let hit = FakeHit { probe, at_entry: false, x: x as i64, time };
            if probe.point.to_string().ends_with(".return") == is_returning {
                runner.fire(index, &entered[index], &hit);
            } else if probe.uses.entry {
                runner.enter(index, &mut entered[index], &FakeHit { at_entry: true, ..hit });
            }
        }
    }
    let (result, _) = runner.finish(4_000_000);
    (String::from_utf8(out).unwrap(), result)
}

pub const ARGUMENTS: &[&str] = &["process.function(\"work\")", "6 * 7"];

#[track_caller]
pub fn check(script: &str, expected: &str) {
    let compiled = compile_with(script, ARGUMENTS).unwrap_or_else(|error| panic!("{error}"));
    let (output, result) = run(compiled);
    result.unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(output, expected, "{script}");
}
