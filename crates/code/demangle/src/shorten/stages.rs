//! Decides at which stage of shortening each token of a name goes.

use super::tokens::{Kind, Token};
use std::ops::Range;

/// Template arguments that are nested deeper than this all go at once, which bounds the stages.
const DEEPEST_ARGUMENTS: u8 = 5;
/// Namespaces that are further than this from the own name all go at once.
const FURTHEST_SCOPE: u8 = 6;
/// What may stand between a C++ function's parameters and the end of its name.
const QUALIFIERS: [&str; 6] = [" ", "const", "volatile", "restrict", "noexcept", "&"];

/// A step of shortening. Each takes away more than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage(u8);

impl Stage {
    /// Parameters, with the return type, ABI tags and the marks of clones.
    const PARAMETERS: Self = Self(1);
    /// Anonymous namespaces, and the `operator()` of a lambda that holds another.
    const FILLER: Self = Self(2);
    /// The namespaces of the outermost template arguments. The deeper arguments go before this.
    const ARGUMENT_SCOPES: Self = Self(Self::FILLER.0 + DEEPEST_ARGUMENTS);
    const OUTERMOST_ARGUMENTS: Self = Self(Self::ARGUMENT_SCOPES.0 + 1);
    /// The `<…>` that stands for the arguments.
    const BRACKETS: Self = Self(Self::OUTERMOST_ARGUMENTS.0 + 1);
    /// The namespaces inside Rust's `<Type as Trait>`.
    const TYPE_SCOPES: Self = Self(Self::BRACKETS.0 + 1);
    /// The trait in that, and with it the furthest namespaces.
    const TRAIT: Self = Self(Self::TYPE_SCOPES.0 + 1);
    /// What follows the name, such as `@parse.c:40`. Only the own name is left.
    pub const LAST: Self = Self(Self::TRAIT.0 + FURTHEST_SCOPE);
    const NEVER: Self = Self(u8::MAX);

    /// Every stage, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (Self::PARAMETERS.0..=Self::LAST.0).map(Self)
    }

    /// When the template arguments at this depth go. The outermost have a depth of 1.
    fn of_arguments(depth: u8) -> Self {
        match depth {
            0 | 1 => Self::OUTERMOST_ARGUMENTS,
            _ => Self(Self::ARGUMENT_SCOPES.0 + 1 - depth.min(DEEPEST_ARGUMENTS)),
        }
    }

    /// When the scope at this distance from the own name goes. A method's class is at 1.
    pub fn of_scope(distance: usize) -> Self {
        Self(Self::LAST.0 - distance.min(FURTHEST_SCOPE.into()) as u8)
    }
}

/// What becomes of a token.
#[derive(Clone, Copy)]
pub struct Fate {
    /// The first stage that lacks it.
    pub gone: Stage,
    /// Whether `…` stands in for it, as long as the bracket around it is shown.
    pub leaves_mark: bool,
    /// The index of the bracket that it is directly inside, if any.
    pub bracket: Option<usize>,
}

/// What applies to the tokens that are directly inside a pair of brackets.
#[derive(Clone, Copy)]
struct Inside {
    bracket: usize,
    gone: Stage,
    scopes_gone: Stage,
    /// How many lists of template arguments are around them.
    depth: u8,
}

struct Planner<'a> {
    tokens: &'a [Token<'a>],
    fates: Vec<Fate>,
}

/// The fate of each token.
pub fn plan(tokens: &[Token]) -> Vec<Fate> {
    let stays = Fate { gone: Stage::NEVER, leaves_mark: false, bracket: None };
    let mut planner = Planner { tokens, fates: vec![stays; tokens.len()] };
    let end = planner.plan_remarks();
    let start = planner.plan_return_type(end);
    planner.plan_brackets(end);
    planner.plan_scopes(start..end);
    planner.fates
}

impl<'a> Planner<'a> {
    /// A token's text, which is empty beyond either end of the name.
    fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    fn text_before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(1))
    }

    fn spells(&self, start: usize, texts: &[&str]) -> bool {
        texts.iter().zip(start..).all(|(text, index)| self.text(index) == *text)
    }

    /// The indices in the range, without those inside brackets and of closing brackets.
    fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'a> {
        let tokens = self.tokens;
        let next = move |&index: &usize| match tokens.get(index)?.kind {
            Kind::Open(close) => Some(close + 1),
            _ => Some(index + 1),
        };
        std::iter::successors(Some(range.start), next).take_while(move |&index| index < range.end)
    }

    /// Makes these tokens go at a stage, unless they go earlier.
    fn remove(&mut self, range: Range<usize>, stage: Stage) {
        self.fates[range].iter_mut().for_each(|fate| fate.gone = fate.gone.min(stage));
    }

    /// Plans what follows the name itself, and gives the index where that starts.
    fn plan_remarks(&mut self) -> usize {
        let count = self.tokens.len();
        let starts_remark = |&index: &usize| {
            let is_place = self.text(index) == "@" && self.text(index + 1) != "plt";
            let is_aside = self.spells(index, &[" ", "("]) && self.text(index + 2) != "anonymous";
            index > 0 && (is_place || is_aside || self.spells(index, &[" ", "[", "clone"]))
        };
        let start = self.outermost(0..count).find(starts_remark).unwrap_or(count);
        self.remove(start..count, Stage::LAST);
        for index in self.outermost(start..count) {
            let Kind::Open(close) = self.tokens[index].kind else { continue };
            let shared_code = ["(", "same", " ", "code", " ", "as", " "];
            if self.spells(index, &["[", "clone"]) {
                self.remove(index - 1..close + 1, Stage::PARAMETERS);
            } else if self.spells(index, &shared_code) {
                let gone = Stage::OUTERMOST_ARGUMENTS;
                let others = Fate { gone, leaves_mark: true, bracket: Some(index) };
                self.fates[index + shared_code.len()..close].fill(others);
            }
        }
        start
    }

    /// If a function's parameters open at this index, gives the index after their qualifiers.
    fn end_of_parameters(&self, open: usize) -> Option<usize> {
        let Kind::Open(close) = self.tokens[open].kind else { return None };
        let follows_name = !["", " ", ".", "::", "<"].contains(&self.text_before(open));
        if self.text(open) != "(" || !follows_name {
            return None;
        }
        let mut end = (close + 1..).find(|&index| !QUALIFIERS.contains(&self.text(index)))?;
        end -= usize::from(self.text_before(end) == " ");
        let next = self.text(end);
        (["", " ", "::", "@"].contains(&next) || next.starts_with('#')).then_some(end)
    }

    /// Plans the return type that other tools write, and gives the index where the name starts.
    fn plan_return_type(&mut self, end: usize) -> usize {
        let parameters = self.outermost(0..end).find(|&it| self.end_of_parameters(it).is_some());
        let before_name = self.outermost(0..parameters.unwrap_or(0));
        let before_name = before_name.take_while(|&it| !self.text(it).starts_with("operator"));
        let start = before_name.filter(|&it| self.text(it) == " ").last().map_or(0, |it| it + 1);
        self.remove(0..start, Stage::PARAMETERS);
        start
    }

    /// Plans the brackets before `end`, and all that is inside them.
    fn plan_brackets(&mut self, end: usize) {
        let mut enclosing = Vec::<Inside>::new();
        for index in 0..end {
            let kind = self.tokens[index].kind;
            if let Kind::Close(open) = kind {
                enclosing.pop();
                self.fates[index] = self.fates[open];
                continue;
            }
            let outer = enclosing.last().copied();
            if let Some(outer) = outer {
                self.plan_inner_token(index, outer);
            }
            if let Kind::Open(close) = kind {
                enclosing.push(self.plan_bracket(index, close, outer));
            }
        }
    }

    fn plan_inner_token(&mut self, index: usize, inside: Inside) {
        let is_word = |index: usize| self.tokens.get(index).is_some_and(|it| it.kind == Kind::Word);
        // The function before `::{lambda…}` is all that names the lambda, so it is no namespace.
        if is_word(index) && self.text(index + 1) == "::" && is_word(index + 2) {
            self.remove(index..index + 2, inside.scopes_gone);
        } else if self.spells(index, &[" ", ">"]) {
            self.remove(index..index + 1, Stage::PARAMETERS);
        }
        let fate = &mut self.fates[index];
        fate.bracket = Some(inside.bracket);
        fate.leaves_mark = fate.gone > inside.gone;
        fate.gone = fate.gone.min(inside.gone);
    }

    /// Plans an opening bracket and what belongs with it outside, and says what applies inside.
    fn plan_bracket(&mut self, open: usize, close: usize, outer: Option<Inside>) -> Inside {
        let mut inside = Inside {
            bracket: open,
            gone: Stage::NEVER,
            scopes_gone: outer.map_or(Stage::NEVER, |outer| outer.scopes_gone),
            depth: outer.map_or(0, |outer| outer.depth),
        };
        let before = self.text_before(open);
        let is_angle = self.text(open) == "<";
        let is_impl = self.spells(open + 1, &["impl", " "]) && before == "::";
        if let Some(end) = self.end_of_parameters(open) {
            self.remove_around(open, close, end, Stage::PARAMETERS);
        } else if self.spells(open, &["[", "abi", ":"]) {
            self.remove_around(open, close, close + 1, Stage::PARAMETERS);
        } else if self.spells(open, &["(", "anonymous", " ", "namespace", ")", "::"]) {
            self.remove_around(open, close, close + 2, Stage::FILLER);
        } else if is_angle && inside.depth == 0 && (is_impl || ["", "<"].contains(&before)) {
            // The type outlasts its brackets.
            inside.gone = self.fates[open].gone;
            inside.scopes_gone = Stage::TYPE_SCOPES;
            self.plan_trait(open, close);
            return inside;
        } else if is_angle || (inside.depth > 0 && self.text(open) == "(") {
            inside.depth = inside.depth.saturating_add(1);
            inside.gone = Stage::of_arguments(inside.depth);
            inside.scopes_gone = Stage::ARGUMENT_SCOPES;
            // Rust has `::` before a function's arguments, and C++ a space after `operator<`.
            let start = open - usize::from(["::", " "].contains(&before));
            if inside.depth == 1 {
                self.remove(start..open + 1, Stage::BRACKETS);
                self.fates[open].leaves_mark = false;
            }
        }
        inside.gone = inside.gone.min(self.fates[open].gone);
        inside
    }

    /// Makes a bracket go without a mark, with the tokens from its closing one up to `end`. What
    /// is inside follows when the pass gets there.
    fn remove_around(&mut self, open: usize, close: usize, end: usize, stage: Stage) {
        self.remove(open..open + 1, stage);
        self.fates[open].leaves_mark = false;
        self.remove(close..end, stage);
    }

    /// Plans the step from `<Type as Trait>` to `Type`.
    fn plan_trait(&mut self, open: usize, close: usize) {
        if self.text(open + 1) == "impl" {
            return;
        }
        self.remove(open..open + 1, Stage::TRAIT);
        let rest = self.outermost(open + 1..close);
        let mut is_trait = false;
        for index in rest {
            is_trait |= self.spells(index, &[" ", "as", " "]);
            if is_trait {
                self.remove(index..index + 1, Stage::TRAIT);
            }
        }
    }

    /// The parts of the name between its outermost separators. Each includes the one after it.
    fn components(&self, name: Range<usize>) -> Vec<Range<usize>> {
        // Go and the JVM write a package's path with slashes.
        let has_space = self.outermost(name.clone()).any(|index| self.text(index) == " ");
        let mut components = Vec::new();
        let mut start = name.start;
        // The type of a conversion, as in `operator std::string()`, belongs to the own name.
        let mut is_conversion = false;
        for index in self.outermost(name.clone()) {
            is_conversion |= self.spells(index, &["operator", " "]);
            is_conversion &= self.text(index) != "(";
            let is_arguments = self.text(index + 1) == "<" && self.text(index + 2) != "impl";
            let separates = match self.text(index) {
                "::" => !is_conversion && !is_arguments,
                "/" => !has_space && self.text_before(index) != "operator",
                _ => false,
            };
            if separates && index + 1 < name.end {
                components.push(start..index + 1);
                start = index + 1;
            }
        }
        components.push(start..name.end);
        components
    }

    fn plan_scopes(&mut self, name: Range<usize>) {
        let components = self.components(name);
        let is_lambda =
            |at: usize| self.spells(at, &["{", "lambda"]) || self.text(at).starts_with("$_");
        let is_nameless = |at: usize| is_lambda(at) || ["{", "operator()"].contains(&self.text(at));
        let mut own = components.len() - 1;
        while own > 0
            && (is_nameless(components[own].start) || is_lambda(components[own - 1].start))
        {
            own -= 1;
        }
        let is_filler = |[outer, inner]: &&[Range<usize>; 2]| {
            is_lambda(outer.start) && self.text(inner.start) == "operator()"
        };
        let all_but_last = &components[..components.len() - 1];
        let fillers: Vec<_> = all_but_last.array_windows().filter(is_filler).collect();
        for [_, call_operator] in fillers {
            self.remove(call_operator.clone(), Stage::FILLER);
        }
        for (scope, distance) in components[..own].iter().rev().zip(1..) {
            self.remove(scope.clone(), Stage::of_scope(distance));
            self.fates[scope.start].leaves_mark = self.tokens[scope.start].kind == Kind::Word;
        }
    }
}
