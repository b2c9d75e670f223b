//! The file header, and the tables of segments and sections.

use super::fields::Fields;
use super::source::Source;
use bytes::Bytes;
use tracewright_abi::{Arch, ByteOrder};

pub(crate) const PT_LOAD: u32 = 1;
pub(crate) const PT_DYNAMIC: u32 = 2;
pub(crate) const PT_INTERP: u32 = 3;
pub(crate) const PT_NOTE: u32 = 4;
pub(crate) const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

pub(crate) const SHT_PROGBITS: u32 = 1;
pub(crate) const SHT_SYMTAB: u32 = 2;
pub(crate) const SHT_RELA: u32 = 4;
pub(crate) const SHT_NOTE: u32 = 7;
pub(crate) const SHT_NOBITS: u32 = 8;
pub(crate) const SHT_REL: u32 = 9;
pub(crate) const SHT_DYNSYM: u32 = 11;
pub(crate) const SHT_RELR: u32 = 19;
pub(crate) const SHT_GNU_VERSYM: u32 = 0x6fff_ffff;

const ET_EXEC: u16 = 2;
/// The value of a 16-bit count or index whose real value is in the first section header.
const EXTENDED: u16 = 0xffff;

pub(super) struct Headers {
    pub arch: Arch,
    pub entry: u64,
    pub has_fixed_addresses: bool,
    pub segments: Vec<Segment>,
    pub sections: Vec<SectionHeader>,
    pub section_names: Bytes,
}

pub(crate) struct Segment {
    pub kind: u32,
    pub is_executable: bool,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

pub(crate) struct SectionHeader {
    pub name_offset: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
}

struct FileHeader {
    kind: u16,
    machine: u16,
    entry: u64,
    segments: Table,
    sections: Table,
    names_index: u16,
}

#[derive(Clone, Copy)]
struct Table {
    offset: u64,
    entry_size: u16,
    count: u64,
}

impl Headers {
    pub fn read(source: &Source) -> Result<Self, String> {
        let bytes = source.read("the ELF header", 0, source.size().min(64))?;
        let (wide, order) = match *bytes {
            [0x7f, b'E', b'L', b'F', class @ (1 | 2), order @ (1 | 2), ..] => {
                (class == 2, if order == 1 { ByteOrder::Little } else { ByteOrder::Big })
            }
            [0x7f, b'E', b'L', b'F', ..] => return Err("corrupt ELF header".to_owned()),
            _ => return Err("not an ELF file".to_owned()),
        };
        let mut header = FileHeader::parse(Fields::new(order, wide, &bytes))
            .ok_or("cut short: the file ends inside the ELF header")?;
        let arch = architecture(header.machine, wide, order)?;

        let read_sections =
            |table: Table| table.read(source, arch, "the section headers", SectionHeader::parse);
        let mut names_index = usize::from(header.names_index);
        if let Some(first) = read_sections(Table { count: 1, ..header.sections })?.first() {
            if header.sections.count == 0 {
                header.sections.count = first.size;
            }
            if header.names_index == EXTENDED {
                names_index = first.link as usize;
            }
            if header.segments.count == EXTENDED.into() {
                header.segments.count = first.info.into();
            }
        }
        let sections = read_sections(header.sections)?;
        let section_names = match sections.get(names_index) {
            _ if sections.is_empty() || names_index == 0 => Bytes::new(),
            Some(names) => source.read("the section names", names.offset, names.size)?,
            None => return Err("corrupt: the section of section names does not exist".to_owned()),
        };
        Ok(Self {
            arch,
            entry: header.entry,
            has_fixed_addresses: header.kind == ET_EXEC,
            segments: header.segments.read(source, arch, "the program headers", Segment::parse)?,
            sections,
            section_names,
        })
    }
}

fn architecture(machine: u16, wide: bool, order: ByteOrder) -> Result<Arch, String> {
    let name = match (machine, wide, order) {
        (62, true, ByteOrder::Little) => return Ok(Arch::X86_64),
        (3, false, ByteOrder::Little) => return Ok(Arch::I386),
        (183, true, ByteOrder::Little) => return Ok(Arch::Aarch64),
        (40, false, ByteOrder::Little) => return Ok(Arch::Arm),
        (21, true, ByteOrder::Little) => return Ok(Arch::Ppc64Le),
        (21, true, ByteOrder::Big) => return Ok(Arch::Ppc64),
        (62, false, _) => "x32",
        (183, false, _) => "AArch64 ILP32",
        (183, _, ByteOrder::Big) => "big-endian AArch64",
        (40, _, ByteOrder::Big) => "big-endian ARM",
        (8, ..) => "MIPS",
        (20, ..) => "32-bit PowerPC",
        (22, true, _) => "s390x",
        (22, ..) => "s390",
        (243, true, _) => "riscv64",
        (243, ..) => "riscv32",
        (258, ..) => "LoongArch",
        _ => &format!("number {machine}"),
    };
    Err(format!("architecture {name} is not supported"))
}

impl FileHeader {
    fn parse(mut fields: Fields) -> Option<Self> {
        let _identification = fields.bytes(16)?;
        let kind = fields.u16()?;
        let machine = fields.u16()?;
        let _version = fields.u32()?;
        let entry = fields.word()?;
        let segments = fields.word()?;
        let sections = fields.word()?;
        let _flags = fields.u32()?;
        let _header_size = fields.u16()?;
        let mut table =
            |offset| Some(Table { offset, entry_size: fields.u16()?, count: fields.u16()?.into() });
        let segments = table(segments)?;
        let sections = table(sections)?;
        Some(Self { kind, machine, entry, segments, sections, names_index: fields.u16()? })
    }
}

impl Table {
    fn read<T>(
        self,
        source: &Source,
        arch: Arch,
        what: &str,
        parse: fn(Fields) -> Option<T>,
    ) -> Result<Vec<T>, String> {
        if self.offset == 0 || self.count == 0 {
            return Ok(Vec::new());
        }
        let size = self.count.saturating_mul(self.entry_size.into());
        let bytes = source.read(what, self.offset, size)?;
        let entries = (self.entry_size > 0).then(|| bytes.chunks(self.entry_size.into()));
        entries
            .and_then(|entries| entries.map(|entry| parse(Fields::of(arch, entry))).collect())
            .ok_or_else(|| format!("corrupt: {what} are too small"))
    }
}

impl Segment {
    fn parse(mut fields: Fields) -> Option<Self> {
        let kind = fields.u32()?;
        let early_flags = if fields.wide { Some(fields.u32()?) } else { None };
        let offset = fields.word()?;
        let address = fields.word()?;
        let _physical = fields.word()?;
        let file_size = fields.word()?;
        let memory_size = fields.word()?;
        let is_executable = early_flags.or_else(|| fields.u32())? & 1 != 0;
        let align = fields.word()?;
        Some(Self { kind, is_executable, offset, address, file_size, memory_size, align })
    }
}

impl SectionHeader {
    fn parse(mut fields: Fields) -> Option<Self> {
        Some(Self {
            name_offset: fields.u32()?,
            kind: fields.u32()?,
            flags: fields.word()?,
            address: fields.word()?,
            offset: fields.word()?,
            size: fields.word()?,
            link: fields.u32()?,
            info: fields.u32()?,
            align: fields.word()?,
        })
    }
}
