//! Acts as a proxy for a compiler on the host. One in the guest would be far too slow under
//! emulation.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader, Error, Read, Result, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use tracewright_relay::{Reply, Request, Tree, Wire};

/// Returns the tool's status.
pub fn run(tool: &OsStr, args: Vec<OsString>) -> Result<u8> {
    let working_dir = std::env::current_dir()?;
    let folder = scratch_folder(&working_dir)?;
    let mut stdin = Vec::new();
    if reads_stdin(tool, &args) {
        io::stdin().read_to_end(&mut stdin)?;
    }
    // Every scenario's folder has this large file, which a tool seldom wants.
    let executable = Path::new("bin/tracewright");
    let is_named = args.iter().any(|arg| Path::new(arg).ends_with(executable));
    let files = Tree::read(&folder, |path| is_named || path != executable)?;

    let socket = UnixStream::connect(crate::SOCKET)?;
    let client = std::process::id();
    let tool = tool.to_owned();
    Request { client, tool, args, stdin, working_dir, folder: folder.clone(), files }
        .send(&socket)?;
    let reply = Reply::take(&mut BufReader::new(socket))?;
    reply.changes.apply(&folder)?;
    io::stderr().write_all(&reply.stderr)?;
    match io::stdout().write_all(&reply.stdout) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(reply.status as u8),
    }
}

fn scratch_folder(working_dir: &Path) -> Result<PathBuf> {
    let temp = std::env::temp_dir();
    let folder = working_dir.ancestors().find(|folder| folder.parent() == Some(&temp));
    let outside = || Error::other(format!("run it in a folder below {}", temp.display()));
    folder.map(Path::to_owned).ok_or_else(outside)
}

/// Whether to forward standard input. For other commands it may be meant for a later one, or may
/// never end.
fn reads_stdin(tool: &OsStr, args: &[OsString]) -> bool {
    ["addr2line", "as", "c++filt"].iter().any(|filter| tool == *filter)
        || args.iter().any(|arg| arg == "-" || arg == "/dev/stdin")
}
