//! Puts tokens in postfix order, by precedence climbing.

use super::lexer::{self, Token};
use super::mistake::{Fault, brief};
use super::syntax::{Binary, Span, Spanned, Term, Unary};
use super::{MAX_NESTING, advice};

pub fn parse(source: &str) -> Result<Vec<Spanned<Term>>, Fault> {
    let (token, span) = lexer::token(source, 0)?;
    if token == Token::End {
        let advice = "give a condition, such as 'id > 5'";
        return Err(Fault::new(span, "the filter is empty").advise(advice));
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
    /// Returns the span of the token that it leaves.
    fn advance(&mut self) -> Result<Span, Fault> {
        let (token, span) = lexer::token(self.source, self.span.end)?;
        self.token = token;
        Ok(std::mem::replace(&mut self.span, span))
    }

    /// Takes the operators that bind more tightly than `looser`.
    fn expression(&mut self, looser: u8) -> Result<(), Fault> {
        self.operand()?;
        while let Token::Symbol(symbol) = self.token
            && let Some((operator, tightness)) = Binary::from_symbol(symbol)
            && tightness > looser
        {
            let span = self.advance()?;
            self.expression(tightness)?;
            self.terms.push((Term::Binary(operator), span));
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<(), Fault> {
        let term = match self.token {
            Token::Operand(ref term) => (term.clone(), self.advance()?),
            Token::Name(name) => self.field(name)?,
            Token::Symbol("(") => {
                let open = self.descend()?;
                self.expression(0)?;
                self.nesting -= 1;
                match self.token {
                    Token::Symbol(")") => (Term::Parentheses, open.start..self.advance()?.end),
                    Token::End => return Err(Fault::new(open, "this `(` is never closed")),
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
            Token::End => return Err(self.fault("the filter ends where a value should be")),
        };
        self.terms.push(term);
        Ok(())
    }

    fn descend(&mut self) -> Result<Span, Fault> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.fault(format!("the filter is nested more than {MAX_NESTING} deep")));
        }
        self.advance()
    }

    fn field(&mut self, name: &str) -> Result<Spanned<Term>, Fault> {
        let mut span = self.advance()?;
        let mut index = None;
        match self.token {
            Token::Symbol("[") => {
                self.advance()?;
                let Token::Operand(Term::Integer(constant)) = self.token else {
                    return Err(self.fault("an index has to be a constant integer, 0 or more"));
                };
                index =
                    Some(constant.try_into().map_err(|_| self.fault("this index is too large"))?);
                self.advance()?;
                if self.token != Token::Symbol("]") {
                    return Err(self.fault("expected `]`"));
                }
                span.end = self.advance()?.end;
            }
            Token::Name(_) | Token::Operand(_) | Token::Symbol("(")
                if name.eq_ignore_ascii_case("not") =>
            {
                let fault = Fault::new(span, format!("`{name}` is not an operator"));
                return Err(fault.maybe_advise(advice::for_foreign(name)));
            }
            Token::Symbol("(") => {
                let fault = Fault::new(span, "filters cannot call functions");
                return Err(fault.advise("`==` compares strings, and takes `*` as a wildcard"));
            }
            _ => {}
        }
        Ok((Term::Field { name: name.into(), index }, span))
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.span.clone(), message)
    }

    fn not_an_operand(&self) -> Fault {
        let text = &self.source[self.span.clone()];
        let fault = self.fault(format!("expected a value, and found `{}`", brief(text)));
        match advice::for_expanded_context(&self.source[self.span.start..]) {
            Some(advice) => fault.advise(advice),
            None if matches!(text, "*" | "/" | ".") => fault.advise(advice::QUOTE_STRINGS),
            None => fault.maybe_advise(advice::for_foreign(text)),
        }
    }

    fn not_an_operator(&self) -> Fault {
        let text = &self.source[self.span.clone()];
        let arithmetic = match text {
            "+" => "addition",
            "-" => "subtraction",
            "*" => "multiplication",
            "/" => "division",
            "%" => "a remainder",
            ")" => return self.fault("this `)` closes nothing"),
            _ => {
                let fault =
                    self.fault(format!("expected an operator, and found `{}`", brief(text)));
                return fault.maybe_advise(advice::for_foreign(text));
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
        self.fault(format!("filters have no arithmetic, and `{text}` is {arithmetic}"))
            .maybe_advise(advice)
    }
}
