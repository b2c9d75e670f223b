//! Copies one response into a file, within the limits.

use crate::request::{self, Arrival};
use crate::settings::Limits;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// How many bytes must arrive within each time-out.
const STRIDE: u64 = 100 << 10;
const TICK: Duration = Duration::from_millis(100);

/// How far one download has got.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    /// The binary that the download is for.
    pub subject: &'a Path,
    /// How many bytes have arrived.
    pub bytes: u64,
    /// How many bytes there will be, or `None` if the server has not said.
    pub size: Option<u64>,
    /// The time since the download started.
    pub elapsed: Duration,
}

/// Shows downloads to the user, and lets the user cancel them.
pub trait Spectator: Send {
    /// Reports progress, many times a second. `Break` cancels this download and all later ones.
    fn watch(&mut self, progress: Progress) -> ControlFlow<()>;
    /// Reports that a download has ended. `is_whole` says whether all of the file arrived.
    fn finish(&mut self, progress: Progress, is_whole: bool);
    /// Passes on a remark for the user, such as that the cache is not in its usual folder.
    fn note(&mut self, message: &str);
}

/// Why a download failed.
pub enum Fault {
    NotFound,
    /// This file failed, but the server may do better with another.
    File(String),
    /// The server is unreachable or too slow, and is not asked again.
    Server(String),
    Interrupted,
}

pub fn download(
    url: String,
    subject: &Path,
    file: &File,
    limits: Limits,
    spectator: &mut dyn Spectator,
) -> Result<(), Fault> {
    let mut progress = Progress { subject, bytes: 0, size: None, elapsed: Duration::ZERO };
    let outcome = copy(url, file, limits, &mut progress, spectator);
    spectator.finish(progress, outcome.is_ok());
    outcome
}

fn copy(
    url: String,
    mut file: &File,
    Limits { timeout, most_time, most_bytes, mut retries }: Limits,
    progress: &mut Progress,
    spectator: &mut dyn Spectator,
) -> Result<(), Fault> {
    let ask = || request::start(url.clone(), timeout).map_err(|it| Fault::File(it.to_string()));
    let unwritable = |cause| Fault::File(format!("cannot write in the cache: {cause}"));
    let mut arrivals = ask()?;
    let mut is_compressed = false;
    let start = Instant::now();
    let mut strides = 0;
    let mut stride_start = start;
    loop {
        match arrivals.recv_timeout(TICK) {
            Ok(Arrival::Size(size)) => progress.size = Some(size),
            Ok(Arrival::Piece(piece)) => {
                file.write_all(&piece).map_err(unwritable)?;
                progress.bytes += piece.len() as u64;
            }
            Ok(Arrival::Compressed) => is_compressed = true,
            Ok(Arrival::End) if is_compressed => return unpack(file, most_bytes),
            Ok(Arrival::End) => return Ok(()),
            Ok(Arrival::Failure(_)) if retries > 0 => {
                file.set_len(0).and_then(|()| file.rewind()).map_err(unwritable)?;
                arrivals = ask()?;
                is_compressed = false;
                retries -= 1;
                progress.bytes = 0;
                strides = 0;
            }
            Ok(Arrival::NotFound) => return Err(Fault::NotFound),
            Ok(Arrival::Status(status)) => {
                return Err(Fault::File(format!("HTTP status {status}")));
            }
            Ok(Arrival::Failure(cause)) if progress.bytes > 0 => return Err(Fault::File(cause)),
            Ok(Arrival::Failure(cause)) => return Err(Fault::Server(cause)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Fault::Server("the download broke off".into()));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        progress.elapsed = start.elapsed();
        if progress.bytes / STRIDE > strides {
            strides = progress.bytes / STRIDE;
            stride_start = Instant::now();
        }
        let size = progress.bytes.max(progress.size.unwrap_or(0));
        if let Some(timeout) = timeout.filter(|&timeout| stride_start.elapsed() > timeout) {
            let seconds = timeout.as_secs();
            return Err(Fault::Server(format!("timed out after {seconds} s (DEBUGINFOD_TIMEOUT)")));
        } else if most_time.is_some_and(|most| progress.elapsed > most) {
            return Err(Fault::File("it takes longer than DEBUGINFOD_MAXTIME".into()));
        } else if most_bytes.is_some_and(|most| size > most) {
            return Err(Fault::File("it is larger than DEBUGINFOD_MAXSIZE".into()));
        } else if spectator.watch(*progress).is_break() {
            return Err(Fault::Interrupted);
        }
    }
}

fn unpack(mut file: &File, most_bytes: Option<u64>) -> Result<(), Fault> {
    let unusable = |cause: io::Error| Fault::File(format!("cannot unpack it: {cause}"));
    let mut packed = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut packed)).map_err(unusable)?;
    // gzip ends with the size of what it holds.
    let size = packed.last_chunk().copied().map_or(0, u32::from_le_bytes);
    if most_bytes.is_some_and(|most| u64::from(size) > most) {
        return Err(Fault::File("it is larger than DEBUGINFOD_MAXSIZE".into()));
    }
    let mut whole = vec![0; size as usize];
    let unpacked = libdeflater::Decompressor::new().gzip_decompress(&packed, &mut whole);
    unpacked.map_err(io::Error::other).map_err(unusable)?;
    file.write_all_at(&whole, 0).and_then(|()| file.set_len(size.into())).map_err(unusable)
}
