//! DWARF expressions in unwind rules.

use crate::cfi::{Reader, endian};
use crate::memory::read_integer;
use crate::step::{Callee, unreadable};
use crate::{End, Memory};
use gimli::{Encoding, Evaluation, EvaluationResult, Format, Piece, Value};
use std::fmt::Display;
use tracewright_abi::ElfAddress;

/// Ends loops in corrupt expressions. Real ones do not loop at all.
const MAX_OPERATIONS: u32 = 1000;

struct OnStack;

impl<'a> gimli::EvaluationStorage<Reader<'a>> for OnStack {
    type Stack = [Value; 64];
    type ExpressionStack = [(Reader<'a>, Reader<'a>); 0];
    type Result = [Piece<Reader<'a>>; 1];
}

impl<M: Memory> Callee<'_, M> {
    /// Evaluates an expression. A register's rule starts with the CFA on the stack, and the CFA's
    /// own rule starts with nothing.
    pub fn evaluate(&self, expression: &[u8], cfa: Option<u64>) -> Result<u64, End> {
        let arch = self.registers.arch;
        let encoding =
            Encoding { address_size: arch.word_size(), format: Format::Dwarf32, version: 4 };
        let bytecode = Reader::new(expression, endian(arch));
        let mut evaluation = Evaluation::<_, OnStack>::new_in(bytecode, encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::Complete) => break,
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    evaluation.resume_with_register(Value::Generic(self.register(register.0)?))
                }
                Ok(EvaluationResult::RequiresMemory { address, size, space: None, .. }) => {
                    let value = read_integer(self.memory, arch, address, size);
                    evaluation.resume_with_memory(Value::Generic(value.ok_or(unreadable(address))?))
                }
                Ok(EvaluationResult::RequiresRelocatedAddress(address)) => {
                    let address = self.bias.to_runtime(ElfAddress(address));
                    evaluation.resume_with_relocated_address(address.0)
                }
                Ok(_) => return Err(self.fault("uses an operation that unwind rules may not")),
                Err(gimli::Error::TooManyIterations) => return Err(self.fault("loops")),
                Err(error) => return Err(self.fault(format_args!("is invalid: {error}"))),
            };
        }
        let value = evaluation.value_result().and_then(|value| value.to_u64(u64::MAX).ok());
        value.ok_or_else(|| self.fault("gives no value"))
    }

    fn fault(&self, what: impl Display) -> End {
        let address = self.bias.to_elf(self.registers.pc());
        self.table.damage.note(format_args!("the unwind expression for {address} {what}"));
        End::BadTable
    }
}
