//! Copies one response into a file, within the limits.

use crate::request::{self, Message};
use crate::settings::Limits;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// How many bytes must arrive within each time-out.
const BYTES_PER_TIMEOUT: u64 = 100 << 10;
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
pub trait DownloadObserver: Send {
    /// Reports progress, many times a second. `Break` cancels this download and all later ones.
    fn watch(&mut self, progress: Progress) -> ControlFlow<()>;
    /// Reports that a download has ended. `is_whole` says whether all of the file arrived.
    fn finish(&mut self, progress: Progress, is_whole: bool);
    /// Passes on a remark for the user, such as that the cache is not in its usual folder.
    fn note(&mut self, message: &str);
}

/// Why a download failed.
pub enum DownloadError {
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
    observer: &mut dyn DownloadObserver,
) -> Result<(), DownloadError> {
    let mut progress = Progress { subject, bytes: 0, size: None, elapsed: Duration::ZERO };
    let outcome = copy(url, file, limits, &mut progress, observer);
    observer.finish(progress, outcome.is_ok());
    outcome
}

fn copy(
    url: String,
    mut file: &File,
    Limits { timeout, max_time, max_bytes, mut retries }: Limits,
    progress: &mut Progress,
    observer: &mut dyn DownloadObserver,
) -> Result<(), DownloadError> {
    let ask =
        || request::start(url.clone(), timeout).map_err(|it| DownloadError::File(it.to_string()));
    let unwritable = |cause| DownloadError::File(format!("cannot write in the cache: {cause}"));
    let mut messages = ask()?;
    let mut is_compressed = false;
    let start = Instant::now();
    let mut intervals = 0;
    let mut interval_start = start;
    loop {
        match messages.recv_timeout(TICK) {
            Ok(Message::Size(size)) => progress.size = Some(size),
            Ok(Message::Chunk(chunk)) => {
                file.write_all(&chunk).map_err(unwritable)?;
                progress.bytes += chunk.len() as u64;
            }
            Ok(Message::Compressed) => is_compressed = true,
            Ok(Message::End) if is_compressed => return unpack(file, max_bytes),
            Ok(Message::End) => return Ok(()),
            Ok(Message::Failure(_)) if retries > 0 => {
                file.set_len(0).and_then(|()| file.rewind()).map_err(unwritable)?;
                messages = ask()?;
                is_compressed = false;
                retries -= 1;
                progress.bytes = 0;
                intervals = 0;
            }
            Ok(Message::NotFound) => return Err(DownloadError::NotFound),
            Ok(Message::Status(status)) => {
                return Err(DownloadError::File(format!("HTTP status {status}")));
            }
            Ok(Message::Failure(cause)) if progress.bytes > 0 => {
                return Err(DownloadError::File(cause));
            }
            Ok(Message::Failure(cause)) => return Err(DownloadError::Server(cause)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(DownloadError::Server("the download broke off".into()));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        progress.elapsed = start.elapsed();
        if progress.bytes / BYTES_PER_TIMEOUT > intervals {
            intervals = progress.bytes / BYTES_PER_TIMEOUT;
            interval_start = Instant::now();
        }
        let size = progress.bytes.max(progress.size.unwrap_or(0));
        if let Some(timeout) = timeout.filter(|&timeout| interval_start.elapsed() > timeout) {
            let seconds = timeout.as_secs();
            return Err(DownloadError::Server(format!(
                "timed out after {seconds} s (DEBUGINFOD_TIMEOUT)"
            )));
        } else if max_time.is_some_and(|most| progress.elapsed > most) {
            return Err(DownloadError::File("it takes longer than DEBUGINFOD_MAXTIME".into()));
        } else if max_bytes.is_some_and(|most| size > most) {
            return Err(DownloadError::File("it is larger than DEBUGINFOD_MAXSIZE".into()));
        } else if observer.watch(*progress).is_break() {
            return Err(DownloadError::Interrupted);
        }
    }
}

fn unpack(mut file: &File, max_bytes: Option<u64>) -> Result<(), DownloadError> {
    let unusable = |cause: io::Error| DownloadError::File(format!("cannot unpack it: {cause}"));
    let mut packed = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut packed)).map_err(unusable)?;
    // gzip ends with the size of what it holds.
    let size = packed.last_chunk().copied().map_or(0, u32::from_le_bytes);
    if max_bytes.is_some_and(|most| u64::from(size) > most) {
        return Err(DownloadError::File("it is larger than DEBUGINFOD_MAXSIZE".into()));
    }
    let mut whole = vec![0; size as usize];
    let unpacked = libdeflater::Decompressor::new().gzip_decompress(&packed, &mut whole);
    unpacked.map_err(io::Error::other).map_err(unusable)?;
    file.write_all_at(&whole, 0).and_then(|()| file.set_len(size.into())).map_err(unusable)
}
