//! Sorts a sheet by one of its columns.

use super::request::Order;
use super::sheet::{Cell, Column, Row, Shape, Sheet};
use serde_json::Value;
use std::cmp::Ordering;
use tracewright_sort::SharedSort;

/// What a cell is sorted by. The least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Number(i128),
    Text(&'a str, &'a str),
    Place(&'a str, u32),
    Words(&'a [String]),
    Json(String),
}

/// Amounts go from the largest down, and all else from the least up. `None` for an unknown value.
fn key<'a>(cell: &'a Cell) -> Option<Key<'a>> {
    Some(match cell {
        Cell::Unknown | Cell::Json(Value::Null) => return None,
        &(Cell::Time(it) | Cell::Amount(it) | Cell::Count(it)) => Key::Number(-i128::from(it)),
        &(Cell::Growth(it) | Cell::Difference(it)) => Key::Number(-i128::from(it)),
        &(Cell::Id(it) | Cell::Moment(it) | Cell::Address(it)) => Key::Number(it.into()),
        &Cell::Json(Value::Bool(is_true)) => Key::Number(-i128::from(is_true)),
        Cell::Text(text) => Key::Text(text, ""),
        Cell::Phrase { words, name } if words.contains(char::is_alphabetic) => {
            Key::Text(words, name)
        }
        // What is before this name is only a mark.
        Cell::Phrase { name, .. } => Key::Text(name, ""),
        &Cell::Place { file, line } => Key::Place(file, line),
        Cell::Words(words) => Key::Words(words),
        Cell::Json(value) => Key::Json(value.to_string()),
    })
}

/// A title or a key as it can be typed: `self change` is `self_change`, and so is `self-change`.
fn spelling(name: &str) -> String {
    name.trim_start_matches("± ").replace([' ', '-'], "_").to_lowercase()
}

impl Order {
    /// Finds a column by its title or by one of its JSON keys. Where a word is one column's title
    /// and another's key, it means the one that the user will see.
    pub fn column_named(columns: &[Column], name: &str, is_json: bool) -> Option<usize> {
        let name = Some(spelling(name)).filter(|name| !name.is_empty())?;
        let by_key = columns.iter().position(|it| it.key == name || it.ns_key == name);
        let by_title = columns.iter().position(|it| spelling(it.title) == name);
        if is_json { by_key.or(by_title) } else { by_title.or(by_key) }
    }

    /// Lists the columns for the user: each by its title, and by its key if that is another word.
    pub fn choices(columns: &[Column]) -> Vec<String> {
        let mut choices = Vec::new();
        for column in columns {
            let title = spelling(column.title);
            let choice = match column.key {
                key if title.is_empty() => key.to_owned(),
                key if key.is_empty() || key == title => title,
                key => format!("{title} ({key})"),
            };
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        choices
    }

    /// Unknown values come last in either direction.
    fn compare(self, a: &Row, b: &Row) -> Ordering {
        match [a, b].map(|row| key(&row.cells[self.column])) {
            [Some(a), Some(b)] if self.is_reversed => b.cmp(&a),
            [Some(a), Some(b)] => a.cmp(&b),
            [a, b] => a.is_none().cmp(&b.is_none()),
        }
    }

    /// The first `count` of some rows, without holding all of them.
    fn first<'a>(self, rows: impl Iterator<Item = Row<'a>>, count: usize) -> Vec<Row<'a>> {
        let mut kept = Vec::new();
        for row in rows {
            kept.push(row);
            if kept.len() / 2 > count.max(1024) {
                kept.shared_sort_by(|a, b| self.compare(a, b));
                kept.truncate(count);
            }
        }
        kept.shared_sort_by(|a, b| self.compare(a, b));
        kept
    }

    /// The indices of a tree's rows, where each row is followed by its sorted children.
    fn preorder(self, rows: &[Row], parents: &[Option<usize>]) -> Vec<usize> {
        let mut sorted: Vec<_> = (0..rows.len()).collect();
        // In a graph, the depth keeps the callers before the callees.
        sorted.shared_sort_by(|&a, &b| {
            let [first, second] = [a, b].map(|index| (parents[index], rows[index].depth));
            first.cmp(&second).then_with(|| self.compare(&rows[a], &rows[b]))
        });
        let children = |parent: Option<usize>| {
            let start = sorted.partition_point(|&index| parents[index] < parent);
            let end = sorted.partition_point(|&index| parents[index] <= parent);
            sorted[start..end].iter().rev()
        };
        let mut waiting: Vec<_> = children(None).copied().collect();
        let mut ordered = Vec::new();
        while let Some(index) = waiting.pop() {
            ordered.push(index);
            waiting.extend(children(Some(index)));
        }
        ordered
    }

    /// Weighs a tree's rows so that the heaviest are the paths to the column's largest amounts.
    /// `None` if the sorted column does not start from its largest amount.
    fn weights(self, rows: &[Row], parents: &[Option<usize>]) -> Option<Vec<u64>> {
        let weight = |row: &Row| match row.cells[self.column] {
            _ if self.is_reversed => None,
            Cell::Time(it) | Cell::Amount(it) | Cell::Count(it) => Some(it),
            Cell::Growth(growth) => Some(growth.abs_diff(i64::MIN)),
            Cell::Unknown => Some(0),
            _ => None,
        };
        let mut weights = rows.iter().map(weight).collect::<Option<Vec<_>>>()?;
        for (index, parent) in parents.iter().enumerate().rev() {
            if let Some(parent) = *parent {
                weights[parent] = weights[parent].max(weights[index]);
            }
        }
        Some(weights)
    }
}

/// The index of each row's parent, from the depths of rows that are in pre-order.
pub fn parents(depths: impl Iterator<Item = u32>) -> Vec<Option<usize>> {
    let mut path = Vec::new();
    let parent = |(index, depth)| {
        path.truncate(depth as usize);
        let parent = path.last().copied();
        path.push(index);
        parent
    };
    depths.enumerate().map(parent).collect()
}

impl Sheet<'_> {
    /// Puts the rows in the order that the user asked for, if any. A tree or a graph keeps its
    /// shape. Of a view that has very many rows, only the first `max_rows` are sure to be kept.
    pub(super) fn sort(&mut self, max_rows: usize) {
        let Some(order) = self.order.take() else { return };
        let rows = std::mem::replace(&mut self.rows, Box::new(std::iter::empty()));
        if matches!(self.shape, Shape::FirstOf(_)) {
            self.rows = Box::new(order.first(rows, max_rows).into_iter());
            return;
        }
        let rows: Vec<_> = rows.collect();
        let deepest = if matches!(self.shape, Shape::Graph) { 1 } else { u32::MAX };
        let parents = parents(rows.iter().map(|row| row.depth.min(deepest)));
        let indices = order.preorder(&rows, &parents);
        if let Shape::Tree(weights) | Shape::Family(weights) = &mut self.shape {
            let unsorted = order.weights(&rows, &parents).unwrap_or(std::mem::take(weights));
            *weights = indices.iter().filter_map(|&index| unsorted.get(index).copied()).collect();
        }
        let mut rows: Vec<_> = rows.into_iter().map(Some).collect();
        self.rows = Box::new(indices.into_iter().filter_map(move |index| rows[index].take()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::views::sheet::number;

    /// Sorts rows of a depth and a count, and gives the counts.
    fn sorted(shape: Shape, rows: &[(u32, Option<u64>)], is_reversed: bool) -> Vec<Option<u64>> {
        let rows = rows.iter().map(|&(depth, it)| Row { depth, cells: vec![Cell::count(it)] });
        let mut sheet = Sheet::shaped(shape, vec![number("count", "count")], rows);
        sheet.order = Some(Order { column: 0, is_reversed });
        sheet.sort(2);
        let count = |row: Row| if let Cell::Count(it) = row.cells[0] { Some(it) } else { None };
        sheet.rows.map(count).collect()
    }

    #[test]
    fn unknown_values_come_last_in_both_directions() {
        let rows = [(0, Some(1)), (0, None), (0, Some(2))];
        assert_eq!(sorted(Shape::Ranked, &rows, false), [Some(2), Some(1), None]);
        assert_eq!(sorted(Shape::Ranked, &rows, true), [Some(1), Some(2), None]);
    }

    #[test]
    fn a_tree_and_a_graph_keep_their_shape() {
        let rows = [(0, 1), (1, 2), (2, 9), (1, 3), (0, 4)].map(|(depth, it)| (depth, Some(it)));
        assert_eq!(sorted(Shape::Tree(vec![0; 5]), &rows, false), [4, 1, 3, 2, 9].map(Some));
        let rows = [(0, 1), (1, 2), (1, 3), (2, 9), (0, 4)].map(|(depth, it)| (depth, Some(it)));
        assert_eq!(sorted(Shape::Graph, &rows, false), [4, 1, 3, 2, 9].map(Some));
    }

    #[test]
    fn the_first_of_very_many_rows_are_found_wherever_they_are() {
        let rows: Vec<_> = (0..9000).map(|it| (0, Some(it * 7 % 9001))).collect();
        assert_eq!(sorted(Shape::FirstOf(9000), &rows, false)[..2], [Some(9000), Some(8999)]);
    }
}
