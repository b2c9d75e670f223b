//! Stops a program under gdb, and keeps its registers, its memory and what gdb printed.

use super::notation::{parse, show};
use crate::support::{hex, symbolizer};
use std::collections::HashMap;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Expression, ProbePosition, Symbolizer, TermContext};
use tracewright_testkit::Scratch;

/// `stop` runs to a place, or with none to the function's return, and describes the thread.
const SCRIPT: &str = r#"
import gdb
def stop(module, place, expressions):
    if place:
        gdb.execute("delete")
        gdb.execute("break " + place)
        gdb.execute("continue")
    else:
        gdb.execute("finish")
    print("@stop")
    frame = gdb.newest_frame()
    names = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
    values = [frame.read_register(name) for name in names]
    values += [frame.read_register("xmm%d" % n)["v2_int64"][0] for n in range(16)]
    for value in values:
        print("@register %x" % (int(value) % 2**64))
    process = gdb.selected_inferior()
    for line in open("/proc/%d/maps" % process.pid):
        words = line.split()
        start, end = (int(word, 16) for word in words[0].split("-"))
        is_own = words[-1].endswith("/" + module)
        if is_own:
            print("@base %x" % start)
        if words[1][0] == "r" and (is_own or words[1][1] == "w"):
            open("%x.%d" % (start, stop.count), "wb").write(process.read_memory(start, end - start))
            print("@memory %x" % start)
    for text in expressions:
        try:
            value = gdb.parse_and_eval(text)
            if value.type.code == gdb.TYPE_CODE_REF:
                value = value.referenced_value()
            is_float = value.type.strip_typedefs().code == gdb.TYPE_CODE_FLT
            shown = "out" if value.is_optimized_out else "%g" % value if is_float else int(value)
        except gdb.error as error:
            shown = "out" if "optimized out" in str(error) else error
        print("@value %s %s" % (text, shown))
    stop.count += 1
stop.count = 0
gdb.execute("break main")
gdb.execute("run")
"#;

#[derive(Default)]
pub struct Thread {
    bias: u64,
    registers: Vec<u64>,
    memory: Vec<(u64, Vec<u8>)>,
    /// What gdb makes of each expression.
    pub values: HashMap<String, String>,
}

impl TermContext for Thread {
    type Fault = String;

    fn bias(&self) -> Result<u64, String> {
        Ok(self.bias)
    }

    fn register(&self, number: u16) -> Result<u64, String> {
        self.registers.get(usize::from(number)).copied().ok_or(format!("register {number}"))
    }

    fn input(&self, index: u8) -> Result<u64, String> {
        Ok(index.into())
    }

    fn load(&self, address: u64, size: u8) -> Result<u64, String> {
        let found = self.memory.iter().find_map(|(start, bytes)| {
            bytes.get(address.checked_sub(*start)? as usize..)?.get(..size.into())
        });
        let bytes = found.ok_or(format!("nothing at {address:#x}"))?;
        Ok(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

pub struct Stop {
    pub thread: Thread,
    pub spot: ProbePosition,
    pub symbolizer: Symbolizer,
    case: String,
}

/// Each place is `*function` for its entry, nothing for its return, or `file@name` for a marked
/// line. It comes with expressions for gdb, apart by spaces. `module` is position-independent.
pub fn stops<const N: usize>(
    scratch: &Scratch,
    module: &str,
    case: &str,
    places: [(&str, &str); N],
) -> [Stop; N] {
    let mut script = SCRIPT.to_owned();
    for (place, expressions) in places {
        let place = place.split_once('@').map_or(place.to_owned(), |(file, mark)| {
            let path = tracewright_testkit::program(&format!("values/{file}"));
            let source = std::fs::read_to_string(path).unwrap();
            let line = source.lines().position(|line| line.contains(&format!("@{mark}")));
            format!("{file}:{}", line.unwrap() + 1)
        });
        script += &format!("stop({module:?}, {place:?}, {expressions:?}.split())\n");
    }
    scratch.write("stops.py", script);
    let output = scratch.sh("gdb -nx -batch -iex 'set debuginfod enabled off' -x stops.py program");
    let mut reports = output.stdout.split("@stop\n").skip(1).enumerate();
    let mut start = ElfAddress(0);
    places.map(|(place, _)| {
        let missing = || panic!("{case}: no stop at {place}: {}", output.stderr);
        let (count, report) = reports.next().unwrap_or_else(missing);
        let thread = thread(scratch, count, report);
        let address = ElfAddress(thread.registers[16] - thread.bias);
        let spot = match place {
            "" => ProbePosition::Return { start },
            _ if place.starts_with('*') => ProbePosition::Entry { start: address, entry: address },
            _ => ProbePosition::Inside { address, scope: None },
        };
        start = address;
        let case = format!("{case} at {place}");
        Stop { thread, spot, symbolizer: symbolizer(scratch, module), case }
    })
}

fn thread(scratch: &Scratch, count: usize, report: &str) -> Thread {
    let mut thread = Thread::default();
    for line in report.lines() {
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["@register", value] => thread.registers.push(hex(value)),
            ["@base", start] if thread.bias == 0 => thread.bias = hex(start),
            ["@memory", start] => {
                let bytes = std::fs::read(scratch.path(format!("{start}.{count}"))).unwrap();
                thread.memory.push((hex(start), bytes));
            }
            ["@value", text, value] => drop(thread.values.insert(text.into(), value.into())),
            _ => {}
        }
    }
    thread
}

impl Stop {
    pub fn answer(&mut self, expression: &Expression) -> String {
        match self.symbolizer.read(self.spot, expression) {
            Ok(reading) => show(&reading, &self.thread),
            Err(misfit) => format!("misfit: {}", misfit.cause),
        }
    }

    /// Each line is an expression, a space, and what it gives. A final `*` stands for any rest.
    #[track_caller]
    pub fn expect(&mut self, lines: &str) {
        for line in lines.split([';', '\n']).map(str::trim) {
            let (text, expected) = line.split_once(' ').unwrap();
            let found = self.answer(&parse(text));
            if expected.strip_suffix('*').is_none_or(|start| !found.starts_with(start)) {
                assert_eq!(found, expected, "{}: {text}", self.case);
            }
        }
        assert_eq!(self.symbolizer.take_problems(), [], "{}", self.case);
    }

    /// At least `known` of the expressions must have a value.
    #[track_caller]
    pub fn agree_with_gdb(&mut self, known: usize) {
        let values = self.thread.values.clone();
        values.iter().for_each(|(text, value)| self.expect(&format!("{text} {value}")));
        let count = values.values().filter(|&value| value != "out").count();
        assert!(count >= known, "{}: {values:?}", self.case);
    }

    pub fn names(&mut self) -> String {
        let all = self.symbolizer.variables(self.spot).into_iter();
        all.map(|it| format!("{}:{}", it.name, it.kind)).collect::<Vec<_>>().join(" ")
    }
}
