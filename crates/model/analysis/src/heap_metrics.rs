//! The metrics of `--heap`. Each is there twice, since it is an estimate where blocks were sampled.

use crate::charge::ChargeKind;
use crate::metric::{Aggregation, Metric, Presence, Source, Unit};

const BYTES: Metric = Metric {
    name: "",
    help: "",
    title: "",
    noun: "",
    unit: Unit::Bytes,
    aggregation: Aggregation::Sum,
    kinds: &[],
    sources: &[Source {
        noun: "allocations",
        flags: "--heap",
        presence: Presence::Flag(|info| info.has_heap),
    }],
    is_estimate: false,
    can_be_zero: true,
    can_be_default: false,
    fallback: None,
    pprof_count: None,
    pprof_value: "",
};

pub const ALLOCATED: Metric = Metric {
    name: "allocated",
    help: "All bytes that were allocated, from --heap",
    title: "Allocated bytes",
    noun: "allocated memory",
    kinds: &[ChargeKind::Allocated],
    can_be_zero: false,
    pprof_value: "alloc_space",
    ..BYTES
};

pub const ALLOCATIONS: Metric = Metric {
    name: "allocations",
    help: "How many blocks were allocated",
    title: "Allocations",
    noun: "allocations",
    unit: Unit::Count,
    kinds: &[ChargeKind::Allocation],
    can_be_zero: false,
    pprof_value: "alloc_objects",
    ..BYTES
};

pub const PEAK: Metric = Metric {
    name: "peak",
    help: "The bytes that each process had allocated when its total was highest",
    title: "Live at the peak",
    noun: "heap at the peak",
    kinds: &[ChargeKind::Peak],
    can_be_zero: false,
    can_be_default: true,
    pprof_value: "peak_space",
    ..BYTES
};

pub const LIVE: Metric = Metric {
    name: "live",
    help: "The bytes that were allocated in the selected time, and still were at its end",
    title: "Live at the end",
    noun: "heap left at the end",
    kinds: &[ChargeKind::Live],
    pprof_value: "inuse_space",
    ..BYTES
};

pub const LEAKED: Metric = Metric {
    name: "leaked",
    help: "The bytes that were allocated in the selected time, and never freed",
    title: "Never freed",
    noun: "heap that was never freed",
    kinds: &[ChargeKind::Leaked],
    pprof_value: "leaked_space",
    ..BYTES
};

/// Mappings are never sampled.
pub const MAPPED: Metric = Metric {
    name: "mapped",
    help: "The program's own anonymous mappings, when each process had the most",
    title: "Own mappings",
    noun: "own mappings at their peak",
    kinds: &[ChargeKind::Mapped],
    pprof_value: "mapped_space",
    ..BYTES
};

pub static ESTIMATES: [Metric; 5] = [
    Metric { is_estimate: true, ..ALLOCATED },
    Metric { is_estimate: true, ..ALLOCATIONS },
    Metric { is_estimate: true, ..PEAK },
    Metric { is_estimate: true, ..LIVE },
    Metric { is_estimate: true, ..LEAKED },
];
