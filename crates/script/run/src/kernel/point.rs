//! Probe points in the kernel, and the places that they name.

use std::collections::BTreeSet;
use tracewright_binary::Argument::{self, Number, Text};
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::{Glob, nearest};
use tracewright_uprobe::kprobes::{Function, Symbols};

/// The kernel removes probes one by one, and waits for RCU at each.
const MAX_FUNCTIONS: usize = 2000;

pub enum KernelPoint {
    Function {
        module: Option<String>,
        glob: String,
        /// As `pp()` ends.
        suffix: &'static str,
    },
    Address(u64),
}

/// One place that a point has matched.
pub struct Match {
    /// None for an address.
    pub function: Option<Function>,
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
            [("kernel", None), rest @ ..] => (None, rest),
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
        matches!(self, Self::Function { suffix: ".return", .. })
    }

    /// Empty if there are none, and an error if there are too many.
    pub fn matches(&self, symbols: &Symbols) -> Result<Vec<Match>, Diagnostic> {
        let (module, glob, suffix) = match self {
            Self::Function { module, glob, suffix } => (module, Glob::from(glob.as_str()), suffix),
            Self::Address(address) => {
                let point = format!("kernel.statement({address:#x}).absolute");
                let name = symbols.name_at(*address);
                return Ok(Vec::from_iter(name.map(|it| Match {
                    function: None,
                    name: it.into(),
                    point,
                })));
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
            Match { name: function.name.clone(), point, function: Some(function) }
        });
        Ok(each.collect())
    }

    /// For a point that matches nothing.
    pub fn explain(&self, symbols: &Symbols) -> Diagnostic {
        let (module, glob) = match self {
            Self::Function { module, glob, .. } => (module, glob),
            Self::Address(address) => {
                let advice = "take the address from /proc/kallsyms, as it may change at each boot";
                return Diagnostic::new(format!("the kernel has no code at {address:#x}"), advice);
            }
        };
        let is_in_module = module_test(module);
        let names = || symbols.names().filter(|it| is_in_module(it.0)).map(|it| it.1);
        let offer = |near: Vec<&str>, otherwise: &str| match near.join("`, `") {
            near if near.is_empty() => otherwise.to_owned(),
            near => format!("it has `{near}`"),
        };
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
