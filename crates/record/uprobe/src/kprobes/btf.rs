//! The types of the kernel's functions' results, from the BTF that it carries.

use std::collections::HashMap;
use std::fs;

const FOLDER: &str = "/sys/kernel/btf";
/// How many typedefs and qualifiers are followed. The limit ends a cycle in damaged data.
const MAX_ALIASES: usize = 64;

mod kind {
    pub const INTEGER: u32 = 1;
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

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    /// Its size in bytes, from 1 to 8.
    pub size: u8,
    /// Whether it is signed. An enum always counts as signed.
    pub is_signed: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: u32,
    /// The type's size, or the number of the type that it refers to, depending on its kind.
    size_or_type: u32,
    is_signed: bool,
}

/// The type information of the kernel, or of one module. It is empty where the kernel was built
/// without BTF.
#[derive(Clone, Default)]
pub struct Btf {
    /// The types. They are numbered from 1, since 0 is `void`.
    entries: Vec<Entry>,
    strings: Vec<u8>,
    /// The number of each function's prototype, by its name.
    functions: HashMap<Vec<u8>, u32>,
}

impl Btf {
    /// Reads the types of the kernel's own image.
    pub fn of_kernel() -> Self {
        Self::default().with_file("vmlinux")
    }

    /// Reads the types of a loaded module. `self` has to be the kernel's, since a module's numbers
    /// and strings go on from those.
    pub fn with_file(&self, module: &str) -> Self {
        let bytes = fs::read(format!("{FOLDER}/{module}")).unwrap_or_default();
        self.with(&bytes).unwrap_or_default()
    }

    /// Parses BTF that extends this one. Returns `None` if it is damaged.
    fn with(&self, bytes: &[u8]) -> Option<Self> {
        let words = |bytes: &[u8]| -> Vec<u32> {
            bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
        };
        let [_, header, types_at, types_size, strings_at, strings_size] =
            words(bytes.get(..24)?)[..]
        else {
            return None;
        };
        let section = |at: u32, size: u32| {
            bytes.get(header as usize..)?.get(at as usize..)?.get(..size as usize)
        };
        let strings = [&self.strings, section(strings_at, strings_size)?].concat();
        let mut all = Self { entries: self.entries.clone(), strings, functions: HashMap::new() };
        let types = words(section(types_at, types_size)?);
        let mut rest = &types[..];
        while let Some((&[name, info, size_or_type], after)) = rest.split_first_chunk() {
            let kind = info >> 24 & 0x1f;
            let count = (info & 0xffff) as usize;
            let more_words = match kind {
                kind::INTEGER | kind::VARIABLE | kind::DECLARATION_TAG => 1,
                kind::ARRAY => 3,
                kind::ENUM | kind::PROTOTYPE => 2 * count,
                kind::STRUCTURE | kind::UNION | kind::SECTION | kind::WIDE_ENUM => 3 * count,
                _ => 0,
            };
            if kind == kind::FUNCTION {
                let name = all.strings.get(name as usize..)?.split(|&byte| byte == 0).next()?;
                all.functions.insert(name.into(), size_or_type);
            }
            let is_signed = kind != kind::INTEGER || after.first()? >> 24 & 1 == 1;
            all.entries.push(Entry { kind, size_or_type, is_signed });
            rest = after.get(more_words..)?;
        }
        Some(all)
    }

    /// The function's return type, or `None` unless that is known to be an integer or an enum.
    pub fn result_of(&self, function: &str) -> Option<Integer> {
        let entry = |number: u32| self.entries.get((number as usize).checked_sub(1)?);
        // A copy that the compiler has made goes by its original's type.
        let prototype = entry(*self.functions.get(function.split('.').next()?.as_bytes())?)?;
        let chain =
            std::iter::successors(entry(prototype.size_or_type), |it| entry(it.size_or_type));
        let is_alias =
            |it: &&Entry| matches!(it.kind, kind::TYPEDEF..=kind::RESTRICT | kind::TYPE_TAG);
        let result = chain.take(MAX_ALIASES).find(|it| !is_alias(it))?;
        let is_integer = matches!(result.kind, kind::INTEGER | kind::ENUM)
            && (1..=8).contains(&result.size_or_type);
        is_integer
            .then_some(Integer { size: result.size_or_type as u8, is_signed: result.is_signed })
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
        assert_eq!(btf.result_of("open.isra.0"), Some(Integer { size: 4, is_signed: true }));
        assert_eq!(btf.result_of("close"), None);
        assert!((0..bytes.len()).all(|length| Btf::default().with(&bytes[..length]).is_none()));

        // No change to one byte panics, or gives a size that a register cannot have.
        for (index, byte) in
            (0..bytes.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte)))
        {
            let mut damaged = bytes.clone();
            damaged[index] = byte;
            let result = Btf::default().with(&damaged).and_then(|btf| btf.result_of("open"));
            assert!(result.is_none_or(|integer| (1..=8).contains(&integer.size)));
        }
    }
}
