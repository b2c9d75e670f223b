//! Turns the formulas of a script's addresses into terms, which a probe can work out.

use crate::limits::is_from_entry;
use tracewright_binary::{Operator, Term};
use tracewright_script::{Arithmetic, Formula, TargetValue};

const MAX_CHOICES: usize = 64;

/// What a formula's operands are at one place. A list of terms is `None` if it is not known when the
/// probe fires. It is empty for a value that is not there, which the handler cannot get past either.
pub trait Operands {
    fn is_return(&self) -> bool;
    fn argument(&self, number: u32, is_at_exit: bool) -> Option<Vec<Term>>;
    fn register(&self, name: &str, is_at_exit: bool) -> Option<Term>;
    fn target_value(&self, index: usize, is_at_exit: bool) -> Option<Vec<Term>>;

    fn is_at_exit(&self, need: &TargetValue) -> bool {
        self.is_return() && !is_from_entry(need)
    }

    /// Every term that a formula can be at that moment.
    fn terms(&self, formula: &Formula, is_at_exit: bool) -> Option<Vec<Term>> {
        Some(match formula {
            Formula::Constant(number) => vec![Term::Constant(number.cast_unsigned())],
            Formula::Argument(number) => self.argument(*number, is_at_exit)?,
            Formula::Register(name) => Vec::from_iter(self.register(name, is_at_exit)),
            Formula::TargetValue(index) => self.target_value(*index, is_at_exit)?,
            Formula::Load { address, size } => {
                self.terms(address, is_at_exit)?.into_iter().map(|it| it.load(*size)).collect()
            }
            Formula::Binary(arithmetic, a, b) => {
                let pairs = product(&[self.terms(a, is_at_exit)?, self.terms(b, is_at_exit)?])?;
                let join =
                    |it: &Vec<Term>| it[0].clone().with(operator(*arithmetic), it[1].clone());
                pairs.iter().map(join).collect()
            }
        })
    }

    /// Every list of inputs that the need can have.
    fn choices(&self, need: &TargetValue) -> Option<Vec<Vec<Term>>> {
        let terms = |formulas: &Vec<Formula>| {
            let all = formulas.iter().map(|it| self.terms(it, self.is_at_exit(need)));
            Some(all.collect::<Option<Vec<_>>>()?.concat()).filter(|_| !formulas.is_empty())
        };
        product(&need.inputs.iter().map(terms).collect::<Option<Vec<_>>>()?)
    }
}

/// Each way to take one of each. None if there are too many.
fn product(lists: &[Vec<Term>]) -> Option<Vec<Vec<Term>>> {
    lists.iter().try_fold(vec![Vec::new()], |heads: Vec<Vec<Term>>, list| {
        let longer = heads.iter().flat_map(|head| {
            list.iter().map(move |last| [head, std::slice::from_ref(last)].concat())
        });
        (heads.len() * list.len() <= MAX_CHOICES).then(|| longer.collect())
    })
}

fn operator(arithmetic: Arithmetic) -> Operator {
    match arithmetic {
        Arithmetic::Add => Operator::Add,
        Arithmetic::Subtract => Operator::Subtract,
        Arithmetic::Multiply => Operator::Multiply,
        Arithmetic::And => Operator::And,
        Arithmetic::Or => Operator::Or,
        Arithmetic::ShiftLeft => Operator::ShiftLeft,
        Arithmetic::ShiftRight => Operator::ShiftRight,
        Arithmetic::ShiftRightSigned => Operator::ShiftRightSigned,
    }
}
