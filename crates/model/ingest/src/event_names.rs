//! The names that perf gives to the events which every kernel knows by number.

/// An event's `type` and `config`, as in `struct perf_event_attr`.
pub type Code = (u32, u64);

/// The values of `PERF_TYPE_*`.
pub mod kind {
    /// The CPU's counters that have a common name.
    pub const HARDWARE: u32 = 0;
    /// What the kernel counts by itself.
    pub const SOFTWARE: u32 = 1;
    /// The kernel's tracepoints, and probes that have been given a name.
    pub const TRACEPOINT: u32 = 2;
    /// The CPU's counters for its caches.
    pub const CACHE: u32 = 3;
    /// The CPU's counters, by its own numbers.
    pub const RAW: u32 = 4;
    /// Accesses to one address.
    pub const BREAKPOINT: u32 = 5;
}

// Each list is in the order of the configs, and has the spellings of each.
const HARDWARE: &[&[&str]] = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];
const SOFTWARE: &[&[&str]] = &[
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &[],
    &[],
    &["cgroup-switches"],
];
const CACHES: &[&str] = &["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// Each operation on a cache, for all of its accesses and for its misses.
const OPERATIONS: &[[&str; 2]] =
    &[["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Every such name with its code. An event's usual name comes before its other ones.
pub fn all() -> Vec<(String, Code)> {
    let mut all = Vec::new();
    for (kind, events) in [(kind::HARDWARE, HARDWARE), (kind::SOFTWARE, SOFTWARE)] {
        for (names, config) in events.iter().zip(0..) {
            all.extend(names.iter().map(|&name| (name.to_owned(), (kind, config))));
        }
    }
    for (cache, cache_number) in CACHES.iter().zip(0..) {
        for (results, operation) in OPERATIONS.iter().zip(0..) {
            for (name, result) in results.iter().zip(0..) {
                let config = cache_number | operation << 8 | result << 16;
                all.push((format!("{cache}-{name}"), (kind::CACHE, config)));
            }
        }
    }
    all
}

/// The usual name of an event, or else its numbers.
pub fn name_of(code @ (kind, config): Code) -> String {
    match all().into_iter().find(|&(_, known)| known == code) {
        Some((name, _)) => name,
        None if kind == kind::RAW => format!("r{config:x}"),
        None => format!("{kind}/config={config:#x}/"),
    }
}

/// Whether the event counts nanoseconds on a CPU.
pub fn is_clock(code: Code) -> bool {
    matches!(code, (kind::SOFTWARE, 0 | 1))
}
