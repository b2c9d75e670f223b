//! A generated program in C or C++.

use super::model::{CALLS, FUNCTIONS_PER_CALLER, Function, Kind, Program, Slot, TABLE_SIZE};

const PRELUDE: &str = "#include <stdint.h>
volatile int64_t sink;
volatile int turn;
#define MAKER(T) static inline T make_##T(int64_t v) { T it = {0}; it.v = v % 100; return it; }
typedef struct { long v, w; } Pair; MAKER(Pair)
typedef struct { float v, w, x; } Floats; MAKER(Floats)
typedef struct { double v; int w; } Mixed; MAKER(Mixed)
typedef struct { long v, w[4]; } Big; MAKER(Big)
typedef struct { char v, w, x; } Small; MAKER(Small)
";

const CLASSES: &str =
    "struct Methods { long v; long twice() const { return 2 * v; } }; MAKER(Methods)
struct Derived : Methods { double w; }; MAKER(Derived)
struct Owner { long v; ~Owner() { sink = sink + v; } }; MAKER(Owner)
struct Empty { static inline long v; };
static inline Empty make_Empty(int64_t) { return {}; }
namespace corpus {
";

fn type_name(kind: Kind) -> String {
    match kind {
        Kind::Signed(bits) => format!("int{bits}_t"),
        Kind::Unsigned(bits) => format!("uint{bits}_t"),
        Kind::Float(bits) => if bits == 32 { "float" } else { "double" }.into(),
        Kind::Struct(name) => name.into(),
    }
}

fn value(program: &Program, slot: &Slot) -> String {
    let number = match slot.is_constant {
        true => format!("({}LL)", program.table[slot.first]),
        false => format!("table[({} + turn) % {TABLE_SIZE}]", slot.first),
    };
    match slot.kind {
        Kind::Struct(name) => format!("make_{name}({number})"),
        Kind::Float(_) => format!("({})({number} % 1000) / 4", type_name(slot.kind)),
        _ => format!("({}){number}", type_name(slot.kind)),
    }
}

fn consume(slot: &Slot, expression: &str) -> String {
    let member = if matches!(slot.kind, Kind::Struct(_)) { ".v" } else { "" };
    format!("sink = sink ^ (int64_t){expression}{member};")
}

fn definition(program: &Program, number: usize, function: &Function) -> String {
    let numbered = || function.parameters.iter().enumerate();
    let parameters =
        Vec::from_iter(numbered().map(|(at, it)| format!("{} p{at}", type_name(it.kind))));
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let used = numbered().filter(|(_, it)| it.is_used);
    let uses: String = used.map(|(at, it)| consume(it, &format!("p{at}"))).collect();
    let result = function.result.map_or("void".into(), |it| type_name(it.kind));
    let ending =
        function.result.map(|it| format!("return {};", value(program, &it))).unwrap_or_default();
    let linkage = if function.is_exported { "" } else { "static" };
    let convention =
        if function.has_other_convention && cfg!(target_arch = "x86_64") { ", ms_abi" } else { "" };
    format!(
        "{linkage} __attribute__((noinline{convention})) {result} f_{number}({parameters}) {{\n\
         sink = {number};\n{uses}\n{ending}\n}}\n"
    )
}

fn call(program: &Program, number: usize, function: &Function) -> String {
    let arguments = Vec::from_iter(function.parameters.iter().map(|it| value(program, it)));
    let call = format!("f_{number}({})", arguments.join(", "));
    function.result.filter(|it| it.is_used).map_or(format!("{call};"), |it| consume(&it, &call))
}

pub fn write(program: &Program, is_cpp: bool) -> String {
    let mut lines = vec![PRELUDE.into(), if is_cpp { CLASSES } else { "" }.into()];
    lines.push(format!("volatile int64_t table[] = {{{}}};", program.table_text("LL")));
    let numbered: Vec<_> = program.functions.iter().enumerate().collect();
    lines.extend(numbered.iter().map(|&(number, it)| definition(program, number, it)));
    for (caller, callees) in numbered.chunks(FUNCTIONS_PER_CALLER).enumerate() {
        lines.push(format!("__attribute__((noinline)) void caller_{caller}(void) {{"));
        lines.extend(callees.iter().map(|&(number, it)| call(program, number, it)));
        lines.push("}".into());
    }
    lines.extend(is_cpp.then(|| "}\nusing namespace corpus;".into()));
    let calls: String =
        (0..program.callers()).map(|caller| format!("caller_{caller}(); ")).collect();
    lines.push(format!(
        "int main(void) {{ for (turn = 0; turn < {CALLS}; turn = turn + 1) {{ {calls}}} }}\n"
    ));
    lines.join("\n")
}
