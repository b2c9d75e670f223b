//! One row of an unwind table, independent of the section that it came from.

/// How to find the canonical frame address, which is normally the caller's stack pointer.
#[derive(PartialEq)]
pub(crate) enum Cfa {
    Register { register: u16, offset: i64 },
    Expression(Box<[u8]>),
}

impl Cfa {
    /// The word at `offset` from a register, plus `addend`.
    pub fn loaded(register: u16, offset: i64, addend: i64) -> Self {
        use gimli::constants::{DW_OP_bregx, DW_OP_const8s, DW_OP_deref, DW_OP_plus};
        let add =
            |amount: i64| [&[DW_OP_const8s.0], &amount.to_le_bytes()[..], &[DW_OP_plus.0]].concat();
        let base = vec![DW_OP_bregx.0, register as u8, 0];
        Self::Expression([base, add(offset), vec![DW_OP_deref.0], add(addend)].concat().into())
    }
}

/// How to find a register's value in the caller.
#[derive(PartialEq)]
pub(crate) enum Rule {
    Undefined,
    /// In this register, perhaps the same one.
    In(u16),
    /// In memory, at this offset from the CFA.
    At(i64),
    /// The CFA plus this offset.
    Is(i64),
    AtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
}

pub(crate) struct Row {
    pub cfa: Cfa,
    pub return_address: Rule,
    pub rules: Vec<(u16, Rule)>,
    pub is_signal_frame: bool,
    /// The furthest that the stack pointer may have been below the CFA, up to this row.
    pub deepest_frame: i64,
}

impl Row {
    pub fn new(register: u16, offset: i64, return_address: Rule) -> Self {
        let cfa = Cfa::Register { register, offset };
        Self {
            cfa,
            return_address,
            rules: Vec::new(),
            is_signal_frame: false,
            deepest_frame: offset,
        }
    }

    /// The row of a signal frame, whose registers the kernel saved at `offset` from `sp`. The
    /// offsets in `pc` and `slots` count from there.
    pub fn of_signal(
        sp: u16,
        offset: i64,
        pc: i64,
        slots: impl Iterator<Item = (u16, i64)>,
    ) -> Self {
        let rules = slots.map(|(number, slot)| (number, Rule::At(slot))).collect();
        Self { rules, is_signal_frame: true, ..Self::new(sp, offset, Rule::At(pc)) }
    }

    /// Whether both lead to the same frame.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.cfa == other.cfa && self.return_address == other.return_address
    }

    pub fn rule(&self, register: u16) -> Option<&Rule> {
        self.rules.iter().find(|(number, _)| *number == register).map(|(_, rule)| rule)
    }

    /// Whether a slot below the stack pointer has been popped, rather than being in the red zone.
    ///
    /// Compilers leave `rbx: c-16` in force after `pop %rbx`, when rbx already holds that value.
    /// A slot that the frame never enclosed is different: its register may hold anything.
    pub fn was_inside_frame(&self, offset_from_cfa: i64) -> bool {
        offset_from_cfa < 0 && offset_from_cfa.saturating_neg() <= self.deepest_frame
    }
}
