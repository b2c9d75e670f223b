//! Closer looks at where one function's control goes, for probes inside it and at its returns.

use crate::site::is_call;
use crate::survey::{ANYWHERE, branch_target, ends_flow, mentioned};
use crate::{Functions, Refusal, Survey};
use iced_x86::{FlowControl, Instruction, Mnemonic};
use rustc_hash::FxHashMap;
use tracewright_abi::ElfAddress;
use tracewright_binary::Binary;

const MOST_REACHED: usize = 64;
const LONGEST_TABLE: u64 = 64 << 10;

/// Where a call can be seen to end, without touching its return address.
#[derive(Default)]
pub struct Exits {
    pub returns: Vec<u64>,
    /// Where calls of it return to, if it may end elsewhere.
    pub after_calls: Vec<u64>,
    /// Some calls end in code that is not known.
    pub is_partial: bool,
}

impl Survey {
    /// A function, and those that it may end by jumping to.
    pub fn reached_from(&self, function: usize) -> Vec<usize> {
        let (mut reached, mut next) = (vec![function], 0);
        while let Some(&piece) = reached.get(next).filter(|_| next < MOST_REACHED) {
            for other in &self.facts[piece].jumps {
                reached.extend((!reached.contains(other)).then_some(other));
            }
            next += 1;
        }
        reached
    }

    /// Where a breakpoint for that address goes. The kernel would single-step an `endbr64`.
    pub fn check_breakpoint(&self, functions: &Functions, address: u64) -> Result<u64, Refusal> {
        self.check_module()
            .or_else(|refusal| refusal.is_about_the_jump().then_some(()).ok_or(refusal))?;
        let code =
            functions.around(address).into_iter().flat_map(|it| self.decode(functions.extent(it)));
        let instruction = code
            .take_while(|it| it.ip() <= address)
            .find(|it| it.ip() == address)
            .ok_or(Refusal::NoInstruction)?;
        Ok(if instruction.mnemonic() == Mnemonic::Endbr64 {
            instruction.next_ip()
        } else {
            address
        })
    }

    pub fn is_branched_to(&self, address: u64) -> bool {
        !self.landings_in(address..address.saturating_add(1)).is_empty()
    }

    pub fn may_jump(&self, from: usize, to: usize) -> bool {
        let reached = self.reached_from(from);
        reached
            .iter()
            .any(|&it| self.facts[it].has_indirect_jump || self.facts[it].jumps.contains(&to))
    }

    /// Wherever a table may lead in the function. It errs towards too many.
    pub(crate) fn computed_targets(
        &self,
        binary: &Binary,
        functions: &Functions,
        function: usize,
    ) -> Vec<u64> {
        let range = functions.extent(function);
        // Its cold part, or the function whose cold part it is, may hold the jump or name the table.
        let sources = self.landings_in(range.clone()).iter().filter(|&&(_, from)| from != ANYWHERE);
        let mut pieces: Vec<_> = sources.filter_map(|&(_, from)| functions.around(from)).collect();
        pieces.extend(self.facts[function].jumps.iter().chain([&function]));
        let is_piece = |index| self.check_is_entry(functions, index).is_err();
        pieces.retain(|&other| other == function || is_piece(other) || is_piece(function));
        pieces.sort_unstable();
        pieces.dedup();
        if !pieces.iter().any(|&piece| self.facts[piece].has_indirect_jump) {
            return Vec::new();
        }
        let extents: Vec<_> = pieces.iter().map(|&piece| functions.extent(piece)).collect();
        let is_ours = |target: &u64| extents.iter().any(|extent| extent.contains(target));
        let code = extents.iter().flat_map(|extent| self.decode(extent.clone()));
        let mut mentions: Vec<_> =
            code.flat_map(|it| [mentioned(&it), it.try_immediate(1).ok()]).flatten().collect();
        mentions.sort_unstable();
        mentions.dedup();
        let (mut found, tables): (Vec<_>, Vec<_>) = mentions.into_iter().partition(is_ours);
        let labels = found.clone();
        for table in tables {
            let bytes = binary.read_up_to(ElfAddress(table), LONGEST_TABLE);
            let absolute = bytes.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
            found.extend(absolute.take_while(is_ours));
            // Distances count from the table, or from a label.
            for base in labels.iter().chain([&table]) {
                let distances = bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into());
                found.extend(distances.map(|it| base.wrapping_add_signed(it)).take_while(is_ours));
                let short = bytes.as_chunks().0.iter().map(|&it| i16::from_le_bytes(it).into());
                found.extend(short.map(|it| base.wrapping_add_signed(it)).take_while(is_ours));
            }
        }
        found.retain(|target| range.contains(target));
        found.sort_unstable();
        found
    }

    pub fn exits(&self, functions: &Functions, function: usize) -> Exits {
        let (mut exits, reached) = (Exits::default(), self.reached_from(function));
        let mut escapes = reached.len() > MOST_REACHED;
        for piece in reached {
            let extent = functions.extent(piece);
            let has_table =
                self.landings_in(extent.start + 1..extent.end).iter().any(|it| it.1 == ANYWHERE);
            for instruction in self.decode(extent) {
                let (here, flow) = (instruction.ip(), instruction.flow_control());
                exits.returns.extend((flow == FlowControl::Return).then_some(here));
                let target = branch_target(&instruction).filter(|_| !is_call(&instruction));
                let leaves_by_pointer = instruction.is_ip_rel_memory_operand()
                    || (!has_table && self.has_no_frame(here));
                escapes |= target.is_some_and(|target| self.code(target).is_empty())
                    || (flow == FlowControl::IndirectBranch && leaves_by_pointer);
            }
        }
        if escapes {
            let start = functions.all[function].address;
            let after_calls = self.return_sites(functions).get(&start).into_iter().flatten();
            exits.after_calls.extend(after_calls);
            let is_jumped_to = self.landings_in(start..start + 1).iter().any(|it| it.1 != ANYWHERE);
            exits.is_partial = functions.all[function].import.is_none() || is_jumped_to;
        }
        exits
    }

    /// If a loop goes back to the function's very start: the instructions that leave the function.
    pub fn loop_exits(&self, functions: &Functions, function: usize) -> Option<Vec<u64>> {
        let extent = functions.extent(function);
        let has_loop = self
            .landings_in(extent.start..extent.start + 1)
            .iter()
            .any(|it| extent.contains(&it.1));
        let leaves = |it: &Instruction| match branch_target(it) {
            Some(target) => !extent.contains(&target),
            None => {
                it.flow_control() == FlowControl::Return
                    || (ends_flow(it) && it.is_ip_rel_memory_operand())
            }
        };
        (has_loop && !self.facts[function].has_call)
            .then(|| self.decode(extent.clone()).filter(leaves).map(|it| it.ip()).collect())
    }

    /// For each address that is called, where those calls return to.
    fn return_sites(&self, functions: &Functions) -> &FxHashMap<u64, Vec<u64>> {
        self.return_sites.get_or_init(|| {
            let (mut sites, all) = (FxHashMap::<_, Vec<_>>::default(), 0..functions.all.len());
            for extent in all.map(|function| functions.extent(function)) {
                let returns =
                    |call: &Instruction| is_call(call) && extent.contains(&call.next_ip());
                for call in self.decode(extent.clone()).filter(returns) {
                    branch_target(&call)
                        .into_iter()
                        .for_each(|it| sites.entry(it).or_default().push(call.next_ip()));
                }
            }
            sites
        })
    }
}
