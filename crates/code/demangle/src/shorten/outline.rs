//! Writes what is left of a name at a stage of shortening.

use super::stages::{self, Fate, Stage};
use super::tokens::{self, Kind, Token};

/// A name's tokens, with what becomes of each.
pub struct Outline<'a> {
    name: &'a str,
    tokens: Vec<Token<'a>>,
    fates: Vec<Fate>,
}

/// A word of a name.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    /// Its index among the name's tokens.
    pub index: usize,
    pub text: &'a str,
    /// Whether `::` follows it.
    pub is_scope: bool,
}

impl<'a> Outline<'a> {
    /// Takes a name apart.
    pub fn of(name: &'a str) -> Self {
        let tokens = tokens::split(name);
        let fates = stages::plan(&tokens);
        Self { name, tokens, fates }
    }

    /// The words of the name, in order.
    pub fn words(&self) -> impl Iterator<Item = Word<'a>> {
        let words = self.tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word);
        words.map(|(index, token)| Word { index, text: token.text, is_scope: self.is_scope(index) })
    }

    /// The word at an index, as it is shown without what comes before it.
    pub fn word_alone(&self, index: usize) -> String {
        // A lambda's number says little by itself.
        let text = self.tokens[index].text;
        if text.starts_with('#') { format!("lambda{text}") } else { text.into() }
    }

    fn is_scope(&self, index: usize) -> bool {
        self.tokens.get(index + 1).is_some_and(|next| next.kind == Kind::Separator)
    }

    /// The name at each stage. The words at the indices in `kept` stay in all of them.
    pub fn forms(&self, kept: &[usize]) -> impl Iterator<Item = String> {
        Stage::all().map(move |stage| self.form(stage, kept))
    }

    /// The name at one stage. The words at the indices in `kept` stay.
    pub fn form(&self, stage: Stage, kept: &[usize]) -> String {
        let mut is_shown: Vec<_> = self.fates.iter().map(|fate| fate.gone > stage).collect();
        for &word in kept {
            self.show_word(word, &mut is_shown);
        }
        let mut form = String::new();
        for (index, (token, fate)) in self.tokens.iter().zip(&self.fates).enumerate() {
            if is_shown[index] {
                match form.ends_with('…') {
                    true => form += &self.word_alone(index),
                    false => form += token.text,
                }
            } else if fate.leaves_mark {
                form += match fate.bracket {
                    Some(bracket) if is_shown[bracket] && !form.ends_with('…') => "…",
                    None if form.ends_with("::") && !form.ends_with("…::") => "…::",
                    _ => "",
                };
            }
        }
        if form.is_empty() { self.name.into() } else { form }
    }

    /// Shows a word, with the punctuation that says where in the name it is.
    fn show_word(&self, word: usize, is_shown: &mut [bool]) {
        if std::mem::replace(&mut is_shown[word], true) {
            return;
        }
        let brackets =
            std::iter::successors(self.fates[word].bracket, |&it| self.fates[it].bracket);
        let mut first = word;
        let mut last = word;
        if let Some(open) = brackets.filter(|&open| !is_shown[open]).last()
            && let Kind::Open(close) = self.tokens[open].kind
        {
            is_shown[open] = true;
            is_shown[close] = true;
            first = open;
            last = close;
        }
        if self.fates[first].bracket.is_some() {
            return;
        }
        is_shown[last + usize::from(self.is_scope(last))] = true;
        // What comes before is the class of these arguments, or the space before `const`.
        if let Some(before) = first.checked_sub(1) {
            let Token { text, kind } = self.tokens[before];
            is_shown[before] |= kind == Kind::Word || [" ", "@", ":"].contains(&text);
        }
    }
}
