//! Functions that print a terminal's control sequences.

use super::{Builtin, BuiltinResult, integer};
use crate::parse::Type::Integer;
use crate::run::{Machine, RuntimeValue};

pub const FUNCTIONS: &[Builtin] = &[
    integer("ansi_clear_screen", &[], |m, _| send(m, "\x1b[1;1H\x1b[J")),
    Builtin { required: 1, ..integer("ansi_set_color", &[Integer, Integer, Integer], set_colour) },
    integer("ansi_set_color2", &[Integer, Integer], set_colour),
    integer("ansi_set_color3", &[Integer, Integer, Integer], set_colour),
    integer("ansi_reset_color", &[], |m, _| send(m, "\x1b[0m")),
    integer("ansi_new_line", &[], |m, _| send(m, "\r\n")),
    integer("ansi_cursor_move", &[Integer, Integer], |m, a| {
        send(m, &format!("\x1b[{};{}H", a[1], a[0]))
    }),
    integer("ansi_cursor_hide", &[], |m, _| send(m, "\x1b[?25l")),
    integer("ansi_cursor_show", &[], |m, _| send(m, "\x1b[?25h")),
    integer("ansi_cursor_save", &[], |m, _| send(m, "\x1b[s")),
    integer("ansi_cursor_restore", &[], |m, _| send(m, "\x1b[u")),
];

fn send(machine: &mut Machine, sequence: &str) -> BuiltinResult {
    machine.write(sequence);
    Ok(RuntimeValue::default())
}

/// The attribute goes before the colours, as attribute 0 would reset them.
fn set_colour(machine: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    let codes = arguments.get(2).into_iter().chain(arguments.iter().take(2));
    send(
        machine,
        &format!("\x1b[{}m", codes.map(RuntimeValue::to_string).collect::<Vec<_>>().join(";")),
    )
}
