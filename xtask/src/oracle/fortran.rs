//! A generated program in Fortran, whose arguments are passed by reference.

use super::model::{CALLS, FUNCTIONS_PER_CALLER, Function, Kind, Program, Slot, TABLE_SIZE};

const PRELUDE: &str = "module corpus
implicit none
integer(8), volatile :: sink = 0
integer, volatile :: turn
type Pair; integer(8) :: v, w = 0; end type
type Floats; real(4) :: v, w = 0, x = 0; end type
type Mixed; real(8) :: v; integer :: w = 0; end type
type Big; integer(8) :: v, w(4) = 0; end type
type Small; integer(1) :: v, w = 0, x = 0; end type";

fn type_name(kind: Kind) -> String {
    match kind {
        Kind::Signed(bits) | Kind::Unsigned(bits) => format!("integer({})", bits / 8),
        Kind::Float(bits) => format!("real({})", bits / 8),
        Kind::Struct(name) => format!("type({name})"),
    }
}

fn value(program: &Program, slot: &Slot) -> String {
    let number = format!("table(mod({} + turn, {TABLE_SIZE}))", slot.first);
    match (slot.kind, program.value(slot, 0).filter(|_| slot.is_constant)) {
        (Kind::Struct(name), _) => format!("{name}(mod({number}, 100_8))"),
        (Kind::Float(bits), None) => format!("real(mod({number}, 1000_8), {}) / 4", bits / 8),
        (Kind::Float(bits), Some(constant)) => format!("real({constant}, {})", bits / 8),
        (Kind::Signed(bits) | Kind::Unsigned(bits), constant) => {
            format!("int({}, {})", constant.map_or(number, |it| format!("{it}_8")), bits / 8)
        }
    }
}

fn consume(slot: &Slot, variable: &str) -> String {
    let member = if matches!(slot.kind, Kind::Struct(_)) { "%v" } else { "" };
    format!("sink = ieor(sink, int({variable}{member}, 8))")
}

fn definition(program: &Program, number: usize, function: &Function) -> Vec<String> {
    let numbered = || function.parameters.iter().enumerate();
    let names = Vec::from_iter(numbered().map(|(at, _)| format!("p{at}"))).join(", ");
    let (word, clause) =
        if function.result.is_some() { ("function", "result(it)") } else { ("subroutine", "") };
    let mut lines = vec![format!("{word} f_{number}({names}) {clause}")];
    let passing = if function.has_other_convention { ", value" } else { "" };
    lines.extend(numbered().map(|(at, it)| format!("{}{passing} :: p{at}", type_name(it.kind))));
    lines.extend(function.result.map(|it| format!("{} :: it", type_name(it.kind))));
    lines.push(format!("sink = {number}"));
    // A caller need not store a value that is passed by reference and never read.
    lines.extend(
        numbered()
            .filter(|(_, it)| it.is_used || !function.has_other_convention)
            .map(|(at, it)| consume(it, &format!("p{at}"))),
    );
    lines.extend(function.result.map(|it| format!("it = {}", value(program, &it))));
    lines.push(format!("end {word}"));
    lines
}

fn call(program: &Program, number: usize, function: &Function) -> String {
    let arguments = Vec::from_iter(function.parameters.iter().map(|it| value(program, it)));
    let call = format!("f_{number}({})", arguments.join(", "));
    let Some(result) = &function.result else { return format!("call {call}") };
    let usage = if result.is_used { consume(result, "got") } else { String::new() };
    format!("block\n{} :: got\ngot = {call}\n{usage}\nend block", type_name(result.kind))
}

pub fn write(program: &Program) -> String {
    let mut lines = vec![PRELUDE.into()];
    lines.push(format!(
        "integer(8), volatile :: table(0:{}) = [{}]",
        TABLE_SIZE - 1,
        program.table_text("_8")
    ));
    let numbered: Vec<_> = program.functions.iter().enumerate().collect();
    lines.extend(
        numbered.iter().filter(|it| !it.1.is_exported).map(|it| format!("private f_{}", it.0)),
    );
    lines.push("contains".into());
    lines.extend(numbered.iter().flat_map(|&(number, it)| definition(program, number, it)));
    for (caller, callees) in numbered.chunks(FUNCTIONS_PER_CALLER).enumerate() {
        lines.push(format!("subroutine caller_{caller}()"));
        lines.extend(callees.iter().map(|&(number, it)| call(program, number, it)));
        lines.push("end subroutine".into());
    }
    lines.push(format!(
        "end module\nprogram whole\nuse corpus\ninteger :: k\ndo k = 0, {}\nturn = k",
        CALLS - 1
    ));
    lines.extend((0..program.callers()).map(|caller| format!("call caller_{caller}()")));
    lines.push("end do\nend program\n".into());
    lines.join("\n")
}
