//! Booting a guest, and serving it until its job ends.

use super::arch::Arch;
use super::host_tools::HostTools;
use crate::cache;
use anyhow::{Context, Result, anyhow};
use std::fs;
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};
use tracewright_relay::{Message, Wire};

const BOOT_LIMIT: Duration = Duration::from_secs(180);
/// Longer than `scenarios.sh` gives one test.
const SILENCE_LIMIT: Duration = Duration::from_secs(400);
const CONSOLE_LINES_SHOWN: usize = 40;

/// Killed on drop.
struct Emulator(Child);

impl Drop for Emulator {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Returns the job's status. `results` gets `console.log`, and the guest's `/out` as `out`.
pub fn run(
    arch: &Arch,
    kernel: &Path,
    initramfs: &Path,
    tools: &HostTools,
    results: &Path,
) -> Result<u8> {
    let console = results.join("console.log");
    let outbox = results.join("out");
    cache::recreate(&outbox)?;
    fs::write(&console, "")?;
    let (port, far_end) = UnixStream::pair()?;
    let mut qemu = command(arch, &console);
    qemu.arg("-kernel").arg(kernel).arg("-initrd").arg(initramfs).stdin(OwnedFd::from(far_end));
    let emulator = Emulator(qemu.spawn().with_context(|| format!("cannot start {qemu:?}"))?);
    // Its copy of the far end would hide the emulator's death.
    drop(qemu);
    serve(emulator, &port, tools, &outbox).map_err(|error| {
        let text = String::from_utf8_lossy(&fs::read(&console).unwrap_or_default()).into_owned();
        let lines: Vec<_> = text.lines().collect();
        let last = lines[lines.len().saturating_sub(CONSOLE_LINES_SHOWN)..].join("\n");
        anyhow!("{error:#}\nThe end of {}:\n{last}", console.display())
    })
}

fn command(arch: &Arch, console: &Path) -> Command {
    let mut words = arch.emulator.split_whitespace();
    let mut qemu = Command::new(words.next().expect("an emulator has a name"));
    qemu.args(words).args(["-smp", "2", "-m", "2G", "-nodefaults", "-no-reboot"]);
    qemu.args(["-display", "none", "-vga", "none", "-nic", "none"]);
    qemu.arg("-serial").arg(format!("file:{}", console.display()));
    qemu.args(["-chardev", "socket,id=relay,fd=0"]);
    qemu.args(["-device", &format!("virtio-serial-{},max_ports=2", arch.virtio_bus)]);
    qemu.args(["-device", "virtserialport,chardev=relay,nr=1"]);
    // The self-tests and the mitigations only cost time under emulation.
    let options = "quiet panic=-1 oops=panic mitigations=off cryptomgr.notests";
    qemu.args(["-append", &format!("console={} {options}", arch.console)]);
    qemu
}

fn serve(emulator: Emulator, port: &UnixStream, tools: &HostTools, outbox: &Path) -> Result<u8> {
    let start = Instant::now();
    let replies = Mutex::new(port);
    port.set_read_timeout(Some(BOOT_LIMIT))?;
    thread::scope(|scope| {
        // Dropped before the threads are joined, since one may be writing to a guest that hangs.
        let _emulator = emulator;
        let mut messages = BufReader::new(port);
        loop {
            match Message::take(&mut messages).map_err(explain)? {
                Message::Booted => {
                    eprintln!("The guest booted in {:.0?}", start.elapsed());
                    port.set_read_timeout(Some(SILENCE_LIMIT))?;
                }
                Message::Stdout(text) => {
                    io::stdout().write_all(&text)?;
                    io::stdout().flush()?;
                }
                Message::Stderr(text) => io::stderr().write_all(&text)?,
                Message::Run(request) => {
                    let replies = &replies;
                    // If the guest has gone, the next read says so.
                    scope.spawn(move || {
                        let reply = tools.answer(&request);
                        reply.send(*replies.lock().unwrap()).ok();
                    });
                }
                Message::Finished { status, outbox: files } => {
                    files.write(outbox)?;
                    return Ok(u8::try_from(status)?);
                }
            }
        }
    })
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!("the guest hangs"),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => anyhow!("the guest died"),
        _ => error.into(),
    }
}
