//! The names that a JIT leaves in /tmp, where anyone could leave others.

use super::loads::{Load, Loads};
use super::read_rest;
use crate::LiveHost;
use std::fs::{File, Metadata};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tracewright_diagnostic::Diagnostic;
use tracewright_privacy::{Folder, check_author};

const MAX_MAP_SIZE: u64 = 1 << 30;
/// Files' times and processes' ages are only as exact as the kernel's tick.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

pub struct PerfMap {
    pid: u32,
    /// The process's /tmp, if that is not ours. Held open, it outlasts a container.
    other_tmp: Option<io::Result<Folder>>,
    name: String,
    /// The process's user, when it made its code. It may have become another since.
    user: Option<u32>,
    /// A map that has not been written since is an earlier process's.
    born: Option<SystemTime>,
    offset: u64,
    /// What came just before `offset`. It shows whether the file has been written anew.
    last_bytes: [u8; 32],
}

/// None once the process has gone.
fn user_of(pid: u32) -> Option<u32> {
    std::fs::metadata(format!("/proc/{pid}")).ok().map(|process| process.uid())
}

impl PerfMap {
    pub fn new(pid: u32, born: Option<u64>, host: Option<LiveHost>) -> Self {
        let age = |host: LiveHost| {
            born.map(|born| (host.now)().saturating_sub(born)).or_else(|| (host.age)(pid))
        };
        let age = host.and_then(age).map(|age| Duration::from_nanos(age) + CLOCK_SLACK);
        let root = host.and_then(|host| (host.other_root)(pid));
        let inner_pid = host.and_then(|host| (host.inner_pid)(pid));
        Self {
            pid,
            other_tmp: root.map(|root| Folder::in_root(&root, "tmp")),
            name: format!("perf-{}.map", inner_pid.unwrap_or(pid)),
            user: user_of(pid),
            born: age.and_then(|age| SystemTime::now().checked_sub(age)),
            offset: 0,
            last_bytes: [0; _],
        }
    }

    /// Adds the lines that have been written since the last time, which was during `times`.
    pub fn read(
        &mut self,
        times: RangeInclusive<u64>,
        loads: &mut Loads,
    ) -> Result<(), Diagnostic> {
        let (file, found) = match self.open() {
            Ok(opened) => opened,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(cause) => {
                return Err(Diagnostic::new(
                    format!("/tmp/{} was not read: {cause}", self.name),
                    "it has to be a plain file, of up to 1 GiB, that only you or the program's user can change",
                ));
            }
        };
        if self.born.zip(found.modified().ok()).is_some_and(|(born, written)| written < born) {
            return Ok(());
        }
        if self.bytes_before_offset(&file) != self.last_bytes {
            self.offset = 0;
        }
        read_rest(&file, &mut self.offset, |text| add_lines(text, times.clone(), loads));
        self.last_bytes = self.bytes_before_offset(&file);
        Ok(())
    }

    fn open(&self) -> io::Result<(File, Metadata)> {
        let file = match &self.other_tmp {
            Some(Ok(folder)) => folder.open(&self.name)?,
            Some(Err(cause)) => return Err(cause.kind().into()),
            None => Folder::at("/tmp".as_ref())?.open(&self.name)?,
        };
        let found = file.metadata()?;
        let authors: Vec<_> = self.user.into_iter().chain(user_of(self.pid)).collect();
        check_author(&found, &authors)?;
        if found.len() > MAX_MAP_SIZE {
            return Err(io::Error::other("it is over the limit of 1 GiB"));
        }
        Ok((file, found))
    }

    fn bytes_before_offset(&self, file: &File) -> [u8; 32] {
        let mut bytes = [0; 32];
        let size = self.offset.min(bytes.len() as u64);
        // A file that has become shorter leaves zeros, which differ too.
        let _ = file.read_exact_at(&mut bytes[..size as usize], self.offset - size);
        bytes
    }
}

/// Adds the functions in `text`, and returns how many bytes its whole lines have.
pub fn add_lines(text: &[u8], announced: RangeInclusive<u64>, loads: &mut Loads) -> usize {
    let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    for (addresses, name) in String::from_utf8_lossy(&text[..whole]).lines().filter_map(parse_line)
    {
        let announced = announced.clone();
        let lines = Arc::default();
        loads.add(Load { addresses, name: name.into(), lines, announced, may_be_late: true });
    }
    whole
}

fn parse_line(line: &str) -> Option<(Range<u64>, &str)> {
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok();
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let start = hex(start)?;
    Some((start..start.checked_add(hex(size)?)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_lines_replace_earlier_ones_and_a_cut_one_waits() {
        let text = b"100 100 old one\r\n0x140 0x10 new\nnonsense\n1f0 20 bad\xff\n300 10 cut sho";
        let mut loads = Loads::default();
        assert_eq!(&text[add_lines(text, 0..=1, &mut loads)..], b"300 10 cut sho");
        let name = |address| loads.name(loads.at(address, 2..=2), address).function;
        let names = [0x13f, 0x140, 0x150, 0x1f0, 0x210, 0x300].map(name);
        assert_eq!(names.join("|"), "old one|new|old one|bad\u{fffd}|[jit]|[jit]");
    }
}
