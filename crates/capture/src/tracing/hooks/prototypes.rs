//! The types of a function's arguments: from DWARF, or from a table for libc, or else unknown.

use super::HookOptions;
use super::module::Module;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Prototype, Role, Symbolizer, Type};
use tracewright_patch::{ARGUMENT_REGISTERS, Capture};
use tracewright_schema::{Extent, Field, FieldKind, Label, Scalar};

const LIBC: &str = include_str!("libc.txt");
const PARTS_OF_LIBC: [&str; 6] = ["libc", "libm", "libdl", "librt", "libpthread", "ld-musl"];

pub struct Signature {
    pub capture: Capture,
    pub parameters: Vec<Field>,
    pub result: Option<Field>,
}

pub struct Prototypes<'a> {
    module: &'a Module,
    symbolizer: Option<Symbolizer>,
    is_libc: bool,
    options: &'a HookOptions,
}

impl<'a> Prototypes<'a> {
    pub fn new(module: &'a Module, options: &'a HookOptions) -> Self {
        let name = module.name();
        let is_libc = PARTS_OF_LIBC
            .iter()
            .any(|part| name.strip_prefix(part).is_some_and(|rest| rest.starts_with(['.', '-'])));
        let is_libc = is_libc && !name.starts_with("libc-ares");
        Self { module, symbolizer: None, is_libc, options }
    }

    pub fn signature(&mut self, function: usize, name: &str) -> Signature {
        let (file, function) = (&self.module.file, &self.module.functions().all[function]);
        let symbolizer = self
            .symbolizer
            .get_or_insert_with(|| Symbolizer::new(file.binary.clone(), &file.search));
        let address = ElfAddress(function.address);
        let is_whole = !matches!(function.role(), Role::Clone | Role::Part);
        let mut known = is_whole.then(|| symbolizer.prototype(address)).flatten();
        let listed = (is_whole && self.is_libc).then(|| from_table(name)).flatten();
        // Only the table knows which `char *` is a buffer that is yet to be filled.
        for (known, listed) in known.iter_mut().zip(&listed) {
            let pairs = known.parameters.iter_mut().zip(&listed.parameters);
            let buffers =
                pairs.filter(|(known, listed)| known.1 == Type::Text && listed.1 == Type::Pointer);
            buffers.for_each(|(known, _)| known.1 = Type::Pointer);
        }
        let known = known.or(listed);
        let is_known = known.is_some();
        let mut prototype = known.unwrap_or_else(|| parse("p pppppp"));
        if self.options.with_addresses {
            prototype.result =
                prototype.result.map(|kind| if kind == Type::Text { Type::Pointer } else { kind });
        }
        let mut capture = Capture::of(&prototype);
        let typed = |name: &str, kind: &Type| match field(name, kind) {
            field if is_known => field,
            field => Field { kind: FieldKind::Scalar(Scalar::Hex(64)), ..field },
        };
        let parameters = prototype.parameters.iter().enumerate().map(|(index, (name, kind))| {
            typed(name, if index < capture.count() { kind } else { &Type::Opaque { size: None } })
        });
        let result = prototype.result.as_ref().map(|kind| typed("return", kind));
        let mut parameters: Vec<_> = parameters.collect();
        let unknown = parameters.split_off(capture.count());
        let extras = self.add_extras(address, &parameters, &mut capture);
        parameters.extend(extras.into_iter().chain(unknown));
        Signature { parameters, result, capture }
    }

    /// What scripts need beside the parameters.
    fn add_extras(
        &mut self,
        function: ElfAddress,
        parameters: &[Field],
        capture: &mut Capture,
    ) -> Vec<Field> {
        let mut extras = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            if self.options.with_addresses && parameter.kind == FieldKind::Text {
                capture.add_address_of(index);
                extras.push(field(&format!("&{}", parameter.name), &Type::Pointer));
            }
        }
        for (index, name) in
            ARGUMENT_REGISTERS.iter().enumerate().filter(|_| self.options.with_registers)
        {
            capture.add_register(index);
            extras.push(field(&format!("%{name}"), &Type::Pointer));
        }
        for chain in &self.options.chains {
            let Some(index) = parameters.iter().position(|it| it.name == chain.parameter) else {
                continue;
            };
            let route = self.symbolizer.as_mut().and_then(|it| it.route(function, chain).ok());
            let Some(route) = route.filter(|route| capture.add_fetch(index, route).is_ok()) else {
                continue;
            };
            extras.push(field(&format!("!{chain}"), &Type::Pointer));
            extras.extend(
                (route.kind == Type::Text).then(|| field(&format!("&{chain}"), &Type::Pointer)),
            );
            extras.push(field(&chain.to_string(), &route.kind));
        }
        extras
    }
}

/// What has no value to show is bytes, and always null.
fn field(name: &str, kind: &Type) -> Field {
    let mut labels = Vec::new();
    let kind = match kind {
        Type::Integer { size, is_signed, labels: names } => {
            labels.extend(names.iter().map(|(name, value)| Label {
                name: name.clone(),
                first: *value,
                last: *value,
            }));
            FieldKind::Scalar(if *is_signed {
                Scalar::Signed(8 * size)
            } else {
                Scalar::Unsigned(8 * size)
            })
        }
        Type::Bool => FieldKind::Scalar(Scalar::Bool),
        Type::Float { size } => FieldKind::Scalar(Scalar::Float(8 * size)),
        Type::Pointer => FieldKind::Scalar(Scalar::Pointer),
        Type::Text => FieldKind::Text,
        Type::Plain { .. } | Type::Opaque { .. } => FieldKind::Bytes,
    };
    Field { name: name.into(), kind, labels, extent: Extent::Own }
}

fn from_table(name: &str) -> Option<Prototype> {
    let mut lines =
        LIBC.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'));
    lines
        .find(|(_, names)| names.split(' ').any(|known| known == name))
        .map(|(types, _)| parse(types))
}

fn parse(types: &str) -> Prototype {
    let integer = |size, is_signed| Type::Integer { size, is_signed, labels: Vec::new() };
    let mut types = types.chars().filter(|&letter| letter != ' ').map(|letter| match letter {
        'i' => Some(integer(4, true)),
        'u' => Some(integer(4, false)),
        'l' => Some(integer(8, true)),
        'z' => Some(integer(8, false)),
        'f' => Some(Type::Float { size: 4 }),
        'd' => Some(Type::Float { size: 8 }),
        'p' => Some(Type::Pointer),
        's' => Some(Type::Text),
        _ => None,
    });
    let result = types.next().flatten();
    let parameters = types.flatten().zip(1..).map(|(kind, number)| (format!("arg{number}"), kind));
    Prototype { parameters: parameters.collect(), result }
}
