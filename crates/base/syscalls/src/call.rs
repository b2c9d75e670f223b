//! One system call with its values, and how it is shown.

use crate::structures::{self, put_quoted};
use crate::{Kind, Memory, Outcome, Parameter, PieceEnd, Signature, Table};
use std::fmt::Write;
use tracewright_abi::Arch;

/// Stands for the current folder, in place of a descriptor.
const AT_FDCWD: i32 = -100;

/// One system call that a thread has made.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Which call it is.
    pub signature: &'static Signature,
    /// The registers that had its arguments.
    pub registers: &'a [u64; 6],
    /// What they pointed to.
    pub memory: Memory<'a>,
    /// A negative error number for a failure, and `None` if it has not returned.
    pub result: Option<i64>,
}

/// An argument, for a reader that has types.
#[derive(Debug, PartialEq)]
pub enum Argument {
    /// A count, an id or a descriptor.
    Number(i64),
    /// A path or data without quotes, or anything else as [`Call::put_argument`] shows it.
    Text(String),
}

/// The error number in a result, or `None` if that is no failure.
#[inline]
pub fn error_of(result: i64) -> Option<u32> {
    (-4095..0).contains(&result).then(|| result.unsigned_abs() as u32)
}

/// An error number's name, such as `ENOENT`. All architectures here agree on them.
pub fn errno_name(number: u32) -> String {
    let known = match number {
        // The kernel has these for itself, but a probe in it can see them.
        512 => Some("ERESTARTSYS"),
        513 => Some("ERESTARTNOINTR"),
        514 => Some("ERESTARTNOHAND"),
        516 => Some("ERESTART_RESTARTBLOCK"),
        524 => Some("ENOTSUPP"),
        _ => Table::of(Arch::HOST).constants("ERRNO").name_of(number.into()),
    };
    known.map_or_else(|| format!("E#{number}"), Into::into)
}

/// A signal's name, such as `SIGINT`.
pub fn signal_name(number: i64) -> String {
    match Table::of(Arch::HOST).constants("SIGNAL").name_of(number.cast_unsigned()) {
        Some(name) => name.into(),
        None if number == 32 => "SIGRTMIN".into(),
        None if (33..=64).contains(&number) => format!("SIGRT_{}", number - 32),
        None => number.to_string(),
    }
}

impl<'a> Call<'a> {
    /// The parameters that mean something in this call.
    pub fn parameters(&self) -> &'static [Parameter] {
        self.signature.used_parameters(self.registers)
    }

    /// The number of the error that it has failed with.
    pub fn error(&self) -> Option<u32> {
        error_of(self.result?)
    }

    /// The argument as a number, with the width and the sign of its kind.
    pub fn number(&self, &Parameter { kind, register, .. }: &Parameter) -> i64 {
        let word = self.registers[register];
        match kind {
            Kind::Int | Kind::Descriptor | Kind::Destination | Kind::Folder => (word as i32).into(),
            Kind::Unsigned | Kind::Octal | Kind::Constant(_) => (word as u32).into(),
            Kind::Long => self.signature.signed(word),
            Kind::Offset if self.signature.arch.word_size() == 4 => {
                (self.registers[register + 1] << 32 | word).cast_signed()
            }
            _ => word.cast_signed(),
        }
    }

    /// The parameter's kind in this call, which for a few follows from an earlier argument.
    fn kind_of(&self, parameter: &Parameter) -> Kind {
        match (self.signature.name, parameter.name, self.registers[1] as u32) {
            ("fcntl" | "fcntl64", "arg", 2) => Kind::Constant("DESCRIPTOR"),
            ("fcntl" | "fcntl64", "arg", 4) => Kind::Constant("OPEN"),
            ("fcntl" | "fcntl64", "arg", 5..=7 | 12..=16 | 36..=38) => Kind::Pointer,
            (_, "optname", 1) => Kind::Constant("SOCKET_OPTION"),
            (_, "optname", 6) => Kind::Constant("TCP_OPTION"),
            _ => parameter.kind,
        }
    }

    /// The bytes of a string or of data, and whether there were more.
    pub fn bytes(&self, parameter: &Parameter) -> Option<(&'a [u8], bool)> {
        let piece = self.memory.at(parameter.register)?;
        let length = match parameter.kind {
            Kind::Path | Kind::Text => return Some((piece.bytes, piece.end == PieceEnd::Cut)),
            Kind::OutputPath => return Some((piece.bytes.split(|&it| it == 0).next()?, false)),
            Kind::Input => self.registers[parameter.register + 1],
            Kind::Output => self.result?.cast_unsigned(),
            _ => return None,
        };
        let kept = length.min(piece.bytes.len() as u64);
        Some((&piece.bytes[..kept as usize], kept < length))
    }

    /// Appends an argument as strace shows it. Memory that was not read is shown by its address.
    pub fn put_argument(&self, out: &mut String, parameter: &Parameter) {
        let table = Table::of(self.signature.arch);
        let number = self.number(parameter);
        let kind = self.kind_of(parameter);
        match kind {
            Kind::Folder if number == AT_FDCWD.into() => out.push_str("AT_FDCWD"),
            Kind::Int | Kind::Unsigned | Kind::Long | Kind::Offset => _ = write!(out, "{number}"),
            Kind::Descriptor | Kind::Destination | Kind::Folder => _ = write!(out, "{number}"),
            Kind::Size => _ = write!(out, "{}", number.cast_unsigned()),
            Kind::Hex if number == 0 => out.push('0'),
            Kind::Octal => _ = write!(out, "0{number:02o}"),
            Kind::Constant("SIGNAL") => out.push_str(&signal_name(number)),
            Kind::Constant(set) => table.constants(set).put(out, number.cast_unsigned()),
            _ if number == 0 => out.push_str("NULL"),
            _ if self.put_memory(out, parameter, table).is_some() => {}
            _ => _ = write!(out, "{number:#x}"),
        }
    }

    fn put_memory(&self, out: &mut String, parameter: &Parameter, table: &Table) -> Option<()> {
        let register = parameter.register;
        let bytes = self.memory.at(register)?.bytes;
        match parameter.kind {
            _ if let Some((bytes, is_cut)) = self.bytes(parameter) => {
                put_quoted(out, bytes, is_cut)
            }
            Kind::Strings => self.put_strings(out, register),
            Kind::Polls => structures::put_polls(out, bytes, self.registers[register + 1], table),
            // No child has changed, so the status was left as it was.
            Kind::OutputStatus if self.result == Some(0) => return None,
            kind => return structures::put(out, kind, bytes, table),
        }
        Some(())
    }

    fn put_strings(&self, out: &mut String, register: usize) {
        let mut separator = "";
        out.push('[');
        for piece in self.memory.pieces().filter(|piece| piece.register == register) {
            if piece.end == PieceEnd::EndOfList {
                return out.push(']');
            }
            out.push_str(std::mem::replace(&mut separator, ", "));
            put_quoted(out, piece.bytes, piece.end == PieceEnd::Cut);
        }
        out.extend([separator, "...]"]);
    }

    /// Appends all arguments, with commas between them. `after` may add to each.
    pub fn put_arguments(&self, out: &mut String, mut after: impl FnMut(&mut String, &Parameter)) {
        for (index, parameter) in self.parameters().iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            self.put_argument(out, parameter);
            after(out, parameter);
        }
    }

    /// An argument as a number if it is a plain one, and otherwise as text.
    pub fn argument(&self, parameter: &Parameter) -> Argument {
        if let Some((bytes, _)) = self.bytes(parameter) {
            return Argument::Text(String::from_utf8_lossy(bytes).into_owned());
        }
        let mut text = String::new();
        self.put_argument(&mut text, parameter);
        let is_plain =
            !matches!(self.kind_of(parameter), Kind::Hex | Kind::Octal | Kind::Constant(_));
        text.parse().ok().filter(|_| is_plain).map_or(Argument::Text(text), Argument::Number)
    }

    /// Appends the result as strace shows it, as in `-1 ENOENT (No such file or directory)`.
    pub fn put_result(&self, out: &mut String) {
        let word = u64::MAX >> (64 - 8 * u32::from(self.signature.arch.word_size()));
        _ = match (self.result, self.signature.outcome) {
            _ if let Some(number) = self.error() => {
                let meaning = std::io::Error::from_raw_os_error(number.cast_signed()).to_string();
                let meaning = meaning.split(" (os error").next().unwrap_or_default();
                write!(out, "-1 {} ({meaning})", errno_name(number))
            }
            (None, _) => out.write_char('?'),
            (Some(result), Outcome::Address) => write!(out, "{:#x}", result.cast_unsigned() & word),
            (Some(result), Outcome::Octal) => write!(out, "0{result:02o}"),
            (Some(result), _) => write!(out, "{result}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Piece;

    fn shown(
        arch: Arch,
        name: &str,
        registers: [u64; 6],
        pieces: &[(usize, &[u8])],
        result: i64,
    ) -> String {
        let mut memory = Vec::new();
        for &(register, bytes) in pieces {
            Piece { register, end: PieceEnd::Whole, bytes }.append_to(&mut memory);
        }
        let signature = Table::of(arch).find(name).unwrap();
        let registers = &signature.trim(&registers);
        let call = Call { signature, registers, memory: Memory(&memory), result: Some(result) };
        let mut out = String::new();
        call.put_arguments(&mut out, |_, _| {});
        out.push_str(" = ");
        call.put_result(&mut out);
        out
    }

    #[test]
    fn a_path_is_escaped_and_one_that_was_not_read_is_an_address() {
        let open =
            |pieces| shown(Arch::X86_64, "openat", [-100_i64 as u64, 8, 0, 7, 7, 7], pieces, -2);
        let rest = "O_RDONLY = -1 ENOENT (No such file or directory)";
        assert_eq!(
            open(&[(1, b"\x1b[\xff\"\xc3\xa9")]),
            format!(r#"AT_FDCWD, "\033[\377\"é", {rest}"#)
        );
        assert_eq!(open(&[]), format!("AT_FDCWD, 0x8, {rest}"));
    }

    #[test]
    fn an_offset_takes_an_even_pair_of_registers_on_arm() {
        let read = |arch| shown(arch, "pread64", [3, 8, 9, 1, 2, 3], &[(1, b"ab")], 9);
        assert_eq!(read(Arch::Arm), format!(r#"3, "ab"..., 9, {} = 9"#, 3_u64 << 32 | 2));
        assert_eq!(read(Arch::I386), format!(r#"3, "ab"..., 9, {} = 9"#, 2_u64 << 32 | 1));
    }

    #[test]
    fn no_memory_of_any_length_makes_a_call_panic() {
        for arch in [Arch::X86_64, Arch::Arm] {
            for (signature, length) in
                Table::of(arch).all().iter().flat_map(|it| [0, 1, 3, 9, 60].map(|n| (it, n)))
            {
                let bytes = &[2, 0, 0xff][..].repeat(20)[..length];
                let pieces = [0, 1, 2, 3, 4, 5].map(|register| (register, bytes));
                assert!(
                    shown(arch, signature.name, [u64::MAX; 6], &pieces, i64::MIN).contains(" = ")
                );
            }
        }
    }
}
