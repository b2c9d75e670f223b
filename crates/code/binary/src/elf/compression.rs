//! Compressed sections, and the limit on what a file can make us allocate.

use super::fields::Fields;
use std::io::Read;
use tracewright_abi::ByteOrder;

/// The largest section that is read or decompressed: 8 GiB.
pub(super) const MAX_SECTION_SIZE: u64 = 8 << 30;

/// MiniDebugInfo holds only symbols, and states no size in advance.
const MAX_XZ_SIZE: u64 = 1 << 30;
const MAX_XZ_DICTIONARY_KIB: u32 = 256 << 10;
/// The deflate format cannot expand by more.
const MAX_DEFLATE_RATIO: u64 = 1032;

const ELFCOMPRESS_ZLIB: u32 = 1;
const ELFCOMPRESS_ZSTD: u32 = 2;

fn reserved(size: u64) -> Result<Vec<u8>, String> {
    if size > MAX_SECTION_SIZE {
        return Err(format!("{size} bytes is over the limit of {} GiB", MAX_SECTION_SIZE >> 30));
    }
    let mut buffer = Vec::new();
    match usize::try_from(size).map(|size| buffer.try_reserve_exact(size)) {
        Ok(Ok(())) => Ok(buffer),
        _ => Err(format!("no memory for {size} bytes")),
    }
}

pub(super) fn zeroed(size: u64) -> Result<Vec<u8>, String> {
    // `vec!` leaves fresh pages untouched, but aborts on failure, so check first that there is
    // room.
    drop(reserved(size)?);
    Ok(vec![0; size as usize])
}

/// The contents of a section with the flag `SHF_COMPRESSED`.
pub(super) fn decompress_flagged(mut fields: Fields) -> Result<Vec<u8>, String> {
    let mut parse = || {
        let method = fields.u32()?;
        if fields.wide {
            let _reserved = fields.u32()?;
        }
        let size = fields.word()?;
        let _align = fields.word()?;
        Some((method, size, fields.bytes(fields.remaining())?))
    };
    match parse().ok_or("its header is cut short")? {
        (ELFCOMPRESS_ZLIB, size, data) => zlib(data, size),
        (ELFCOMPRESS_ZSTD, size, data) => zstd(data, size),
        (method, ..) => Err(format!("unknown compression method {method}")),
    }
}

/// The contents of a `.zdebug_*` section.
pub(super) fn decompress_zdebug(section: &[u8]) -> Result<Vec<u8>, String> {
    let mut fields = Fields::new(ByteOrder::Big, true, section);
    match (fields.bytes(4), fields.u64()) {
        (Some(b"ZLIB"), Some(size)) => zlib(&section[12..], size),
        _ => Err("its header is corrupt".to_owned()),
    }
}

pub(super) fn decompress_xz(data: &[u8]) -> Result<Vec<u8>, String> {
    let mut output = Vec::new();
    lzma_rust2::XzReader::new_mem_limit(data, false, MAX_XZ_DICTIONARY_KIB)
        .take(MAX_XZ_SIZE + 1)
        .read_to_end(&mut output)
        .map_err(|error| error.to_string())?;
    if output.len() as u64 > MAX_XZ_SIZE {
        return Err(format!("it is over the limit of {} GiB", MAX_XZ_SIZE >> 30));
    }
    Ok(output)
}

fn zlib(data: &[u8], size: u64) -> Result<Vec<u8>, String> {
    if size / MAX_DEFLATE_RATIO > data.len() as u64 {
        return Err(format!("{} bytes cannot expand to {size}", data.len()));
    }
    let mut output = zeroed(size)?;
    let written = libdeflater::Decompressor::new().zlib_decompress(data, &mut output);
    check_size(written.map_err(|_| "corrupt zlib data")?, size)?;
    Ok(output)
}

fn zstd(data: &[u8], size: u64) -> Result<Vec<u8>, String> {
    let mut output = reserved(size)?;
    let written = zstd::bulk::Decompressor::new()
        .and_then(|mut decompressor| decompressor.decompress_to_buffer(data, &mut output));
    check_size(written.map_err(|error| format!("corrupt zstd data: {error}"))?, size)?;
    Ok(output)
}

fn check_size(written: usize, stated: u64) -> Result<(), String> {
    if written as u64 == stated {
        Ok(())
    } else {
        Err(format!("it holds {written} bytes, not the stated {stated}"))
    }
}
