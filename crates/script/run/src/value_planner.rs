//! Works out, for one probe at one site, how each value follows from a snapshot.

use crate::binding::{MissingValue, Origin};
use crate::formulas::Operands;
use std::path::Path;
use tracewright_binary::{
    self as binary, Access, Binary, Convention, DebugSearch, Expression, ExpressionError, Form,
    ProbePosition, Symbolizer, Term, Type, ValuePlan,
};
use tracewright_capture::find_on_path;
use tracewright_capture::{FetchRequests, Module, Site};
use tracewright_pattern::{ModulePattern, nearest};
use tracewright_script::{Extent, Formula, Probe, Root, Step, TargetValue};

/// The most that a probe takes of a string.
pub const MAX_STRING_SIZE: usize = 4096;

/// How a value is worked out from a snapshot of registers and memory.
#[derive(Clone)]
pub enum Extraction {
    Number(Term, Type),
    Pretty(ValuePlan),
    /// Several variables by name, as `$$parms` gives them.
    List {
        variables: Vec<(String, ValuePlan)>,
        is_pretty: bool,
    },
}

/// Plans the values of one probe at one site.
pub struct ValuePlanner<'a> {
    pub probe: &'a Probe,
    pub is_return: bool,
    pub module: &'a Module,
    pub site: &'a Site,
}

fn expression_error(cause: &str) -> ExpressionError {
    ExpressionError { cause: cause.into(), choices: None }
}

impl ValuePlanner<'_> {
    pub fn convention(&self) -> Convention {
        Convention::of(self.module.binary().arch())
    }

    fn position(&self, is_at_exit: bool) -> ProbePosition {
        if is_at_exit {
            ProbePosition::Return { start: self.site.address }
        } else {
            self.site.position
        }
    }

    fn has_dwarf(&self) -> bool {
        let is_entry = matches!(self.site.position, ProbePosition::Entry { .. });
        self.site.place.is_some()
            || (is_entry && self.module.symbolizer().declaration(self.site.address).is_some())
    }

    fn mark_argument(&self, name: &str) -> Option<&ValuePlan> {
        self.site
            .mark
            .as_ref()?
            .arguments
            .get(name.strip_prefix("arg")?.parse::<usize>().ok()?.checked_sub(1)?)
    }

    /// The result of a function that has no DWARF, if its type is known or not asked for.
    fn bare_result(&self, need: &TargetValue) -> Option<ValuePlan> {
        let kind = match need.root {
            Root::RawReturn => Type::Integer {
                size: self.module.binary().arch().word_size(),
                is_signed: true,
                labels: Vec::new(),
            },
            Root::Return if need.path.is_empty() && !self.has_dwarf() => {
                self.module.listed_result(&self.site.function)?
            }
            _ => return None,
        };
        Some(ValuePlan::Number { bits: self.convention().result(&kind)?, kind })
    }

    fn read(&self, need: &TargetValue, inputs: Vec<Term>) -> Result<ValuePlan, ExpressionError> {
        let mut inputs = inputs.into_iter();
        let mut elsewhere = None;
        let mut input = || inputs.next().unwrap_or(Term::Constant(0));
        let is_other =
            |name: &&String| !ModulePattern::from(name.as_str()).matches(&[self.module.path()]);
        let origin = match &need.root {
            Root::Return | Root::RawReturn if !self.is_at_exit(need) => {
                return Err(expression_error("there is no result here"));
            }
            _ if let Some(reading) = self.bare_result(need) => return Ok(reading),
            Root::Variable(name) if let Some(argument) = self.mark_argument(name) => {
                let is_plain = need.path.is_empty() && !need.is_address;
                return is_plain
                    .then(|| argument.clone())
                    .ok_or(expression_error("a mark's argument is only a number; use `@cast`"));
            }
            Root::Global { module, .. } if module.iter().any(|it| is_other(&it)) => {
                return Err(expression_error("only the probed module's own variables can be read"));
            }
            Root::Variable(name) => binary::Origin::Variable(name.clone()),
            Root::Global { name, file, .. } => binary::Origin::Global {
                name: name.clone(),
                file: file.clone().unwrap_or("*".into()),
            },
            Root::Cast { type_name, module } => {
                elsewhere =
                    module.as_ref().filter(is_other).map(|name| types_in(name)).transpose()?;
                binary::Origin::Cast { type_name: type_name.clone(), address: input() }
            }
            _ => binary::Origin::Result,
        };
        let path = need.path.iter().map(|step| match step {
            Step::Member(name) => Access::Member(name.clone()),
            Step::Index => Access::Element(input()),
            &Step::At { is_own_type } => Access::At { address: input(), is_own_type },
        });
        let form = if need.is_address { Form::Address } else { form_of(need.pretty) };
        let expression = Expression { origin, path: path.collect(), form };
        // At a return, a parameter can still give its type.
        let position =
            self.position(self.is_at_exit(need) && !matches!(need.root, Root::Variable(_)));
        match &mut elsewhere {
            Some(symbolizer) => symbolizer.read(position, &expression),
            None => self.module.symbolizer().read(position, &expression),
        }
    }

    fn list(&self, need: &TargetValue) -> Vec<(String, ValuePlan)> {
        if let Some(mark) = self.site.mark.as_ref().filter(|_| need.root != Root::Locals) {
            return mark
                .arguments
                .iter()
                .zip(1..)
                .map(|(it, number)| (format!("arg{number}"), it.clone()))
                .collect();
        }
        let position = self.position(self.is_at_exit(need));
        let mut symbolizer = self.module.symbolizer();
        let mut variables = symbolizer.variables(position);
        variables.retain(|it| match need.root {
            Root::Parameters => it.is_parameter,
            Root::Locals => !it.is_parameter,
            _ => true,
        });
        let each = variables.into_iter().map(|variable| {
            let origin = match need.root {
                Root::ReturnText => binary::Origin::Result,
                _ => binary::Origin::Variable(variable.name.clone()),
            };
            let expression = Expression { origin, path: Vec::new(), form: form_of(need.pretty) };
            (variable.name, symbolizer.read(position, &expression).unwrap_or(ValuePlan::Hidden))
        });
        each.collect()
    }

    pub fn origin(&self, need: &TargetValue, fetches: &mut FetchRequests) -> Origin {
        let is_at_exit = self.is_at_exit(need);
        let wants = if is_at_exit { &mut fetches.exit } else { &mut fetches.entry };
        let mark = self.site.mark.as_ref();
        match need.root {
            Root::Name => {
                return Origin::Text(mark.map_or(&*self.site.function, |mark| &mark.name).into());
            }
            Root::Provider => {
                return mark.map_or(Origin::missing("only a mark has a provider"), |it| {
                    Origin::Text(it.provider.clone())
                });
            }
            Root::ReturnText if !is_at_exit => return Origin::missing("there is no result here"),
            Root::Parameters | Root::Variables | Root::Locals | Root::ReturnText => {
                let list = self.list(need);
                list.iter().for_each(|(_, reading)| wants.reading(reading));
                let extraction = Extraction::List { variables: list, is_pretty: need.pretty > 0 };
                return Origin::Snapshot { extraction, is_at_exit };
            }
            _ => {}
        }
        let inputs = need.inputs.iter().zip(0..).map(|(formulas, index)| match formulas[..] {
            [Formula::Constant(number)] => Term::Constant(number.cast_unsigned()),
            _ => Term::Input(index),
        });
        let reading = match self.read(need, inputs.collect()) {
            Ok(ValuePlan::Unknown(cause)) => {
                return Origin::Missing(self.missing(need, expression_error(&cause), false));
            }
            Ok(ValuePlan::OptimisedOut) if need.pretty == 0 => {
                return Origin::Missing(self.missing(
                    need,
                    expression_error("it was optimised out"),
                    false,
                ));
            }
            Ok(reading) => reading,
            Err(expression_error) => {
                return Origin::Missing(self.missing(need, expression_error, true));
            }
        };
        match self.choices(need).filter(|_| !need.inputs.is_empty()) {
            Some(choices) => choices
                .into_iter()
                .filter_map(|it| self.read(need, it).ok())
                .for_each(|it| wants.reading(&it)),
            None => wants.reading(&reading),
        }
        let extraction = match reading {
            ValuePlan::Number { bits, kind } if need.pretty == 0 => Extraction::Number(bits, kind),
            reading => Extraction::Pretty(reading),
        };
        Origin::Snapshot { extraction, is_at_exit }
    }

    fn missing(
        &self,
        need: &TargetValue,
        ExpressionError { cause, choices }: ExpressionError,
        is_mistake: bool,
    ) -> MissingValue {
        let offer = |(typed, names): (String, Vec<String>)| {
            let near = Some(nearest(&typed, names.iter().map(String::as_str)))
                .filter(|near| !near.is_empty());
            let shown = near.unwrap_or_else(|| names.iter().take(20).map(String::as_str).collect());
            let shown: Vec<_> = shown
                .iter()
                .map(|name| {
                    format!(
                        "`{}{name}`",
                        if matches!(&need.root, Root::Variable(it) if *it == typed) {
                            "$"
                        } else {
                            ""
                        }
                    )
                })
                .collect();
            (!shown.is_empty()).then(|| format!("it has {}", shown.join(", ")))
        };
        let has_dwarf = self.has_dwarf();
        let site_name = self.site.mark.as_ref().map_or(&*self.site.function, |it| &it.name);
        let advice = match &self.site.mark {
            Some(mark) => Some(format!("the mark has {} arguments, from `$arg1` on", mark.arguments.len())),
            None if !has_dwarf => Some("it has no DWARF; build it with -g, or use `int_arg(1)` and its kin, and `returnval()`".into()),
            None if is_mistake => choices.and_then(offer),
            None => Some("test for it with `@defined`, or build with less optimisation".into()),
        };
        MissingValue {
            cause: format!("this cannot be read in `{site_name}`: {cause}"),
            advice,
            is_certain: is_mistake && has_dwarf,
        }
    }

    /// Has the probe capture the registers, arguments and memory that the handler's functions read.
    pub fn capture_other_reads(&self, fetches: &mut FetchRequests) {
        let probe = self.probe;
        let convention = self.convention();
        let named = probe.registers.iter().flat_map(|name| match name {
            Some(name) => Vec::from_iter(convention.register_named(name)),
            None => convention.general_registers().into(),
        });
        let registers: Vec<_> =
            named.map(Term::Register).chain(probe.uses.address.then_some(Term::Bias)).collect();
        for term in
            registers.iter().cloned().chain((!probe.registers.is_empty()).then_some(Term::Bias))
        {
            if self.is_return {
                fetches.exit.value(term.clone());
            }
            if !self.is_return || probe.uses.entry {
                fetches.entry.value(term);
            }
        }
        probe
            .arguments
            .iter()
            .for_each(|&number| fetches.entry.value(convention.argument(number as usize)));
        for read in &probe.reads {
            let is_at_exit = self.is_return && !read.at_entry;
            let wants = if is_at_exit { &mut fetches.exit } else { &mut fetches.entry };
            let addresses =
                read.address.as_ref().and_then(|formula| self.terms(formula, is_at_exit));
            addresses.is_none().then(|| wants.unknown());
            for address in addresses.into_iter().flatten() {
                match read.extent {
                    Extent::Integer(size) => wants.value(address.load(size)),
                    Extent::Text(max_length) => {
                        wants.text(address, max_length.unwrap_or(MAX_STRING_SIZE))
                    }
                    Extent::Bytes(Some(length)) => wants.block(address, length),
                    Extent::Bytes(None) => wants.unknown(),
                }
            }
        }
    }
}

impl Operands for ValuePlanner<'_> {
    fn is_return(&self) -> bool {
        self.is_return
    }

    fn argument(&self, number: u32, is_at_exit: bool) -> Option<Vec<Term>> {
        (!is_at_exit).then(|| vec![self.convention().argument(number as usize)])
    }

    fn register(&self, name: &str, _is_at_exit: bool) -> Option<Term> {
        self.convention().register_named(name).map(Term::Register)
    }

    fn target_value(&self, index: usize, is_at_exit: bool) -> Option<Vec<Term>> {
        let need = Some(&self.probe.needs[index]).filter(|it| self.is_at_exit(it) == is_at_exit)?;
        let each =
            self.choices(need)?.into_iter().filter_map(|inputs| match self.read(need, inputs) {
                Ok(ValuePlan::Number { bits, .. }) => Some(bits),
                _ => None,
            });
        Some(each.collect())
    }
}

fn form_of(pretty: u8) -> Form {
    if pretty == 0 { Form::Number } else { Form::Pretty { is_deep: pretty > 1 } }
}

fn types_in(name: &str) -> Result<Symbolizer, ExpressionError> {
    if name.contains('<') {
        return Err(expression_error(
            "a header would need a compiler; name a file that has the type's DWARF",
        ));
    }
    let binary = Binary::open(&find_on_path(Path::new(name)).unwrap_or(name.into()))
        .map_err(|it| expression_error(&it.to_string()))?;
    Ok(Symbolizer::new(binary.into(), &DebugSearch::default()))
}
