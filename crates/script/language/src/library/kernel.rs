//! Functions that name the kernel's addresses, errors, signals and system calls.

use super::{Builtin, KERNEL_MEMORY, integer, text};
use crate::parse::Type::{Integer, Text};
use crate::run::{Machine, RuntimeValue};
use crate::{KernelSymbol, Uses};
use tracewright_abi::Arch;
use tracewright_syscalls::{Table, errno_name, signal_name};

pub const FUNCTIONS: &[Builtin] = &[
    text("backtrace", &[], |m, _| {
        let words: Vec<_> = m.hit()?.kernel_stack()?.iter().map(|it| format!("{it:#x}")).collect();
        Ok(words.join(" ").into())
    })
    .using(Uses { kernel_stack: true, ..KERNEL_MEMORY }),
    integer("is_kernel_address", &[Integer], |m, a| {
        Ok(m.hit()?.is_kernel_address(a[0].integer().cast_unsigned()).into())
    }),
    text("symname", &[Integer], |m, a| Ok(describe(m, &a[0], |symbol| symbol.name.into()))),
    text("modname", &[Integer], |m, a| {
        Ok(describe(m, &a[0], |symbol| symbol.module.unwrap_or("kernel").into()))
    }),
    text("symdata", &[Integer], |m, a| {
        Ok(describe(m, &a[0], |KernelSymbol { name, module, offset, size }| {
            format!("{name}+{offset:#x}/{size:#x} [{}]", module.unwrap_or("kernel"))
        }))
    }),
    text("errno_str", &[Integer], |_, a| {
        Ok(errno_name(a[0].integer().unsigned_abs().try_into().unwrap_or(u32::MAX)).into())
    }),
    text("signal_str", &[Integer], |_, a| Ok(signal_name(a[0].integer()).into())),
    text("syscall_name", &[Integer], |_, a| {
        Ok(Table::of(Arch::HOST).name_of(a[0].integer() as u32).into())
    }),
    integer("syscall_num", &[Text], |_, a| {
        Ok(Table::of(Arch::HOST).find(a[0].text()).map_or(-1, |it| i64::from(it.number)).into())
    }),
];

/// An address that has no symbol is shown as a number.
fn describe(
    machine: &Machine,
    address: &RuntimeValue,
    show: fn(KernelSymbol) -> String,
) -> RuntimeValue {
    let address = address.integer().cast_unsigned();
    let symbol = machine.state.find_kernel_symbol.and_then(|find| find(address));
    symbol.map_or_else(|| format!("{address:#x}"), show).into()
}
