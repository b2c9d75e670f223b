//! The tracee's modules, with their tables and symbols.

use crate::tracee::Tracee;
use bytes::Bytes;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind};
use std::ops::Range;
use tracewright_abi::{Arch, ElfAddress, LoadBias, RuntimeAddress};
use tracewright_unwind::{AddressSpace, Code, Section, Sections, Table};

pub struct Module {
    pub path: String,
    pub bias: LoadBias,
    pub table: Table,
    table_without_code: Table,
    range: Range<u64>,
    /// Symbols and code sections, at their runtime addresses.
    names: Vec<(String, Range<u64>)>,
}

impl Module {
    fn parse(path: &str, start: u64, image: &[u8]) -> Self {
        let elf = object::File::parse(image).unwrap();
        let bias = start - elf.segments().next().unwrap().address();
        let end = elf.segments().map(|it| it.address() + it.size()).max().unwrap() + bias;
        let load = |it: object::Section<'_, '_>| Section {
            address: ElfAddress(it.address()),
            data: Bytes::copy_from_slice(it.data().unwrap()),
        };
        let named = |name| elf.section_by_name(name).map(load);
        let sections = Sections {
            eh_frame: named(".eh_frame"),
            eh_frame_hdr: named(".eh_frame_hdr"),
            debug_frame: named(".debug_frame"),
            plt: [".plt", ".plt.got", ".plt.sec", ".iplt"].into_iter().filter_map(named).collect(),
            entry: Some(ElfAddress(elf.entry())),
            ..Sections::default()
        };
        let code = || elf.sections().filter(|it| it.kind() == SectionKind::Text);
        let place = |name: object::Result<&str>, address: u64, size: u64| {
            (name.unwrap().to_owned(), bias + address..bias + address + size.max(1))
        };
        let symbols = elf.symbols().chain(elf.dynamic_symbols()).filter(|it| it.is_definition());
        let symbols = symbols.map(|it| place(it.name(), it.address(), it.size()));
        Self {
            path: path.to_owned(),
            bias: LoadBias(bias),
            table: Table::new(Arch::X86_64, sections.clone())
                .with_code(code().map(load).collect::<Vec<_>>()),
            table_without_code: Table::new(Arch::X86_64, sections),
            range: start..end,
            names: symbols
                .chain(code().map(|it| place(it.name(), it.address(), it.size())))
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Modules {
    pub all: Vec<Module>,
    pub stack_end: u64,
}

impl Modules {
    pub fn refresh(&mut self, tracee: &Tracee) {
        let maps = tracee.maps();
        let hex = |text| u64::from_str_radix(text, 16).unwrap();
        for line in maps.lines() {
            let [range, _, _, _, _, path] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let (start, end) = range.split_once('-').map(|(a, b)| (hex(a), hex(b))).unwrap();
            let image = match path {
                _ if self.all.iter().any(|module| module.path == path) => continue,
                "[stack]" => {
                    self.stack_end = end;
                    continue;
                }
                "[vdso]" => {
                    let mut image = vec![0; (end - start) as usize];
                    tracee.read(start, &mut image);
                    image
                }
                _ if path.starts_with('/') => std::fs::read(path).unwrap(),
                _ => continue,
            };
            if image.starts_with(b"\x7fELF") {
                self.all.push(Module::parse(path, start, &image));
            }
        }
    }

    pub fn at(&self, address: u64) -> Option<&Module> {
        self.all.iter().find(|module| module.range.contains(&address))
    }

    /// Each module's symbol or section of this name.
    pub fn ranges<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Range<u64>> + 'a {
        let names = self.all.iter().flat_map(|module| &module.names);
        names.filter(move |(it, _)| it == name).map(|(_, range)| range.clone())
    }

    pub fn describe(&self, address: u64) -> String {
        let Some(module) = self.at(address) else { return format!("{address:#x}") };
        let name = module.names.iter().find(|(_, range)| range.contains(&address));
        let offset = module.bias.to_elf(RuntimeAddress(address));
        format!("{}+{offset} {}", module.path, name.map_or("", |(name, _)| name))
    }
}

impl AddressSpace for Modules {
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.at(address.0).map(|it| Code { table: Some(&it.table), bias: it.bias })
    }
}

/// The same modules, for a caller that does not supply their code.
pub struct WithoutCode<'a>(pub &'a Modules);

impl AddressSpace for WithoutCode<'_> {
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.0.at(address.0).map(|it| Code { table: Some(&it.table_without_code), bias: it.bias })
    }
}
