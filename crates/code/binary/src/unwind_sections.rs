//! The sections that an unwinder needs.

use crate::elf::PT_GNU_EH_FRAME;
use crate::error::OrReport;
use crate::{Binary, DebugSearch, Error};
use bytes::Bytes;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_diagnostic::Diagnostic;

pub(crate) const PLT_SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// The contents of a section, or of another range of a file's addresses.
#[derive(Clone, Debug)]
pub struct Section {
    /// The address of the first byte.
    pub address: ElfAddress,
    /// The bytes, decompressed.
    pub data: Bytes,
}

/// What a file has for an unwinder. A section that is missing or unreadable is `None`.
#[derive(Clone, Debug, Default)]
pub struct UnwindSections {
    /// `.eh_frame`, the call frame information that is loaded with the code.
    pub eh_frame: Option<Section>,
    /// `.eh_frame_hdr`, the sorted index of `.eh_frame`.
    pub eh_frame_hdr: Option<Section>,
    /// `.debug_frame`, from the file itself or from its debug file.
    pub debug_frame: Option<Section>,
    /// `.ARM.exidx`, the index of 32-bit ARM's exception tables.
    pub arm_exidx: Option<Section>,
    /// `.ARM.extab`, the entries that do not fit in that index.
    pub arm_extab: Option<Section>,
    /// The code of the PLT's sections. It is empty on PPC64, whose PLT is data.
    pub plt: Vec<Section>,
    /// The address of `.text`, to which some pointers in the tables are relative.
    pub text: Option<ElfAddress>,
    /// The address of `.got`, to which some pointers in the tables are relative.
    pub got: Option<ElfAddress>,
    /// Warnings about sections or debug files that could not be read.
    pub problems: Vec<Diagnostic>,
}

impl Binary {
    /// Reads the unwind tables, and looks for `.debug_frame` in the debug file if the binary lacks
    /// it.
    pub fn unwind_sections(&self, search: &DebugSearch) -> UnwindSections {
        let mut problems = Vec::new();
        let debug_file = match self.section(".debug_frame") {
            Some(_) => None,
            None => search.debug_file(self, &mut problems),
        };
        let mut keep = |read: Result<_, Error>| read.or_report(&mut problems).flatten();
        let address = |name| self.section(name).map(|section| ElfAddress(section.address));
        let plt_is_code = !matches!(self.arch(), Arch::Ppc64Le | Arch::Ppc64);
        UnwindSections {
            eh_frame: keep(self.eh_frame()),
            eh_frame_hdr: keep(self.eh_frame_hdr()),
            debug_frame: keep(debug_file.as_ref().unwrap_or(self).placed_section(".debug_frame")),
            arm_exidx: keep(self.placed_section(".ARM.exidx")),
            arm_extab: keep(self.placed_section(".ARM.extab")),
            plt: PLT_SECTIONS
                .iter()
                .filter(|_| plt_is_code)
                .filter_map(|name| keep(self.placed_section(name)))
                .collect(),
            text: address(".text"),
            got: address(".got"),
            problems,
        }
    }

    pub(crate) fn placed_section(&self, name: &str) -> Result<Option<Section>, Error> {
        let Some(header) = self.section(name) else { return Ok(None) };
        Ok(Some(Section { address: ElfAddress(header.address), data: self.section_data(header)? }))
    }

    fn eh_frame_hdr(&self) -> Result<Option<Section>, Error> {
        match self.segments(PT_GNU_EH_FRAME).find(|segment| segment.file_size > 0) {
            Some(segment) if self.sections().is_empty() => Ok(Some(Section {
                address: ElfAddress(segment.address),
                data: self.read_loaded(".eh_frame_hdr", segment.address, segment.file_size)?,
            })),
            _ => self.placed_section(".eh_frame_hdr"),
        }
    }

    pub(crate) fn eh_frame(&self) -> Result<Option<Section>, Error> {
        if let Some(section) = self.placed_section(".eh_frame")? {
            return Ok(Some(section));
        }
        let Some(header) = self.eh_frame_hdr()? else { return Ok(None) };
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(header.address.0);
        let address = gimli::EhFrameHdr::new(&header.data, self.endian())
            .parse(&bases, self.arch().word_size())
            .and_then(|parsed| parsed.eh_frame_ptr().direct())
            .map_err(|error| self.error(format_args!("corrupt .eh_frame_hdr: {error}")))?;
        let mut data = self.read_loaded_from(".eh_frame", address)?;
        data.truncate(self.size_of_whole_records(&data));
        Ok(Some(Section { address: ElfAddress(address), data }))
    }

    /// The size of `.eh_frame` by its records' lengths, since other data may follow it in its
    /// segment.
    fn size_of_whole_records(&self, data: &[u8]) -> usize {
        let mut fields = self.fields(data);
        let mut size = 0;
        while let Some(record) = fields.u32().and_then(|length| fields.bytes(length as usize)) {
            size = data.len() - fields.remaining();
            if record.is_empty() {
                break;
            }
        }
        size
    }
}
