//! Functions about the thread, the probe and the run.

use super::{Builtin, BuiltinResult, USES_NOTHING, infallible, integer, text};
use crate::parse::Type::{Integer, Text};
use crate::run::{Machine, RuntimeValue};
use crate::{Uses, limits};

const STACK: Uses = Uses { stack: true, ..USES_NOTHING };

pub const FUNCTIONS: &[Builtin] = &[
    infallible("pid", |m| m.hit.map_or(0, |hit| hit.pid()).into()),
    integer("ppid", &[], |m, _| Ok(m.hit.map_or(0, |hit| i64::from(hit.parent_pid())).into()))
        .using(Uses { parent: true, ..USES_NOTHING }),
    integer("uaddr", &[], |m, _| Ok(m.hit.map_or(0, |hit| hit.address() as i64).into()))
        .using(Uses { address: true, ..USES_NOTHING }),
    infallible("tid", |m| m.tid.into()),
    infallible("target", |m| m.context.target.into()),
    integer("target_set_pid", &[Integer], |m, a| {
        // Without a target, kernel probes fire in all processes, and none of those counts as
        // traced.
        let target = m.context.target;
        let is_traced = |pid| target != 0 && (pid == target || m.state.processes.contains(&pid));
        Ok(u32::try_from(a[0].integer()).is_ok_and(is_traced).into())
    }),
    text("execname", &[], |m, _| {
        Ok(m.state.names.value_of(m.hit.map_or("", |hit| hit.execname())))
    }),
    text("ppfunc", &[], function),
    text("probefunc", &[], function),
    text("pp", &[], |m, _| {
        Ok(m.state.names.value_of(m.hit.map_or(&*m.handler.point_name, |hit| hit.point())))
    }),
    text("pn", &[], |m, _| Ok(m.state.names.value_of(&m.handler.point_name))),
    text("thread_indent", &[Integer], |m, a| {
        let label = format!("{}({})", m.hit.map_or("", |hit| hit.execname()), m.tid);
        indent(m, Some(m.tid), &label, &a[0])
    }),
    text("indent", &[Integer], |m, a| indent(m, None, "", &a[0])),
    integer("thread_indent_depth", &[Integer], |m, a| {
        Ok(change_depth(m, Some(m.tid), &a[0]).depth.into())
    }),
    integer("indent_depth", &[Integer], |m, a| Ok(change_depth(m, None, &a[0]).depth.into())),
    text("sprint_ubacktrace", &[], |m, _| Ok(m.hit()?.stack()?.join("\n").into())).using(STACK),
    integer("print_ubacktrace", &[], print_stack).using(STACK),
    integer("print_ubacktrace_brief", &[], print_stack).using(STACK),
    integer("log", &[Text], |m, a| {
        m.write(&format!("{}\n", a[0].text().strip_suffix('\n').unwrap_or(a[0].text())));
        Ok(RuntimeValue::default())
    }),
    integer("warn", &[Text], |m, a| {
        if m.state.warnings.len() < limits::PENDING_WARNINGS {
            m.state.warnings.push(a[0].text().trim_end().to_owned());
        }
        Ok(RuntimeValue::default())
    }),
    integer("error", &[Text], |_, a| Err(a[0].text().to_owned())),
    integer("assert", &[Integer, Text], |_, a| match a[0].integer() {
        0 => Err(a.get(1).map_or("assertion failed", RuntimeValue::text).to_owned()),
        _ => Ok(RuntimeValue::default()),
    })
    .last_optional(),
    integer("exit", &[], |m, _| {
        m.state.has_stopped = true;
        Ok(RuntimeValue::default())
    }),
];

/// What `indent` and `thread_indent` remember between calls.
pub struct Nesting {
    depth: i64,
    /// When the outermost call was made, in nanoseconds from the start of the run.
    start: u64,
}

/// What one call of `indent` or `thread_indent` shows.
struct Indentation {
    /// A function's entry and its return have the same depth.
    depth: i64,
    /// Microseconds since the outermost call.
    elapsed_us: u64,
}

fn function(machine: &mut Machine, _: &[RuntimeValue]) -> BuiltinResult {
    Ok(machine.state.names.value_of(machine.hit.map_or("", |hit| hit.function())))
}

fn print_stack(machine: &mut Machine, _: &[RuntimeValue]) -> BuiltinResult {
    for line in machine.hit()?.stack()? {
        machine.write(&(line + "\n"));
    }
    Ok(RuntimeValue::default())
}

/// Adds `change` to a thread's depth, or to the global depth if `thread` is `None`.
fn change_depth(machine: &mut Machine, thread: Option<u32>, change: &RuntimeValue) -> Indentation {
    let now = machine.time;
    let outermost = Nesting { depth: 0, start: now };
    let Nesting { depth: before, start } =
        machine.state.indents.remove(&thread).unwrap_or(outermost);
    let after = before.saturating_add(change.integer());
    if after != 0 {
        machine.state.indents.insert(thread, Nesting { depth: after, start });
    }
    Indentation {
        depth: before.max(after).max(1) - 1,
        elapsed_us: now.saturating_sub(start) / 1000,
    }
}

fn indent(
    machine: &mut Machine,
    thread: Option<u32>,
    label: &str,
    change: &RuntimeValue,
) -> BuiltinResult {
    let Indentation { depth, elapsed_us } = change_depth(machine, thread, change);
    crate::run::check_length(depth as usize)?;
    Ok(format!("{elapsed_us:6} {label}:{}", " ".repeat(depth as usize)).into())
}
