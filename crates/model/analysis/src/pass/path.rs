//! The end of a pass that needs the critical path, which is known only then.

use super::Pass;
use super::blocks::level_sink;
use crate::charge::{Charge, ChargeKind};
use crate::critical::{HistoryBuilder, PathTable, PieceFilter};
use crate::seen::VisitedRecord;

impl Pass<'_> {
    /// Walks the path of the whole run or of the selected calls, and charges its pieces.
    pub(super) fn add_path<E>(
        &mut self,
        builder: HistoryBuilder,
        visitor: &mut impl FnMut(&VisitedRecord) -> Result<(), E>,
    ) -> PathTable {
        let history = builder.finish();
        let calls = self.during.as_ref().map(|during| during.stints());
        let mut table = PathTable::default();
        table.stints = calls.as_ref().map(Vec::len);
        let stints = calls.unwrap_or_else(|| history.run.into_iter().collect());
        let Self { recording, selection, ref names, detail, .. } = *self;
        let filter = PieceFilter::new(recording, selection);
        let threads = (names, self.cgroups.as_ref());
        let mut charge = level_sink(&mut self.sums, names, detail, visitor);
        filter.pieces(&history, threads, stints, selection.window(), |piece| {
            table.add(&piece);
            let kind = ChargeKind::Critical(piece.state);
            let at_end =
                Charge::instant(kind, piece.thread, Some(piece.stack), piece.time, piece.end);
            charge(Charge { start: piece.start, ..at_end });
        });
        table.name_threads(names);
        table
    }
}
