//! Functions that read the traced program's arguments, registers and memory.

use super::{Builtin, BuiltinResult, Fetch, KERNEL_MEMORY, integer, text};
use crate::parse::Type::{Integer, Text};
use crate::run::{Machine, RuntimeValue};
use crate::{Hit, limits};

const SIGNED: bool = true;
const UNSIGNED: bool = false;
const USER: bool = false;
const KERNEL: bool = true;
/// The size of a `long` and of a pointer.
const WORD: u8 = size_of::<usize>() as u8;

pub const FUNCTIONS: &[Builtin] = &[
    argument::<4, SIGNED>("int_arg"),
    argument::<4, UNSIGNED>("uint_arg"),
    argument::<4, SIGNED>("s32_arg"),
    argument::<4, UNSIGNED>("u32_arg"),
    argument::<WORD, SIGNED>("long_arg"),
    argument::<WORD, UNSIGNED>("ulong_arg"),
    argument::<8, SIGNED>("longlong_arg"),
    argument::<8, UNSIGNED>("ulonglong_arg"),
    argument::<8, SIGNED>("s64_arg"),
    argument::<8, UNSIGNED>("u64_arg"),
    argument::<8, UNSIGNED>("pointer_arg"),
    integer("register", &[Text], register).fetching(Fetch::Register),
    integer("u_register", &[Text], register).fetching(Fetch::Register),
    integer("kernel_register", &[Text], register).fetching(Fetch::Register).using(KERNEL_MEMORY),
    number::<1, SIGNED>("user_char"),
    number::<2, SIGNED>("user_short"),
    number::<2, UNSIGNED>("user_ushort"),
    number::<4, SIGNED>("user_int"),
    number::<WORD, SIGNED>("user_long"),
    number::<WORD, UNSIGNED>("user_ulong"),
    number::<1, SIGNED>("user_int8"),
    number::<1, UNSIGNED>("user_uint8"),
    number::<2, SIGNED>("user_int16"),
    number::<2, UNSIGNED>("user_uint16"),
    number::<4, SIGNED>("user_int32"),
    number::<4, UNSIGNED>("user_uint32"),
    number::<8, SIGNED>("user_int64"),
    number::<8, UNSIGNED>("user_uint64"),
    text("user_string", &[Integer, Text], whole_string::<USER>)
        .fetching(Fetch::Text)
        .last_optional(),
    text("user_string2", &[Integer, Text], whole_string::<USER>).fetching(Fetch::Text),
    text("user_string_n", &[Integer, Integer, Text], short_string::<USER>)
        .fetching(Fetch::ShortText)
        .last_optional(),
    text("user_string_n2", &[Integer, Integer, Text], short_string::<USER>)
        .fetching(Fetch::ShortText),
    text("user_string_warn", &[Integer], |m, a| {
        whole_string::<USER>(m, a).or_else(|message| {
            if m.state.warnings.len() < limits::PENDING_WARNINGS {
                m.state.warnings.push(message);
            }
            Ok("<unknown>".into())
        })
    })
    .fetching(Fetch::Text),
    text("user_string_quoted", &[Integer], |m, a| Ok(quoted(whole_string::<USER>(m, a), &a[0])))
        .fetching(Fetch::Text),
    text("user_string_n_quoted", &[Integer, Integer], |m, a| {
        Ok(quoted(short_string::<USER>(m, a), &a[0]))
    })
    .fetching(Fetch::ShortText),
    kernel_number::<1, SIGNED>("kernel_char"),
    kernel_number::<2, SIGNED>("kernel_short"),
    kernel_number::<4, SIGNED>("kernel_int"),
    kernel_number::<WORD, SIGNED>("kernel_long"),
    kernel_number::<WORD, UNSIGNED>("kernel_pointer"),
    text("kernel_string", &[Integer, Text], whole_string::<KERNEL>)
        .fetching(Fetch::Text)
        .using(KERNEL_MEMORY)
        .last_optional(),
    text("kernel_string_n", &[Integer, Integer], short_string::<KERNEL>)
        .fetching(Fetch::ShortText)
        .using(KERNEL_MEMORY),
];

/// Extends the low `bytes` of a value to 64 bits.
fn extend(value: u64, bytes: u8, is_signed: bool) -> RuntimeValue {
    let spare = 64 - 8 * u32::from(bytes);
    let high = value << spare;
    RuntimeValue::Integer(if is_signed { high as i64 >> spare } else { (high >> spare) as i64 })
}

const fn argument<const BYTES: u8, const IS_SIGNED: bool>(name: &'static str) -> Builtin {
    integer(name, &[Integer], |m, a| match u32::try_from(a[0].integer()) {
        Ok(number @ 1..) => Ok(extend(m.hit()?.argument(number)? as u64, BYTES, IS_SIGNED)),
        _ => Err(format!("there is no argument {}; they count from 1", a[0])),
    })
    .fetching(Fetch::Argument { bytes: BYTES, is_signed: IS_SIGNED })
}

const fn number<const BYTES: u8, const IS_SIGNED: bool>(name: &'static str) -> Builtin {
    integer(name, &[Integer], read_number::<BYTES, IS_SIGNED, USER>)
        .fetching(Fetch::Integer { bytes: BYTES, is_signed: IS_SIGNED })
}

const fn kernel_number<const BYTES: u8, const IS_SIGNED: bool>(name: &'static str) -> Builtin {
    let run = read_number::<BYTES, IS_SIGNED, KERNEL>;
    Builtin { run, ..number::<BYTES, IS_SIGNED>(name) }.using(KERNEL_MEMORY)
}

fn read_number<const BYTES: u8, const IS_SIGNED: bool, const IS_KERNEL: bool>(
    machine: &mut Machine,
    arguments: &[RuntimeValue],
) -> BuiltinResult {
    let hit = machine.hit()?;
    let address = address_in(hit, &arguments[0], IS_KERNEL)?;
    Ok(extend(hit.read_integer(address, BYTES)?, BYTES, IS_SIGNED))
}

/// A pointer that a program gave to the kernel must not lead a script into the kernel's memory.
fn address_in(hit: &dyn Hit, address: &RuntimeValue, is_kernel: bool) -> Result<u64, String> {
    let address = address.integer() as u64;
    match (is_kernel, hit.is_kernel_address(address)) {
        (KERNEL, false) => Err(format!("{address:#x} is not in the kernel's memory")),
        (USER, true) => Err(format!("{address:#x} is not in user memory")),
        _ => Ok(address),
    }
}

fn register(machine: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    Ok(machine.hit()?.register(arguments[0].text())?.into())
}

fn string<const IS_KERNEL: bool>(
    machine: &Machine,
    address: &RuntimeValue,
    max: usize,
    fallback: Option<&RuntimeValue>,
) -> BuiltinResult {
    let hit = machine.hit()?;
    let read = address_in(hit, address, IS_KERNEL).and_then(|address| hit.read_text(address, max));
    read.map(RuntimeValue::from).or_else(|message| fallback.cloned().ok_or(message))
}

fn whole_string<const IS_KERNEL: bool>(
    machine: &mut Machine,
    arguments: &[RuntimeValue],
) -> BuiltinResult {
    string::<IS_KERNEL>(machine, &arguments[0], limits::TEXT_BYTES, arguments.get(1))
}

fn short_string<const IS_KERNEL: bool>(
    machine: &mut Machine,
    arguments: &[RuntimeValue],
) -> BuiltinResult {
    let max = arguments[1].integer().clamp(0, limits::TEXT_BYTES as i64);
    string::<IS_KERNEL>(machine, &arguments[0], max as usize, arguments.get(2))
}

/// Quotes a string that was read. One that could not be read is shown as its address.
fn quoted(read: BuiltinResult, address: &RuntimeValue) -> RuntimeValue {
    read.map_or_else(|_| format!("{:#x}", address.integer()), |text| text.to_string()).into()
}
