//! Puts tokens in postfix order, by precedence climbing.

use super::error::SpannedError;
use super::lexer::{self, Token};
use super::syntax::{Binary, Span, Spanned, Term, Unary};
use super::{MAX_NESTING, advice};
use tracewright_diagnostic::abbreviate;

pub fn parse(source: &str) -> Result<Vec<Spanned<Term>>, SpannedError> {
    let (token, span) = lexer::token(source, 0)?;
    if token == Token::End {
        let advice = "give a condition, such as 'id > 5'";
        return Err(SpannedError::new(span, "the filter is empty").advise(advice));
    }
    let mut parser = Parser { source, token, span, terms: Vec::new(), nesting: 0 };
    parser.expression(0)?;
    match parser.token {
        Token::End => Ok(parser.terms),
        _ => Err(parser.not_an_operator()),
    }
}

struct Parser<'a> {
    source: &'a str,
    token: Token<'a>,
    span: Span,
    terms: Vec<Spanned<Term>>,
    nesting: usize,
}

impl Parser<'_> {
    /// Moves to the next token, and returns the span of the one before it.
    fn advance(&mut self) -> Result<Span, SpannedError> {
        let (token, span) = lexer::token(self.source, self.span.end)?;
        self.token = token;
        Ok(std::mem::replace(&mut self.span, span))
    }

    /// Parses an operand, and the operators whose precedence is above `min_precedence`.
    fn expression(&mut self, min_precedence: u8) -> Result<(), SpannedError> {
        self.operand()?;
        while let Token::Symbol(symbol) = self.token
            && let Some((operator, precedence)) = Binary::from_symbol(symbol)
            && precedence > min_precedence
        {
            let span = self.advance()?;
            self.expression(precedence)?;
            self.terms.push((Term::Binary(operator), span));
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<(), SpannedError> {
        let term = match self.token {
            Token::Operand(ref term) => (term.clone(), self.advance()?),
            Token::Name(name) => self.field(name)?,
            Token::Symbol("(") => {
                let open = self.descend()?;
                self.expression(0)?;
                self.nesting -= 1;
                match self.token {
                    Token::Symbol(")") => (Term::Parentheses, open.start..self.advance()?.end),
                    Token::End => return Err(SpannedError::new(open, "this `(` is never closed")),
                    _ => return Err(self.not_an_operator()),
                }
            }
            Token::Symbol(symbol) => {
                let operator = Unary::from_symbol(symbol).ok_or_else(|| self.not_an_operand())?;
                let span = self.descend()?;
                self.operand()?;
                self.nesting -= 1;
                (Term::Unary(operator), span)
            }
            Token::End => return Err(self.error("the filter ends where a value should be")),
        };
        self.terms.push(term);
        Ok(())
    }

    /// Moves past a `(` or a unary operator, and counts one more level of nesting.
    fn descend(&mut self) -> Result<Span, SpannedError> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.error(format!("the filter is nested more than {MAX_NESTING} deep")));
        }
        self.advance()
    }

    fn field(&mut self, name: &str) -> Result<Spanned<Term>, SpannedError> {
        let mut span = self.advance()?;
        let mut index = None;
        match self.token {
            Token::Symbol("[") => {
                self.advance()?;
                let Token::Operand(Term::Integer(constant)) = self.token else {
                    return Err(self.error("an index has to be a constant integer, 0 or more"));
                };
                index =
                    Some(constant.try_into().map_err(|_| self.error("this index is too large"))?);
                self.advance()?;
                if self.token != Token::Symbol("]") {
                    return Err(self.error("expected `]`"));
                }
                span.end = self.advance()?.end;
            }
            Token::Name(_) | Token::Operand(_) | Token::Symbol("(")
                if name.eq_ignore_ascii_case("not") =>
            {
                let error = SpannedError::new(span, format!("`{name}` is not an operator"));
                return Err(error.maybe_advise(advice::for_other_syntax(name)));
            }
            Token::Symbol("(") => {
                let error = SpannedError::new(span, "filters cannot call functions");
                return Err(error.advise("`==` compares strings, and takes `*` as a wildcard"));
            }
            _ => {}
        }
        Ok((Term::Field { name: name.into(), index }, span))
    }

    fn error(&self, message: impl Into<String>) -> SpannedError {
        SpannedError::new(self.span.clone(), message)
    }

    fn not_an_operand(&self) -> SpannedError {
        let text = &self.source[self.span.clone()];
        let error = self.error(format!("expected a value, and found `{}`", abbreviate(text)));
        match advice::for_expanded_context(&self.source[self.span.start..]) {
            Some(advice) => error.advise(advice),
            None if matches!(text, "*" | "/" | ".") => error.advise(advice::QUOTE_STRINGS),
            None => error.maybe_advise(advice::for_other_syntax(text)),
        }
    }

    fn not_an_operator(&self) -> SpannedError {
        let text = &self.source[self.span.clone()];
        let arithmetic = match text {
            "+" => "addition",
            "-" => "subtraction",
            "*" => "multiplication",
            "/" => "division",
            "%" => "a remainder",
            ")" => return self.error("this `)` closes nothing"),
            _ => {
                let error =
                    self.error(format!("expected an operator, and found `{}`", abbreviate(text)));
                return error.maybe_advise(advice::for_other_syntax(text));
            }
        };
        let touches_a_name = matches!(
            self.terms[..],
            [.., (Term::Field { .. }, ref name), (Term::Binary(_), _)] if name.end == self.span.start
        );
        let advice = match text {
            "%" => Some("for a power of two, use a mask: id & 7 == 0"),
            _ => touches_a_name.then_some(advice::QUOTE_STRINGS),
        };
        self.error(format!("filters have no arithmetic, and `{text}` is {arithmetic}"))
            .maybe_advise(advice)
    }
}
