//! A generated program, apart from its language: its functions, and the values of every call.
//!
//! Its functions ignore some parameters, and its callers some results, which invites a compiler to
//! drop them. Values come from a table that no compiler can see through.

use super::{c_family, fortran, rust};
use serde_json::{Value, json};

pub const CALLS: usize = 16;
pub const TABLE_SIZE: usize = 251;
pub const FUNCTIONS_PER_CALLER: usize = 6;
const FUNCTIONS: usize = 48;
const MAX_PARAMETERS: u64 = 11;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
    Fortran,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The number is the width in bits, here and in the next two.
    Signed(u32),
    Unsigned(u32),
    Float(u32),
    /// A structure with this name, which has a member `v`. Its value is not checked, but it changes
    /// where the other arguments are passed.
    Struct(&'static str),
}

/// A parameter or a result.
#[derive(Clone, Copy)]
pub struct Slot {
    pub kind: Kind,
    /// Where in the table its values start.
    pub first: usize,
    /// It has its first value in every call, and the compiler can see that.
    pub is_constant: bool,
    /// Whether the function uses this parameter, or the caller uses this result.
    pub is_used: bool,
}

pub struct Function {
    pub parameters: Vec<Slot>,
    pub result: Option<Slot>,
    pub is_exported: bool,
    /// It has the language's other convention: `ms_abi`, `extern "C"` or `value`.
    pub has_other_convention: bool,
}

pub struct Program {
    pub table: Vec<i64>,
    /// `f_N` is called by `caller_M`, where M is N / `FUNCTIONS_PER_CALLER`.
    pub functions: Vec<Function>,
}

/// A SplitMix64 random number generator, with its state.
pub struct Rng(pub u64);

impl Rng {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn one_in(&mut self, count: u64) -> bool {
        self.next().is_multiple_of(count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }

    fn slot(&mut self, language: Language) -> Slot {
        let bits = self.pick(&[8, 16, 32, 32, 64, 64]);
        let kind = match self.next() % 8 {
            0 => Kind::Struct(self.pick(language.struct_names())),
            1 | 2 => Kind::Float(bits.max(32)),
            3 | 4 if language != Language::Fortran => Kind::Unsigned(bits),
            _ => Kind::Signed(bits),
        };
        let first = self.next() as usize % TABLE_SIZE;
        Slot { kind, first, is_constant: self.one_in(8), is_used: !self.one_in(5) }
    }

    fn function(&mut self, language: Language) -> Function {
        let parameters = (0..self.next() % MAX_PARAMETERS).map(|_| self.slot(language)).collect();
        let result = (!self.one_in(5)).then(|| self.slot(language));
        Function {
            parameters,
            result,
            is_exported: self.one_in(2),
            has_other_convention: self.one_in(6),
        }
    }
}

impl Language {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::C => "corpus.c",
            Self::Cpp => "corpus.cc",
            Self::Rust => "corpus.rs",
            Self::Fortran => "corpus.f90",
        }
    }

    fn struct_names(self) -> &'static [&'static str] {
        const ALL: [&str; 9] =
            ["Pair", "Floats", "Mixed", "Big", "Small", "Methods", "Derived", "Owner", "Empty"];
        if self == Self::Cpp { &ALL } else { &ALL[..5] }
    }

    pub fn write(self, program: &Program) -> String {
        match self {
            Self::C | Self::Cpp => c_family::write(program, self == Self::Cpp),
            Self::Rust => rust::write(program),
            Self::Fortran => fortran::write(program),
        }
    }
}

impl Program {
    pub fn generate(language: Language, seed: u64) -> Self {
        let mut rng = Rng(seed);
        let table = (0..TABLE_SIZE).map(|_| rng.next().cast_signed()).collect();
        Self { table, functions: (0..FUNCTIONS).map(|_| rng.function(language)).collect() }
    }

    pub fn callers(&self) -> usize {
        self.functions.len().div_ceil(FUNCTIONS_PER_CALLER)
    }

    /// The table as the elements of an array, each followed by `suffix`.
    pub fn table_text(&self, suffix: &str) -> String {
        Vec::from_iter(self.table.iter().map(|number| format!("{number}{suffix}"))).join(", ")
    }

    /// Returns the value that a slot has in this call, or `None` for a structure.
    pub fn value(&self, slot: &Slot, call: usize) -> Option<Value> {
        let number =
            self.table[(slot.first + if slot.is_constant { 0 } else { call }) % TABLE_SIZE];
        match slot.kind {
            Kind::Signed(bits) => Some(json!(number << (64 - bits) >> (64 - bits))),
            Kind::Unsigned(bits) => {
                Some(json!(number.cast_unsigned() << (64 - bits) >> (64 - bits)))
            }
            Kind::Float(_) => Some(json!((number % 1000) as f64 / 4.0)),
            Kind::Struct(_) => None,
        }
    }
}
