//! Fetches debug files and executables by build id, with the settings and the cache that elfutils'
//! client has.
//!
//! Start with [`Client`]. It reports on its downloads to a [`DownloadObserver`].
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cache;
mod client;
mod proxy;
mod request;
mod settings;
mod transfer;

pub use client::Client;
pub use transfer::{DownloadObserver, Progress};
