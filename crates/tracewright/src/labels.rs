//! The flag by which users tell one machine's or one build's recordings from another's.

use std::collections::BTreeMap;

#[derive(clap::Args)]
pub struct Labels {
    /// Mark the recording, such as with service=cart, for its page, pprof and Parquet
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    label: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("give KEY=VALUE, such as region=eu")
}

/// Where a key is given twice, the last value wins.
impl From<Labels> for BTreeMap<String, String> {
    fn from(flags: Labels) -> Self {
        flags.label.into_iter().collect()
    }
}
