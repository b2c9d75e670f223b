//! A choice of command, and then chunks: each a kind, two times and a plain payload. They are
//! compressed and given checksums here, so that damage reaches the decoders and the views.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tracewright_fuzz::{Bench, parts};
use tracewright_recording::{FORMAT_VERSION, MAGIC};

/// As `docs/reference/file-format.md` lays it out.
fn framed(chunk: &[u8]) -> Option<Vec<u8>> {
    let ([kind, times @ ..], payload) = chunk.split_first_chunk::<17>()?;
    let stored = zstd::bulk::compress(payload, -1000).expect("any bytes can be compressed");
    let size = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    let checksum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    let header =
        [&[*kind, 0, 1, 0][..], &size(&stored), &size(payload), times, &checksum(&stored)].concat();
    Some([&header[..], &checksum(&header), &stored].concat())
}

fuzz_target!(|input: &[u8]| {
    let Some((&choice, chunks)) = input.split_first() else { return };
    let mut file = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
    parts(chunks).filter_map(framed).for_each(|chunk| file.extend(chunk));
    Bench::with(&[("trace.twr", &file)]).read(choice, "./trace.twr");
});
