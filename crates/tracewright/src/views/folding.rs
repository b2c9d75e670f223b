//! Folds the runs of a tree's frames that only pass their weight on, so that text can show more.

use super::request::TextRequest;
use super::sheet::{Cell, Column, Look, Row, Shape, Sheet};
use super::sheet_text::heaviest;
use super::sorting::parents;
use crate::terminal::{DIM, text};

/// A frame adds nothing if one child has all but one part in this many of its total.
const NEGLIGIBLE_PARTS: u64 = 100;
/// A shorter run is not worth the row that would stand for it.
const SHORTEST_FOLD: usize = 3;
/// Of the user's own frames in a run, this many stay at each end.
const OWN_FRAMES_AT_EACH_END: usize = 3;
const RECURSION_MARK: &str = "↻ ";

/// What folding has to know of a tree's node.
pub struct Frame {
    pub depth: u32,
    /// Its total in the baseline, if there is one, and in the recording.
    pub totals: [u64; 2],
    /// Whether it is the user's own code.
    pub is_own: bool,
    /// Whether recursion was folded into it.
    pub is_recursive: bool,
}

/// A row of the folded tree.
#[derive(Debug, PartialEq)]
struct FoldedRow {
    /// The index of its frame, or of the first that it stands for.
    index: usize,
    depth: u32,
    /// How many frames it stands for. It is 0 for a frame that is shown.
    folded: usize,
}

/// For each frame, the child that it passes nearly all of its weight to, if it has one.
fn heirs(frames: &[Frame]) -> Vec<Option<usize>> {
    let mut heirs = vec![None; frames.len()];
    let parents = parents(frames.iter().map(|frame| frame.depth));
    for (index, parent) in parents.into_iter().enumerate() {
        let Some(parent) = parent else { continue };
        let mut totals = frames[parent].totals.into_iter().zip(frames[index].totals);
        if totals.all(|(all, passed)| all.saturating_sub(passed) <= all / NEGLIGIBLE_PARTS) {
            heirs[parent].get_or_insert(index);
        }
    }
    heirs
}

/// For each frame that starts a fold, the frames in that fold. The ends of a run are in none.
fn folds(frames: &[Frame], heirs: &[Option<usize>]) -> Vec<(usize, Vec<usize>)> {
    let mut is_in_run = vec![false; frames.len()];
    let mut folds = Vec::new();
    for start in 0..frames.len() {
        if is_in_run[start] {
            continue;
        }
        let mut run: Vec<_> = std::iter::successors(heirs[start], |&it| heirs[it]).collect();
        run.iter().for_each(|&index| is_in_run[index] = true);
        run.pop();
        let mut kept: Vec<_> = run.iter().copied().filter(|&it| frames[it].is_own).collect();
        if kept.len() > 2 * OWN_FRAMES_AT_EACH_END {
            kept.drain(OWN_FRAMES_AT_EACH_END..kept.len() - OWN_FRAMES_AT_EACH_END);
        }
        let between = run.split(|&index| kept.contains(&index) || frames[index].is_recursive);
        folds.extend(between.filter(|it| it.len() >= SHORTEST_FOLD).map(|it| (it[0], it.to_vec())));
    }
    folds
}

/// The rows of a tree whose frames are in pre-order. Whatever else a folded frame calls is left out.
fn fold(frames: &[Frame]) -> Vec<FoldedRow> {
    /// Where the children of a frame go.
    #[derive(Clone, Copy)]
    struct Below {
        depth: u32,
        /// The only child that is kept, below a folded frame.
        only: Option<usize>,
    }
    let heirs = heirs(frames);
    let mut lengths = vec![0; frames.len()];
    let mut is_folded = vec![false; frames.len()];
    for (first, fold) in folds(frames, &heirs) {
        lengths[first] = fold.len();
        fold.into_iter().for_each(|index| is_folded[index] = true);
    }
    let mut rows = Vec::new();
    // For each depth down to the latest frame, where its children go. `None` if they are left out.
    let mut path = Vec::<Option<Below>>::new();
    for (index, frame) in frames.iter().enumerate() {
        path.truncate(frame.depth as usize);
        let above = path.last().copied().unwrap_or(Some(Below { depth: 0, only: None }));
        let kept = above.filter(|above| above.only.is_none_or(|only| only == index));
        path.push(kept.map(|Below { mut depth, .. }| {
            if !is_folded[index] || lengths[index] > 0 {
                rows.push(FoldedRow { index, depth, folded: lengths[index] });
                depth += 1;
            }
            Below { depth, only: heirs[index].filter(|_| is_folded[index]) }
        }));
    }
    rows
}

/// Turns a frame's cells into those of the fold that it starts, which has only its totals.
fn stand_in(columns: &[Column], cells: &mut [Cell], count: usize) {
    for (column, cell) in columns.iter().zip(cells) {
        if column.look == Look::Branch {
            let words = format!("⋮ {}", text::counted(count as u64, "frame"));
            *cell = Cell::Phrase { words, name: "".into() };
        } else if !column.key.contains("total") {
            *cell = Cell::Unknown;
        }
    }
}

fn mark_recursive(columns: &[Column], cells: &mut [Cell]) {
    for (column, cell) in columns.iter().zip(cells) {
        if let (Look::Branch, Cell::Text(name)) = (column.look, &cell) {
            *cell = Cell::Phrase { words: RECURSION_MARK.into(), name: name.clone() };
        }
    }
}

/// Gives a tree as text, and how many of its frames that leaves out. `cells_of` makes the cells of
/// the frame at an index.
pub fn format<'a>(
    request: TextRequest,
    columns: &[Column],
    frames: &[Frame],
    cells_of: impl Fn(usize) -> Vec<Cell<'a>>,
) -> (String, usize) {
    let unfolded = |(index, frame): (_, &Frame)| FoldedRow { index, depth: frame.depth, folded: 0 };
    let mut rows = match request.shows_all() {
        true => frames.iter().enumerate().map(unfolded).collect(),
        false => fold(frames),
    };
    let weight = |row: &FoldedRow| frames[row.index].totals.into_iter().max().unwrap_or(0);
    // Cells are slow to make, so the rows are picked first unless their cells decide which are shown.
    if request.order.is_none() {
        let weights: Vec<_> = rows.iter().map(weight).collect();
        let mut shown = heaviest(&weights, request.limit).into_iter();
        rows.retain(|_| shown.next() == Some(true));
    }
    let hidden = frames.len() - rows.len();
    let shape = Shape::Tree(rows.iter().map(weight).collect());
    let rows = rows.into_iter().map(|FoldedRow { index, depth, folded }| {
        let mut cells = cells_of(index);
        if folded > 0 {
            stand_in(columns, &mut cells, folded);
        } else if frames[index].is_recursive {
            mark_recursive(columns, &mut cells);
        }
        Row { depth, cells }
    });
    let (mut table, left_out) = request.table(Sheet::shaped(shape, columns.to_vec(), rows));
    if table.contains(RECURSION_MARK) {
        let legend = format!("{RECURSION_MARK}recursion, with its turns added together");
        table += &(request.terminal.paint(DIM, &request.terminal.wrap(0, &legend)) + "\n");
    }
    (table, left_out + hidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(depth: u32, total: u64) -> Frame {
        Frame { depth, totals: [0, total], is_own: false, is_recursive: false }
    }

    /// The index, the depth and the number of folded frames of each row.
    fn rows(frames: &[Frame]) -> Vec<(usize, u32, usize)> {
        fold(frames).iter().map(|row| (row.index, row.depth, row.folded)).collect()
    }

    fn chain(length: u32) -> Vec<Frame> {
        (0..length).map(|depth| frame(depth, 1000)).collect()
    }

    #[test]
    fn a_run_keeps_its_ends_and_loses_its_negligible_branches() {
        let mut frames = chain(6);
        frames[4..].iter_mut().for_each(|frame| frame.totals[1] = 995);
        frames.extend([frame(6, 500), frame(4, 5), frame(5, 5)]);
        assert_eq!(rows(&frames), [(0, 0, 0), (1, 1, 4), (5, 2, 0), (6, 3, 0)]);
    }

    #[test]
    fn the_users_frames_and_short_runs_stay() {
        let mut frames = chain(8);
        frames[3].is_own = true;
        let expected = [(0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0), (4, 4, 3), (7, 5, 0)];
        assert_eq!(rows(&frames), expected);
    }

    #[test]
    fn a_frame_stays_if_it_added_something_in_the_baseline() {
        let mut frames = chain(6);
        frames[..3].iter_mut().for_each(|frame| frame.totals[0] = 900);
        assert_eq!(rows(&frames).len(), 6);
    }
}
