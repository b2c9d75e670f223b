//! Works out qualified names from a file's source. Before 3.11, a code object has only its bare name.

/// A `def` or a `class`.
struct Scope {
    /// With those of the scopes around it.
    qualified_name: String,
    /// Its first line, which is that of its first decorator.
    first_line: u32,
    /// The line after its last.
    end_line: u32,
    indent: usize,
    is_class: bool,
}

/// The scopes of one file, in the order that they start.
#[derive(Default)]
pub struct Scopes(Vec<Scope>);

/// What is still open at the end of a line.
#[derive(Default)]
struct Open {
    brackets: usize,
    quote: Option<&'static [u8]>,
    has_backslash: bool,
}

impl Open {
    fn is_anything(&self) -> bool {
        self.brackets > 0 || self.quote.is_some() || self.has_backslash
    }

    fn pass_over(&mut self, line: &[u8]) {
        const QUOTES: [&[u8]; 4] = [b"\"\"\"", b"'''", b"\"", b"'"];
        self.has_backslash = false;
        let mut rest = line;
        while let [first, ..] = rest {
            let mut length = 1;
            match (self.quote, first) {
                (_, b'\\') => {
                    self.has_backslash = rest.len() == 1;
                    length = 2;
                }
                (Some(quote), _) if rest.starts_with(quote) => {
                    self.quote = None;
                    length = quote.len();
                }
                (Some(_), _) => {}
                (None, b'#') => break,
                (None, b'(' | b'[' | b'{') => self.brackets += 1,
                (None, b')' | b']' | b'}') => self.brackets = self.brackets.saturating_sub(1),
                (None, _) => {
                    self.quote = QUOTES.into_iter().find(|quote| rest.starts_with(quote));
                    length = self.quote.map_or(1, <[u8]>::len);
                }
            }
            rest = rest.get(length..).unwrap_or_default();
        }
    }
}

/// The name that a statement defines, and whether that is a class's.
fn defined_by(statement: &str) -> Option<(&str, bool)> {
    let mut words = statement.split(|it: char| it.is_whitespace() || it == '(' || it == ':');
    let mut next = || words.find(|word| !word.is_empty() && *word != "async");
    let keyword = next().filter(|word| matches!(*word, "def" | "class"))?;
    Some((next()?, keyword == "class"))
}

impl Scope {
    fn qualify(&self, name: &str) -> String {
        let between = if self.is_class { "." } else { ".<locals>." };
        format!("{}{between}{name}", self.qualified_name)
    }
}

impl Scopes {
    pub fn of(source: &str) -> Self {
        /// Python allows no more.
        const MAX_DEPTH: usize = 100;
        let mut all = Vec::<Scope>::new();
        let mut around = Vec::<usize>::new();
        let mut open = Open::default();
        let mut first_decorator = None;
        for (number, line) in (1..).zip(source.trim_start_matches('\u{feff}').lines()) {
            let statement = line.trim_start();
            if !open.is_anything() && !statement.is_empty() && !statement.starts_with('#') {
                let indent = line.len() - statement.len();
                while let Some(ended) = around.pop_if(|index| all[*index].indent >= indent) {
                    all[ended].end_line = number;
                }
                let first_line = first_decorator.take().unwrap_or(number);
                if statement.starts_with('@') {
                    first_decorator = Some(first_line);
                } else if let Some((name, is_class)) = defined_by(statement)
                    && around.len() < MAX_DEPTH
                {
                    let qualified_name =
                        around.last().map_or(name.into(), |&it| all[it].qualify(name));
                    around.push(all.len());
                    all.push(Scope {
                        qualified_name,
                        first_line,
                        end_line: u32::MAX,
                        indent,
                        is_class,
                    });
                }
            }
            open.pass_over(line.as_bytes());
        }
        Self(all)
    }

    /// Returns `None` if the file has no such function at that line, as when it has been edited.
    pub fn qualified_name(&self, name: &str, first_line: u32) -> Option<String> {
        let started = &self.0[..self.0.partition_point(|scope| scope.first_line <= first_line)];
        match name {
            "<module>" => None,
            // A lambda or a comprehension.
            _ if name.starts_with('<') => {
                Some(started.iter().rfind(|scope| first_line < scope.end_line)?.qualify(name))
            }
            _ => {
                let own = started.last().filter(|scope| scope.first_line == first_line)?;
                let is_it = own.qualified_name.rsplit('.').next() == Some(name);
                is_it.then(|| own.qualified_name.clone())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_brackets_and_decorators_do_not_mislead() {
        let source = "class Cart:\r\n    '''\nclass Not:\n'''\n    @cache(\n1)  # it's (\n    @other\n    \
                      async def total (self):\n        def inner(): pass\n\n        return [1 for _ in ()]\n\
                      key = lambda: 0\ndef free(): pass\n";
        let scopes = Scopes::of(source);
        let name = |name, line| scopes.qualified_name(name, line).unwrap_or_default();
        assert_eq!(name("total", 5), "Cart.total");
        assert_eq!(name("inner", 9), "Cart.total.<locals>.inner");
        assert_eq!(name("<listcomp>", 11), "Cart.total.<locals>.<listcomp>");
        assert_eq!(name("<lambda>", 12), "");
        assert_eq!(name("free", 13), "free");
        assert_eq!(name("renamed", 9), "");
    }
}
