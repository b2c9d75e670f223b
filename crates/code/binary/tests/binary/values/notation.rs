//! Expressions and readings as text.

use tracewright_binary::{Access, Expression, Form, Origin, Term, TermContext, Type, ValuePlan};

/// Parses an expression such as `&a->b[2]`, `a.b$$`, `a@file.c` or `return`.
pub fn parse(text: &str) -> Expression {
    let form = match text {
        _ if text.starts_with('&') => Form::Address,
        _ if text.ends_with('$') => Form::Pretty { is_deep: text.ends_with("$$") },
        _ => Form::Number,
    };
    let text = text.trim_matches(['&', '$']);
    let (text, file) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    let text = text.replace("->", ".").replace('[', ".").replace(']', "");
    let mut words = text.split('.');
    let origin = match (words.next().unwrap(), file) {
        ("return", _) => Origin::Result,
        (name, None) => Origin::Variable(name.into()),
        (name, Some(file)) => Origin::Global { name: name.into(), file: file.into() },
    };
    let access = |word: &str| match word.parse() {
        Ok(index) => Access::Element(Term::Constant(index)),
        Err(_) => Access::Member(word.into()),
    };
    Expression { origin, path: words.map(access).collect(), form }
}

pub fn show(reading: &ValuePlan, world: &impl TermContext<Fault = String>) -> String {
    let value = |term: &Term| term.evaluate(world).unwrap();
    let list = |parts: Vec<String>| parts.join(", ");
    match reading {
        ValuePlan::Number { bits, kind } => match kind {
            Type::Float { size: 4 } => f32::from_bits(value(bits).try_into().unwrap()).to_string(),
            Type::Float { .. } => f64::from_bits(value(bits)).to_string(),
            _ => value(bits).cast_signed().to_string(),
        },
        ValuePlan::Text { address, length, ends_at_zero } => {
            let bytes = (0..length.as_ref().map_or(100, value))
                .map(|index| world.load(value(address) + index, 1).unwrap() as u8)
                .take_while(|&byte| byte != 0 || !ends_at_zero);
            format!("'{}'", String::from_utf8(bytes.collect()).unwrap())
        }
        ValuePlan::Members(all) => {
            let shown = all.iter().map(|(name, it)| format!("{name}={}", show(it, world)));
            format!("{{{}}}", list(shown.collect()))
        }
        ValuePlan::Elements(all, has_more) => {
            let shown = all.iter().map(|it| show(it, world));
            format!("[{}]", list(shown.chain(has_more.then(|| "...".into())).collect()))
        }
        ValuePlan::Variants(all) => {
            let (_, name, held) = all.iter().find(|(test, ..)| value(test) != 0).unwrap();
            format!("{name}{}", show(held, world))
        }
        ValuePlan::Hidden => "{...}".into(),
        ValuePlan::OptimisedOut => "out".into(),
        ValuePlan::Unknown(cause) => format!("unknown: {cause}"),
    }
}
