//! Where a function's computed jumps may go.

use super::referenced_address;
use crate::survey::ANYWHERE;
use crate::{Functions, Survey};
use tracewright_abi::ElfAddress;
use tracewright_binary::Binary;

const MAX_TABLE_SIZE: u64 = 64 << 10;

impl Survey {
    /// The addresses in a function to which a jump table may lead. It errs towards too many.
    pub(crate) fn computed_targets(
        &self,
        binary: &Binary,
        functions: &Functions,
        function: usize,
    ) -> Vec<u64> {
        let range = functions.extent(function);
        // Its cold part, or the function whose cold part it is, may hold the jump or name the table.
        let sources = self.edges_into(range.clone()).iter().filter(|edge| edge.source != ANYWHERE);
        let mut pieces: Vec<_> = sources.filter_map(|edge| functions.around(edge.source)).collect();
        pieces.extend(self.facts[function].jumps.iter().chain([&function]));
        let is_piece = |index| self.check_is_entry(functions, index).is_err();
        pieces.retain(|&other| other == function || is_piece(other) || is_piece(function));
        pieces.sort_unstable();
        pieces.dedup();
        if !pieces.iter().any(|&piece| self.facts[piece].has_indirect_jump) {
            return Vec::new();
        }
        let extents: Vec<_> = pieces.iter().map(|&piece| functions.extent(piece)).collect();
        let is_ours = |target: &u64| extents.iter().any(|extent| extent.contains(target));
        let code = extents.iter().flat_map(|extent| self.decode(extent.clone()));
        let mut references: Vec<_> = code
            .flat_map(|it| [referenced_address(&it), it.try_immediate(1).ok()])
            .flatten()
            .collect();
        references.sort_unstable();
        references.dedup();
        let (mut found, tables): (Vec<_>, Vec<_>) = references.into_iter().partition(is_ours);
        let labels = found.clone();
        for table in tables {
            let bytes = binary.read_up_to(ElfAddress(table), MAX_TABLE_SIZE);
            let absolute = bytes.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
            found.extend(absolute.take_while(is_ours));
            // Distances count from the table, or from a label.
            for base in labels.iter().chain([&table]) {
                let distances = bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into());
                found.extend(distances.map(|it| base.wrapping_add_signed(it)).take_while(is_ours));
                let short = bytes.as_chunks().0.iter().map(|&it| i16::from_le_bytes(it).into());
                found.extend(short.map(|it| base.wrapping_add_signed(it)).take_while(is_ours));
            }
        }
        found.retain(|target| range.contains(target));
        found.sort_unstable();
        found
    }
}
