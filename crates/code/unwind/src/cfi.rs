//! Reading FDEs and their rows from `.eh_frame` or `.debug_frame`.

use crate::index::{Entry, Index};
use crate::registers::slot;
use crate::row::{Cfa, Row, Rule};
use crate::table::Damage;
use crate::{Section, Sections, arch};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice, Register, RegisterRule,
    RunTimeEndian, UnwindExpression, UnwindSection, UnwindTableRow,
};
use std::ops::Range;
use std::sync::OnceLock;
use tracewright_abi::{Arch, ByteOrder};

pub(crate) type Reader<'a> = EndianSlice<'a, RunTimeEndian>;
type Fde<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;
pub(crate) type Context = gimli::UnwindContext<usize, Storage>;

/// The limit in bytes on an expression. Rows are cached with a copy of theirs, and real ones are
/// under 40 bytes.
const MAX_EXPRESSION_SIZE: usize = 256;

/// Room for deeper `DW_CFA_remember_state` nests than gimli allows by default.
pub(crate) struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 128];
    type Stack = Box<[UnwindTableRow<usize, Self>; 16]>;
}

pub(crate) fn endian(arch: Arch) -> RunTimeEndian {
    match arch.byte_order() {
        ByteOrder::Little => RunTimeEndian::Little,
        ByteOrder::Big => RunTimeEndian::Big,
    }
}

/// The error for a corrupt table. The cause has been noted in the table's [`Damage`].
pub(crate) struct Damaged;

#[derive(Clone, Copy)]
enum Kind {
    EhFrame,
    DebugFrame,
}

pub(crate) struct Cfi {
    kind: Kind,
    arch: Arch,
    section: Section,
    bases: BaseAddresses,
    index: OnceLock<Index>,
}

/// Runs `$body` with the section as gimli's `EhFrame` or `DebugFrame`, which are different types.
macro_rules! with_section {
    ($cfi:expr, |$section:ident| $body:expr) => {
        match $cfi.kind {
            Kind::EhFrame => with_section!($cfi, EhFrame, $section, $body),
            Kind::DebugFrame => with_section!($cfi, DebugFrame, $section, $body),
        }
    };
    ($cfi:expr, $type:ident, $section:ident, $body:expr) => {{
        let mut $section = $type::new(&$cfi.section.data, endian($cfi.arch));
        $section.set_address_size($cfi.arch.word_size());
        if $cfi.arch == Arch::Aarch64 {
            $section.set_vendor(gimli::Vendor::AArch64);
        }
        $body
    }};
}

impl Cfi {
    /// The module's sections, in the order in which to search them.
    pub fn all(arch: Arch, sections: &Sections) -> Vec<Self> {
        let new = |kind, section: &Section, index: Option<Index>| {
            let mut bases = BaseAddresses::default().set_eh_frame(section.address.0);
            bases.eh_frame.text = sections.text.map(|address| address.0);
            bases.eh_frame.data = sections.got.map(|address| address.0);
            let index = index.map_or_else(OnceLock::new, OnceLock::from);
            Self { kind, arch, section: section.clone(), bases, index }
        };
        let eh_frame = sections.eh_frame.iter().map(|section| {
            let header = sections.eh_frame_hdr.as_ref();
            let index = header.and_then(|header| Index::from_header(header, section, endian(arch)));
            new(Kind::EhFrame, section, index)
        });
        let debug_frame = sections.debug_frame.iter().map(|it| new(Kind::DebugFrame, it, None));
        eh_frame.chain(debug_frame).collect()
    }

    /// The last FDE that starts at or before `address`, which it need not cover.
    pub fn fde_before(
        &self,
        address: u64,
        damage: &Damage,
    ) -> Result<Option<Function<'_>>, Damaged> {
        let Some(Entry { fde_offset, .. }) = self.index(damage).around(address).0 else {
            return Ok(None);
        };
        let fde = with_section!(self, |section| {
            section.fde_from_offset(&self.bases, fde_offset.into(), UnwindSection::cie_from_offset)
        });
        let fde = fde.map_err(|error| self.note(damage, fde_offset, error))?;
        Ok(Some(Function { cfi: self, fde }))
    }

    pub fn next_start(&self, address: u64, damage: &Damage) -> Option<u64> {
        self.index(damage).around(address).1.map(|entry| entry.start)
    }

    fn index(&self, damage: &Damage) -> &Index {
        self.index.get_or_init(|| with_section!(self, |section| self.build_index(&section, damage)))
    }

    fn build_index<'a>(&self, section: &impl UnwindSection<Reader<'a>>, damage: &Damage) -> Index {
        let mut found = Vec::new();
        let mut entries = section.entries(&self.bases);
        loop {
            let partial = match entries.next() {
                Ok(Some(CieOrFde::Fde(partial))) => partial,
                Ok(Some(CieOrFde::Cie(_))) => continue,
                Ok(None) => break,
                Err(error) => {
                    let name = self.name();
                    let count = found.len();
                    damage.note(format_args!("{name} is unreadable after {count} FDEs: {error}"));
                    damage.note_lost_entries();
                    break;
                }
            };
            match partial.parse(UnwindSection::cie_from_offset) {
                // `--gc-sections` leaves the FDEs of dropped functions in `.debug_frame` at address
                // 0, from where a long one would reach real code.
                Ok(fde) if fde.len() == 0 || fde.initial_address() == 0 => {}
                Ok(fde) => {
                    found.push(Entry { start: fde.initial_address(), fde_offset: fde.offset() })
                }
                Err(error) => {
                    self.note(damage, partial.offset(), error);
                    damage.note_lost_entries();
                }
            }
        }
        Index::from_entries(found)
    }

    fn name(&self) -> &'static str {
        match self.kind {
            Kind::EhFrame => ".eh_frame",
            Kind::DebugFrame => ".debug_frame",
        }
    }

    fn note(&self, damage: &Damage, fde_offset: usize, cause: impl std::fmt::Display) -> Damaged {
        damage.note(format_args!("bad FDE at {}+{fde_offset:#x}: {cause}", self.name()));
        Damaged
    }

    fn expression(&self, expression: UnwindExpression<usize>) -> Result<Box<[u8]>, Fault> {
        let rest = self.section.data.get(expression.offset..).unwrap_or_default();
        let bytes = rest.get(..expression.length).filter(|it| it.len() <= MAX_EXPRESSION_SIZE);
        Ok(bytes.ok_or("an expression is too long")?.into())
    }

    fn rule(&self, register: Register, rule: &RegisterRule<usize>) -> Result<Rule, Fault> {
        Ok(match *rule {
            RegisterRule::SameValue => Rule::In(register.0),
            RegisterRule::Register(other) => Rule::In(other.0),
            RegisterRule::Offset(offset) => Rule::At(offset),
            RegisterRule::ValOffset(offset) => Rule::Is(offset),
            RegisterRule::Expression(it) => Rule::AtExpression(self.expression(it)?),
            RegisterRule::ValExpression(it) => Rule::IsExpression(self.expression(it)?),
            RegisterRule::Undefined => Rule::Undefined,
            _ => return Err("a rule belongs to another architecture".into()),
        })
    }
}

type Fault = Box<dyn std::error::Error>;

/// An FDE, with the section that holds it.
pub(crate) struct Function<'a> {
    cfi: &'a Cfi,
    fde: Fde<'a>,
}

impl Function<'_> {
    pub fn range(&self) -> Range<u64> {
        self.fde.initial_address()..self.fde.end_address()
    }

    pub fn row(
        &self,
        address: u64,
        context: &mut Context,
        damage: &Damage,
    ) -> Result<Row, Damaged> {
        self.find_row(address, context).map_err(|why| self.cfi.note(damage, self.fde.offset(), why))
    }

    fn find_row(&self, address: u64, context: &mut Context) -> Result<Row, Fault> {
        let Self { cfi, fde } = self;
        let sp = arch::stack_pointer(cfi.arch);
        with_section!(cfi, |section| {
            let mut rows = fde.rows(&section, &cfi.bases, context)?;
            let mut deepest_frame = 0;
            while let Some(row) = rows.next_row()? {
                deepest_frame = deepest_frame.max(match *row.cfa() {
                    CfaRule::RegisterAndOffset { register, offset } if register.0 == sp => offset,
                    _ => i64::MAX,
                });
                if row.contains(address) {
                    return self.convert(row, deepest_frame);
                }
            }
            Err("its rows leave out part of its range".into())
        })
    }

    fn convert(
        &self,
        row: &UnwindTableRow<usize, Storage>,
        deepest_frame: i64,
    ) -> Result<Row, Fault> {
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Cfa::Register { register: register.0, offset }
            }
            CfaRule::Expression(expression) => Cfa::Expression(self.cfi.expression(expression)?),
        };
        let column = self.fde.cie().return_address_register();
        let link = arch::machine(self.cfi.arch).and_then(|it| it.linked()).map(|it| it.set.link);
        let return_address = row.register(column).or(link.map(|_| RegisterRule::SameValue));
        let return_address = return_address.ok_or("no rule for the return address")?;
        // Code that returns through another register leaves the link register live in its caller.
        let live_link = link.filter(|&it| it != column.0 && row.register(Register(it)).is_none());
        let rules = row
            .registers()
            .filter(|(register, _)| *register != column && slot(register.0).is_some())
            .map(|(register, rule)| Ok((register.0, self.cfi.rule(*register, rule)?)))
            .chain(live_link.map(|link| Ok((link, Rule::In(link)))));
        Ok(Row {
            cfa,
            return_address: self.cfi.rule(column, &return_address)?,
            rules: rules.collect::<Result<_, Fault>>()?,
            is_signal_frame: self.fde.is_signal_trampoline(),
            deepest_frame,
        })
    }
}
