//! One pass over all of a module's code, for where branches land and what is padding.

use crate::words::{self, Machine};
use crate::x86::Padding;
use crate::{Functions, Refusal};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, Error, FrameRow, Role, Section};
use tracewright_sort::SharedSort;

/// The source of an edge that no known jump makes, such as a call or a pointer.
pub(crate) const ANYWHERE: u64 = u64::MAX;
/// A way by which control may arrive at an address. Edges sort by target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub target: u64,
    /// The address of the jump, or [`ANYWHERE`].
    pub source: u64,
}

/// How control passes from one function to another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Call,
    Jump,
    ConditionalJump,
}

/// Functions that read their return address. They are known by name, since they may be in other
/// modules, and on some machines it is hard to see.
pub(crate) const READ_THEIR_RETURN_ADDRESS: [&str; 14] = [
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

/// What the survey has learnt about one function.
#[derive(Clone, Default)]
pub(crate) struct FunctionFacts {
    pub has_indirect_jump: bool,
    pub has_call: bool,
    /// Whether it reads its return address, itself or through a function that it jumps to.
    pub reads_return_address: bool,
    pub is_called: bool,
    pub is_branched_to: bool,
    /// The functions that it jumps into.
    pub jumps: Vec<usize>,
}

/// The result of decoding all of a module's code: where branches land, what is padding, and how
/// each function behaves.
pub struct Survey {
    /// The decoder for fixed-width instructions, or `None` for x86-64.
    pub(crate) machine: Option<&'static dyn Machine>,
    pub(crate) sections: Vec<Section>,
    pub(crate) rows: Vec<(u64, Option<FrameRow>)>,
    pub(crate) pointers: FxHashMap<u64, u64>,
    /// All control-flow edges, sorted.
    pub(crate) edges: Vec<Edge>,
    pub(crate) padding: Padding,
    pub(crate) return_sites: OnceCell<FxHashMap<u64, Vec<u64>>>,
    pub(crate) facts: Vec<FunctionFacts>,
    refusal: Option<Refusal>,
}

impl Survey {
    /// Decodes a module's code. It fails only if the file cannot be read.
    pub fn of(binary: &Binary, functions: &Functions) -> Result<Self, Error> {
        let mut sections = binary.code_sections()?;
        if functions.all.iter().any(|function| function.import.is_some()) {
            sections.extend(binary.plt_ranges().into_iter().map(|Range { start, end }| Section {
                address: ElfAddress(start),
                data: binary.read_up_to(ElfAddress(start), end - start).into(),
            }));
            sections.shared_sort_by_key(|section| section.address);
        }
        let end = sections.last().map_or(0, |last| last.address.0 + last.data.len() as u64);
        let refusals = [
            (binary.is_from_go(), Refusal::Go),
            (binary.has_text_relocations(), Refusal::TextRelocations),
            (end > i32::MAX as u64, Refusal::TooFar),
        ];
        let mut survey = Self {
            machine: words::machine(binary.arch()),
            sections: sections.clone(),
            rows: binary.frame_rows(),
            pointers: binary.relocated_pointers()?,
            edges: Vec::new(),
            padding: Padding::default(),
            return_sites: OnceCell::new(),
            facts: vec![FunctionFacts::default(); functions.all.len()],
            refusal: refusals.into_iter().find(|(holds, _)| *holds).map(|(_, refusal)| refusal),
        };
        let starts = functions.all.iter().map(|function| function.address);
        let labels = survey.pointers.values().copied().chain(binary.code_addresses_in_data()?);
        survey.edges.extend(starts.chain(labels).map(|target| Edge { target, source: ANYWHERE }));
        match survey.machine {
            Some(machine) => (0..functions.all.len())
                .for_each(|index| survey.sweep_words(machine, functions, index)),
            None => survey.sweep_x86(binary, functions, sections),
        }
        survey.edges.sort_unstable();
        survey.trim_padding();
        survey.follow_jumps();
        // A resolver returns these to be called, so they are not pieces of the functions that
        // branch to them.
        for resolver in
            (0..functions.all.len()).filter(|&it| functions.all[it].role() == Role::Resolver)
        {
            for chosen in survey.implementations(binary, functions, resolver).unwrap_or_default() {
                survey.facts[chosen].is_called = true;
            }
        }
        Ok(survey)
    }

    /// The bytes from an address to the end of its section, or none outside the code.
    pub(crate) fn code(&self, address: u64) -> &[u8] {
        let section = self.sections.iter().rfind(|section| section.address.0 <= address);
        let rest = section.and_then(|it| it.data.get((address - it.address.0) as usize..));
        rest.unwrap_or_default()
    }

    /// Notes a call or a jump that leaves its function. For a jump, returns the function that it
    /// goes into.
    pub(crate) fn note_transfer(
        &mut self,
        functions: &Functions,
        target: u64,
        transfer: Transfer,
    ) -> Option<usize> {
        let other = functions.around(target).filter(|_| !self.code(target).is_empty())?;
        let is_start = functions.starting_at(target).is_some();
        let is_call = transfer == Transfer::Call;
        self.facts[other].is_called |= is_start && is_call;
        self.facts[other].is_branched_to |= is_start && transfer == Transfer::ConditionalJump;
        (!is_call).then_some(other)
    }

    /// Stores a function's facts, and keeps those that its callers have shown.
    pub(crate) fn keep_facts(&mut self, index: usize, facts: FunctionFacts) {
        let FunctionFacts { is_called, is_branched_to, .. } = self.facts[index];
        self.facts[index] = FunctionFacts { is_called, is_branched_to, ..facts };
    }

    fn follow_jumps(&mut self) {
        let inherits = |facts: &[FunctionFacts], index: usize| {
            !facts[index].reads_return_address
                && facts[index].jumps.iter().any(|&other| facts[other].reads_return_address)
        };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for index in 0..self.facts.len() {
                if inherits(&self.facts, index) {
                    self.facts[index].reads_return_address = true;
                    has_grown = true;
                }
            }
        }
    }

    pub(crate) fn edges_into(&self, range: Range<u64>) -> &[Edge] {
        let position = |address| self.edges.partition_point(|edge| edge.target < address);
        &self.edges[position(range.start)..position(range.end.max(range.start))]
    }

    /// Whether the function reads its own return address, itself or through one that it jumps to.
    /// It would notice a thunk's address there.
    pub fn reads_return_address(&self, function: usize) -> bool {
        self.facts[function].reads_return_address
    }

    /// Whether the function has no frame at `address`, or the unwind table does not say.
    pub(crate) fn has_no_frame(&self, address: u64) -> bool {
        let row = self.rows[..self.rows.partition_point(|(start, _)| *start <= address)].last();
        row.and_then(|&(_, row)| row).is_none_or(|row| row.is_frameless)
    }

    /// Checks that the code is a whole function, and not a piece of one or a label.
    pub fn check_is_entry(&self, functions: &Functions, index: usize) -> Result<(), Refusal> {
        let function = &functions.all[index];
        let facts = &self.facts[index];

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

    /// The function that jumped to `to` after `from` was called, or `None` unless exactly one can
    /// have.
    pub fn last_jumper(&self, functions: &Functions, from: usize, to: usize) -> Option<usize> {
        const MAX_REACHED: usize = 64;
        // Each entry is a piece of code, and the function that it belongs to.
        let mut reached = vec![(from, from)];
        let mut next = 0;
        while let Some(&(piece, owner)) = reached.get(next).filter(|_| next < MAX_REACHED) {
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
