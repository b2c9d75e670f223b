//! A host whose program makes three calls: `work(1)`, `work(2)` and `work(3)`.

use tracewright_script::*;

pub struct FakeHit<'a> {
    pub needs: &'a [Need],
    pub x: i64,
    pub time: u64,
}

impl Hit for FakeHit<'_> {
    fn time(&self) -> u64 {
        self.time
    }
    fn pid(&self) -> u32 {
        10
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
        !matches!(&self.needs[need].root, Root::Variable(name) if name == "gone")
    }
    fn value(&self, need: usize, inputs: &[i64]) -> Result<Value, String> {
        Ok(match &self.needs[need].root {
            _ if !self.is_defined(need) => return Err("optimised out".into()),
            Root::Variable(_) => Value::Integer(self.x + inputs.iter().sum::<i64>()),
            Root::Cast { .. } => Value::Integer(inputs.iter().sum()),
            Root::Return => Value::Integer(self.x * 10),
            Root::ReturnText => Value::Text(format!("return={}", self.x * 10)),
            Root::Name => Value::Text("work".into()),
            _ => Value::Text(format!("x={}", self.x)),
        })
    }
    fn argument(&self, _: u32) -> Result<i64, String> {
        Ok(0xffff_ffff)
    }
    fn register(&self, name: &str) -> Result<i64, String> {
        Ok(name.len() as i64)
    }
    fn read_text(&self, address: u64, most: usize) -> Result<String, String> {
        if address == 0 { Err("bad pointer".into()) } else { Ok("hello"[..most.min(5)].into()) }
    }
    fn read_integer(&self, _: u64, size: u8) -> Result<u64, String> {
        Ok(u64::MAX >> (64 - 8 * size))
    }
    fn stack(&self) -> Result<Vec<String>, String> {
        Ok(vec!["work".into(), "main".into()])
    }
}

pub fn compile_with(text: &str, arguments: &[&str]) -> Result<Script, Mistake> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_string()).collect();
    compile(&Source { name: "test", text, arguments: &arguments, globals: &[] })
}

/// Call `x` starts at `x` ms and takes `x` µs.
pub fn run(script: Script) -> (String, Result<(), Mistake>) {
    let (probes, mut out) = (script.probes().to_vec(), Vec::new());
    let mut runner =
        Runner::new(script, Surroundings { target: 10, unix_start: 1 << 40 }, &mut out);
    let mut entered: Vec<_> =
        probes.iter().map(|_| tracewright_script::EntryValues::default()).collect();
    runner.begin();
    for (x, is_returning) in (1..=3).flat_map(|x| [(x, false), (x, true)]) {
        let time = x * if is_returning { 1_001_000 } else { 1_000_000 };
        runner.advance(time);
        for (index, probe) in probes.iter().enumerate() {
            let hit = FakeHit { needs: &probe.needs, x: x as i64, time };
            if probe.point.to_string().ends_with(".return") == is_returning {
                runner.fire(index, &entered[index], &hit);
            } else if probe.uses.entry {
                runner.enter(index, &mut entered[index], &hit);
            }
        }
    }
    let (result, _) = runner.finish(4_000_000);
    (String::from_utf8(out).unwrap(), result)
}

pub const ARGUMENTS: &[&str] = &["process.function(\"work\")", "6 * 7"];

#[track_caller]
pub fn check(script: &str, expected: &str) {
    let compiled = compile_with(script, ARGUMENTS).unwrap_or_else(|mistake| panic!("{mistake}"));
    let (output, result) = run(compiled);
    result.unwrap_or_else(|mistake| panic!("{mistake}"));
    assert_eq!(output, expected, "{script}");
}
