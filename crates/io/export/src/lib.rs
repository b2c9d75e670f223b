//! Writes recordings in the formats of other tools, with a module and a `write` function for each.
//!
//! [`pprof`] holds sums, and reads only a metric's profile. The others hold records, which
//! `timeline.rs` gives them with each span and call in one piece; start reading there.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod fields;
pub mod firefox;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod timeline;

/// Compresses bytes as a gzip file, which is how pprof and browsers take them.
pub fn gzip(contents: &[u8]) -> Vec<u8> {
    let mut compressor = libdeflater::Compressor::default();
    let mut packed = vec![0; compressor.gzip_compress_bound(contents.len())];
    let size = compressor.gzip_compress(contents, &mut packed).expect("the bound leaves room");
    packed.truncate(size);
    packed
}
