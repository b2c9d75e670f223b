//! The attributes that place a function, or an inlined copy of one, in the code.

use super::Reader;
use super::file::Unit;
use gimli::AttributeValue;
use std::ops::Range;

#[derive(Default)]
pub(super) struct Placement<'data> {
    low: Option<AttributeValue<Reader<'data>>>,
    high: Option<AttributeValue<Reader<'data>>>,
    ranges: Option<AttributeValue<Reader<'data>>>,
    entry: Option<AttributeValue<Reader<'data>>>,
    pub origin: Option<AttributeValue<Reader<'data>>>,
    pub call_file: Option<u64>,
    pub call_line: Option<u32>,
    pub call_column: Option<u64>,
}

impl<'data> Placement<'data> {
    pub fn read(
        entries: &mut gimli::EntriesRaw<'_, Reader<'data>>,
        abbreviation: &gimli::Abbreviation,
    ) -> gimli::Result<Self> {
        let mut placement = Self::default();
        for &spec in abbreviation.attributes() {
            let attribute = entries.read_attribute(spec)?;
            match spec.name() {
                gimli::DW_AT_low_pc => placement.low = Some(attribute.value()),
                gimli::DW_AT_high_pc => placement.high = Some(attribute.value()),
                gimli::DW_AT_ranges => placement.ranges = Some(attribute.value()),
                gimli::DW_AT_entry_pc => placement.entry = Some(attribute.value()),
                gimli::DW_AT_call_column => placement.call_column = attribute.udata_value(),
                gimli::DW_AT_abstract_origin => placement.origin = Some(attribute.value()),
                gimli::DW_AT_call_file => placement.call_file = attribute.udata_value(),
                gimli::DW_AT_call_line => {
                    placement.call_line = attribute.udata_value().and_then(line_number);
                }
                _ => {}
            }
        }
        Ok(placement)
    }

    /// The address at which the code is entered, given the first of its ranges.
    pub fn entry(
        &self,
        unit: Unit<'_, 'data>,
        first: Option<&Range<u64>>,
    ) -> gimli::Result<Option<u64>> {
        let address = |value: Option<_>| value.map_or(Ok(None), |value| unit.attr_address(value));
        let base = address(self.low)?.or(first.map(|range| range.start));
        Ok(match self.entry.and_then(|entry| entry.udata_value()) {
            Some(offset) => base.and_then(|base| base.checked_add(offset)),
            None => address(self.entry)?.or(base),
        })
    }

    pub fn for_each_range(
        &self,
        unit: Unit<'_, 'data>,
        mut visit: impl FnMut(Range<u64>),
    ) -> gimli::Result<()> {
        if let Some(ranges) = self.ranges {
            for range in unit.attr_ranges(ranges)?.into_iter().flatten() {
                visit(range.map(|range| range.begin..range.end)?);
            }
        } else if let (Some(low), Some(high)) = (self.low, self.high)
            && let Some(start) = unit.attr_address(low)?
        {
            let end = match high {
                AttributeValue::Udata(size) => start.checked_add(size),
                _ => unit.attr_address(high)?,
            };
            visit(start..end.unwrap_or(start));
        }
        Ok(())
    }
}

/// Converts a line number. DWARF uses 0 for code that belongs to no line.
pub(super) fn line_number(line: u64) -> Option<u32> {
    u32::try_from(line).ok().filter(|&line| line != 0)
}
