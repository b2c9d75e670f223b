//! An instruction of any architecture, cut down to what bears on finding the caller.

/// An instruction's address, with the state that it takes to decode it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub address: u64,
    pub is_thumb: bool,
    /// How many instructions of a Thumb `it` block are still to come.
    pub conditional_left: u8,
}

impl Position {
    pub fn at(address: u64) -> Self {
        Self { address, is_thumb: false, conditional_left: 0 }
    }

    pub fn moved(self, distance: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(distance), conditional_left: 0, ..self }
    }
}

pub(crate) enum Effect {
    Add { target: u16, source: u16, amount: i64 },
    Load { target: u16, base: u16, offset: i64 },
    Store { source: u16, base: u16, offset: i64 },
    Clobber(u16),
}

#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Next,
    Call,
    Branch(Position),
    /// A return to the address in this register.
    Return(u16),
    /// A jump in the way that linkers' stubs make it.
    TailCall,
    /// A jump through a register, which is a tail call or a `switch`.
    Indirect,
}

/// An offset from the base register, which may also move before or after the transfer.
#[derive(Clone, Copy)]
pub(crate) enum Indexing {
    Offset(i64),
    Before(i64),
    After(i64),
}

pub(crate) struct Instruction {
    pub next: Position,
    /// What it does to registers and the stack. The effects take place all at once.
    pub effects: Vec<Effect>,
    pub flow: Flow,
    pub is_conditional: bool,
}

impl Instruction {
    pub fn new(next: Position) -> Self {
        Self { next, effects: Vec::new(), flow: Flow::Next, is_conditional: false }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.flow, Flow::Call)
    }

    pub fn set_conditional_flow(&mut self, flow: Flow) {
        self.flow = flow;
        self.is_conditional = true;
    }

    pub fn add(&mut self, target: u16, source: u16, amount: i64) {
        self.effects.push(Effect::Add { target, source, amount });
    }

    /// Loads or stores neighbouring words. `None` is a register that is not followed.
    pub fn transfer(
        &mut self,
        is_load: bool,
        registers: impl IntoIterator<Item = Option<u16>>,
        word_size: i64,
        base: u16,
        indexing: Indexing,
    ) {
        let (first, change) = match indexing {
            Indexing::Offset(offset) => (offset, 0),
            Indexing::Before(offset) => (offset, offset),
            Indexing::After(offset) => (0, offset),
        };
        for (index, register) in (0..).zip(registers) {
            let offset = first + index * word_size;
            self.effects.extend(register.map(|register| match is_load {
                true => Effect::Load { target: register, base, offset },
                false => Effect::Store { source: register, base, offset },
            }));
        }
        if change != 0 {
            self.add(base, base, change);
        }
    }
}

/// Extracts a field of at most 16 bits.
pub(crate) fn bits(word: u32, low: u32, width: u32) -> u16 {
    (word >> low & ((1 << width) - 1)) as u16
}

pub(crate) fn signed(word: u32, low: u32, width: u32) -> i64 {
    ((word << (32 - low - width)) as i32 >> (32 - width)).into()
}
