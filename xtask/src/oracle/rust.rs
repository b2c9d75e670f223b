//! A generated program in Rust.

use super::model::{CALLS, FUNCTIONS_PER_CALLER, Function, Kind, Program, Slot, TABLE_SIZE};

const PRELUDE: &str = "use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};
static SINK: AtomicI64 = AtomicI64::new(0);
static TURN: AtomicUsize = AtomicUsize::new(0);
#[derive(Default)] #[repr(C)] pub struct Pair { v: i64, w: i64 }
#[derive(Default)] #[repr(C)] pub struct Floats { v: f32, w: f32, x: f32 }
#[derive(Default)] #[repr(C)] pub struct Mixed { v: f64, w: i32 }
#[derive(Default)] #[repr(C)] pub struct Big { v: i64, w: [i64; 4] }
#[derive(Default)] #[repr(C)] pub struct Small { v: i8, w: i8, x: i8 }
fn consume(number: i64) { std::hint::black_box(&SINK).fetch_xor(number, SeqCst); }
";

fn type_name(kind: Kind) -> String {
    match kind {
        Kind::Signed(bits) => format!("i{bits}"),
        Kind::Unsigned(bits) => format!("u{bits}"),
        Kind::Float(bits) => format!("f{bits}"),
        Kind::Struct(name) => name.into(),
    }
}

fn value(program: &Program, slot: &Slot) -> String {
    let number = match slot.is_constant {
        true => format!("({}i64)", program.table[slot.first]),
        false => format!("TABLE[({} + TURN.load(SeqCst)) % {TABLE_SIZE}]", slot.first),
    };
    match slot.kind {
        Kind::Struct(name) => format!("{name} {{ v: {number} as _, ..Default::default() }}"),
        Kind::Float(bits) => format!("({number} % 1000) as f{bits} / 4.0"),
        _ => format!("{number} as {}", type_name(slot.kind)),
    }
}

fn consume(slot: &Slot, expression: &str) -> String {
    let member = if matches!(slot.kind, Kind::Struct(_)) { ".v" } else { "" };
    format!("consume({expression}{member} as i64);")
}

fn definition(program: &Program, number: usize, function: &Function) -> String {
    let numbered = || function.parameters.iter().enumerate();
    let parameters =
        Vec::from_iter(numbered().map(|(at, it)| format!("p{at}: {}", type_name(it.kind))));
    let used = numbered().filter(|(_, it)| it.is_used);
    let uses: String = used.map(|(at, it)| consume(it, &format!("p{at}"))).collect();
    let result = function.result.map_or("()".into(), |it| type_name(it.kind));
    let ending = function.result.map(|it| value(program, &it)).unwrap_or_default();
    let convention = if function.has_other_convention { "extern \"C\"" } else { "" };
    format!(
        "#[inline(never)]\n{convention} fn f_{number}({}) -> {result} {{\nconsume({number});\n{uses}\n{ending}\n}}",
        parameters.join(", ")
    )
}

fn call(program: &Program, number: usize, function: &Function) -> String {
    let arguments = Vec::from_iter(function.parameters.iter().map(|it| value(program, it)));
    let callee = match function.is_exported {
        true => format!("std::hint::black_box(f_{number} as {})", pointer_type(function)),
        false => format!("f_{number}"),
    };
    let call = format!("{callee}({})", arguments.join(", "));
    function.result.filter(|it| it.is_used).map_or(format!("{call};"), |it| consume(&it, &call))
}

/// A program exports nothing, but a function whose address is taken is as safe from changes.
fn pointer_type(function: &Function) -> String {
    let convention = if function.has_other_convention { "extern \"C\"" } else { "" };
    let result = function.result.map_or("()".into(), |it| type_name(it.kind));
    format!("{convention} fn({}) -> {result}", vec!["_"; function.parameters.len()].join(", "))
}

pub fn write(program: &Program) -> String {
    let mut lines = vec![PRELUDE.into()];
    lines.push(format!("static TABLE: [i64; {TABLE_SIZE}] = [{}];", program.table_text("")));
    let numbered: Vec<_> = program.functions.iter().enumerate().collect();
    lines.extend(numbered.iter().map(|&(number, it)| definition(program, number, it)));
    for (caller, callees) in numbered.chunks(FUNCTIONS_PER_CALLER).enumerate() {
        lines.push(format!("#[inline(never)]\nfn caller_{caller}() {{"));
        lines.extend(callees.iter().map(|&(number, it)| call(program, number, it)));
        lines.push("}".into());
    }
    let calls: String =
        (0..program.callers()).map(|caller| format!("caller_{caller}(); ")).collect();
    lines.push(format!(
        "fn main() {{ for turn in 0..{CALLS} {{ TURN.store(turn, SeqCst); {calls}}} }}\n"
    ));
    lines.join("\n")
}
