//! Splits a name into words and punctuation, and pairs its brackets.

/// The operators whose spelling has brackets that pair with nothing, longest first.
const OPERATORS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">"];

/// The part that a token plays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An identifier, a number, or an operator's name such as `operator<<`.
    Word,
    /// The `::` between a scope and what is in it.
    Separator,
    /// An opening bracket, with the index of the token that closes it.
    Open(usize),
    /// A closing bracket, with the index of the token that opens it.
    Close(usize),
    /// Anything else, which includes a bracket that pairs with none.
    Other,
}

/// A piece of a name.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub kind: Kind,
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$' | '~' | '#')
}

/// The token at the start of `rest`, or `None` at the end.
fn first_token(rest: &str) -> Option<Token<'_>> {
    let first = rest.chars().next()?;
    let token = |length, kind| Some(Token { text: &rest[..length], kind });
    if is_in_word(first) {
        let (word, after) = rest.split_at(rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()));
        let symbol = OPERATORS.iter().find(|it| word == "operator" && after.starts_with(**it));
        token(word.len() + symbol.map_or(0, |it| it.len()), Kind::Word)
    } else if rest.starts_with("::") {
        token(2, Kind::Separator)
    } else if rest.starts_with("->") {
        token(2, Kind::Other)
    } else {
        token(first.len_utf8(), Kind::Other)
    }
}

/// The tokens of a name. Together they spell all of it.
pub fn split(name: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = name;
    while let Some(token) = first_token(rest) {
        rest = &rest[token.text.len()..];
        tokens.push(token);
    }
    pair_brackets(&mut tokens);
    tokens
}

fn pair_brackets(tokens: &mut [Token]) {
    let mut unclosed = Vec::<usize>::new();
    for index in 0..tokens.len() {
        let opening = match tokens[index].text {
            // This is a comparison in a template's argument, as in `(1)<(2)`.
            "<" if index > 0 && tokens[index - 1].text == ")" => continue,
            "<" | "(" | "[" | "{" => {
                unclosed.push(index);
                continue;
            }
            ">" => "<",
            ")" => "(",
            "]" => "[",
            "}" => "{",
            _ => continue,
        };
        // A `<` that is still open where another kind of bracket closes was a comparison too.
        while opening != "<" && unclosed.pop_if(|open| tokens[*open].text == "<").is_some() {}
        if let Some(open) = unclosed.pop_if(|open| tokens[*open].text == opening) {
            tokens[open].kind = Kind::Open(index);
            tokens[index].kind = Kind::Close(open);
        }
    }
}
