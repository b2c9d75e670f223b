//! What the survey learns from one function, on a machine with fixed-width instructions.

use super::Machine;
use crate::flow::Flow;
use crate::survey::{ANYWHERE, Edge, FunctionFacts, READ_THEIR_RETURN_ADDRESS, Transfer};
use crate::{Functions, Survey};
use tracewright_binary::Import;

impl Survey {
    pub(crate) fn sweep_words(
        &mut self,
        machine: &dyn Machine,
        functions: &Functions,
        index: usize,
    ) {
        let function = &functions.all[index];
        let range = functions.extent(index);
        if function.is_thumb {
            return;
        }
        let is_known_reader =
            |name: &[u8]| READ_THEIR_RETURN_ADDRESS.iter().any(|known| name == known.as_bytes());
        let leads_to_reader = |target| matches!(functions.imports.get(&target), Some(Import::Named(name)) if is_known_reader(name));
        let mut facts = FunctionFacts {
            reads_return_address: function
                .symbols
                .iter()
                .any(|symbol| is_known_reader(&symbol.raw))
                || leads_to_reader(function.address)
                || machine
                    .assembler()
                    .is_some_and(|it| it.reads_return_address(&self.words(machine, range.clone()))),
            ..FunctionFacts::default()
        };
        for line in self.instructions_of_words(machine, range.clone()) {
            facts.has_call |= matches!(line.flow, Flow::Call(_));
            facts.has_indirect_jump |= matches!(line.flow, Flow::JumpByPointer | Flow::JumpByTable);
            let (target, transfer) = match line.flow {
                Flow::Call(Some(target)) => (target, Transfer::Call),
                Flow::Jump { target, is_conditional: true } => (target, Transfer::ConditionalJump),
                Flow::Jump { target, is_conditional: false } => (target, Transfer::Jump),
                _ => continue,
            };
            let is_call = transfer == Transfer::Call;
            facts.reads_return_address |= !is_call && leads_to_reader(target);
            self.edges.push(Edge { target, source: if is_call { ANYWHERE } else { line.address } });
            if !range.contains(&target) {
                facts.jumps.extend(self.note_transfer(functions, target, transfer));
            }
        }
        self.keep_facts(index, facts);
    }
}
