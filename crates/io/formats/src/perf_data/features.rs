//! What a perf.data says about the machine and the files that it was recorded with.

use super::tracing_data::{self, Formats};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tracewright_ingest::perf_event::{Fields, Short};

pub const TRACING_DATA: u64 = 1;
const BUILD_IDS: u64 = 2;
const HOST: u64 = 3;
const KERNEL_RELEASE: u64 = 4;
pub const MACHINE: u64 = 6;
const EVENT_NAMES: u64 = 12;
/// The records are in other files, beside this one.
pub const FOLDER: u64 = 24;

#[derive(Default)]
pub struct Features {
    pub build_ids: HashMap<PathBuf, Vec<u8>>,
    pub host: Option<String>,
    pub kernel_release: Option<String>,
    pub machine: Option<String>,
    /// What the user called each event, in the order of their attributes.
    pub event_names: Vec<String>,
    pub tracepoints: Formats,
}

impl Features {
    pub fn wants(number: u64) -> bool {
        matches!(number, TRACING_DATA | EVENT_NAMES | BUILD_IDS | HOST | KERNEL_RELEASE | MACHINE)
    }

    pub fn add(&mut self, number: u64, bytes: &[u8]) {
        let text = || Some(String::from_utf8_lossy(Fields(bytes.get(4..)?).string()).into_owned());
        match number {
            HOST => self.host = text(),
            KERNEL_RELEASE => self.kernel_release = text(),
            MACHINE => self.machine = text(),
            // What damage hides here is warned of where it is missed.
            TRACING_DATA => _ = tracing_data::read(bytes, &mut self.tracepoints),
            EVENT_NAMES => self.event_names = event_names(Fields(bytes)).unwrap_or_default(),
            BUILD_IDS => {
                let mut fields = Fields(bytes);
                while self.add_listed_build_id(&mut fields).is_ok() {}
            }
            _ => {}
        }
    }

    fn add_listed_build_id(&mut self, fields: &mut Fields) -> Result<(), Short> {
        let size = fields.u64()? >> 48;
        self.add_build_id(fields.take(size.checked_sub(8).ok_or(Short)?)?)
    }

    pub fn add_build_id(&mut self, body: &[u8]) -> Result<(), Short> {
        let mut fields = Fields(body);
        let _pid = fields.u32()?;
        let id = fields.take(20)?;
        let _length = fields.take(4)?;
        self.build_ids.insert(OsStr::from_bytes(fields.string()).into(), id.to_vec());
        Ok(())
    }
}

fn event_names(mut fields: Fields) -> Result<Vec<String>, Short> {
    let count = fields.u32()?;
    let attribute_size = fields.u32()?;
    let name = |_| {
        fields.take(attribute_size.into())?;
        let ids = fields.u32()?;
        let length = fields.u32()?;
        let name = Fields(fields.take(length.into())?).string();
        fields.take(8 * u64::from(ids))?;
        Ok(String::from_utf8_lossy(name).into_owned())
    };
    (0..count).map(name).collect()
}
