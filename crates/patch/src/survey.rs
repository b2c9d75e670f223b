//! One pass over all of a module's code, for where branches land and what is padding.

use crate::padding::Padding;
use crate::{Functions, Refusal};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, Error, FrameRow, Import, Role, Section};

/// The source of a landing that no known jump makes.
pub(crate) const ANYWHERE: u64 = u64::MAX;
const STACK_POINTER: u16 = 7;
const FRAME_POINTER: u16 = 6;
/// In other modules, where we cannot look.
const READ_THEIR_RETURN_ADDRESS: [&str; 14] = [
    "dlopen",
    "dlmopen",
    "dlsym",
    "dlvsym",
    "dl_iterate_phdr",
    "mcount",
    "_mcount",
    "__fentry__",
    "setjmp",
    "_setjmp",
    "__sigsetjmp",
    "vfork",
    "getcontext",
    "swapcontext",
];

#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub has_indirect_jump: bool,
    pub has_call: bool,
    /// Itself, or through a function that it jumps to.
    pub reads_return_address: bool,
    is_called: bool,
    is_branched_to: bool,
    /// The functions that it jumps into.
    pub jumps: Vec<usize>,
}

pub struct Survey {
    sections: Vec<Section>,
    rows: Vec<(u64, Option<FrameRow>)>,
    pub(crate) pointers: FxHashMap<u64, u64>,
    /// Each target and its source, sorted.
    landings: Vec<(u64, u64)>,
    pub(crate) padding: Padding,
    pub(crate) return_sites: OnceCell<FxHashMap<u64, Vec<u64>>>,
    pub(crate) facts: Vec<Facts>,
    refusal: Option<Refusal>,
}

pub(crate) fn ends_flow(instruction: &Instruction) -> bool {
    use FlowControl::*;
    matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return)
        || instruction.mnemonic() == Mnemonic::Ud2
}

pub(crate) fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

/// The address of code or data that an instruction names, other than by branching to it.
pub(crate) fn mentioned(instruction: &Instruction) -> Option<u64> {
    let is_absolute =
        instruction.memory_base() == Register::None && instruction.memory_displ_size() > 0;
    if instruction.is_ip_rel_memory_operand() || is_absolute {
        return Some(instruction.memory_displacement64());
    }
    let is_constant =
        matches!(instruction.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64);
    (is_constant && instruction.mnemonic() == Mnemonic::Mov)
        .then(|| instruction.immediate32().into())
}

impl Survey {
    pub fn of(binary: &Binary, functions: &Functions) -> Result<Self, Error> {
        let mut sections = binary.code_sections()?;
        if functions.all.iter().any(|function| function.import.is_some()) {
            sections.extend(binary.plt_ranges().into_iter().map(|Range { start, end }| Section {
                address: ElfAddress(start),
                data: binary.read_up_to(ElfAddress(start), end - start).into(),
            }));
            sections.sort_by_key(|section| section.address);
        }
        let end = sections.last().map_or(0, |last| last.address.0 + last.data.len() as u64);
        let refusals = [
            (binary.is_from_go(), Refusal::Go),
            (binary.has_text_relocations(), Refusal::TextRelocations),
            (end > i32::MAX as u64, Refusal::TooFar),
        ];
        let mut survey = Self {
            sections: sections.clone(),
            rows: binary.frame_rows(),
            pointers: binary.relocated_pointers()?,
            landings: Vec::new(),
            padding: Padding::default(),
            return_sites: OnceCell::new(),
            facts: vec![Facts::default(); functions.all.len()],
            refusal: refusals.into_iter().find(|(holds, _)| *holds).map(|(_, refusal)| refusal),
        };
        let starts = functions.all.iter().map(|function| function.address);
        survey
            .landings
            .extend(starts.chain(survey.pointers.values().copied()).map(|at| (at, ANYWHERE)));
        for Section { address: ElfAddress(start), data } in sections {
            let end = start + data.len() as u64;
            let inside = functions.all.iter().enumerate();
            let inside = inside.filter(|(_, function)| (start..end).contains(&function.address));
            let mut pieces = vec![(None, start)];
            pieces.extend(inside.map(|(index, function)| (Some(index), function.address)));
            let ends = pieces.iter().skip(1).map(|&(_, start)| start).chain([end]);
            for (&(index, start), end) in pieces.iter().zip(ends) {
                survey.sweep(binary, functions, index, start..end);
            }
        }
        survey.landings.sort_unstable();
        survey.trim_padding();
        survey.follow_jumps();
        Ok(survey)
    }

    /// From an address to the end of its section.
    pub(crate) fn code(&self, address: u64) -> &[u8] {
        let section = self.sections.iter().rfind(|section| section.address.0 <= address);
        let rest = section.and_then(|it| it.data.get((address - it.address.0) as usize..));
        rest.unwrap_or_default()
    }

    pub(crate) fn decode(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        let code = self.code(range.start);
        let code = &code[..code.len().min(range.end.saturating_sub(range.start) as usize)];
        Decoder::with_ip(64, code, range.start, DecoderOptions::NONE).into_iter()
    }

    /// `range` reaches from one function to the next.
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
        let (mut facts, mut mentions) = (Facts::default(), Vec::new());
        let mut row = self.rows.partition_point(|(address, _)| *address <= range.start);
        let (mut idle_since, mut falls_through) = (None, true);
        for instruction in &instructions {
            let (here, flow) = (instruction.ip(), instruction.flow_control());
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
                None => (here < range.start + 5).then_some((STACK_POINTER, 0)),
            };
            facts.reads_return_address |= place.is_some_and(|place| touches(instruction, place));

            let (target, mention) = (branch_target(instruction), mentioned(instruction));
            let import = target.or(mention).filter(|_| !is_call && flow != FlowControl::Next);
            if let Some(Import::Named(name)) = import.and_then(|at| functions.imports.get(&at)) {
                facts.reads_return_address |=
                    READ_THEIR_RETURN_ADDRESS.iter().any(|known| name == known);
            } else if flow == FlowControl::IndirectBranch {
                facts.has_indirect_jump = true;
            }
            mentions.extend(mention);
            let Some(target) = target else { continue };
            self.landings.push((target, if is_call { ANYWHERE } else { here }));
            let is_elsewhere = !range.contains(&target) && !self.code(target).is_empty();
            if let Some(other) = is_elsewhere.then(|| functions.around(target)).flatten() {
                let is_start = functions.all[other].address == target;
                self.facts[other].is_called |= is_start && is_call;
                self.facts[other].is_branched_to |=
                    is_start && flow == FlowControl::ConditionalBranch;
                facts.jumps.extend((!is_call).then_some(other));
            }
        }
        if let Some(start) = idle_since.filter(|&start| start < range.end) {
            self.padding.add(start..range.end);
        }
        for address in mentions {
            if range.contains(&address) {
                self.landings.push((address, ANYWHERE));
            } else if facts.has_indirect_jump && self.code(address).is_empty() {
                self.read_jump_table(binary, address, &range);
            }
        }
        if let Some(index) = index {
            facts.jumps.extend(functions.starting_at(range.end).filter(|_| falls_through));
            let Facts { is_called, is_branched_to, .. } = self.facts[index];
            self.facts[index] = Facts { is_called, is_branched_to, ..facts };
        }
    }

    /// Whatever at that address looks like distances to the function's code, or addresses in it.
    fn read_jump_table(&mut self, binary: &Binary, table: u64, function: &Range<u64>) {
        let bytes = binary.read_up_to(ElfAddress(table), 4096);
        let relative = bytes.as_chunks().0.iter();
        let relative =
            relative.map(|&entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()));
        let absolute = bytes.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
        let is_code = |target: &u64| !self.code(*target).is_empty();
        let targets = relative.take_while(is_code).chain(absolute.take_while(is_code));
        let targets: Vec<_> = targets.filter(|target| function.contains(target)).collect();
        self.landings.extend(targets.into_iter().map(|target| (target, ANYWHERE)));
    }

    fn trim_padding(&mut self) {
        let mut padding = std::mem::take(&mut self.padding);
        for (&start, end) in &mut padding.0 {
            *end = self.landings_in(start..*end).first().map_or(*end, |&(target, _)| target);
        }
        self.padding = padding;
    }

    fn follow_jumps(&mut self) {
        let inherits = |facts: &[Facts], index: usize| {
            !facts[index].reads_return_address
                && facts[index].jumps.iter().any(|&other| facts[other].reads_return_address)
        };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for index in 0..self.facts.len() {
                if inherits(&self.facts, index) {
                    (self.facts[index].reads_return_address, has_grown) = (true, true);
                }
            }
        }
    }

    pub(crate) fn landings_in(&self, range: Range<u64>) -> &[(u64, u64)] {
        let position = |address| self.landings.partition_point(|&(target, _)| target < address);
        &self.landings[position(range.start)..position(range.end.max(range.start))]
    }

    pub fn reads_return_address(&self, function: usize) -> bool {
        self.facts[function].reads_return_address
    }

    /// Unless the unwind table says that the return address is not on top of the stack.
    pub(crate) fn has_no_frame(&self, address: u64) -> bool {
        let row = self.rows[..self.rows.partition_point(|(start, _)| *start <= address)].last();
        row.and_then(|&(_, row)| row)
            .is_none_or(|row| row.return_address == Some((STACK_POINTER, 0)))
    }

    /// Whether it is a function at all, as opposed to a piece of one, or a label.
    pub fn check_is_entry(&self, functions: &Functions, index: usize) -> Result<(), Refusal> {
        let (function, facts) = (&functions.all[index], &self.facts[index]);

        let is_cold = function.symbols.is_empty()
            && function.import.is_none()
            && facts.is_branched_to
            && !facts.is_called;
        if is_cold
            || function.role() == Role::Cold
            || (function.import.is_none() && !self.has_no_frame(function.address))
            || self.code(function.address).is_empty()
        {
            Err(Refusal::NotCalled)
        } else if function.role() == Role::Label && function.end.is_none() && !facts.is_called {
            Err(Refusal::Untyped)
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_module(&self) -> Result<(), Refusal> {
        self.refusal.map_or(Ok(()), Err)
    }

    /// The function that jumped to `to` after `from` was called, if only one can have.
    pub fn last_jumper(&self, functions: &Functions, from: usize, to: usize) -> Option<usize> {
        const MOST_REACHED: usize = 64;
        // Each with the function that it is a piece of.
        let (mut reached, mut next) = (vec![(from, from)], 0);
        while let Some(&(piece, owner)) = reached.get(next).filter(|_| next < MOST_REACHED) {
            for &other in self.facts[piece].jumps.iter().filter(|&&other| other != to) {
                if reached.iter().all(|&(known, _)| known != other) {
                    reached.push((
                        other,
                        self.check_is_entry(functions, other).map_or(owner, |()| other),
                    ));
                }
            }
            next += 1;
        }
        let jumpers = reached.iter().filter(|&&(piece, _)| self.facts[piece].jumps.contains(&to));
        let mut jumpers = jumpers.map(|&(_, owner)| owner);
        let first = jumpers.next()?;
        jumpers.all(|other| other == first).then_some(first)
    }
}

fn touches(instruction: &Instruction, (register, offset): (u16, i64)) -> bool {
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
