//! What the survey learns from x86-64 code.

use super::{branch_target, ends_flow, referenced_address};
use crate::survey::{ANYWHERE, Edge, FunctionFacts, READ_THEIR_RETURN_ADDRESS, Transfer};
use crate::{Functions, Survey};
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use std::ops::Range;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, Import, Section, StackSlot};

const STACK_POINTER: u16 = 7;
const FRAME_POINTER: u16 = 6;

impl Survey {
    pub(crate) fn sweep_x86(
        &mut self,
        binary: &Binary,
        functions: &Functions,
        sections: Vec<Section>,
    ) {
        for Section { address: ElfAddress(start), data } in sections {
            let end = start + data.len() as u64;
            let inside = functions.all.iter().enumerate();
            let inside = inside.filter(|(_, function)| (start..end).contains(&function.address));
            let mut pieces = vec![(None, start)];
            pieces.extend(inside.map(|(index, function)| (Some(index), function.address)));
            let ends = pieces.iter().skip(1).map(|&(_, start)| start).chain([end]);
            for (&(index, start), end) in pieces.iter().zip(ends) {
                self.sweep(binary, functions, index, start..end);
            }
        }
    }

    /// Decodes `range`, which reaches from the start of one function to that of the next.
    fn sweep(
        &mut self,
        binary: &Binary,
        functions: &Functions,
        index: Option<usize>,
        range: Range<u64>,
    ) {
        let own_end =
            index.map_or(range.start, |index| functions.all[index].end.unwrap_or(range.end));
        let instructions: Vec<_> = self.decode(range.clone()).collect();
        let mut facts = FunctionFacts::default();
        let mut references = Vec::new();
        let mut row = self.rows.partition_point(|(address, _)| *address <= range.start);
        let mut idle_since = None;
        let mut falls_through = true;
        for instruction in &instructions {
            let here = instruction.ip();
            let flow = instruction.flow_control();
            // Linkers fill the gap after a section with zeros.
            let is_gap =
                || self.code(here).iter().take((range.end - here) as usize).all(|&byte| byte == 0);
            if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
                || (here >= own_end && is_gap())
            {
                continue;
            }
            // A lone nop may be a label's own instruction, so inside a function it has to align.
            if let Some(start) = idle_since.take().filter(|&start| start < here)
                && (start >= own_end || (here.is_multiple_of(8) && self.code(start)[0] != 0x90))
            {
                self.padding.add(start..here);
            }
            idle_since = (ends_flow(instruction) && here < own_end).then(|| instruction.next_ip());
            let is_call = matches!(flow, FlowControl::Call | FlowControl::IndirectCall);
            falls_through = !ends_flow(instruction)
                && (!is_call || instruction.mnemonic() == Mnemonic::Syscall);

            facts.has_call |= instruction.mnemonic() == Mnemonic::Call;

            row += self.rows[row..].iter().take_while(|(address, _)| *address <= here).count();
            let place = match row.checked_sub(1).and_then(|row| self.rows[row].1) {
                Some(row) => row.return_address,
                None => (here < range.start + 5)
                    .then_some(StackSlot { register: STACK_POINTER, offset: 0 }),
            };
            facts.reads_return_address |= place.is_some_and(|place| touches(instruction, place));

            let target = branch_target(instruction);
            let mention = referenced_address(instruction);
            let import = target.or(mention).filter(|_| !is_call && flow != FlowControl::Next);
            if let Some(Import::Named(name)) = import.and_then(|at| functions.imports.get(&at)) {
                facts.reads_return_address |=
                    READ_THEIR_RETURN_ADDRESS.iter().any(|known| name == known);
            } else if flow == FlowControl::IndirectBranch {
                facts.has_indirect_jump = true;
            }
            references.extend(mention);
            let Some(target) = target else { continue };
            self.edges.push(Edge { target, source: if is_call { ANYWHERE } else { here } });
            if !range.contains(&target) {
                let transfer = match flow {
                    _ if is_call => Transfer::Call,
                    FlowControl::ConditionalBranch => Transfer::ConditionalJump,
                    _ => Transfer::Jump,
                };
                facts.jumps.extend(self.note_transfer(functions, target, transfer));
            }
        }
        if let Some(start) = idle_since.filter(|&start| start < range.end) {
            self.padding.add(start..range.end);
        }
        for address in references {
            if range.contains(&address) {
                self.edges.push(Edge { target: address, source: ANYWHERE });
            } else if facts.has_indirect_jump && self.code(address).is_empty() {
                self.read_jump_table(binary, address, &range);
            }
        }
        if let Some(index) = index {
            facts.jumps.extend(functions.starting_at(range.end).filter(|_| falls_through));
            self.keep_facts(index, facts);
        }
    }

    /// Adds an edge for whatever at `table` looks like a distance to the function's code, or an
    /// address in it.
    fn read_jump_table(&mut self, binary: &Binary, table: u64, function: &Range<u64>) {
        let bytes = binary.read_up_to(ElfAddress(table), 4096);
        let relative = bytes.as_chunks().0.iter();
        let relative =
            relative.map(|&entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()));
        let absolute = bytes.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
        let is_code = |target: &u64| !self.code(*target).is_empty();
        let targets = relative.take_while(is_code).chain(absolute.take_while(is_code));
        let targets: Vec<_> = targets.filter(|target| function.contains(target)).collect();
        self.edges.extend(targets.into_iter().map(|target| Edge { target, source: ANYWHERE }));
    }

    pub(crate) fn trim_padding(&mut self) {
        let mut padding = std::mem::take(&mut self.padding);
        for (&start, end) in &mut padding.0 {
            *end = self.edges_into(start..*end).first().map_or(*end, |edge| edge.target);
        }
        self.padding = padding;
    }
}

fn touches(instruction: &Instruction, StackSlot { register, offset }: StackSlot) -> bool {
    let base = match register {
        STACK_POINTER if offset == 0 && instruction.mnemonic() == Mnemonic::Pop => return true,
        STACK_POINTER => Register::RSP,
        FRAME_POINTER => Register::RBP,
        _ => return false,
    };
    // A fence is a locked `or` of zero with the top of the stack.
    instruction.memory_base() == base
        && instruction.memory_index() == Register::None
        && instruction.memory_displacement64() as i64 == offset
        && instruction.mnemonic() != Mnemonic::Lea
        && !instruction.has_lock_prefix()
}
