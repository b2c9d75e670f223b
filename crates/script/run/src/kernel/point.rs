//! Probe points in the kernel, and the places that they name.

use super::target::Target;
use super::types::{BTF_ADVICE, NO_BTF};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use tracewright_abi::Arch;
use tracewright_binary::Argument::{self, Number, Text};
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::{Glob, nearest};
use tracewright_syscalls::Table;
use tracewright_uprobe::kprobes::{Btf, Symbols};

/// The kernel removes probes one by one, and waits for RCU at each.
const MAX_FUNCTIONS: usize = 2000;
/// The rate of `timer.profile`, which is that of most kernels' ticks.
const PROFILE_HERTZ: u64 = 250;

pub enum KernelPoint {
    Function {
        module: Option<String>,
        glob: String,
        /// As `pp()` ends.
        suffix: &'static str,
    },
    Address(u64),
    Tracepoint(String),
    Syscall {
        glob: String,
        is_return: bool,
    },
    /// `timer.profile`, with its rate in hertz.
    Profile(u64),
}

/// One place that a point has matched.
pub struct Match {
    pub target: Target,
    /// As `ppfunc()` and `pp()` give them.
    pub name: String,
    pub point: String,
}

impl KernelPoint {
    pub fn from_components(parts: &[(&str, Option<Argument>)]) -> Result<Self, &'static str> {
        let (module, rest) = match parts {
            [("kernel", None), ("statement", Some(Number(address))), ("absolute", None)] => {
                return Ok(Self::Address(*address));
            }
            [("kernel", None), ("trace", Some(Text(name)))] => {
                return Ok(Self::Tracepoint(name.rsplit(':').next().unwrap_or(name).into()));
            }
            [("kernel", None), ("syscall", Some(Text(glob))), rest @ ..]
                if matches!(rest, [] | [("return", None)]) =>
            {
                return Ok(Self::Syscall { glob: glob.to_string(), is_return: !rest.is_empty() });
            }
            [("timer", None), ("profile", None), rest @ ..] => {
                return match rest {
                    [] | [("tick", None)] => Ok(Self::Profile(PROFILE_HERTZ)),
                    [("freq", None), ("hz", Some(Number(hertz @ 1..=100_000)))] => {
                        Ok(Self::Profile(*hertz))
                    }
                    _ => Err("it may end with `.tick`, or `.freq.hz(N)` up to 100,000"),
                };
            }
            [("kprobe", None), rest @ ..] if matches!(rest, [("module", _), ..]) => {
                return Self::from_components(rest);
            }
            [("kernel" | "kprobe", None), rest @ ..] => (None, rest),
            // The kernel spells a module's dashes as underscores.
            [("module", Some(Text(name))), rest @ ..] => (Some(name.replace('-', "_")), rest),
            _ => return Err("it starts with `kernel` or `module(\"NAME\")`"),
        };
        let (glob, suffix) = match rest {
            [("function" | "statement", Some(Text(source))), ..] if source.contains('@') => {
                return Err("files and lines need the kernel's DWARF, which is not read");
            }
            [("function", Some(Text(glob)))] => (glob, ""),
            [("function", Some(Text(glob))), ("call", None)] => (glob, ".call"),
            [("function", Some(Text(glob))), ("return", None)] => (glob, ".return"),
            [("function", _), ("inline", None)] => {
                return Err("inlined copies need the kernel's DWARF, which is not read");
            }
            _ => return Err("the kernel has no such kind of point"),
        };
        Ok(Self::Function { module, glob: glob.to_string(), suffix })
    }

    pub fn is_return(&self) -> bool {
        matches!(
            self,
            Self::Function { suffix: ".return", .. } | Self::Syscall { is_return: true, .. }
        )
    }

    pub fn needs_kprobes(&self) -> bool {
        matches!(self, Self::Function { .. } | Self::Address(_))
    }

    /// Empty if there are none, and an error if there are too many.
    pub fn matches(
        &self,
        symbols: &Symbols,
        types: &LazyCell<Btf>,
    ) -> Result<Vec<Match>, Diagnostic> {
        let (module, glob, suffix) = match self {
            Self::Function { module, glob, suffix } => (module, Glob::from(glob.as_str()), suffix),
            Self::Address(address) => {
                let point = format!("kernel.statement({address:#x}).absolute");
                let name = symbols.name_at(*address);
                return Ok(Vec::from_iter(name.map(|it| Match {
                    target: Target::Address(*address),
                    name: it.into(),
                    point,
                })));
            }
            Self::Tracepoint(glob) => {
                let glob = Glob::from(glob.as_str());
                let names = types.tracepoints().filter(|name| glob.matches(name));
                let each = names.map(|name| Match {
                    target: Target::Tracepoint,
                    name: name.into(),
                    point: format!("kernel.trace(\"{name}\")"),
                });
                return Ok(each.collect());
            }
            Self::Syscall { glob, is_return } => {
                let glob = Glob::from(glob.as_str());
                let suffix = if *is_return { ".return" } else { "" };
                let calls = Table::of(Arch::HOST).all().iter().filter(|it| glob.matches(it.name));
                let each = calls.map(|call| Match {
                    target: Target::Syscall(call),
                    name: call.name.into(),
                    point: format!("syscall.{}{suffix}", call.name),
                });
                return Ok(each.collect());
            }
            Self::Profile(hertz) => {
                let target = Target::Profile(*hertz);
                return Ok(vec![Match {
                    target,
                    name: String::new(),
                    point: "timer.profile".into(),
                }]);
            }
        };
        let is_in_module = module_test(module);
        let functions =
            symbols.functions(|module, name| is_in_module(module) && glob.matches(name));
        if functions.len() > MAX_FUNCTIONS {
            let message = format!("`{glob}` matches {} kernel functions", functions.len());
            return Err(Diagnostic::new(message, format!("a point may have {MAX_FUNCTIONS}")));
        }
        let each = functions.into_iter().map(|function| {
            let owner =
                function.module.as_ref().map_or("kernel".into(), |it| format!("module(\"{it}\")"));
            let point = format!("{owner}.function(\"{}\"){suffix}", function.name);
            Match { name: function.name.clone(), point, target: Target::Function(function) }
        });
        Ok(each.collect())
    }

    /// For a point that matches nothing.
    pub fn explain(&self, symbols: &Symbols, types: &LazyCell<Btf>) -> Diagnostic {
        let offer = |near: Vec<&str>, otherwise: &str| match near.join("`, `") {
            near if near.is_empty() => otherwise.to_owned(),
            near => format!("it has `{near}`"),
        };
        let (module, glob) = match self {
            Self::Function { module, glob, .. } => (module, glob),
            Self::Address(address) => {
                let advice = "take the address from /proc/kallsyms, as it may change at each boot";
                return Diagnostic::new(format!("the kernel has no code at {address:#x}"), advice);
            }
            Self::Tracepoint(_) if types.is_empty() => {
                return Diagnostic::new(NO_BTF, BTF_ADVICE);
            }
            Self::Tracepoint(glob) => {
                let advice = offer(nearest(glob, types.tracepoints()), "`list kernel` shows them");
                return Diagnostic::new(
                    format!("`{glob}` matches no tracepoint in the kernel"),
                    advice,
                );
            }
            Self::Syscall { glob, .. } => {
                let names = Table::of(Arch::HOST).all().iter().map(|it| it.name);
                let advice = offer(nearest(glob, names), "`list kernel 'syscall.*'` shows them");
                return Diagnostic::new(
                    format!("`{glob}` matches no system call of the kernel"),
                    advice,
                );
            }
            Self::Profile(_) => unreachable!("the timer always matches"),
        };
        let is_in_module = module_test(module);
        let names = || symbols.names().filter(|it| is_in_module(it.0)).map(|it| it.1);
        if let Some(module) = module.as_ref().filter(|_| names().next().is_none()) {
            let loaded: BTreeSet<_> = symbols.names().filter_map(|it| it.0).collect();
            let advice = offer(
                nearest(module, loaded.into_iter()),
                "load it first; one that is built in is part of `kernel`",
            );
            return Diagnostic::new(format!("the kernel has no module `{module}` loaded"), advice);
        }
        let advice = match symbols.names().find(|(_, name)| name == glob) {
            Some((Some(module), _)) => format!("it is in `module(\"{module}\")`"),
            Some((None, _)) => "it is in `kernel`".into(),
            None => {
                let copies = names().filter(|name| name.split('.').next() == Some(glob));
                let near = copies.chain(nearest(glob, names())).collect::<BTreeSet<_>>();
                offer(
                    near.into_iter().collect(),
                    "/proc/kallsyms has the names; an inlined function has none",
                )
            }
        };
        let owner = module.as_ref().map_or("the kernel".into(), |it| format!("module `{it}`"));
        Diagnostic::new(format!("`{glob}` matches no function in {owner}"), advice)
    }
}

fn module_test(wanted: &Option<String>) -> impl Fn(Option<&str>) -> bool + use<> {
    let wanted = wanted.as_deref().map(Glob::from);
    move |module| match (&wanted, module) {
        (Some(wanted), Some(module)) => wanted.matches(module),
        (wanted, module) => wanted.is_none() && module.is_none(),
    }
}
