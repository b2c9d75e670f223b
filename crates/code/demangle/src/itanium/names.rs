//! The grammar of whole symbols and of names.

use super::Variant;
use super::operators;
use super::parser::Parser;
use super::tree::Part::{self, List, Number, Text};
use super::tree::{Id, Node, Signature, Trailer};

/// The ABI's abbreviations for standard classes: the letter, the short name, the full name, and the
/// template's name.
const ABBREVIATIONS: [(&str, &str, &str, &str); 6] = [
    ("a", "std::allocator", "std::allocator", "allocator"),
    ("b", "std::basic_string", "std::basic_string", "basic_string"),
    (
        "s",
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "basic_string",
    ),
    ("i", "std::istream", "std::basic_istream<char, std::char_traits<char> >", "basic_istream"),
    ("o", "std::ostream", "std::basic_ostream<char, std::char_traits<char> >", "basic_ostream"),
    ("d", "std::iostream", "std::basic_iostream<char, std::char_traits<char> >", "basic_iostream"),
];

impl<'a> Parser<'a> {
    /// A function with its signature, a variable, or something that the compiler made for one.
    pub fn encoding(&mut self) -> Option<Id> {
        self.nested(|parser| match parser.peek() {
            b'T' | b'G' => parser.special_name(),
            _ => parser.function_or_variable(),
        })
    }

    fn function_or_variable(&mut self) -> Option<Id> {
        let (name, trailer) = self.name()?;
        if matches!(self.peek(), 0 | b'E' | b'.') {
            return Some(name);
        }
        if self.eat("Ua9enable_if") {
            self.template_arguments()?;
        }
        let last_part = &self.tree[self.tree.last_part(name)];
        let has_result = self.tree.arguments_of(name).is_some()
            && !matches!(last_part, Node::Structor { .. } | Node::Conversion(_));
        let result = if has_result { Some(self.any_type()?) } else { None };
        let parameters = self.parameters()?;
        self.skip_constraint()?;
        let signature = self.add(Node::Signature(Signature { result, parameters, trailer }));
        Some(self.add(Node::Function { name, signature }))
    }

    fn special_name(&mut self) -> Option<Id> {
        let plain_name = |parser: &mut Self| Some(parser.name()?.0);
        let (title, subject) = match self.take(2)? {
            "TV" => ("vtable for ", self.any_type()?),
            "TT" => ("VTT for ", self.any_type()?),
            "TI" => ("typeinfo for ", self.any_type()?),
            "TS" => ("typeinfo name for ", self.any_type()?),
            "TA" => ("template parameter object for ", self.template_argument()?),
            "TH" => ("TLS init function for ", plain_name(self)?),
            "TW" => ("TLS wrapper function for ", plain_name(self)?),
            "GV" => ("guard variable for ", plain_name(self)?),
            "GA" => ("hidden alias for ", self.encoding()?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding()?),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding()?),
            "GI" => ("initializer for module ", self.module()?),
            "GR" => {
                let name = plain_name(self)?;
                let number = Number(self.ordinal(36).unwrap_or(0));
                let parts =
                    [Text("reference temporary #"), number, Text(" for "), Part::Node(name)];
                return Some(self.phrase(parts.into()));
            }
            "TC" => {
                let whole = Part::Node(self.any_type()?);
                self.skip_offsets(1)?;
                let base = Part::Node(self.any_type()?);
                return Some(self.phrase(vec![
                    Text("construction vtable for "),
                    base,
                    Text("-in-"),
                    whole,
                ]));
            }
            code => return self.thunk(code),
        };
        Some(self.phrase(vec![Text(title), Part::Node(subject)]))
    }

    fn thunk(&mut self, code: &str) -> Option<Id> {
        let offsets_after = |letter| match letter {
            "h" => Some(1),
            "v" => Some(2),
            _ => None,
        };
        if code == "Tc" {
            for _of_this_and_of_the_result in 0..2 {
                let count = offsets_after(self.take(1)?)?;
                self.skip_offsets(count)?;
            }
        } else {
            self.skip_offsets(offsets_after(code.strip_prefix('T')?)?)?;
        }
        let target = self.encoding()?;
        Some(self.add(Node::Thunk(target)))
    }

    fn skip_offsets(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            self.eat("n");
            self.digits()?;
            self.expect("_")
        })
    }

    /// Parses a name, and also returns the qualifiers if it is a member function's.
    pub fn name(&mut self) -> Option<(Id, Trailer)> {
        if self.eat("N") {
            return self.nested_name();
        } else if self.eat("Z") {
            return self.nested(Self::local_name);
        }
        let is_known = self.peek() == b'S' && self.peek_two() != *b"St";
        let mut name = if is_known {
            self.substitution()?
        } else {
            let scope = self.eat("St").then(|| self.add(Node::Word("std")));
            self.name_in(scope)?
        };
        if self.peek() == b'I' {
            self.substitutions.extend((!is_known).then_some(name));
            name = self.with_arguments(name)?;
        }
        Some((name, Trailer::default()))
    }

    fn nested_name(&mut self) -> Option<(Id, Trailer)> {
        let _has_explicit_this = self.eat("H");
        let qualifiers = self.qualifiers();
        let trailer =
            Trailer { qualifiers, reference: self.reference_qualifier(), exceptions: None };
        Some((self.path(true)?, trailer))
    }

    /// Parses the parts of a qualified name, up to its `E`. `is_substitutable` says whether
    /// back-references may name its prefixes.
    pub fn path(&mut self, is_substitutable: bool) -> Option<Id> {
        let mut path = None;
        loop {
            let next = match (&self.peek_two(), path) {
                ([b'S', _], None) => {
                    path = Some(self.substitution()?);
                    continue;
                }
                ([b'D', b'T' | b't'], None) => {
                    path = Some(self.any_type()?);
                    continue;
                }
                // It ends the name of a variable whose initialiser has a lambda.
                ([b'M', _], Some(_)) => {
                    self.take(1)?;
                    continue;
                }
                ([b'T', _], None) => self.template_parameter()?,
                ([b'I', _], Some(template)) => self.with_arguments(template)?,
                _ => self.name_in(path)?,
            };
            if self.eat("E") {
                return Some(next);
            }
            self.substitutions.extend(is_substitutable.then_some(next));
            path = Some(next);
        }
    }

    fn local_name(&mut self) -> Option<(Id, Trailer)> {
        let mut function = self.encoding()?;
        self.expect("E")?;
        if self.eat("d") {
            let number = Number(self.ordinal(10)? + 1);
            let argument = self.atom(vec![Text("{default arg#"), number, Text("}")]);
            function = self.add(Node::Local(function, argument));
        }
        let (inner, trailer) = match self.eat("s") {
            true => (self.add(Node::Word("string literal")), Trailer::default()),
            false => self.name()?,
        };
        self.skip_discriminator()?;
        Some((self.add(Node::Local(function, inner)), trailer))
    }

    fn skip_discriminator(&mut self) -> Option<()> {
        match self.peek_two() {
            [b'_', b'0'..=b'9'] => self.take(2).map(drop),
            [b'_', b'_'] => self.take(2).and_then(|_| self.ordinal(10)).map(drop),
            _ => Some(()),
        }
    }

    /// Parses one part of a name, and joins it to its scope.
    pub fn name_in(&mut self, scope: Option<Id>) -> Option<Id> {
        if self.peek() == b'W' {
            self.module()?;
        }
        let _is_friend = scope.is_some() && self.eat("F");
        let _is_static = self.eat("L");
        let mut scope = scope;
        let mut name = match self.peek_two() {
            [b'0'..=b'9', _] => self.source_name()?,
            [b'U', _] => self.nested(Self::unnamed_type)?,
            [b'D', b'C'] => {
                self.take(2)?;
                let names = self.list("E", Self::source_name)?;
                self.atom(vec![Text("["), List(names), Text("]")])
            }
            [b'C' | b'D', _] => {
                let class = scope?;
                if let Node::Abbreviation { whole, .. } = self.tree[class] {
                    scope = Some(self.add(Node::Word(whole)));
                }
                self.structor(class)?
            }
            _ => self.operator_name()?,
        };
        while self.eat("B") {
            let tag = self.identifier()?;
            name = self.add(Node::Tagged(name, tag));
        }
        Some(scope.map_or(name, |scope| self.add(Node::Scoped(scope, name))))
    }

    /// A C++20 module. The names that it owns are shown without it.
    fn module(&mut self) -> Option<Id> {
        let mut module = None;
        while self.eat("W") {
            let separator = Text(if self.eat("P") { ":" } else { "." });
            let part = self.source_name()?;
            let longer = |outer| self.atom(vec![Part::Node(outer), separator, Part::Node(part)]);
            let whole = module.map_or(part, longer);
            module = Some(self.add_substitution(whole));
        }
        module
    }

    pub fn source_name(&mut self) -> Option<Id> {
        let word = self.identifier()?;
        let word = if word.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { word };
        Some(self.add(Node::Word(word)))
    }

    fn structor(&mut self, class: Id) -> Option<Id> {
        let is_destructor = self.take(1)? == "D";
        let is_inherited = self.eat("I");
        let variant = match self.take(1)? {
            "0" => Variant::Deleting,
            "1" | "3" => Variant::Complete,
            "2" => Variant::Base,
            "4" | "5" => Variant::Shared,
            _ => return None,
        };
        let class = if is_inherited { self.any_type()? } else { class };
        Some(self.add(Node::Structor { class, is_destructor, variant }))
    }

    fn unnamed_type(&mut self) -> Option<Id> {
        if self.eat("Ut") {
            let number = Number(self.ordinal(10)? + 1);
            return Some(self.atom(vec![Text("{unnamed type#"), number, Text("}")]));
        }
        self.expect("Ul")?;
        let mut template_parameters = Vec::new();
        while self.is_at_parameter_declaration() {
            template_parameters.push(self.parameter_declaration()?);
        }
        self.skip_constraint()?;
        let parameters = self.parameters()?;
        self.skip_constraint()?;
        self.expect("E")?;
        let number = self.ordinal(10)? + 1;
        Some(self.add(Node::Closure { template_parameters, parameters, number }))
    }

    fn operator_name(&mut self) -> Option<Id> {
        let parts = match self.take(2)? {
            "cv" => {
                let was_in_conversion = std::mem::replace(&mut self.is_in_conversion, true);
                let target = self.any_type()?;
                self.is_in_conversion = was_in_conversion;
                return Some(self.add(Node::Conversion(target)));
            }
            "li" => [Text("operator\"\" "), Text(self.identifier()?)],
            code if code.starts_with('v') => [Text("operator "), Text(self.identifier()?)],
            code => {
                let (spelling, _) = operators::find(code)?;
                let is_word = spelling.starts_with(char::is_alphabetic);
                [Text(if is_word { "operator " } else { "operator" }), Text(spelling.trim_end())]
            }
        };
        Some(self.phrase(parts.into()))
    }

    pub fn substitution(&mut self) -> Option<Id> {
        self.expect("S")?;
        if self.eat("t") {
            return Some(self.add(Node::Word("std")));
        }
        let Some(&(_, short, whole, template)) = ABBREVIATIONS.iter().find(|it| self.eat(it.0))
        else {
            let index = self.ordinal(36)?;
            return self.substitutions.get(index).copied();
        };
        let mut name = self.add(Node::Abbreviation { short, whole, template });
        while self.eat("B") {
            let tag = self.identifier()?;
            let tagged = self.add(Node::Tagged(name, tag));
            name = self.add_substitution(tagged);
        }
        Some(name)
    }
}
