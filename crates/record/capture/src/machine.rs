//! The machine that the recorder runs on.

use crate::Error;
use tracewright_abi::Arch;
use tracewright_ingest::user_register_mask;

/// Its architecture's name, as `uname -m` prints it.
pub fn machine() -> String {
    rustix::system::uname().machine().to_string_lossy().into_owned()
}

/// Also gives the registers that a sample needs.
pub fn architecture() -> Result<(Arch, u64), Error> {
    let arch = Arch::from_machine_name(&machine());
    arch.zip(arch.and_then(user_register_mask)).ok_or_else(|| {
        Error::refused(
            format!("cannot record on {}", machine()),
            "use x86-64, ppc64le, AArch64 or ARMv7",
        )
    })
}
