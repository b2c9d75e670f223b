//! Which architecture a perf.data comes from.

use super::features::MACHINE;
use super::{Error, FILE_HEADER_SIZE, section};
use std::fs::File;
use tracewright_abi::Arch;
use tracewright_ingest::perf_event::Fields;
use tracewright_ingest::user_register_mask;

/// Returns the machine's name and architecture. A file that was cut short has lost its `name`, but
/// each architecture has its own mask of registers.
pub fn identify(name: Option<&str>, register_mask: u64) -> Result<(String, Arch), Error> {
    const VECTOR_LENGTH: u64 = 1 << 46;
    let by_registers = match register_mask & !VECTOR_LENGTH {
        0xff_0fff => Arch::X86_64,
        0xffff => Arch::Arm,
        0x1_ffff_ffff => Arch::Aarch64,
        mask if mask.trailing_ones() > 40 => Arch::Ppc64Le,
        _ => Arch::HOST,
    };
    let name = name.unwrap_or(by_registers.machine_name());
    let arch = Arch::from_machine_name(name).filter(|&arch| user_register_mask(arch).is_some());
    Ok((name.into(), arch.ok_or_else(|| refuse(name))?))
}

pub fn refuse_big_endian(file: &File) -> Error {
    match big_endian_name(file) {
        Some(name) => refuse(&format!("big-endian {name}")),
        None => refuse("a big-endian machine"),
    }
}

fn refuse(machine: &str) -> Error {
    Error::Unsupported(format!("this perf.data is from {machine}, which is not supported"))
}

fn big_endian_name(file: &File) -> Option<String> {
    let words = |offset, size| -> Option<Vec<u64>> {
        let bytes = section(file, offset, size).ok()?;
        Some(bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes).collect())
    };
    let [.., data_start, data_size, _, _, present, _, _, _] =
        words(0, FILE_HEADER_SIZE as u64)?[..]
    else {
        return None;
    };
    // The features are a bitmap of longs, which may have 32 bits.
    let present = [present, present >> 32].into_iter().find(|it| it >> MACHINE & 1 == 1)?;
    let earlier = u64::from((present & ((1 << MACHINE) - 1)).count_ones());
    let entry = words(data_start.checked_add(data_size)?.checked_add(16 * earlier)?, 16)?;
    let text = section(file, entry[0], entry[1]).ok()?;
    Some(String::from_utf8_lossy(Fields(text.get(4..)?).string()).into_owned())
}
