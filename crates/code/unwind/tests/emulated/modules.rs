//! The emulated program's modules, with their tables and symbols.

use crate::stub::Stub;
use crate::target::Target;
use bytes::Bytes;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind};
use std::ops::Range;
use tracewright_abi::{Arch, ElfAddress, LoadBias, RuntimeAddress};
use tracewright_unwind::{AddressSpace, Code, CodeReader, Section, Sections, Table};

pub struct Module {
    pub table: Table,
    name: String,
    bias: u64,
    range: Range<u64>,
    entry: u64,
    code: Vec<Section>,
    /// The symbols, at their ELF addresses.
    symbols: Vec<(String, Range<u64>)>,
}

impl Module {
    fn parse(target: &Target, path: &str, start: u64) -> Option<Self> {
        let is_guests =
            path.contains(&format!("/usr/{}/", target.triple)) || path.ends_with("/tour");
        let image = std::fs::read(is_guests.then_some(path)?).unwrap();
        let elf = object::File::parse(&*image).unwrap();
        let bias = start.wrapping_sub(elf.segments().next().unwrap().address());
        let load = |it: object::Section<'_, '_>| Section {
            address: ElfAddress(it.address()),
            data: Bytes::copy_from_slice(it.data().unwrap()),
        };
        let named = |name| elf.section_by_name(name).map(load);
        let sections = Sections {
            eh_frame: named(".eh_frame"),
            eh_frame_hdr: named(".eh_frame_hdr"),
            debug_frame: named(".debug_frame"),
            arm_exidx: named(".ARM.exidx"),
            arm_extab: named(".ARM.extab"),
            plt: [".plt", ".iplt"].into_iter().filter_map(named).collect(),
            entry: Some(ElfAddress(elf.entry())),
            ..Sections::default()
        };
        let code: Vec<_> =
            elf.sections().filter(|it| it.kind() == SectionKind::Text).map(load).collect();
        let symbols = elf.symbols().chain(elf.dynamic_symbols()).filter(|it| it.is_definition());
        let symbols = symbols.map(|it| {
            let start = it.address() & target.address_mask;
            (it.name().unwrap().to_owned(), start..start + it.size().max(1))
        });
        let last = code.last().unwrap();
        Some(Self {
            name: path.rsplit('/').next().unwrap().into(),
            bias,
            range: code[0].address.0..last.address.0 + last.data.len() as u64,
            entry: elf.entry() & target.address_mask,
            symbols: symbols.collect(),
            table: Table::new(target.arch, sections).with_code(code.clone()),
            code,
        })
    }
}

pub struct Modules {
    pub all: Vec<Module>,
    /// Where the guest's address zero lies in the emulator.
    base: u64,
}

impl Modules {
    /// Finds the modules of a program that is at its first instruction, or at its loader's.
    pub fn at_start(target: &Target, stub: &Stub) -> Self {
        let mut modules = Self { all: Vec::new(), base: 0 };
        modules.refresh(target, stub);
        let first = modules.all.iter().min_by_key(|it| it.name == "tour").unwrap();
        modules.base = first.entry.wrapping_add(first.bias) - stub.registers().pc().0;
        modules.refresh(target, stub);
        modules
    }

    pub fn refresh(&mut self, target: &Target, stub: &Stub) {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", stub.emulator.id())).unwrap();
        self.all.clear();
        for line in maps.lines() {
            if let [start, _, _, "00000000", _, _, path] =
                line.replacen('-', " ", 1).split_whitespace().collect::<Vec<_>>()[..]
                && !self.all.iter().any(|it| path.ends_with(&it.name))
            {
                let start = u64::from_str_radix(start, 16).unwrap().wrapping_sub(self.base);
                self.all.extend(Module::parse(target, path, start));
            }
        }
    }

    /// The emulator has a page of trampolines in place of a vDSO.
    pub fn add_trampoline(&mut self, arch: Arch, stub: &Stub, address: u64) {
        if self.at(address).is_none() {
            let range = address & !0xfff..(address | 0xfff) + 1;
            let data = stub.read(range.start, 512).unwrap().into();
            let code = vec![Section { address: ElfAddress(range.start), data }];
            let table = Table::new(arch, Sections::default()).with_code(code.clone());
            let name = "trampolines".into();
            self.all.push(Module {
                table,
                name,
                bias: 0,
                range,
                entry: 0,
                code,
                symbols: Vec::new(),
            });
        }
    }

    fn at(&self, address: u64) -> Option<&Module> {
        self.all.iter().find(|it| it.range.contains(&address.wrapping_sub(it.bias)))
    }

    pub fn is_in_loader(&self, address: u64) -> bool {
        self.at(address).is_some_and(|it| it.name.starts_with("ld"))
    }

    /// A step cancels a PowerPC reservation. If one starts here, these are the ways out of it.
    pub fn ends_of_reservation(&self, pc: u64) -> Option<Vec<u64>> {
        let module = self.at(pc)?;
        let code = module.code.around(ElfAddress(pc - module.bias))?;
        let rest = &code.data[(pc - module.bias - code.address.0) as usize..];
        let mut words =
            (pc..).step_by(4).zip(rest.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let operation = |word: u32| (word >> 26, word >> 1 & 0x3ff);
        words.next().filter(|&(_, word)| matches!(operation(word), (31, 20 | 84)))?; // lwarx, ldarx
        let mut ends = Vec::new();
        for (at, word) in words {
            match operation(word) {
                (16, _) => ends.push(at.wrapping_add_signed((word as i16 & !3).into())), // bc
                (31, 150 | 214) => return Some([ends, vec![at + 4]].concat()), // stwcx., stdcx.
                _ => {}
            }
        }
        None
    }

    /// Where a symbol of the program's own lies.
    pub fn range(&self, name: &str) -> Range<u64> {
        let program = self.all.iter().find(|it| it.name == "tour").unwrap();
        let (_, range) = program.symbols.iter().find(|(it, _)| it == name).expect(name);
        range.start + program.bias..range.end + program.bias
    }

    pub fn describe(&self, address: u64) -> String {
        let Some(module) = self.at(address) else { return format!("{address:#x}") };
        let address = address - module.bias;
        let name = module.symbols.iter().find(|(_, range)| range.contains(&address));
        format!("{}+{address:#x} {}", module.name, name.map_or("", |(name, _)| name))
    }
}

impl AddressSpace for Modules {
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.at(address.0).map(|it| Code { table: Some(&it.table), bias: LoadBias(it.bias) })
    }
}
