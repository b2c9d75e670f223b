//! The grammar of types and of templates' arguments.

use super::parser::Parser;
use super::tree::Part::{self, List, Text};
use super::tree::{Id, Node, Qualifiers, Signature, Trailer};

/// The built-in types: the code, the name, and the suffix of a literal if that needs no cast.
const BUILTINS: [(&str, &str, Option<&str>); 32] = [
    ("v", "void", None),
    ("i", "int", Some("")),
    ("b", "bool", None),
    ("c", "char", None),
    ("m", "unsigned long", Some("ul")),
    ("j", "unsigned int", Some("u")),
    ("l", "long", Some("l")),
    ("d", "double", None),
    ("f", "float", None),
    ("a", "signed char", None),
    ("h", "unsigned char", None),
    ("s", "short", None),
    ("t", "unsigned short", None),
    ("w", "wchar_t", None),
    ("x", "long long", Some("ll")),
    ("y", "unsigned long long", Some("ull")),
    ("n", "__int128", None),
    ("o", "unsigned __int128", None),
    ("e", "long double", None),
    ("g", "__float128", None),
    ("z", "...", None),
    ("Dn", "decltype(nullptr)", None),
    ("Da", "auto", None),
    ("Dc", "decltype(auto)", None),
    ("Du", "char8_t", None),
    ("Ds", "char16_t", None),
    ("Di", "char32_t", None),
    ("Dh", "half", None),
    ("Df", "decimal32", None),
    ("Dd", "decimal64", None),
    ("De", "decimal128", None),
    ("DF16b", "std::bfloat16_t", None),
];

impl Parser<'_> {
    /// Parses a type.
    pub fn any_type(&mut self) -> Option<Id> {
        self.nested(|parser| {
            let may_be_builtin = matches!(parser.peek(), b'a'..=b'z' | b'D');
            let builtins = if may_be_builtin { &BUILTINS[..] } else { &[] };
            match builtins.iter().find(|(code, ..)| parser.eat(code)) {
                Some(&(_, name, suffix)) => Some(parser.add(Node::Builtin(name, suffix))),
                None => parser.compound_type(),
            }
        })
    }

    fn compound_type(&mut self) -> Option<Id> {
        let kind = match self.peek_two() {
            [b'r' | b'V' | b'K' | b'F', _] | [b'D', b'o' | b'O' | b'w' | b'x'] => {
                self.qualified_type()?
            }
            [b'P' | b'R' | b'O', _] => {
                let code = self.take(1)?;
                let target = self.any_type()?;
                let reference = Node::Reference { target, is_rvalue: code == "O" };
                self.add(if code == "P" { Node::Pointer(target) } else { reference })
            }
            [b'A', _] => self.array()?,
            [b'M', _] => {
                self.take(1)?;
                let class = self.any_type()?;
                let member = self.any_type()?;
                self.add(Node::MemberPointer { class, member })
            }
            [b'T', b's' | b'u' | b'e'] => self.take(2).and_then(|_| self.name())?.0,
            [b'T', _] => {
                let parameter = self.template_parameter()?;
                if self.peek() != b'I' || self.is_in_conversion {
                    return Some(self.add_substitution(parameter));
                }
                self.add_substitution(parameter);
                self.with_arguments(parameter)?
            }
            [b'S', next] if next != b't' => {
                let known = self.substitution()?;
                if self.peek() != b'I' {
                    return Some(known);
                }
                self.with_arguments(known)?
            }
            [b'D', b'F'] => return self.sized_float(),
            [b'U', b'0'..=b'9'] | [b'D' | b'C' | b'G' | b'u', _] => self.rare_type()?,
            _ => self.name()?.0,
        };
        Some(self.add_substitution(kind))
    }

    /// Parses a qualified type or a function type. A function's qualifiers are its own, and make no
    /// second type.
    fn qualified_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        let exceptions = if self.eat("Do") {
            Some(self.add(Node::Word("noexcept")))
        } else if self.eat("DO") {
            let condition = self.list("E", Self::expression)?;
            Some(self.phrase(vec![Text("noexcept("), List(condition), Text(")")]))
        } else if self.eat("Dw") {
            let thrown = self.list("E", Self::any_type)?;
            Some(self.phrase(vec![Text("throw("), List(thrown), Text(")")]))
        } else {
            None
        };
        let _is_transaction_safe = self.eat("Dx");
        if !self.eat("F") {
            (qualifiers != Qualifiers::default()).then_some(())?;
            let inner = self.any_type()?;
            return Some(self.add(Node::Qualified(inner, qualifiers)));
        }
        let _is_extern_c = self.eat("Y");
        let result = Some(self.any_type()?);
        let parameters = self.parameters()?;
        let trailer = Trailer { qualifiers, reference: self.reference_qualifier(), exceptions };
        self.expect("E")?;
        Some(self.add(Node::Signature(Signature { result, parameters, trailer })))
    }

    pub fn reference_qualifier(&mut self) -> &'static str {
        let found = [("R", " &"), ("O", " &&")].into_iter().find(|(code, _)| self.eat(code));
        found.map_or("", |(_, spelling)| spelling)
    }

    pub fn parameters(&mut self) -> Option<Vec<Id>> {
        let mut all = vec![self.any_type()?];
        while !matches!(self.peek_two(), [0 | b'E' | b'.' | b'Q', _] | [b'R' | b'O', b'E']) {
            all.push(self.any_type()?);
        }
        if matches!(all[..], [only] if matches!(self.tree[only], Node::Builtin("void", _))) {
            all.clear();
        }
        Some(all)
    }

    fn array(&mut self) -> Option<Id> {
        self.expect("A")?;
        let length = if self.peek() == b'_' { None } else { Some(self.length()?) };
        self.expect("_")?;
        let element = self.any_type()?;
        Some(self.add(Node::Array { element, length }))
    }

    fn length(&mut self) -> Option<Id> {
        match self.digits() {
            Some(digits) => Some(self.add(Node::Word(digits))),
            None => self.expression(),
        }
    }

    fn sized_float(&mut self) -> Option<Id> {
        self.take(2)?;
        let bits = self.digits()?;
        let extension = self.take(1)?.trim_matches('_');
        Some(self.phrase(vec![Text("_Float"), Text(bits), Text(extension)]))
    }

    fn rare_type(&mut self) -> Option<Id> {
        let code = self.take(if self.peek() == b'D' { 2 } else { 1 })?;
        let parts = match code {
            "Dp" => {
                let pattern = self.any_type()?;
                return Some(self.add(Node::Expansion(pattern)));
            }
            "Dt" | "DT" => {
                vec![Text("decltype ("), List(self.list("E", Self::expression)?), Text(")")]
            }
            "Dv" => {
                self.eat("_");
                let length = Part::Node(self.length()?);
                self.expect("_")?;
                vec![Part::Node(self.any_type()?), Text(" __vector("), length, Text(")")]
            }
            "DB" | "DU" => {
                let bits = Part::Node(self.length()?);
                self.expect("_")?;
                vec![
                    Text(if code == "DU" { "unsigned _BitInt(" } else { "_BitInt(" }),
                    bits,
                    Text(")"),
                ]
            }
            "Dk" => vec![Part::Node(self.name()?.0), Text(" auto")],
            "DK" => vec![Part::Node(self.name()?.0), Text(" decltype(auto)")],
            "C" => vec![Part::Node(self.any_type()?), Text(" _Complex")],
            "G" => vec![Part::Node(self.any_type()?), Text(" _Imaginary")],
            "u" => return self.vendor_name(),
            "U" => {
                let qualifier = Part::Node(self.vendor_name()?);
                vec![Part::Node(self.any_type()?), Text(" "), qualifier]
            }
            _ => return None,
        };
        Some(self.phrase(parts))
    }

    fn vendor_name(&mut self) -> Option<Id> {
        let name = self.source_name()?;
        self.with_any_arguments(name)
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        if self.eat("L") {
            let _level = self.ordinal(10)?;
        }
        let position = self.ordinal(10)?;
        Some(self.add(Node::Parameter(position)))
    }

    pub fn with_any_arguments(&mut self, name: Id) -> Option<Id> {
        if self.peek() == b'I' { self.with_arguments(name) } else { Some(name) }
    }

    pub fn with_arguments(&mut self, template: Id) -> Option<Id> {
        let arguments = self.template_arguments()?;
        Some(self.add(Node::Template(template, arguments)))
    }

    pub fn template_arguments(&mut self) -> Option<Vec<Id>> {
        self.expect("I")?;
        let was_in_conversion = std::mem::take(&mut self.is_in_conversion);
        let mut arguments = Vec::new();
        while !self.eat("E") {
            arguments.push(self.template_argument()?);
            self.skip_constraint()?;
        }
        self.is_in_conversion = was_in_conversion;
        Some(arguments)
    }

    pub fn template_argument(&mut self) -> Option<Id> {
        while self.is_at_parameter_declaration() {
            self.parameter_declaration()?;
        }
        match self.peek() {
            b'L' => self.expression(),
            b'X' => {
                self.take(1)?;
                self.expression().filter(|_| self.eat("E"))
            }
            b'J' | b'I' => self.nested(|parser| {
                parser.take(1)?;
                let elements = parser.list("E", Self::template_argument)?;
                Some(parser.add(Node::Pack(elements)))
            }),
            _ => self.any_type(),
        }
    }

    pub fn is_at_parameter_declaration(&self) -> bool {
        matches!(self.peek_two(), [b'T', b'y' | b'k' | b'n' | b't' | b'p'])
    }

    /// Parses the declaration of a template's parameter.
    pub fn parameter_declaration(&mut self) -> Option<Id> {
        self.nested(|parser| {
            let parts = match parser.take(2)? {
                "Ty" => vec![Text("typename")],
                "Tk" => vec![Part::Node(parser.name()?.0)],
                "Tn" => vec![Part::Node(parser.any_type()?)],
                "Tp" => vec![Part::Node(parser.parameter_declaration()?), Text("...")],
                "Tt" => {
                    let inner = parser.list("E", Self::parameter_declaration)?;
                    vec![Text("template<"), List(inner), Text("> class")]
                }
                _ => return None,
            };
            Some(parser.phrase(parts))
        })
    }

    /// Skips a `requires` clause, if there is one.
    pub fn skip_constraint(&mut self) -> Option<()> {
        if self.eat("Q") { self.expression().map(drop) } else { Some(()) }
    }
}
