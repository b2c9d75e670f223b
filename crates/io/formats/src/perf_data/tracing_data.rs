//! The layouts of the tracepoints that a perf.data has samples of.

use std::collections::HashMap;
use tracewright_ingest::TracepointFormat;
use tracewright_ingest::perf_event::{Fields, Short};

/// Each tracepoint's system and layout, by its id.
pub type Formats = HashMap<u64, (String, TracepointFormat)>;

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// Adds the layouts in perf's tracing data, up to any damage.
pub fn read(bytes: &[u8], formats: &mut Formats) -> Result<(), Short> {
    let mut fields = Fields(bytes.strip_prefix(MAGIC).ok_or(Short)?);
    let _version = fields.text()?;
    let _byte_order_and_sizes = fields.take(6)?;
    for _page_and_event_header in 0..2 {
        fields.text()?;
        sized(&mut fields)?;
    }
    read_system("ftrace", &mut fields, formats)?;
    for _ in 0..fields.u32()? {
        read_system(&fields.text()?, &mut fields, formats)?;
    }
    Ok(())
}

fn read_system(system: &str, fields: &mut Fields, formats: &mut Formats) -> Result<(), Short> {
    for _ in 0..fields.u32()? {
        if let Some(format) = TracepointFormat::parse(&String::from_utf8_lossy(sized(fields)?)) {
            formats.insert(format.id, (system.chars().take(255).collect(), format));
        }
    }
    Ok(())
}

fn sized<'a>(fields: &mut Fields<'a>) -> Result<&'a [u8], Short> {
    let size = fields.u64()?;
    fields.take(size)
}
