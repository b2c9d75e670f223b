//! Sets of named constants, such as the flags of `open`.

use rustc_hash::FxHashMap;
use std::fmt::Write;
use tracewright_abi::Arch;

/// The names of one set, with their values on one architecture.
#[derive(Debug, Default)]
pub struct Constants {
    /// The bits that together are one choice. Each of the others is a flag.
    choice: u32,
    values: Vec<(&'static str, u32)>,
}

fn hex(text: &str) -> u32 {
    u32::from_str_radix(text.trim_start_matches("0x"), 16)
        .expect("the table has hexadecimal numbers")
}

/// Every set, by its name.
pub(crate) fn all(arch: Arch) -> FxHashMap<&'static str, Constants> {
    let column = match arch {
        Arch::X86_64 | Arch::I386 => 0,
        Arch::Aarch64 => 1,
        Arch::Arm => 2,
        Arch::Ppc64Le | Arch::Ppc64 => 3,
    };
    let value = |row: &'static str| {
        let (name, values) = row.split_once(' ')?;
        Some((name, hex(values.split(' ').nth(column).unwrap_or(values))))
    };
    let sets = include_str!("../tables/constants.txt").split("\n[").skip(1).filter_map(|set| {
        let (title, rows) = set.split_once("]\n")?;
        let mut words = title.split(' ');
        let name = words.next()?;
        let values = rows.lines().filter_map(value).collect();
        Some((name, Constants { choice: hex(words.next()?), values }))
    });
    sets.collect()
}

impl Constants {
    /// The name of exactly that value.
    pub fn name_of(&self, value: u64) -> Option<&'static str> {
        self.values.iter().find(|it| u64::from(it.1) == value).map(|it| it.0)
    }

    /// Appends the value by its names, as in `O_RDONLY|O_CLOEXEC`. Bits without one come last.
    pub fn put(&self, out: &mut String, value: u64) {
        let choice = u64::from(self.choice);
        let is_one_choice = self.choice == u32::MAX;
        let start = out.len();
        let mut rest = value;
        for &(name, bits) in &self.values {
            let bits = u64::from(bits);
            let applies = match bits & !choice {
                0 if choice == 0 => value == 0,
                0 => value & choice == bits,
                _ => rest & bits == bits,
            };
            if applies {
                out.extend((out.len() > start).then_some('|'));
                out.push_str(name);
                rest &= !bits;
            }
        }
        _ = match rest {
            _ if out.len() > start && rest == 0 => Ok(()),
            _ if out.len() > start => write!(out, "|{rest:#x}"),
            0..=255 if is_one_choice || rest == 0 => write!(out, "{rest}"),
            _ => write!(out, "{rest:#x}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(arch: Arch, set: &str, value: u64) -> String {
        let mut out = String::new();
        all(arch)[set].put(&mut out, value);
        out
    }

    #[test]
    fn choices_flags_and_unknown_bits_are_told_apart() {
        let on_x86 = |set, value| shown(Arch::X86_64, set, value);
        assert_eq!(on_x86("OPEN", 0x8_0000), "O_RDONLY|O_CLOEXEC");
        assert_eq!(on_x86("OPEN", 0x4010_1002), "O_RDWR|O_SYNC|0x40000000");
        assert_eq!(
            [on_x86("PROT", 0), on_x86("AT", 0), on_x86("SEEK", 9)],
            ["PROT_NONE", "0", "9"]
        );
    }

    #[test]
    fn a_flag_has_its_own_architectures_value() {
        assert_eq!(shown(Arch::X86_64, "OPEN", 0x4000), "O_RDONLY|O_DIRECT");
        assert_eq!(shown(Arch::Aarch64, "OPEN", 0x4000), "O_RDONLY|O_DIRECTORY");
    }
}
