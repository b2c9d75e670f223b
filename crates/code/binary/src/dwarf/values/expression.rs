//! Resolves an expression, from the variable that it starts at to the form that it asks for.

use super::place::{Object, Place, Unavailable};
use super::scope::Local;
use super::type_ref::{Shape, TypeRef};
use super::{Context, expression_error};
use crate::{
    Access, Expression, ExpressionError, Form, Origin, ProbePosition, Type, ValuePlan, Variable,
};

impl Context<'_, '_> {
    pub(super) fn read(&self, expression: &Expression) -> Result<ValuePlan, ExpressionError> {
        let origin = self.origin(&expression.origin)?;
        let object = expression.path.iter().try_fold(origin, |it, step| self.access(it, step))?;
        let reading = match expression.form {
            Form::Pretty { is_deep } => Ok(self.pretty(object, is_deep)),
            Form::Address if object.bits.is_some() => {
                return Err(expression_error("a bit-field has no address"));
            }
            Form::Address => self
                .address(&self.past_reference(object))
                .map(|bits| ValuePlan::Number { bits, kind: Type::Pointer }),
            Form::Number => match self.shape(object.kind) {
                Shape::Structure(_) => {
                    return Err(expression_error(
                        "it is a structure: name a member, or add `$` to see all",
                    ));
                }
                _ => self.number(&object),
            },
        };
        Ok(reading.unwrap_or_else(ValuePlan::from))
    }

    /// Reads an object as a number. A reference to a number gives that number, and any other
    /// reference gives its address.
    pub(super) fn number(&self, object: &Object) -> Result<ValuePlan, Unavailable> {
        let object = match self.shape(object.kind) {
            Shape::Reference(target) if self.number_type(target).is_some() => {
                &self.pointee(object, target)
            }
            _ => object,
        };
        let unfit = || Unavailable::Unknown("its type is not a number of up to 64 bits");
        let kind = self.number_type(object.kind).ok_or_else(unfit)?;
        let bits = match self.shape(object.kind) {
            Shape::Array { .. } => self.address(object)?,
            _ => {
                let is_signed = matches!(kind, Type::Integer { is_signed: true, .. });
                self.fetch(object, self.size(object.kind).ok_or_else(unfit)?, is_signed)?
            }
        };
        Ok(ValuePlan::Number { bits, kind })
    }

    pub(super) fn variables(&self) -> Vec<Variable> {
        if let (ProbePosition::Return { .. }, Some(site)) = (self.probe, &self.site) {
            let result = |kind| Variable { name: "return".into(), is_parameter: false, kind };
            return Vec::from_iter(self.type_as_read(site.function).map(result));
        }
        let mut all = self.locals();
        all.retain(|it| it.is_parameter || matches!(self.probe, ProbePosition::Inside { .. }));
        let shown = all.iter().enumerate().filter(|(index, local)| {
            !all[index + 1..].iter().any(|inner| inner.name == local.name)
        });
        let variable = |(_, local): (usize, &Local)| Variable {
            name: local.name.clone(),
            is_parameter: local.is_parameter,
            kind: self.type_as_read(local.id).unwrap_or(Type::Opaque { size: None }),
        };
        shown.map(variable).collect()
    }

    pub(super) fn awaits_prologue(&self, name: &str) -> bool {
        let found = self.locals().into_iter().find(|it| it.is_parameter && it.name == name);
        found.is_some_and(|it| self.variable(it.id).place.awaits_prologue())
    }

    fn origin(&self, origin: &Origin) -> Result<Object, ExpressionError> {
        match origin {
            Origin::Variable(name) => self.named(name),
            Origin::Global { name, file } => {
                let units = self.units_matching(file);
                if units.is_empty() {
                    return Err(expression_error(format!(
                        "no compiled source file matches `{file}`"
                    )));
                }
                self.global(&units, name)?.ok_or_else(|| ExpressionError {
                    cause: format!("`{file}` has no global `{name}`"),
                    choices: Some((name.clone(), self.names_in(&units, |it| &it.variables))),
                })
            }
            Origin::Result => match (self.probe, &self.site) {
                (ProbePosition::Return { .. }, Some(site))
                    if self.kind_of(site.function) == TypeRef::Void =>
                {
                    Err(expression_error("the function returns nothing"))
                }
                (ProbePosition::Return { .. }, Some(site)) => Ok(self.result(site)),
                (ProbePosition::Return { .. }, None) => {
                    Err(expression_error("the function has no DWARF"))
                }
                _ => Err(expression_error("there is a result only as the function returns")),
            },
            Origin::Cast { type_name, address } => {
                let kind = TypeRef::PointerTo(self.type_named(type_name)?);
                Ok(self.object(Place::Value(address.clone(), 64), kind))
            }
        }
    }

    fn exists_here(&self, local: &Local) -> bool {
        match self.probe {
            ProbePosition::Inside { .. } => true,
            ProbePosition::Entry { .. } => local.is_parameter || self.is_static(local.id),
            ProbePosition::Return { .. } => self.is_static(local.id),
        }
    }

    fn named(&self, name: &str) -> Result<Object, ExpressionError> {
        let (locals, absent): (Vec<_>, Vec<_>) =
            self.locals().into_iter().partition(|it| self.exists_here(it));
        let local = |name| locals.iter().rfind(|it| it.name == name).map(|it| self.variable(it.id));
        let member = || self.access(local("this")?, &Access::Member(name.into())).ok();
        if let Some(found) = local(name) {
            return Ok(found);
        } else if absent.iter().any(|it| it.name == name) {
            return Err(expression_error(match self.probe {
                ProbePosition::Entry { .. } => {
                    format!("`{name}` is a local, and the entry has none yet")
                }
                _ => format!("`{name}` is gone when the function returns"),
            }));
        } else if let Some(found) = member() {
            return Ok(found);
        }
        let own = self.own_units();
        let global = match self.global(&own, name)? {
            None => self.global(self.all_units(), name)?,
            found => found,
        };
        global.ok_or_else(|| {
            let locals = locals.iter().map(|it| it.name.clone());
            let choices = locals.chain(self.names_in(&own, |it| &it.variables)).collect();
            let why = if self.site.is_none() { ", and the function has no DWARF" } else { "" };
            let cause = format!("there is no variable `{name}`{why}");
            ExpressionError { cause, choices: Some((name.into(), choices)) }
        })
    }
}
