//! The names that a JIT leaves in /tmp, where anyone could leave others.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use tracewright_binary::AddressMap;
use tracewright_diagnostic::Diagnostic;
use tracewright_privacy::{Folder, check_author};

const MAX_MAP_SIZE: u64 = 1 << 30;

/// None once the process has gone.
pub fn user_of(pid: u32) -> Option<u32> {
    std::fs::metadata(format!("/proc/{pid}")).ok().map(|process| process.uid())
}

/// `user` is the process's, when it made its code. It may have become another since.
pub fn read(pid: u32, user: Option<u32>, warnings: &mut Vec<Diagnostic>) -> AddressMap {
    let name = format!("perf-{pid}.map");
    let mut text = Vec::new();
    let authors: Vec<_> = user.into_iter().chain(user_of(pid)).collect();
    let read = Folder::at("/tmp".as_ref()).and_then(|folder| {
        let file = folder.open(&name)?;
        let found = file.metadata()?;
        check_author(&found, &authors)?;
        if found.len() > MAX_MAP_SIZE {
            return Err(io::Error::other("it is over the limit of 1 GiB"));
        }
        // The program may still be adding to it.
        file.take(MAX_MAP_SIZE).read_to_end(&mut text)
    });
    if let Some(cause) = read.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        warnings.push(Diagnostic::new(
            format!("/tmp/{name} was not read: {cause}"),
            "it has to be a plain file, of up to 1 GiB, that only you or the program's user can change",
        ));
    }
    AddressMap::parse_perf_map(&text)
}
