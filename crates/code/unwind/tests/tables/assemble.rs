//! Unwind tables and stacks made from a few bytes.

use tracewright_abi::{Arch, ElfAddress, LoadBias, RuntimeAddress};
use tracewright_unwind::{
    AddressSpace, Code, End, Frame, Registers, Section, Sections, StackCopy, Table, Unwinder,
};

pub const CODE: std::ops::Range<u64> = 0x1000..0x2000;
pub const JIT: u64 = 0x3000;
pub const SP: u64 = 0x7000_0000;
const EH_FRAME: u64 = 0x9000;
const HEADER: u64 = 0x8000;

pub const RAX: u8 = 0;
pub const RBX: u8 = 3;
pub const RBP: u8 = 6;
pub const RSP: u8 = 7;
pub const R12: u8 = 12;
pub const RIP: u8 = 16;

pub const UNDEFINED: u8 = 0x07;
pub const SAME_VALUE: u8 = 0x08;
pub const REGISTER: u8 = 0x09;
pub const DEF_CFA: u8 = 0x0c;
pub const DEF_CFA_EXPRESSION: u8 = 0x0f;
pub const EXPRESSION: u8 = 0x10;
pub const VAL_OFFSET: u8 = 0x14;
pub const VAL_EXPRESSION: u8 = 0x16;
pub const ADVANCE: u8 = 0x40;
/// Offsets from the CFA count in units of -8.
pub const OFFSET: u8 = 0x80;
pub const OP_BREG: u8 = 0x70;
pub const OP_DEREF: u8 = 0x06;

/// Starts with the rules at a function's entry: `rsp+8`, and the return address at `c-8`.
#[derive(Clone, Debug)]
pub struct Fde {
    pub start: u64,
    pub length: u32,
    pub is_signal_frame: bool,
    pub program: Vec<u8>,
}

pub fn fde(start: u64, program: &[u8]) -> Fde {
    Fde { start, length: 0x80, is_signal_frame: false, program: program.to_vec() }
}

pub fn outermost(start: u64) -> Fde {
    fde(start, &[UNDEFINED, RIP])
}

pub fn section(address: u64, data: Vec<u8>) -> Section {
    Section { address: ElfAddress(address), data: data.into() }
}

/// `fdes` are in order of address.
pub fn sections(fdes: &[Fde]) -> Sections {
    let le = |value: u64| (value as u32).to_le_bytes();
    let mut header =
        [[1, 0x1b, 0x03, 0x3b], le(EH_FRAME - HEADER - 4), le(fdes.len() as u64)].concat();
    let mut frames = Vec::new();
    let mut append = |body: &[&[u8]]| {
        let body = body.concat();
        frames.extend(le(body.len() as u64));
        frames.extend(&body);
        4 + body.len() as u64
    };
    let mut offset = 0;
    for Fde { start, length, is_signal_frame, program } in fdes {
        let augmentation: &[u8] = if *is_signal_frame { b"zRS\0" } else { b"zR\0" };
        let factors_and_encoding = [1, 0x78, RIP, 1, 0x03];
        let initial = [DEF_CFA, RSP, 8, OFFSET | RIP, 1];
        let cie_size = append(&[&[0, 0, 0, 0, 1], augmentation, &factors_and_encoding, &initial]);
        offset += cie_size;
        header.extend([le(start.wrapping_sub(HEADER)), le(EH_FRAME + offset - HEADER)].concat());
        offset += append(&[&le(cie_size + 4), &le(*start), &length.to_le_bytes(), &[0], program]);
    }
    Sections {
        eh_frame: Some(section(EH_FRAME, frames)),
        eh_frame_hdr: Some(section(HEADER, header)),
        ..Sections::default()
    }
}

/// One module at `CODE`, and code without a table at `JIT`.
pub struct Space(pub Table);

impl AddressSpace for Space {
    fn locate(&self, RuntimeAddress(address): RuntimeAddress) -> Option<Code<'_>> {
        let table = CODE.contains(&address).then_some(&self.0);
        let is_code = table.is_some() || (JIT..JIT + 0x100).contains(&address);
        is_code.then_some(Code { table, bias: LoadBias(0) })
    }
}

impl Space {
    pub fn new(sections: Sections) -> Self {
        Self(Table::new(Arch::X86_64, sections))
    }

    pub fn of(fdes: &[Fde]) -> Self {
        Self::new(sections(fdes))
    }

    /// Unwinds with and without tiny rules, which have to agree. `stack` starts at `SP`.
    #[track_caller]
    pub fn unwind(&self, pc: u64, known: &[(u8, u64)], stack: &[u64]) -> (Vec<Frame>, End) {
        let mut registers = Registers::new(Arch::X86_64, RuntimeAddress(pc));
        registers.set(RSP.into(), SP);
        known.iter().for_each(|&(number, value)| registers.set(number.into(), value));
        let bytes: Vec<u8> = stack.iter().flat_map(|word| word.to_le_bytes()).collect();
        let copy = StackCopy { start: RuntimeAddress(SP), bytes: &bytes };
        let run = |unwinder: &mut Unwinder| {
            let mut frames = Vec::new();
            let end = unwinder.unwind(registers.clone(), &copy, self, &mut frames);
            (frames, end)
        };
        let general = run(&mut Unwinder::without_tiny_rules());
        let mut unwinder = Unwinder::new();
        assert_eq!(run(&mut unwinder), general, "with a cold cache");
        assert_eq!(run(&mut unwinder), general, "with a warm cache");
        general
    }

    /// Starts at the first of `expected`.
    #[track_caller]
    pub fn check(
        &self,
        known: &[(u8, u64)],
        stack: &[u64],
        expected: &[u64],
        end: End,
    ) -> Vec<Frame> {
        let (frames, actual_end) = self.unwind(expected[0], known, stack);
        let addresses: Vec<u64> = frames.iter().map(|frame| frame.address.0).collect();
        assert_eq!((&addresses[..], actual_end), (expected, end));
        frames
    }
}
