//! Explains operands that do not fit their operator or each other.

use super::{Checker, Operand, Value};
use crate::compiler::advice;
use crate::compiler::code::Text;
use crate::compiler::error::SpannedError;
use crate::compiler::syntax::Span;
use tracewright_diagnostic::abbreviate;

impl Checker<'_> {
    pub(super) fn text(&self, span: &Span) -> String {
        abbreviate(&self.source[span.clone()])
    }

    pub(super) fn wrong_type(&self, (value, span): &Operand, wanted: &str) -> SpannedError {
        let text = self.text(span);
        let advice = match value {
            Value::Unknown(name) => return self.unknown(name, span, false),
            _ if wanted != "a condition" => None,
            Value::Text(Text::Literal(_)) => {
                Some(format!("compare a field with it: name == {text}"))
            }
            Value::Text(_) => Some(format!("compare it: {text} != \"\"")),
            _ => Some(format!("compare it: {text} != 0")),
        };
        SpannedError::new(span.clone(), format!("`{text}` is {}, not {wanted}", kind(value)))
            .maybe_advise(advice)
    }

    pub(super) fn incomparable(&self, left: &Operand, right: &Operand) -> SpannedError {
        let left_text = self.text(&left.1);
        let right_text = self.text(&right.1);
        let advice = match (&left.0, &right.0) {
            (Value::Unknown(name), _) => return self.unknown(name, &left.1, false),
            (other, Value::Unknown(name)) => {
                let takes_string = matches!(
                    other,
                    Value::Text(Text::Field(_) | Text::Procname) | Value::Integer(_, [_, ..])
                );
                return self.unknown(name, &right.1, takes_string);
            }
            (_, Value::Text(Text::Literal(_))) => {
                let is_number = right_text.trim_matches('"').parse::<f64>().is_ok();
                is_number.then(|| "a number takes no quotes".to_owned())
            }
            (Value::Text(_), _) if right_text.parse::<f64>().is_ok() => {
                Some(format!("a string takes double quotes: \"{right_text}\""))
            }
            _ => None,
        };
        let left_kind = kind(&left.0);
        let right_kind = kind(&right.0);
        let message = format!("`{left_text}` is {left_kind}, and `{right_text}` is {right_kind}");
        SpannedError::new(left.1.start..right.1.end, message).maybe_advise(advice)
    }

    fn unknown(&self, name: &str, span: &Span, may_be_string: bool) -> SpannedError {
        let fields: Vec<_> = self.event.fields.iter().map(|field| field.name.as_str()).collect();
        let advice = if may_be_string {
            let near = advice::nearest(name, &fields);
            let near = near.map(|near| format!("; or did you mean `{}`?", abbreviate(near)));
            format!(
                "a string takes double quotes: \"{}\"{}",
                abbreviate(name),
                near.unwrap_or_default()
            )
        } else if advice::names_a_context(name) {
            let choices = advice::choices(name, &fields, "fields");
            format!("for the context, {}; otherwise, {choices}", advice::for_context(name))
        } else {
            advice::choices(name, &fields, "fields")
        };
        let message =
            format!("`{}` has no field `{}`", abbreviate(&self.event.name), abbreviate(name));
        SpannedError::new(span.clone(), message).advise(advice)
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Integer(_, []) => "an integer",
        Value::Integer(..) => "an enum",
        Value::Float(_) => "a float",
        Value::Text(_) => "a string",
        Value::Unknown(_) => "unknown",
    }
}
