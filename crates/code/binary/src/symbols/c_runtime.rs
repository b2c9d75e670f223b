//! Functions that the compiler's start files and the linker add to every module.

const NAMES: [&str; 14] = [
    "_start",
    "_start_c",
    "_init",
    "_fini",
    "call_weak_fn",
    "frame_dummy",
    "register_tm_clones",
    "deregister_tm_clones",
    "__do_global_dtors_aux",
    "__do_global_ctors_aux",
    "__do_init",
    "__do_fini",
    "__cpu_indicator_init",
    "init_have_lse_atomics",
];

/// Linker stubs, and PowerPC's routines that save and restore registers.
const PREFIXES: [&str; 8] = [
    "__plt_",
    "__long_branch_",
    "__glink",
    "_savegpr",
    "_restgpr",
    "_savefpr",
    "_restfpr",
    "__AArch64ADRPThunk_",
];

/// What follows the section's number in the name of a PowerPC stub: `0000001a.plt_call.puts`.
const STUB_KINDS: [&str; 3] = [".plt_call.", ".plt_branch.", ".long_branch."];

/// Whether a mangled name is that of start-up code or a linker's stub, which the user did not
/// write.
pub fn is_from_c_runtime(symbol: &[u8]) -> bool {
    let after_number = symbol.get(8..).unwrap_or_default();
    NAMES.iter().any(|name| name.as_bytes() == symbol)
        || STUB_KINDS.iter().any(|kind| after_number.starts_with(kind.as_bytes()))
        || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix.as_bytes()))
}
