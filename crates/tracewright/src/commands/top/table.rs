//! What `top` shows: which rows, in which order, and their text.

use super::feed::Window;
use crate::terminal::text;
use std::cmp::Reverse;
use tracewright_analysis::{LiveFunction, LiveRow, Metric, Neighbours, percent};
use tracewright_demangle::shorten;
use tracewright_recording::Recording;
use tracewright_sort::SharedSort;

const AMOUNT_WIDTH: usize = 11;
const SHARE_WIDTH: usize = 6;
const MAX_MODULE_WIDTH: usize = 24;
/// Below this width, only the shares and the function are shown.
const NARROW: usize = 70;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Own,
    Total,
    Name,
}

/// What a row is to the function that has been opened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Caller,
    Callee,
}

pub struct Table {
    title: String,
    /// The first is the one that is shown.
    metrics: Vec<&'static Metric>,
    window: Window,
    pub order: Order,
    /// Only the rows whose function or module has this in its name are shown.
    pub filter: String,
    /// The functions that have been opened, each from the one before.
    opened: Vec<LiveFunction>,
    rows: Vec<(Role, LiveRow)>,
    whole: u64,
    /// The index of the row under the cursor.
    pub cursor: usize,
}

impl Table {
    pub fn new(title: String, metrics: Vec<&'static Metric>) -> Self {
        Self {
            title,
            metrics,
            window: Window::default(),
            order: Order::Own,
            filter: String::new(),
            opened: Vec::new(),
            rows: Vec::new(),
            whole: 0,
            cursor: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Shows a newer window. The cursor stays on its function, unless it is at the top.
    pub fn show(&mut self, window: Window, recording: &Recording) {
        let under_cursor = self
            .rows
            .get(self.cursor)
            .filter(|_| self.cursor > 0)
            .map(|&(role, row)| (role, row.function));
        self.window = window;
        self.arrange(recording);
        let found =
            self.rows.iter().position(|&(role, row)| Some((role, row.function)) == under_cursor);
        self.cursor = found.unwrap_or(self.cursor);
    }

    pub fn next_metric(&mut self) {
        self.metrics.rotate_left(1);
    }

    /// Goes to the callers and the callees of the function under the cursor.
    pub fn open(&mut self) {
        let function = self.rows.get(self.cursor).map(|(_, row)| row.function);
        self.opened.extend(function.filter(|it| self.opened.last() != Some(it)));
        self.filter.clear();
        self.cursor = 0;
    }

    /// Drops the filter or, if there is none, goes back from an opened function.
    pub fn back(&mut self) {
        if std::mem::take(&mut self.filter).is_empty() {
            self.opened.pop();
        }
        self.cursor = 0;
    }

    /// Makes the rows anew, after anything has changed.
    pub fn arrange(&mut self, recording: &Recording) {
        let metric = self.metrics[0];
        let all = self.window.profile.rows(recording, metric);
        self.whole = all.iter().fold(0, |sum, row| sum.saturating_add(row.own));
        let filter = self.filter.to_lowercase();
        let ranked = |role, mut rows: Vec<LiveRow>| {
            rows.retain(|row| {
                let (function, module) = row.function.names(recording);
                filter.is_empty()
                    || [function, module].iter().any(|it| it.to_lowercase().contains(&filter))
            });
            match self.order {
                Order::Own => {
                    rows.shared_sort_by_key(|it| (Reverse((it.own, it.total)), it.function))
                }
                Order::Total => {
                    rows.shared_sort_by_key(|it| (Reverse((it.total, it.own)), it.function))
                }
                Order::Name => rows.shared_sort_by_key(|it| it.function.names(recording)),
            }
            rows.into_iter().map(move |row| (role, row))
        };
        self.rows = match self.opened.last() {
            None => ranked(Role::Plain, all).collect(),
            Some(&function) => {
                let Neighbours { callers, callees } =
                    self.window.profile.neighbours(recording, metric, function);
                let along = |(function, total)| LiveRow { function, own: 0, total };
                let itself = all.into_iter().find(|row| row.function == function);
                let itself = (Role::Plain, itself.unwrap_or(along((function, 0))));
                let callers = ranked(Role::Caller, callers.into_iter().map(along).collect());
                let callees = ranked(Role::Callee, callees.into_iter().map(along).collect());
                [itself].into_iter().chain(callers).chain(callees).collect()
            }
        };
        self.cursor = self.cursor.min(self.rows.len().saturating_sub(1));
    }

    /// Says what is added up, and over which time.
    pub fn heading(&self) -> String {
        let Window { length, end, lost, .. } = self.window;
        let amount = text::amount_of(self.whole, self.metrics[0]);
        let heading = format!(
            "{amount} in the {} up to {}, {} lost: {}",
            text::time(length),
            text::time(end),
            text::count(lost),
            self.title
        );
        text::safe(&heading).into()
    }

    /// The heading, and the first rows under their titles.
    pub fn snapshot(
        &self,
        recording: &Recording,
        width: Option<usize>,
        limit: usize,
    ) -> Vec<String> {
        [self.heading()].into_iter().chain(self.lines(recording, width, 0, limit)).collect()
    }

    /// The titles, and then at most `count` rows from the one at `first` on.
    pub fn lines(
        &self,
        recording: &Recording,
        width: Option<usize>,
        first: usize,
        count: usize,
    ) -> Vec<String> {
        let rows: Vec<_> = self.rows.iter().skip(first).take(count).collect();
        let names: Vec<_> = rows.iter().map(|(_, row)| row.function.names(recording)).collect();
        let is_narrow = width.is_some_and(|width| width < NARROW);
        let modules = names.iter().map(|(_, module)| text::width(&text::safe(module)));
        let module_width = modules.max().unwrap_or(0).clamp("module".len(), MAX_MODULE_WIDTH);
        let line = |[own, own_share, total, total_share]: [&str; 4], module: &str| {
            if is_narrow {
                return format!("{own_share:>SHARE_WIDTH$} {total_share:>SHARE_WIDTH$}  ");
            }
            let module = text::fit(&text::safe(module), module_width).into_owned();
            let padding = " ".repeat(module_width - text::width(&module));
            format!(
                "{own:>AMOUNT_WIDTH$} {own_share:>SHARE_WIDTH$} {total:>AMOUNT_WIDTH$} {total_share:>SHARE_WIDTH$}  {module}{padding}  "
            )
        };
        let titles = if is_narrow { ["", "self", "", "total"] } else { ["self", "", "total", ""] };
        let mut lines = vec![line(titles, "module") + "function"];
        let amount = |value| text::amount(value, self.metrics[0].unit);
        for ((role, row), (function, module)) in rows.into_iter().zip(&names) {
            let (own, own_share, relation) = match role {
                Role::Plain => (amount(row.own), percent(row.own, self.whole), ""),
                Role::Caller => (String::new(), String::new(), "  called by "),
                Role::Callee => (String::new(), String::new(), "  calls "),
            };
            let start = line(
                [&own, &own_share, &amount(row.total), &percent(row.total, self.whole)],
                module,
            ) + relation;
            let room = width.map_or(usize::MAX, |width| width.saturating_sub(text::width(&start)));
            lines.push(start + &shorten::fit(&[&text::safe(function)], room).concat());
        }
        lines
    }
}
