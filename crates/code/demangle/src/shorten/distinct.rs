//! Picks a form for each name of a table, so that no two names look alike.

use super::outline::Outline;
use std::collections::{HashMap, HashSet};
use unicode_width::UnicodeWidthStr;

/// How many words a name may keep to differ from others, before it gets a number instead.
const MOST_KEPT_WORDS: usize = 3;

/// A name, and the width that it may take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot<'a> {
    /// The whole name.
    pub name: &'a str,
    /// The width, in columns of a terminal.
    pub room: usize,
}

/// One name, however many slots it is in.
struct Entry<'a> {
    name: &'a str,
    /// The indices of the words that tell it from other names.
    kept: Vec<usize>,
    /// Each different room that it has, with its form there.
    forms: HashMap<usize, String>,
}

/// Gives each name its longest form that is at most `room` columns wide.
///
/// Different names never come out the same. Those that would keep a word that tells them apart, as
/// in `vector<Order…>::at` or `at [Order]`, or else get a number, as in `at #2`. A result is wider
/// than `room` only if the function's own name is, with that number.
pub fn fit(names: &[&str], room: usize) -> Vec<String> {
    fit_each(&names.iter().map(|&name| Slot { name, room }).collect::<Vec<_>>())
}

/// Like [`fit`], where each name has a width of its own, as in a tree.
pub fn fit_each(slots: &[Slot]) -> Vec<String> {
    let mut positions = HashMap::new();
    let mut entries = Vec::<Entry>::new();
    for &Slot { name, room } in slots {
        let position = *positions.entry(name).or_insert(entries.len());
        if position == entries.len() {
            entries.push(Entry { name, kept: Vec::new(), forms: HashMap::new() });
        }
        entries[position].forms.insert(room, String::new());
    }
    entries.iter_mut().for_each(|entry| entry.shorten(""));
    for _ in 0..MOST_KEPT_WORDS {
        for group in lookalikes(&entries) {
            keep_rarest_words(&mut entries, &group);
        }
    }
    number_lookalikes(&mut entries);
    slots.iter().map(|slot| entries[positions[slot.name]].forms[&slot.room].clone()).collect()
}

impl Entry<'_> {
    /// Picks its form for each room. `suffix` follows any form but the whole name.
    fn shorten(&mut self, suffix: &str) {
        let width = self.name.width();
        let mut candidates = Vec::new();
        for (&room, form) in &mut self.forms {
            if width <= room {
                *form = self.name.into();
                continue;
            }
            if candidates.is_empty() {
                candidates = candidates_of(self.name, &self.kept);
            }
            let fitting = candidates.iter().find(|it| it.width() + suffix.width() <= room);
            *form = fitting.or(candidates.last()).cloned().unwrap_or_default();
            if form != self.name {
                *form += suffix;
            }
        }
    }
}

/// The forms to try, best first. The kept words move to the end, and then give way to the own name.
fn candidates_of(name: &str, kept: &[usize]) -> Vec<String> {
    let outline = Outline::of(name);
    let plain: Vec<_> = outline.forms(&[]).collect();
    if kept.is_empty() {
        return plain;
    }
    let words: Vec<_> = kept.iter().map(|&index| outline.word_alone(index)).collect();
    let words = words.join(", ");
    let labelled = plain.iter().map(|form| format!("{form} [{words}]"));
    outline.forms(kept).chain(labelled).chain(plain.iter().cloned()).collect()
}

/// The groups of entries that share a form. No entry is in two groups.
fn lookalikes(entries: &[Entry]) -> Vec<Vec<usize>> {
    let mut sharers = HashMap::<&str, Vec<usize>>::new();
    for (position, entry) in entries.iter().enumerate() {
        for form in entry.forms.values().collect::<HashSet<_>>() {
            sharers.entry(form).or_default().push(position);
        }
    }
    let mut groups: Vec<_> = sharers.into_values().filter(|group| group.len() > 1).collect();
    groups.sort_unstable();
    let mut grouped = HashSet::new();
    groups.iter_mut().for_each(|group| group.retain(|&position| grouped.insert(position)));
    groups
}

/// Makes each name of a group keep its word that the fewest of the others have.
fn keep_rarest_words(entries: &mut [Entry], group: &[usize]) {
    let outlines: Vec<_> = group.iter().map(|&it| Outline::of(entries[it].name)).collect();
    let mut owners = HashMap::<&str, usize>::new();
    for outline in &outlines {
        for text in outline.words().map(|word| word.text).collect::<HashSet<_>>() {
            *owners.entry(text).or_default() += 1;
        }
    }
    for (&position, outline) in group.iter().zip(&outlines) {
        let telling = outline.words().filter(|word| owners[word.text] < group.len());
        if let Some(word) = telling.min_by_key(|word| (owners[word.text], word.is_scope)) {
            entries[position].kept.push(word.index);
            entries[position].shorten("");
        }
    }
}

/// Numbers the names that still look like an earlier one, or like another's whole name.
fn number_lookalikes(entries: &mut [Entry]) {
    let mut taken: HashSet<String> = entries.iter().map(|entry| entry.name.into()).collect();
    // The last number that each form was given, so that a large group takes linear time.
    let mut numbers = HashMap::<String, usize>::new();
    for entry in entries {
        let name = entry.name;
        let clash = |entry: &Entry| {
            entry.forms.values().filter(|it| *it != name && taken.contains(*it)).min().cloned()
        };
        if let Some(form) = clash(entry) {
            let number = numbers.entry(form).or_insert(1);
            while clash(entry).is_some() {
                *number += 1;
                entry.shorten(&format!(" #{number}"));
            }
        }
        taken.extend(entry.forms.values().cloned());
    }
}
