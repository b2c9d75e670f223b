//! The flags that split a recording into files.

use crate::selectors::{duration, size};
use std::time::Duration;
use tracewright_capture::{Rotation, RotationLimit};

const MIN_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[group(id = "rotation_flags")]
pub struct Flags {
    /// Start a new file after this much, such as 100M, or this long, such as 10m; earlier ones are numbered
    #[arg(long, value_name = "SIZE|TIME", value_parser = every, conflicts_with = "ring")]
    rotate: Option<RotationLimit>,
    /// Keep only the newest N of those files
    #[arg(long, value_name = "N", requires = "rotate", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
}

/// `m` is minutes and `M` is megabytes.
fn every(text: &str) -> Result<RotationLimit, &'static str> {
    let has_unit = text.trim().ends_with(char::is_alphabetic);
    let as_size = size(text)
        .ok()
        .filter(|_| !text.trim().ends_with('m'))
        .map(|it| RotationLimit::Bytes(it as u64));
    let as_time = || duration(text).ok().filter(|&it| it >= MIN_INTERVAL).map(RotationLimit::Time);
    let found = as_size.or_else(as_time).filter(|_| has_unit);
    found.ok_or("give a size of 1K or more, such as 100M, or a time of 100ms or more, such as 30s, 10m or 1h")
}

impl Flags {
    pub fn into_rotation(self) -> Option<Rotation> {
        self.rotate.map(|every| Rotation::new(every, self.keep))
    }
}
