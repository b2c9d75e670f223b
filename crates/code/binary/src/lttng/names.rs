//! The names of LTTng-UST's sections and symbols. `OLD` ones are from before 2.13.

pub const LIBRARIES: &str = "liblttng-ust";
pub const TABLE: &str = "lttng_ust_tracepoints_ptrs";
pub const OLD_TABLE: &str = "__tracepoints_ptrs";
pub const OPENER: &str = "lttng_ust__tracepoints__init";
pub const REGISTRAR: &str = "lttng_ust__tracepoints__ptrs_init";
pub const DESCRIPTOR: &str = "lttng_ust__probe_desc___";
pub const REGISTER_PROVIDER: &str = "lttng_ust_probe_register";

/// The name as the source spells it: without a C++ `static`'s mangling, a suffix from the
/// optimiser, or a version.
pub fn identifier(symbol: &[u8]) -> &str {
    let symbol = str::from_utf8(symbol).unwrap_or_default();
    let unmangled = || {
        let counted = symbol.strip_prefix("_ZL").or(symbol.strip_prefix("_Z"))?;
        let (length, rest) = counted.split_at(counted.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    };
    unmangled().unwrap_or_else(|| symbol.split(['.', '@']).next().unwrap_or(symbol))
}

pub fn is_text_function(name: &str) -> bool {
    let name = name.strip_prefix("lttng_ust__v").or(name.strip_prefix("lttng_ust__"));
    name.is_some_and(|name| name == "tracef" || name.starts_with("tracelog"))
}

/// The provider that a symbol shows to be defined in its module.
pub fn provider_of(name: &str) -> Option<&str> {
    let markers = ["lttng_ust_tracepoint_provider_", "__tracepoint_provider_"];
    let mut prefixes = [DESCRIPTOR, "__probe_desc___"].into_iter().chain(markers);
    prefixes.find_map(|prefix| name.strip_prefix(prefix))
}

pub fn is_table_bound(name: &str) -> bool {
    let section = name.strip_prefix("__start_").or(name.strip_prefix("__stop_"));
    matches!(section, Some(TABLE | OLD_TABLE))
}

/// Variables of which each module is meant to have its own.
pub fn is_bookkeeping(name: &str) -> bool {
    let mut prefixes = ["lttng_ust_tracepoint_", "__tracepoint_", "tracepoint_"].into_iter();
    let variable = prefixes.find_map(|prefix| name.strip_prefix(prefix));
    let variable = variable.map(|name| name.strip_suffix("_ptr").unwrap_or(name));
    matches!(variable, Some("registered" | "ptrs_registered" | "dlopen" | "destructors_syms"))
}

/// A constructor or destructor that the headers define.
pub fn is_registration(name: &str) -> bool {
    let prefixes = [
        "lttng_ust__tracepoints__",
        "lttng_ust__events_",
        "lttng_ust_constructor_",
        "lttng_ust_destructor_",
        "__tracepoints__",
        "__lttng_events_",
    ];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
