//! Substitutes the script's arguments, applies `%( %? %: %)` conditionals, and expands macros.

use super::tokens::{self, Spanned, Token};
use crate::error::{ScriptResult, Text};
use crate::{Span, limits};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use tracewright_pattern::Glob;

/// The release of SystemTap whose language this follows.
const LANGUAGE_VERSION: &str = "5.0";

/// The text's own macros are added to `macros`.
pub fn preprocess(
    text: &Text,
    arguments: &[String],
    macros: &mut Macros,
) -> ScriptResult<Vec<Spanned>> {
    let tokens = tokens::split(&text.content, text.start)?;
    let chosen = apply_conditionals(substitute_arguments(tokens, arguments)?)?;
    macros.expanded_tokens = 0;
    macros.expand(&chosen, 0)?;
    for (token, span) in &macros.output {
        if let Token::Invalid(message) = token {
            return Err(span.error(message));
        }
    }
    let end = text.start + text.content.trim_end().len();
    macros.output.push((Token::End, Span { start: end, end }));
    Ok(std::mem::take(&mut macros.output))
}

fn substitute_arguments(input: Vec<Spanned>, arguments: &[String]) -> ScriptResult<Vec<Spanned>> {
    let mut output = Vec::new();
    for (token, span) in input {
        let word = token.spelling();
        let number = word.strip_prefix(['$', '@']).and_then(|digits| digits.parse::<usize>().ok());
        match (word, number.map(|number| arguments.get(number.wrapping_sub(1)))) {
            ("$#", _) => output.push((Token::Integer(arguments.len() as i64), span)),
            ("@#", _) => output.push((Token::Text(arguments.len().to_string()), span)),
            (_, None) => output.push((token, span)),
            (_, Some(None)) => {
                let count = arguments.len();
                let message = format!("the script needs argument `{word}`, and was given {count}");
                output.push((Token::Invalid(message), span));
            }
            (_, Some(Some(text))) if word.starts_with('@') => {
                output.push((Token::Text(text.clone()), span));
            }
            (_, Some(Some(text))) => match tokens::split(text, 0) {
                Ok(pasted) => output.extend(pasted.into_iter().map(|(token, _)| (token, span))),
                Err(error) => {
                    let message = format!("in argument `{word}`: {}", error.message);
                    output.push((Token::Invalid(message), span));
                }
            },
        }
        if output.len() > limits::TOKENS {
            return Err(span.error(format!("the script has over {} tokens", limits::TOKENS)));
        }
    }
    Ok(output)
}

fn apply_conditionals(input: Vec<Spanned>) -> ScriptResult<Vec<Spanned>> {
    struct Open {
        span: Span,
        was_keeping: bool,
        is_in_else: bool,
        is_macro: bool,
    }
    let mut output = Vec::new();
    let mut open = Vec::new();
    let mut is_keeping = true;
    let mut input = input.into_iter();
    let mut is_defining = false;
    while let Some((token, span)) = input.next() {
        is_defining |= token.spelling() == "@define";
        let was_keeping = is_keeping;
        match token.spelling() {
            // A macro's body has the same brackets, which stay for the next step.
            "%(" if std::mem::take(&mut is_defining) => {
                open.push(Open { span, was_keeping, is_in_else: true, is_macro: true });
                output.extend(is_keeping.then_some((token, span)));
            }
            "%(" => {
                let test: Vec<_> = input.by_ref().take_while(|t| t.0.spelling() != "%?").collect();
                open.push(Open { span, was_keeping, is_in_else: false, is_macro: false });
                is_keeping = is_keeping && holds(&test, span)?;
            }
            "%:" => {
                let last = open.last_mut().filter(|last| !last.is_in_else);
                let last = last.ok_or_else(|| span.error("`%:` has no `%(`"))?;
                last.is_in_else = true;
                is_keeping = last.was_keeping && !is_keeping;
            }
            "%)" => {
                let last = open.pop().ok_or_else(|| span.error("`%)` has no `%(`"))?;
                is_keeping = last.was_keeping;
                output.extend((is_keeping && last.is_macro).then_some((token, span)));
            }
            _ if is_keeping => output.push((token, span)),
            _ => {}
        }
    }
    open.last().map_or(Ok(output), |last| Err(last.span.error("`%(` has no `%)`")))
}

fn holds(test: &[Spanned], span: Span) -> ScriptResult<bool> {
    'alternatives: for alternative in test.split(|t| t.0.spelling() == "||") {
        for comparison in alternative.split(|t| t.0.spelling() == "&&") {
            if !compare(comparison, span)? {
                continue 'alternatives;
            }
        }
        return Ok(true);
    }
    Ok(false)
}

fn compare(comparison: &[Spanned], span: Span) -> ScriptResult<bool> {
    let malformed = || span.error("expected a comparison, as in `%( $# > 1 %?`");
    let [(left, operand_span), (Token::Symbol(symbol), _), (right, _)] = comparison else {
        return Err(malformed());
    };
    let order = match (left, right) {
        (Token::Invalid(message), _) | (_, Token::Invalid(message)) => {
            return Err(operand_span.error(message));
        }
        (Token::Integer(left), Token::Integer(right)) => left.cmp(right),
        (Token::Text(left), Token::Text(right)) => left.cmp(right),
        (Token::Word(name), Token::Integer(right)) if name == "guru_mode" => 0.cmp(right),
        (Token::Word(name), Token::Text(right)) => {
            let matches = |text: &str| Glob::from(right.as_str()).matches(text).cmp(&true);
            match name.as_str() {
                "arch" => matches(architecture()),
                "runtime" => matches("tracewright"),
                "systemtap_v" => compare_versions(LANGUAGE_VERSION, right),
                "kernel_v" => {
                    compare_versions(kernel_release().split('-').next().unwrap_or(""), right)
                }
                "kernel_vr" => {
                    compare_versions(&kernel_release().replace('-', "."), &right.replace('-', "."))
                }
                _ if name.starts_with("CONFIG_") => matches(&kernel_option(name, *operand_span)?),
                _ => {
                    return Err(operand_span.error(format!("`{name}` is not supported in `%( %)`")));
                }
            }
        }
        _ => return Err(malformed()),
    };
    Ok(super::Comparison::from_symbol(symbol).ok_or_else(malformed)?.holds(order))
}

fn kernel_release() -> String {
    std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default().trim().to_owned()
}

/// The value that the kernel was built with, which is empty if the option is not set.
fn kernel_option(name: &str, span: Span) -> ScriptResult<String> {
    let path = format!("/boot/config-{}", kernel_release());
    let options = std::fs::read_to_string(&path)
        .map_err(|cause| span.error(format!("cannot read {path}: {cause}")))?;
    let value = options.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    Ok(value.unwrap_or_default().trim_matches('"').to_owned())
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86" => "i386",
        "aarch64" => "arm64",
        "powerpc64" => "powerpc",
        "s390x" => "s390",
        other => other,
    }
}

fn compare_versions(left: &str, right: &str) -> Ordering {
    let number = |part: &str| part.parse::<u32>().unwrap_or(0);
    left.split('.').map(number).cmp(right.split('.').map(number))
}

#[derive(Clone, Default)]
pub struct Macros {
    /// Each macro's parameters and body. The names of macros and parameters include their `@`.
    defined: FxHashMap<String, (Vec<String>, Vec<Spanned>)>,
    output: Vec<Spanned>,
    expanded_tokens: usize,
}

impl Macros {
    fn expand(&mut self, mut input: &[Spanned], depth: usize) -> ScriptResult<()> {
        while let [(token, span), rest @ ..] = input {
            input = rest;
            if token.spelling() == "@define" {
                self.define(&mut input, *span)?;
            } else if let Some((parameters, body)) = self.defined.get(token.spelling()) {
                let values = if parameters.is_empty() { vec![] } else { list(&mut input, *span)? };
                if values.len() != parameters.len() {
                    return Err(span.error(format!("{token} takes {} arguments", parameters.len())));
                }
                let mut pasted = Vec::new();
                for part in body {
                    let index = parameters.iter().position(|name| name == part.0.spelling());
                    let part = index.map_or(std::slice::from_ref(part), |index| values[index]);
                    pasted.extend_from_slice(part);
                    self.expanded_tokens += part.len();
                    let excess = if depth > limits::NESTING {
                        format!("without end, or over {} deep", limits::NESTING)
                    } else if self.expanded_tokens > limits::TOKENS {
                        format!("the script to over {} tokens", limits::TOKENS)
                    } else {
                        continue;
                    };
                    return Err(span.error(format!("the macro {token} expands {excess}")));
                }
                self.expand(&pasted, depth + 1)?;
            } else {
                self.output.push((token.clone(), *span));
            }
        }
        Ok(())
    }

    fn define(&mut self, input: &mut &[Spanned], span: Span) -> ScriptResult<()> {
        let malformed = || span.error("expected a macro, as in `@define twice(x) %( 2 * @x %)`");
        let [(Token::Word(name), _), rest @ ..] = *input else { return Err(malformed()) };
        *input = rest;
        let mut parameters = Vec::new();
        if rest.first().is_some_and(|t| t.0.spelling() == "(") {
            for parameter in list(input, span)? {
                let [(Token::Word(parameter), _)] = parameter else { return Err(malformed()) };
                parameters.push(format!("@{parameter}"));
            }
        }
        let [(Token::Symbol("%("), _), rest @ ..] = *input else { return Err(malformed()) };
        let end = rest.iter().position(|t| t.0.spelling() == "%)").ok_or_else(malformed)?;
        self.defined.insert(format!("@{name}"), (parameters, rest[..end].to_vec()));
        *input = &rest[end + 1..];
        Ok(())
    }
}

/// Takes `(a, b)` from the front of `input`.
fn list<'a>(input: &mut &'a [Spanned], span: Span) -> ScriptResult<Vec<&'a [Spanned]>> {
    let all = *input;
    let mut items = Vec::new();
    let mut start = 1;
    let mut depth = 0;
    for (index, (token, _)) in all.iter().enumerate() {
        match (token.spelling(), depth) {
            ("(", _) | ("[" | "{", 1..) => depth += 1,
            (_, 0) => break,
            (symbol @ ("," | ")"), 1) => {
                items.push(&all[start..index]);
                start = index + 1;
                if symbol == ")" {
                    *input = &all[start..];
                    return Ok(items);
                }
            }
            (")" | "]" | "}", _) => depth -= 1,
            _ => {}
        }
    }
    Err(span.error("expected the macro's arguments in parentheses"))
}
