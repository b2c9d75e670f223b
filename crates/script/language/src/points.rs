//! Expands aliases, and picks out the probe points that need no host.

use crate::error::ScriptResult;
use crate::parse::{Alias, AstNode, File, PointSpec};
use crate::program::Period;
use crate::{Component, Point, Span, Value, limits};
use rustc_hash::FxHashSet;
use rustix::time::{ClockId, clock_getres};
use tracewright_pattern::Glob;

/// A point, and the statements that run there.
#[derive(Clone)]
pub struct Expanded<'a> {
    pub point: Point,
    pub span: Span,
    pub statements: Vec<&'a AstNode>,
    /// The indexes of the earlier points that cancel this one if they resolve.
    pub yields_to: Vec<usize>,
    /// Where the script names the alias of ours that has led here.
    used_at: Option<Span>,
}

/// What makes a point's handler run.
pub enum Trigger {
    /// The number orders the handlers of one kind, lowest first. It does so for `End` and `Error`
    /// too.
    Begin(i64),
    End(i64),
    Error(i64),
    Oneshot,
    Never,
    /// An optional point that does not exist.
    Missing,
    Timer(Period),
    /// A point in the traced program or the kernel, which the host resolves.
    Host,
}

pub fn expand(file: &File) -> ScriptResult<Vec<Expanded<'_>>> {
    let mut expander = Expander { file, open: Vec::new(), output: Vec::new() };
    for handler in &file.handlers {
        let point = Point::default();
        let span = Span::default();
        let outer = Expanded {
            point,
            span,
            statements: vec![&handler.body],
            yields_to: vec![],
            used_at: None,
        };
        expander.add_list(outer, &handler.specs, &[])?;
    }
    Ok(expander.output)
}

struct Expander<'a> {
    file: &'a File,
    /// The indexes of the aliases that are being expanded, which reveal a recursive one.
    open: Vec<usize>,
    output: Vec<Expanded<'a>>,
}

impl<'a> Expander<'a> {
    /// Adds each of `specs`, with `suffix` after it and the marks and statements of `outer`.
    fn add_list(
        &mut self,
        mut outer: Expanded<'a>,
        specs: &'a [PointSpec],
        suffix: &[Component],
    ) -> ScriptResult<()> {
        for spec in specs {
            if outer.yields_to.len() > limits::SUFFICIENT_POINTS {
                let max = limits::SUFFICIENT_POINTS;
                return Err(spec.span.error(format!("this follows over {max} points marked `!`")));
            }
            let point = Point {
                components: [&spec.point.components, suffix].concat(),
                is_optional: spec.point.is_optional || outer.point.is_optional,
                is_sufficient: spec.point.is_sufficient || outer.point.is_sufficient,
            };
            let before = self.output.len();
            self.add(Expanded { point, span: spec.span, ..outer.clone() }, spec)?;
            if spec.point.is_sufficient {
                outer.yields_to.extend(before..self.output.len());
            }
        }
        Ok(())
    }

    fn add(&mut self, mut probe: Expanded<'a>, spec: &'a PointSpec) -> ScriptResult<()> {
        if self.output.len() == limits::POINTS {
            return Err(spec.span.error(format!("there are over {} probe points", limits::POINTS)));
        }
        if self.open.len() > limits::NESTING {
            return Err(spec.span.error(format!("aliases nest over {} deep", limits::NESTING)));
        }
        probe.statements.splice(0..0, spec.guard.as_deref());
        let before = self.output.len();
        let point = probe.point.clone();
        let each = self.file.aliases.iter().enumerate().filter_map(|(index, alias)| {
            let suffix = alias.names.iter().find_map(|name| after(&point, &name.point, alias))?;
            Some((index, alias, suffix))
        });
        let mut found: Vec<_> = each.collect();
        // An alias with the whole name wins over one that would need a suffix.
        if found.iter().any(|(.., suffix)| suffix.is_empty()) {
            found.retain(|(.., suffix)| suffix.is_empty());
        }
        // The user's alias wins over one of ours.
        let is_glob = point.components.iter().any(|component| component.name.contains('*'));
        if !is_glob && found.iter().any(|(_, alias, _)| !alias.is_embedded) {
            found.retain(|(_, alias, _)| !alias.is_embedded);
        }
        for (index, alias, suffix) in found {
            if self.open.contains(&index) {
                return Err(spec.span.error("this alias refers to itself"));
            }
            self.open.push(index);
            let mut outer = probe.clone();
            outer.statements.extend(&alias.epilogue);
            outer.statements.splice(0..0, self.prologue(alias, &outer.statements.clone()));
            if alias.is_embedded {
                outer.used_at.get_or_insert(outer.span);
            }
            self.add_list(outer, &alias.specs, suffix)?;
            self.open.pop();
        }
        if self.output.len() == before {
            self.output.push(Expanded { span: probe.used_at.unwrap_or(probe.span), ..probe });
        }
        Ok(())
    }

    /// The statements that an alias puts before `later`. Our own aliases read nothing in vain, and
    /// leave the script's globals alone.
    fn prologue(&self, alias: &'a Alias, later: &[&'a AstNode]) -> Vec<&'a AstNode> {
        let Some(block) = alias.prologue.as_ref().filter(|_| alias.is_embedded) else {
            return Vec::from_iter(&alias.prologue);
        };
        let mut used = FxHashSet::default();
        later.iter().for_each(|statement| statement.add_names(&mut used));
        let is_global = |name| self.file.globals.iter().any(|global| global.name.text == name);
        let mut kept = Vec::new();
        for statement in block.children.iter().rev() {
            if statement.assigned_name().is_none_or(|name| used.contains(name) && !is_global(name))
            {
                statement.add_names(&mut used);
                kept.insert(0, statement);
            }
        }
        kept
    }
}

/// The rest of `point`, if it starts with the name of an alias.
fn after<'a>(point: &'a Point, name: &Point, alias: &Alias) -> Option<&'a [Component]> {
    let (start, rest) = point.components.split_at_checked(name.components.len())?;
    // An alias is made for each glob of system calls, and the host finds what that matches.
    let is_exact = alias.is_embedded && crate::tapsets::syscall_in(name).is_some();
    let matches = |(used, named): (&Component, &Component)| {
        let is_glob = !is_exact && used.name.contains('*');
        used.argument == named.argument
            && (used.name == named.name
                || (is_glob && Glob::from(&*used.name).matches(&named.name)))
    };
    start.iter().zip(&name.components).all(matches).then_some(rest)
}

pub fn trigger(point: &Point, span: Span, file: &File) -> ScriptResult<Trigger> {
    let unsupported = || span.error(format!("the probe point `{point}` is not supported"));
    let first = &point.components[0];
    let order = || match (&first.argument, point.components.len()) {
        (None, 1) => Ok(0),
        (Some(Value::Integer(order)), 1) => Ok(*order),
        _ => Err(unsupported()),
    };
    match first.name.as_str() {
        "begin" => order().map(Trigger::Begin),
        "end" => order().map(Trigger::End),
        "error" => order().map(Trigger::Error),
        "oneshot" => order().map(|_| Trigger::Oneshot),
        "never" => order().map(|_| Trigger::Never),
        "timer" if point.components.get(1).is_some_and(|it| it.name == "profile") => {
            Ok(Trigger::Host)
        }
        "timer" => match period(&point.components[1..]) {
            Some(period) => Ok(Trigger::Timer(period)),
            None if point.is_optional => Ok(Trigger::Missing),
            None => {
                Err(unsupported().advise(
                    "use timer.s, ms, us, ns, jiffies or hz, with a number over 0 and over that of any `.randomize`",
                ))
            }
        },
        "process" | "kernel" | "module" | "kprobe" => Ok(Trigger::Host),
        _ if point.is_optional => Ok(Trigger::Missing),
        _ => {
            let names = file.aliases.iter().flat_map(|alias| &alias.names);
            let names: Vec<_> = names.map(|name| name.point.to_string()).collect();
            Err(span
                .error(format!("`{point}` cannot be probed: no tapset here defines it"))
                .advise("`-I DIR` adds tapsets of your own")
                .suggest(&point.to_string(), names.iter().map(String::as_str)))
        }
    }
}

fn period(components: &[Component]) -> Option<Period> {
    let number = |component: &Component| match component.argument {
        Some(Value::Integer(number)) => u64::try_from(number).ok(),
        _ => None,
    };
    let (first, spread) = match components {
        [first] => (first, 0),
        [first, second] if second.name == "randomize" => (first, number(second)?),
        _ => return None,
    };
    let count = number(first).filter(|&count| count > spread)?;
    let unit: u64 = match first.name.as_str() {
        "s" | "sec" => 1_000_000_000,
        "ms" | "msec" => 1_000_000,
        "us" | "usec" => 1000,
        "ns" | "nsec" => 1,
        // The coarse clock moves once a tick.
        "jiffies" => clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64,
        "hz" if spread == 0 => return Some(Period { mean: 1_000_000_000 / count, spread }),
        _ => return None,
    };
    Some(Period { mean: unit.saturating_mul(count), spread: unit.saturating_mul(spread) })
}
