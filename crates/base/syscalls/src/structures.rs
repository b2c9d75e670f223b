//! The strings and the structures that arguments point to, as text.

use crate::{Kind, Signature, Table, signal_name};
use std::fmt::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;
use tracewright_abi::Arch;

/// A little-endian number, or `None` if the bytes end before it does.
pub(crate) fn number(bytes: &[u8], at: Range<usize>) -> Option<u64> {
    Some(bytes.get(at)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// Appends bytes as a C string. Only printable characters stay as they are.
pub(crate) fn put_quoted(out: &mut String, bytes: &[u8], is_cut: bool) {
    let put_octal = |out: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(out, "\\{byte:03o}"));
    };
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => out.extend(character.escape_default()),
                ' '..='~' => out.push(character),
                _ if character.is_alphanumeric() => out.push(character),
                _ => put_octal(out, character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        put_octal(out, chunk.invalid());
    }
    out.push_str(if is_cut { "\"..." } else { "\"" });
}

/// Where a socket is.
pub enum SocketAddress<'a> {
    /// A host and a port.
    Internet(SocketAddr),
    /// The path of a Unix socket. That of an abstract one starts with a zero byte.
    Unix(&'a [u8]),
    /// An address of the family with this number.
    Other(u16),
}

impl<'a> SocketAddress<'a> {
    /// Reads a `struct sockaddr`, or returns `None` if it is too short for a family.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (&family, rest) = bytes.split_first_chunk()?;
        let port = |high, low| u16::from_be_bytes([high, low]);
        Some(match (u16::from_le_bytes(family), rest) {
            (1, [0, ..]) => Self::Unix(rest),
            (1, _) => Self::Unix(rest.split(|&byte| byte == 0).next()?),
            (2, &[high, low, a, b, c, d, ..]) => {
                Self::Internet((Ipv4Addr::new(a, b, c, d), port(high, low)).into())
            }
            (10, &[high, low, _, _, _, _, ref rest @ ..])
                if let Some(&host) = rest.first_chunk::<16>() =>
            {
                Self::Internet((Ipv6Addr::from(host), port(high, low)).into())
            }
            (family, _) => Self::Other(family),
        })
    }

    /// The number of its family.
    pub fn family(&self) -> u16 {
        match self {
            Self::Internet(SocketAddr::V4(_)) => 2,
            Self::Internet(SocketAddr::V6(_)) => 10,
            Self::Unix(_) => 1,
            Self::Other(family) => *family,
        }
    }

    fn put(&self, out: &mut String, table: &Table) -> fmt::Result {
        out.push_str("{sa_family=");
        table.constants("FAMILY").put(out, self.family().into());
        match self {
            Self::Internet(SocketAddr::V4(it)) => {
                write!(out, ", sin_port=htons({}), sin_addr=inet_addr(\"{}\")", it.port(), it.ip())?
            }
            Self::Internet(SocketAddr::V6(it)) => {
                write!(out, ", sin6_port=htons({}), sin6_addr=\"{}\"", it.port(), it.ip())?
            }
            Self::Unix([]) | Self::Other(_) => {}
            Self::Unix(path) => {
                let name = path.strip_prefix(&[0]);
                out.push_str(if name.is_some() { ", sun_path=@" } else { ", sun_path=" });
                put_quoted(out, name.unwrap_or(path), false);
            }
        }
        out.write_char('}')
    }
}

/// Its short form, as in `127.0.0.1:80`.
impl fmt::Display for SocketAddress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Internet(address) => address.fmt(f),
            Self::Unix([0, name @ ..]) => write!(f, "@{}", String::from_utf8_lossy(name)),
            Self::Unix(path) => f.write_str(&String::from_utf8_lossy(path)),
            Self::Other(family) => write!(f, "of family {family}"),
        }
    }
}

impl Signature {
    /// The bytes that are worth keeping of what an argument points to. Of a file's status, those are
    /// its mode in two bytes and its size in eight.
    pub fn essence<'a>(
        &self,
        register: usize,
        bytes: &'a [u8],
        room: &'a mut [u8; 10],
    ) -> &'a [u8] {
        let kind = self.parameters.iter().find(|it| it.register == register).map(|it| it.kind);
        let (mode, size) = match (kind, self.arch) {
            (Some(Kind::OutputStatx), _) => (28, 40),
            (Some(Kind::OutputStat), Arch::Aarch64) => (16, 48),
            (Some(Kind::OutputStat), _) => (24, 48),
            _ => return bytes,
        };
        let Some(status) = bytes.first_chunk::<56>() else { return &[] };
        room[..2].copy_from_slice(&status[mode..][..2]);
        room[2..].copy_from_slice(&status[size..][..8]);
        room
    }
}

/// Appends a structure of that kind. It returns `None`, with nothing added, if the bytes are too few.
pub(crate) fn put(out: &mut String, kind: Kind, bytes: &[u8], table: &Table) -> Option<()> {
    let int = |at: usize| number(bytes, at..at + 4).map(|it| it as i32);
    match kind {
        Kind::Address | Kind::OutputAddress => SocketAddress::read(bytes)?.put(out, table).ok(),
        Kind::OutputDescriptors => write!(out, "[{}, {}]", int(0)?, int(4)?).ok(),
        Kind::OutputStatus => put_status(out, int(0)?).ok(),
        Kind::Time(member) => {
            let member = usize::from(member);
            let seconds = number(bytes, 0..member)?;
            write!(out, "{{tv_sec={seconds}, tv_nsec={}}}", number(bytes, member..2 * member)?).ok()
        }
        Kind::Signals => put_signals(out, number(bytes, 0..8)?).ok(),
        Kind::ConstantAt(set) => {
            let flags = number(bytes, 0..8)?;
            out.push_str("{flags=");
            table.constants(set).put(out, flags);
            out.write_str(", ...}").ok()
        }
        Kind::OutputStat | Kind::OutputStatx => {
            let prefix = if kind == Kind::OutputStat { "st" } else { "stx" };
            let size = number(bytes, 2..10)?;
            let mode = number(bytes, 0..2)?;
            write!(out, "{{{prefix}_mode=").ok()?;
            table.constants("FILE_TYPE").put(out, mode & 0o17_0000);
            write!(out, "|0{:03o}, {prefix}_size={size}, ...}}", mode & 0o7777).ok()
        }
        _ => None,
    }
}

/// Appends an array of `struct pollfd`, of which the call was given `count`.
pub(crate) fn put_polls(out: &mut String, bytes: &[u8], count: u64, table: &Table) {
    let polls = bytes.as_chunks::<8>().0;
    out.push('[');
    for (index, &[a, b, c, d, low, high, ..]) in polls.iter().enumerate().take(count as usize) {
        let separator = if index > 0 { ", " } else { "" };
        _ = write!(out, "{separator}{{fd={}, events=", i32::from_le_bytes([a, b, c, d]));
        table.constants("POLL").put(out, u16::from_le_bytes([low, high]).into());
        out.push('}');
    }
    out.push_str(if count > polls.len() as u64 { ", ...]" } else { "]" });
}

fn put_status(out: &mut String, status: i32) -> fmt::Result {
    let code = status >> 8 & 0xff;
    match status & 0x7f {
        0 => write!(out, "[{{WIFEXITED(s) && WEXITSTATUS(s) == {code}}}]"),
        0x7f if code == 0xff => out.write_str("[{WIFCONTINUED(s)}]"),
        0x7f => write!(out, "[{{WIFSTOPPED(s) && WSTOPSIG(s) == {}}}]", signal_name(code.into())),
        signal => {
            write!(out, "[{{WIFSIGNALED(s) && WTERMSIG(s) == {}}}]", signal_name(signal.into()))
        }
    }
}

/// A set that has most signals is shown by those that it lacks.
fn put_signals(out: &mut String, set: u64) -> fmt::Result {
    let (prefix, shown) = if set.count_ones() > 42 { ("~", !set) } else { ("", set) };
    let names = (1..=64).filter(|signal| shown >> (signal - 1) & 1 != 0).map(signal_name);
    let names: Vec<_> = names.map(|name| name.trim_start_matches("SIG").to_owned()).collect();
    write!(out, "{prefix}[{}]", names.join(" "))
}
