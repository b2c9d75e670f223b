//! Shortens command lines to the program and the arguments that tell them apart.

use super::column::Cell;
use crate::terminal::text;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;
use tracewright_sort::SharedSort;

/// The different command lines of one program.
#[derive(Default)]
struct Runs<'a> {
    lines: FxHashSet<&'a [String]>,
    /// How many of them have each argument, or each end of a path.
    owners: FxHashMap<&'a str, usize>,
}

/// The ends of a path that start after a slash, shortest first, and then the whole word.
fn endings(word: &str) -> impl Iterator<Item = &str> {
    let is_path = !word.starts_with('-') && !word.contains(' ');
    let ends = word.rmatch_indices('/').filter(move |_| is_path).map(|(at, _)| &word[at + 1..]);
    ends.filter(|end| !end.is_empty()).chain([word])
}

fn program(words: &[String]) -> &str {
    words.first().and_then(|first| endings(first).next()).unwrap_or_default()
}

impl<'a> Runs<'a> {
    fn add(&mut self, words: &'a [String]) {
        if self.lines.insert(words) {
            let all: FxHashSet<_> = words.iter().flat_map(|word| endings(word)).collect();
            all.into_iter().for_each(|ending| *self.owners.entry(ending).or_default() += 1);
        }
    }

    /// The shortest end of an argument that says as much as the whole.
    fn brief(&self, word: &'a str) -> &'a str {
        endings(word).find(|ending| self.owners[ending] == self.owners[word]).unwrap_or(word)
    }

    /// Whether an argument tells nothing: the program's other runs have it too, or it is a
    /// temporary file.
    fn is_noise(&self, word: &str) -> bool {
        let is_in_all = self.lines.len() > 1 && self.owners[word] == self.lines.len();
        is_in_all || Path::new(word).parent() == Some("/tmp".as_ref())
    }

    /// The positions of the arguments, with the most telling first.
    fn ranked(&self, words: &[String]) -> Vec<usize> {
        let mut positions: Vec<_> = (1..words.len()).collect();
        positions.shared_sort_by_key(|&position| {
            let word = words[position].as_str();
            let is_in_all = self.owners[word] == self.lines.len();
            let is_option = word.starts_with('-');
            let extension = Path::new(word).extension().and_then(|it| it.to_str());
            let is_file = extension.is_some_and(|it| it.chars().all(char::is_alphabetic));
            let is_output = words[position - 1] == "-o";
            (is_in_all, is_option, !is_file, self.is_noise(word), is_output, self.owners[word])
        });
        positions
    }

    fn shorten(&self, words: &'a [String], room: usize) -> String {
        let quoted = |word: &str| text::safe(&text::command_line(&[word])).into_owned();
        let mut kept = vec![None; words.len()];
        kept[0] = Some(quoted(program(words)));
        let mut seen = FxHashSet::default();
        for position in self.ranked(words) {
            let word = self.brief(&words[position]);
            if (!seen.is_empty() && self.is_noise(&words[position])) || !seen.insert(word) {
                continue;
            }
            kept[position] = Some(quoted(word));
            let excess = text::width(&join(words, &kept)).saturating_sub(room);
            if excess > 0 {
                // The most telling argument stays, and is cut only if it is as long as a script.
                let first = kept[position].take().filter(|_| seen.len() == 1);
                kept[position] = first.map(|word| {
                    text::fit(&word, text::width(&word).saturating_sub(excess).max(room / 2)).into()
                });
                break;
            }
        }
        join(words, &kept)
    }
}

/// Joins the kept words, with one mark for each run of the others. An option such as `-o` is as
/// short as that mark, so it stays.
fn join(words: &[String], kept: &[Option<String>]) -> String {
    let pairs: Vec<_> = words.iter().zip(kept).collect();
    let runs = pairs.chunk_by(|(_, a), (_, b)| a.is_none() && b.is_none());
    let parts = runs.map(|run| match run {
        [(_, Some(kept))] => kept.as_str(),
        [(word, None)] if matches!(word.as_bytes(), [b'-', b'a'..=b'z']) => word,
        _ => "…",
    });
    parts.collect::<Vec<&str>>().join(" ")
}

/// The text of each cell, shortened if it is a command line that does not fit.
pub fn fit(cells: &[Cell], width: usize) -> Vec<String> {
    let mut programs = FxHashMap::<_, Runs>::default();
    for Cell { words, .. } in cells {
        programs.entry(program(words)).or_default().add(words);
    }
    let fit = |cell: &Cell| match cell.words.is_empty() || cell.width() <= width {
        true => cell.text.clone(),
        false => programs[program(&cell.words)].shorten(&cell.words, cell.room_in(width)),
    };
    cells.iter().map(fit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(lines: &[&str], width: usize) -> Vec<String> {
        let cell = |line: &&str| Cell {
            words: line.split(' ').map(Into::into).collect(),
            ..line.to_string().into()
        };
        fit(&lines.iter().map(cell).collect::<Vec<_>>(), width)
    }

    #[test]
    fn a_compiler_keeps_as_much_of_its_files_path_as_tells_it_apart() {
        let lines = [
            "/usr/lib/cc1 -quiet -o /tmp/cc1Ab.s -include all.h /src/app/net/util.c -O2 -Wall",
            "/usr/lib/cc1 -quiet -o /tmp/cc2Cd.s -include all.h /src/app/disk/util.c -O2 -Wall",
            "/usr/lib/cc1 -quiet -o /tmp/cc3Ef.s -include all.h /src/app/main.c -O2 -Wall",
            "make -j2",
        ];
        let expected = ["cc1 … net/util.c …", "cc1 … disk/util.c …", "cc1 … main.c …", "make -j2"];
        assert_eq!(fitted(&lines, 20), expected);
    }

    #[test]
    fn a_single_run_keeps_its_input() {
        let line = "/usr/bin/clang -cc1 -triple x86_64 -o cart.o -x c++ /src/cart.cpp";
        assert_eq!(fitted(&[line], 18), ["clang … cart.cpp"]);
    }
}
