//! Arithmetic on integers that hold the bits of a `double`.

use super::{Builtin, BuiltinResult, integer, text};
use crate::parse::Type::{Integer, Text};
use crate::run::{Machine, RuntimeValue};

/// No `double` has more digits after the decimal point.
const MAX_DECIMALS: i64 = 1074;

pub const FUNCTIONS: &[Builtin] = &[
    integer("fp_add", &[Integer, Integer], |_, a| bits(float(&a[0]) + float(&a[1]))),
    integer("fp_sub", &[Integer, Integer], |_, a| bits(float(&a[0]) - float(&a[1]))),
    integer("fp_mul", &[Integer, Integer], |_, a| bits(float(&a[0]) * float(&a[1]))),
    integer("fp_div", &[Integer, Integer], |_, a| bits(float(&a[0]) / float(&a[1]))),
    integer("fp_sqrt", &[Integer], |_, a| bits(float(&a[0]).sqrt())),
    integer("fp_eq", &[Integer, Integer], |_, a| Ok((float(&a[0]) == float(&a[1])).into())),
    integer("fp_le", &[Integer, Integer], |_, a| Ok((float(&a[0]) <= float(&a[1])).into())),
    integer("fp_lt", &[Integer, Integer], |_, a| Ok((float(&a[0]) < float(&a[1])).into())),
    integer("long_to_fp", &[Integer], |_, a| bits(a[0].integer() as f64)),
    integer("fp32_to_fp64", &[Integer], |_, a| bits(f32::from_bits(a[0].integer() as u32).into())),
    integer("string_to_fp", &[Text], |_, a| {
        bits(a[0].text().trim().parse().map_err(|_| format!("{} is not a number", a[0]))?)
    }),
    text("fp_to_string", &[Integer, Integer], |_, a| {
        let decimals = a[1].integer().clamp(0, MAX_DECIMALS) as usize;
        Ok(format!("{:.decimals$}", float(&a[0])).into())
    }),
    integer("fp_to_long", &[Integer, Integer, Integer], round),
];

fn float(cell: &RuntimeValue) -> f64 {
    f64::from_bits(cell.integer() as u64)
}

fn bits(number: f64) -> BuiltinResult {
    Ok((number.to_bits() as i64).into())
}

/// The third argument asks for an inexact flag, which no script can read.
fn round(_: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    let number = float(&arguments[0]);
    let whole = match arguments[1].integer() {
        0 => number.round_ties_even(),
        1 => number.trunc(),
        2 => number.floor(),
        3 => number.ceil(),
        4 => number.round(),
        mode => return Err(format!("the rounding mode is {mode}, and must be from 0 to 4")),
    };
    if !(i64::MIN as f64..i64::MAX as f64).contains(&whole) {
        return Err(format!("{number:e} does not fit in an integer"));
    }
    Ok((whole as i64).into())
}
