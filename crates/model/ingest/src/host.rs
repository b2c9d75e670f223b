//! What this machine can tell about the kernel that it runs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use tracewright_abi::ByteOrder;
use tracewright_binary::build_id_from_notes;

/// The running kernel's release, as `uname -r` gives it.
pub fn kernel_release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

/// The running kernel's build id, or `None` if it cannot be read.
pub fn kernel_build_id() -> Option<Vec<u8>> {
    Some(build_id_from_notes(&fs::read("/sys/kernel/notes").ok()?, ByteOrder::HOST)?.0)
}

/// The vDSO is no file, but every process of one architecture has the same one.
pub(crate) fn vdso() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.ends_with("[vdso]"))?;
    let mut bounds = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).ok());
    let start = bounds.next()??;
    let end = bounds.next()??;
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}
