//! The kernel's types and prototypes, from the BTF that it carries.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const HEADER_SIZE: usize = 24;
const FOLDER: &str = "/sys/kernel/btf";
/// How many typedefs, arrays or nameless members are followed. The limit ends a cycle in damaged data.
const MAX_DEPTH: usize = 16;

mod kind {
    pub const INTEGER: u32 = 1;
    pub const POINTER: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCTURE: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const TYPEDEF: u32 = 8;
    pub const RESTRICT: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const PROTOTYPE: u32 = 13;
    pub const VARIABLE: u32 = 14;
    pub const SECTION: u32 = 15;
    pub const DECLARATION_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const WIDE_ENUM: u32 = 19;
}

/// The number of a type. They count from 1, since 0 is `void`.
pub type TypeId = u32;

/// What a type is, behind its typedefs and qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// An integer, or an enum, which always counts as signed.
    Integer {
        /// Its size in bytes, from 1 to 8.
        size: u8,
        /// Whether it is signed.
        is_signed: bool,
    },
    /// A pointer to this type.
    Pointer(TypeId),
    /// An array of this type.
    Array(TypeId),
    /// A structure or a union.
    Record,
    /// Anything else, such as `void` or a structure that is only declared.
    Other,
}

/// A member of a structure or a union.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its type.
    pub type_id: TypeId,
    /// Where it starts, in bits.
    pub bit_offset: u32,
    /// The size of a bit field, and otherwise 0.
    pub bits: u8,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: u32,
    /// The type's size, or the number of the type that it refers to, depending on its kind.
    size_or_type: u32,
    /// Where its further words start and end in [`Btf::words`].
    more: (usize, usize),
}

/// The type information of the kernel, or of one module. It is empty where the kernel was built
/// without BTF.
#[derive(Clone, Default)]
pub struct Btf {
    entries: Vec<Entry>,
    words: Vec<u32>,
    strings: Vec<u8>,
    /// The number of each function's prototype, by its name.
    functions: HashMap<String, TypeId>,
    /// The structures, unions and typedefs, each with its name's place in `strings`.
    named: Vec<(u32, TypeId)>,
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
}

/// Where a file with this header has its types, and its strings.
fn sections(header: &[u8]) -> Option<[Range<usize>; 2]> {
    let [_, size, types_at, types_size, strings_at, strings_size] =
        words(header.get(..HEADER_SIZE)?)[..]
    else {
        return None;
    };
    let section = |at: u32, length: u32| {
        let start = size.checked_add(at)?;
        Some(start as usize..start.checked_add(length)? as usize)
    };
    Some([section(types_at, types_size)?, section(strings_at, strings_size)?])
}

impl Btf {
    /// Reads the types of the kernel's own image.
    pub fn of_kernel() -> Self {
        Self::default().with_file("vmlinux")
    }

    /// Reads only the first of those, which takes a twentieth of the time. The core structures are there,
    /// unless the types have been sorted by name.
    pub fn start_of_kernel() -> Self {
        const SIZE: usize = 128 << 10;
        let read = || {
            let file = fs::File::open(format!("{FOLDER}/vmlinux")).ok()?;
            let mut header = [0; HEADER_SIZE];
            file.read_exact_at(&mut header, 0).ok()?;
            let [types, strings] = sections(&header)?.map(|section| {
                let mut bytes = vec![0; section.len().min(SIZE)];
                file.read_exact_at(&mut bytes, section.start as u64).ok().map(|()| bytes)
            });
            Some(Self::default().with_sections(&types?, &strings?))
        };
        read().unwrap_or_default()
    }

    /// The offset in bytes of a member of a structure, or of a member of that, and so on.
    pub fn offset_of(&self, structure: &str, path: &[&str]) -> Option<u32> {
        let mut type_id = self.type_named(structure)?;
        let each = path.iter().map(|name| {
            let member = self.members(type_id).into_iter().find(|member| member.name == *name)?;
            type_id = member.type_id;
            Some(member.bit_offset / 8)
        });
        each.sum()
    }

    /// Reads the types of a loaded module. `self` has to be the kernel's, since a module's numbers
    /// and strings go on from those.
    pub fn with_file(&self, module: &str) -> Self {
        let bytes = fs::read(format!("{FOLDER}/{module}")).unwrap_or_default();
        self.with(&bytes).unwrap_or_default()
    }

    /// Whether there are no types at all.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Parses BTF that extends this one. Returns `None` if it is damaged.
    fn with(&self, bytes: &[u8]) -> Option<Self> {
        let [types, strings] = sections(bytes)?.map(|section| bytes.get(section));
        Some(self.with_sections(types?, strings?))
    }

    /// A last type that is cut short is left out.
    fn with_sections(&self, types: &[u8], strings: &[u8]) -> Self {
        let mut all = Self {
            entries: self.entries.clone(),
            words: [self.words.clone(), words(types)].concat(),
            strings: [&self.strings, strings].concat(),
            functions: HashMap::new(),
            named: self.named.clone(),
        };
        let mut at = self.words.len();
        while let Some(&[name, info, size_or_type]) = all.words[at..].first_chunk() {
            let kind = info >> 24 & 0x1f;
            let count = (info & 0xffff) as usize;
            let more_words = match kind {
                kind::INTEGER | kind::VARIABLE | kind::DECLARATION_TAG => 1,
                kind::ARRAY => 3,
                kind::ENUM | kind::PROTOTYPE => 2 * count,
                kind::STRUCTURE | kind::UNION | kind::SECTION | kind::WIDE_ENUM => 3 * count,
                _ => 0,
            };
            if at + 3 + more_words > all.words.len() {
                break;
            }
            all.entries.push(Entry { kind, size_or_type, more: (at + 3, at + 3 + more_words) });
            at += 3 + more_words;
            match kind {
                kind::FUNCTION => _ = all.functions.insert(all.string(name).into(), size_or_type),
                kind::STRUCTURE | kind::UNION | kind::TYPEDEF => {
                    all.named.push((name, all.entries.len() as TypeId));
                }
                _ => {}
            }
        }
        all
    }

    fn string(&self, at: u32) -> &str {
        let bytes = self.strings.get(at as usize..).unwrap_or_default();
        std::ffi::CStr::from_bytes_until_nul(bytes).map_or("", |it| it.to_str().unwrap_or(""))
    }

    /// A type behind its typedefs and qualifiers, and its further words.
    fn plain(&self, type_id: TypeId) -> Option<(&Entry, &[u32])> {
        let entry = |number: TypeId| self.entries.get((number as usize).checked_sub(1)?);
        let chain = std::iter::successors(entry(type_id), |it| entry(it.size_or_type));
        let is_alias =
            |it: &&Entry| matches!(it.kind, kind::TYPEDEF..=kind::RESTRICT | kind::TYPE_TAG);
        let found = chain.take(MAX_DEPTH).find(|it| !is_alias(it))?;
        Some((found, &self.words[found.more.0..found.more.1]))
    }

    /// What a type is.
    pub fn shape(&self, type_id: TypeId) -> Shape {
        let Some((entry, more)) = self.plain(type_id) else { return Shape::Other };
        match (entry.kind, entry.size_or_type) {
            (kind::INTEGER | kind::ENUM | kind::WIDE_ENUM, size @ 1..=8) => {
                let is_signed = entry.kind != kind::INTEGER || more[0] >> 24 & 1 == 1;
                Shape::Integer { size: size as u8, is_signed }
            }
            (kind::POINTER, target) => Shape::Pointer(target),
            (kind::ARRAY, _) => Shape::Array(more[0]),
            (kind::STRUCTURE | kind::UNION, _) => Shape::Record,
            _ => Shape::Other,
        }
    }

    /// A type's size in bytes, if it has one.
    pub fn size_of(&self, mut type_id: TypeId) -> Option<u64> {
        let mut count = 1_u64;
        for _ in 0..MAX_DEPTH {
            let (entry, more) = self.plain(type_id)?;
            match self.shape(type_id) {
                Shape::Array(element) => type_id = element,
                Shape::Pointer(_) => return count.checked_mul(size_of::<usize>() as u64),
                Shape::Other => return None,
                _ => return count.checked_mul(entry.size_or_type.into()),
            }
            count = count.checked_mul(more[2].into())?;
        }
        None
    }

    /// The members of a structure or a union, with those of its nameless ones.
    pub fn members(&self, type_id: TypeId) -> Vec<Member<'_>> {
        self.members_within(type_id, 0, MAX_DEPTH)
    }

    fn members_within(&self, type_id: TypeId, start: u32, depth: usize) -> Vec<Member<'_>> {
        let record =
            self.plain(type_id).filter(|_| depth > 0 && self.shape(type_id) == Shape::Record);
        let rows = record.map_or(&[][..], |(_, more)| more.as_chunks().0);
        let each = rows.iter().flat_map(|&[name, type_id, place]| {
            let bit_offset = start.wrapping_add(place & 0xff_ffff);
            match self.string(name) {
                "" => self.members_within(type_id, bit_offset, depth - 1),
                name => vec![Member { name, type_id, bit_offset, bits: (place >> 24) as u8 }],
            }
        });
        each.collect()
    }

    /// The structure, union or typedef of this name, which may follow `struct` or `union`.
    pub fn type_named(&self, name: &str) -> Option<TypeId> {
        let name = name.rsplit(' ').next()?;
        self.named.iter().find(|it| self.string(it.0) == name).map(|it| it.1)
    }

    /// The function's return type. A copy that the compiler has made goes by its original's.
    pub fn result_of(&self, function: &str) -> Option<TypeId> {
        Some(self.plain(*self.functions.get(function.split('.').next()?)?)?.0.size_or_type)
    }

    /// The function's parameters. A copy that the compiler has made may have others, so it has none.
    pub fn parameters_of(&self, function: &str) -> Option<Vec<(&str, TypeId)>> {
        let (_, more) = self.plain(*self.functions.get(function)?)?;
        Some(
            more.as_chunks()
                .0
                .iter()
                .map(|&[name, type_id]| (self.string(name), type_id))
                .collect(),
        )
    }

    /// The names of the tracepoints that a program can be attached to.
    pub fn tracepoints(&self) -> impl Iterator<Item = &str> {
        self.named.iter().filter_map(|it| self.string(it.0).strip_prefix("btf_trace_"))
    }

    /// A tracepoint's parameters, from a function that the kernel generates with one more.
    pub fn tracepoint_parameters(&self, name: &str) -> Option<Vec<(&str, TypeId)>> {
        let of = |prefix| self.parameters_of(&format!("{prefix}{name}"));
        let found = ["__probestub_", "__traceiter_", "__bpf_trace_"].into_iter().find_map(of)?;
        Some(found.get(1..)?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_found_through_a_typedef_and_damage_gives_none() {
        let integer = [0, kind::INTEGER << 24, 4, 1 << 24 | 32];
        let alias = [0, kind::TYPEDEF << 24, 1];
        let prototype = [0, kind::PROTOTYPE << 24 | 1, 2, 0, 1];
        let function = [1, kind::FUNCTION << 24, 3];
        let types = [&integer[..], &alias, &prototype, &function].concat();
        let size = 4 * types.len() as u32;
        let words = [0x1_eb9f, 24, 0, size, size, 6].into_iter().chain(types);
        let bytes: Vec<_> = words.flat_map(u32::to_ne_bytes).chain(*b"\0open\0").collect();
        let btf = Btf::default().with(&bytes).unwrap();
        let result = |btf: &Btf, name| btf.result_of(name).map(|it| btf.shape(it));
        assert_eq!(result(&btf, "open.isra.0"), Some(Shape::Integer { size: 4, is_signed: true }));
        assert_eq!(btf.result_of("close"), None);
        assert!((0..bytes.len()).all(|length| Btf::default().with(&bytes[..length]).is_none()));

        // No change to one byte panics, or gives a size that a register cannot have.
        for (index, byte) in
            (0..bytes.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte)))
        {
            let mut damaged = bytes.clone();
            damaged[index] = byte;
            let result = Btf::default().with(&damaged).and_then(|btf| {
                btf.parameters_of("open");
                btf.size_of(2);
                btf.members(1);
                result(&btf, "open")
            });
            assert!(!matches!(result, Some(Shape::Integer { size: 0 | 9.., .. })));
        }
    }
}
