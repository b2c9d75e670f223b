//! The short form of a list of warnings: one of each kind, and a count of the minor ones.

use crate::Diagnostic;
use std::sync::Arc;

/// How many further cases a merged warning names after its first.
const MAX_FURTHER_CASES: usize = 4;
/// Warnings with the same advice are of one kind if they also have this many words in a row in common.
const MIN_SHARED_WORDS: usize = 4;

/// How much a warning matters, and to what.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Relevance {
    /// How much it matters to a result that depends on its subject.
    pub urgency: Urgency,
    /// What it is about.
    pub subject: Subject,
    /// The one warning that stands for it and for the others of its kind, if its maker wrote one.
    pub merged: Option<Arc<Diagnostic>>,
}

/// How much a warning matters, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Urgency {
    /// It hardly changes the result.
    Minor,
    /// It matters, but the result shows the fault by itself, as with addresses in place of names.
    Evident,
    /// Without it, the reader would not know that something is missing or wrong.
    #[default]
    Serious,
}

/// The part of a recording that a warning is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Subject {
    /// It may affect any result.
    #[default]
    Everything,
    /// The stacks of samples.
    SampleStacks,
    /// The names of the functions in those stacks.
    SampleNames,
    /// The stacks of events and calls.
    EventStacks,
    /// The stacks of sleeps and of waits for locks.
    WaitStacks,
    /// The stacks of allocations.
    HeapStacks,
}

/// What to show of some warnings.
#[derive(Debug, PartialEq, Eq)]
pub struct Digest {
    /// One warning for each kind, in the order of their first cases.
    pub shown: Vec<Diagnostic>,
    /// How many warnings were left out, because they hardly affect the result.
    pub left_out: usize,
}

impl Digest {
    /// Merges the warnings of each kind, and leaves out the minor ones.
    pub fn of(warnings: &[Diagnostic]) -> Self {
        Self::keeping(warnings, |it| it.urgency > Urgency::Minor)
    }

    /// Merges those warnings that `matters` picks.
    pub fn keeping(warnings: &[Diagnostic], matters: impl Fn(&Relevance) -> bool) -> Self {
        let mut kinds = Vec::<Vec<&Diagnostic>>::new();
        let mut left_out = 0;
        for warning in warnings {
            if !matters(&warning.relevance) {
                left_out += 1;
                continue;
            }
            match kinds.iter_mut().find(|kind| is_same_kind(kind[0], warning)) {
                Some(kind) if kind.contains(&warning) => {}
                Some(kind) => kind.push(warning),
                None => kinds.push(vec![warning]),
            }
        }
        Self { shown: kinds.iter().map(|kind| merge(kind)).collect(), left_out }
    }
}

/// A recording stores the recorder's warnings as text, so their kinds have to be told from that.
fn is_same_kind(first: &Diagnostic, other: &Diagnostic) -> bool {
    if first.relevance.merged.is_some() || other.relevance.merged.is_some() {
        return first.relevance.merged == other.relevance.merged;
    }
    let shares_words = || {
        let others = words(&other.message);
        let is_shared = |run| others.windows(MIN_SHARED_WORDS).any(|it| it == run);
        words(&first.message).windows(MIN_SHARED_WORDS).any(is_shared)
    };
    let has_excerpt = first.excerpt.is_some() || other.excerpt.is_some();
    first == other
        || (!has_excerpt
            && !first.advice.is_empty()
            && first.advice == other.advice
            && shares_words())
}

/// Splits a message at its spaces, apart from those between backticks.
fn words(message: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_gap = |letter| {
        is_quoted ^= letter == '`';
        letter == ' ' && !is_quoted
    };
    message.split(is_gap).collect()
}

/// Gives the first message in full, and then the words in which each of the others differs.
fn merge(kind: &[&Diagnostic]) -> Diagnostic {
    let first = kind[0];
    if let Some(merged) = &first.relevance.merged {
        return Diagnostic::clone(merged);
    } else if kind.len() == 1 {
        return first.clone();
    }
    let messages: Vec<_> = kind.iter().map(|it| words(&it.message)).collect();
    // Each case keeps at least one word.
    let room = messages.iter().map(Vec::len).min().unwrap_or(1) - 1;
    let agree = |word: &dyn for<'a> Fn(&[&'a str]) -> &'a str| {
        messages.iter().all(|it| word(it) == word(&messages[0]))
    };
    let head = (0..room).take_while(|&at| agree(&|it| it[at])).count();
    let tail = (0..room - head).take_while(|&at| agree(&|it| it[it.len() - 1 - at])).count();
    let cases = messages[1..].iter().map(|it| it[head..it.len() - tail].join(" "));
    let cases = cases.map(|case| case.trim_end_matches([',', ':', ';']).to_owned());
    let mut cases: Vec<_> = cases.take(MAX_FURTHER_CASES).collect();
    if let more @ 1.. = kind.len() - 1 - cases.len() {
        cases.push(format!("and {more} more, which `report --view health` lists"));
    }
    let separator = if cases.iter().any(|case| case.contains(',')) { "; " } else { ", " };
    Diagnostic::new(format!("{first}; likewise {}", cases.join(separator)), &first.advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(warnings: &[Diagnostic]) -> Vec<String> {
        Digest::of(warnings).shown.into_iter().map(|it| it.message).collect()
    }

    fn is_static(name: &str) -> Diagnostic {
        Diagnostic::new(format!("`{name}` is a static program"), "link it dynamically")
    }

    #[test]
    fn warnings_of_one_kind_become_one_that_names_each_case() {
        let lost = Diagnostic::new("3 samples were lost", "lower -F");
        let warnings =
            [is_static("as"), lost, is_static("my ld"), is_static("cc"), is_static("as")];
        let expected = ["`as` is a static program; likewise `my ld`, `cc`", "3 samples were lost"];
        assert_eq!(messages(&warnings), expected);
    }

    #[test]
    fn many_cases_end_in_a_count() {
        let warnings = ["a", "b", "c", "d", "e", "f", "g"].map(is_static);
        let [message] = &messages(&warnings)[..] else { panic!("not one warning") };
        assert!(message.contains("`e`; and 2 more"), "{message}");
    }

    #[test]
    fn the_same_advice_or_the_same_words_alone_do_not_make_a_kind() {
        let warnings = [
            is_static("as"),
            is_static("ld").advise("run as root"),
            Diagnostic::new("musl's locks cannot be seen", "link it dynamically"),
            is_static("cc").with_excerpt("one"),
        ];
        assert_eq!(Digest::of(&warnings).shown, warnings);
    }

    #[test]
    fn a_makers_own_summary_stands_for_its_kind_and_minor_warnings_are_counted() {
        let merged = Some(Arc::new(Diagnostic::plain("both")));
        let member = |message| {
            let relevance = Relevance { merged: merged.clone(), ..Relevance::default() };
            Diagnostic::plain(message).with_relevance(relevance)
        };
        let minor = Relevance { urgency: Urgency::Minor, ..Relevance::default() };
        let warnings = [
            member("one"),
            Diagnostic::plain("small").with_relevance(minor),
            member("two"),
            member("one").prefixed("earlier, "),
        ];
        assert_eq!(messages(&warnings), ["both", "earlier, both"]);
        assert_eq!(Digest::of(&warnings).left_out, 1);
    }
}
