//! Writes the tapsets that follow from a table, or from the command line.

use std::collections::BTreeSet;
use std::fmt::Write;
use tracewright_abi::Arch;
use tracewright_syscalls::{Kind, Parameter, Signature, Table};

/// The variables of SystemTap's aliases that the kernel's prototypes name otherwise, or lack.
const OTHER_NAMES: [(&str, &str); 12] = [
    ("accept accept4 bind connect listen", "sockfd = int_arg(1)"),
    ("connect", "uaddr_af = __family_name(pointer_arg(2))"),
    ("connect", "uaddr_ip = __ip_address(pointer_arg(2))"),
    ("connect", "uaddr_ip_port = __ip_port(pointer_arg(2))"),
    ("exit exit_group", "status = int_arg(1)"),
    ("futex", "futex_uaddr = pointer_arg(1)"),
    ("futex", "op = int_arg(2)"),
    ("ioctl", "request = uint_arg(2)"),
    ("ioctl", "argp = pointer_arg(3)"),
    ("mkdir rmdir unlink creat", "pathname = user_string_n_quoted(pointer_arg(1), 512)"),
    ("sendto sendmsg recvfrom recvmsg", "s = int_arg(1)"),
    ("wait4", "pid = int_arg(1)"),
];

/// `argc`, `argv` and `argv_1` to `argv_32`.
pub fn arguments(count: usize) -> String {
    let mut text = format!("global argv, argc = {count}\n");
    let mut assignments = String::new();
    for number in 1..=count.max(32) {
        let value = if number <= count { format!("@{number}") } else { "\"\"".into() };
        _ = writeln!(text, "global argv_{number} = {value}");
        assignments.extend((number <= count).then(|| format!("argv[{number}] = {value}; ")));
    }
    text + &format!("probe begin({}) {{ {assignments}}}\n", -i64::MAX)
}

/// The macros that write an array with 1 to 9 keys in Prometheus's format.
pub fn metric_macros() -> String {
    let mut text = String::new();
    for count in 1..=9 {
        let list = |each: &dyn Fn(usize) -> String, separator| {
            (1..=count).map(each).collect::<Vec<_>>().join(separator)
        };
        let labels = list(&|index| format!("label{index}"), ", ");
        let maps = list(&|index| format!("map{index}"), ", ");
        let keys = list(&|index| format!("__key{count}_{index}"), ", ");
        for (suffix, quote) in [("_map", "string_quoted"), ("_map_unquoted", "")] {
            let pair = |index| {
                format!("@label{index} . \"=\" . {quote}(@map{index}(__key{count}_{index}))")
            };
            let pairs = list(&pair, " . \",\" . ");
            _ = writeln!(
                text,
                "@define prometheus_dump_array{count}{suffix}(array, name, {labels}, map, {maps}) %(
                   foreach ([{keys}] in @array)
                     $value .= @name . \"{{\" . {pairs} . \"}} \" . @map(@array[{keys}]) . \"\\n\"; %)"
            );
        }
        let given = list(&|index| format!("@label{index}"), ", ");
        let plain = list(&|_| "sprint".into(), ", ");
        _ = writeln!(
            text,
            "@define prometheus_dump_array{count}(array, name, {labels}) %(
               @prometheus_dump_array{count}_map(@array, @name, {given}, sprint, {plain}) %)"
        );
    }
    text
}

/// The aliases `syscall.NAME` and `nd_syscall.NAME`, and those of their returns. A name may be a glob.
pub fn syscalls<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for name in names.collect::<BTreeSet<_>>() {
        let here = Table::of(Arch::HOST).find(name);
        // A call that only other architectures have is no mistake. It is never made.
        let mut others = [Arch::X86_64, Arch::Arm, Arch::Ppc64Le].into_iter();
        let signature = here.or_else(|| others.find_map(|arch| Table::of(arch).find(name)));
        let mark = if here.is_none() && signature.is_some() { "?" } else { "" };
        let variables = signature.map(variables).unwrap_or_default();
        _ = writeln!(
            text,
            "probe syscall.{name}, nd_syscall.{name} = kernel.syscall(\"{name}\"){mark} {{
  name = $$name
  argstr = $$parms
{variables}}}
probe syscall.{name}.return, nd_syscall.{name}.return = kernel.syscall(\"{name}\").return{mark} {{
  name = $$name
  retval = returnval()
  retstr = $$return
}}"
        );
    }
    text
}

/// A variable for each parameter.
fn variables(signature: &Signature) -> String {
    let mut text = String::new();
    for &Parameter { name, kind, .. } in &signature.parameters {
        let variable = if ["name", "in", "limit", "next"].contains(&name) {
            &format!("{name}_str")
        } else {
            name
        };
        _ = writeln!(text, "  {name}_uaddr = ${name}");
        _ = match kind {
            Kind::Path | Kind::Text => writeln!(
                text,
                "  {variable} = user_string_n_quoted(${name}, 512)
  {name}_unquoted = user_string_n(${name}, 512, \"\")"
            ),
            _ => writeln!(text, "  {variable} = ${name}"),
        };
    }
    for (calls, statement) in OTHER_NAMES {
        if calls.split(' ').any(|call| call == signature.name) {
            _ = writeln!(text, "  {statement}");
        }
    }
    text
}
