//! All system calls of one architecture.

use crate::{Constants, Signature, constants};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use tracewright_abi::Arch;

/// The system calls and the constants of one architecture.
pub struct Table {
    /// In the order of their numbers.
    signatures: Vec<Signature>,
    by_name: FxHashMap<&'static str, usize>,
    unknown: Signature,
    constants: FxHashMap<&'static str, Constants>,
}

/// Each call's classes, and the rest of its line in the table of signatures.
fn declarations() -> FxHashMap<&'static str, (&'static str, &'static str)> {
    let mut declarations = FxHashMap::default();
    let mut classes = "";
    for line in include_str!("../tables/signatures.txt").lines().filter(|it| !it.starts_with('#')) {
        if let Some(title) = line.strip_prefix('[') {
            classes = title.trim_end_matches(']');
        } else {
            let (names, rest) = line.split_once(' ').unwrap_or((line, ""));
            declarations.extend(names.split(',').map(|name| (name, (classes, rest))));
        }
    }
    declarations
}

impl Table {
    /// Each is read when it is first asked for.
    pub fn of(arch: Arch) -> &'static Self {
        static TABLES: [OnceLock<Table>; 5] = [const { OnceLock::new() }; _];
        let column = match arch {
            Arch::X86_64 => 0,
            Arch::I386 => 1,
            Arch::Aarch64 => 2,
            Arch::Arm => 3,
            Arch::Ppc64Le | Arch::Ppc64 => 4,
        };
        TABLES[column].get_or_init(|| Self::read(arch, column))
    }

    /// The table of the architecture that [`Arch::machine_name`] calls that.
    pub fn named(machine: &str) -> Option<&'static Self> {
        let narrow = (machine == Arch::I386.machine_name()).then_some(Arch::I386);
        narrow.or(Arch::from_machine_name(machine)).map(Self::of)
    }

    fn read(arch: Arch, column: usize) -> Self {
        let declarations = declarations();
        let rows = include_str!("../tables/numbers.txt").lines().filter(|it| !it.starts_with('#'));
        let signatures = rows.filter_map(|row| {
            let (name, numbers) = row.split_once(' ')?;
            let number = numbers.split(' ').nth(column)?.parse().ok()?;
            // On i386 this call has its arguments in memory.
            let declared = declarations.get(name).filter(|_| (arch, name) != (Arch::I386, "mmap"));
            Some(Signature::new(arch, name, number, declared.copied()))
        });
        let mut signatures: Vec<_> = signatures.collect();
        signatures.sort_by_key(|it| it.number);
        let by_name = signatures.iter().enumerate().map(|(index, it)| (it.name, index)).collect();
        let unknown = Signature::new(arch, "", u32::MAX, None);
        Self { signatures, by_name, unknown, constants: constants::all(arch) }
    }

    /// Every call, in the order of the numbers.
    pub fn all(&self) -> &[Signature] {
        &self.signatures
    }

    /// Finds a call by its number.
    pub fn numbered(&self, number: u32) -> Option<&Signature> {
        let index = self.signatures.binary_search_by_key(&number, |it| it.number);
        index.ok().map(|index| &self.signatures[index])
    }

    /// Finds a call by its name.
    pub fn find(&self, name: &str) -> Option<&Signature> {
        self.by_name.get(name).map(|&index| &self.signatures[index])
    }

    /// Stands for any call that is newer than the table. It has six numbers as parameters.
    pub fn unknown(&self) -> &Signature {
        &self.unknown
    }

    /// A call's name. That of an unknown one is made from its number, as in `syscall_0x2ff`.
    pub fn name_of(&self, number: u32) -> String {
        self.numbered(number).map_or_else(|| format!("syscall_{number:#x}"), |it| it.name.into())
    }

    /// The set that the table of constants has under that name. It panics if there is none.
    pub fn constants(&self, set: &str) -> &Constants {
        &self.constants[set]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    const ALL: [Arch; 5] = [Arch::X86_64, Arch::I386, Arch::Aarch64, Arch::Arm, Arch::Ppc64Le];

    #[test]
    fn each_architecture_has_its_own_numbers() {
        let numbers = ALL.map(|arch| Table::of(arch).find("openat").unwrap().number);
        assert_eq!(numbers, [257, 295, 56, 322, 286]);
        assert_eq!(Table::of(Arch::Arm).name_of(0x2ff), "syscall_0x2ff");
    }

    #[test]
    fn each_signature_is_of_a_real_call_with_real_constants_and_few_reads() {
        for name in declarations().into_keys().filter(|name| !name.is_empty()) {
            assert!(ALL.iter().any(|&arch| Table::of(arch).find(name).is_some()), "{name}");
        }
        for (call, arch) in ALL.iter().flat_map(|&it| Table::of(it).all().iter().zip([it; 600])) {
            assert!(call.reads(1).count() <= 3, "{}", call.name);
            for parameter in &call.parameters {
                assert!(parameter.register < 6, "{}", call.name);
                if let Kind::Constant(set) | Kind::ConstantAt(set) = parameter.kind {
                    Table::of(arch).constants(set);
                }
            }
        }
    }
}
