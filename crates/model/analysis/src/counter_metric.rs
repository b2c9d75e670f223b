//! The metric of each sampled counter, which only a recording can tell of.

use crate::charge::ChargeKind;
use crate::metric::{Aggregation, Metric, Presence, Source, Unit};
use std::sync::{Mutex, PoisonError};
use tracewright_recording::{Counter, CounterId};

/// Each metric is made once and never freed, so that it can be passed around as the fixed ones are.
static MADE: Mutex<Vec<&'static Metric>> = Mutex::new(Vec::new());

pub fn of(id: CounterId, counter: &Counter) -> &'static Metric {
    let unit = if counter.is_time { Unit::Nanoseconds } else { Unit::Count };
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    let is_same =
        |it: &&&Metric| it.name == counter.name && it.unit == unit && it.counter() == Some(id);
    if let Some(metric) = made.iter().find(is_same) {
        return metric;
    }
    let name: &str = counter.name.clone().leak();
    // The name comes from a file, and the noun goes into headings.
    let noun: &str = name.escape_debug().to_string().leak();
    let source = Source {
        noun: format!("samples of {noun}").leak(),
        flags: format!("--sample-on {noun}").leak(),
        presence: Presence::Counter(name),
    };
    let metric = Box::leak(Box::new(Metric {
        name,
        help: "",
        title: noun,
        noun,
        unit,
        aggregation: Aggregation::Sum,
        kinds: vec![ChargeKind::Counter(id)].leak(),
        sources: vec![source].leak(),
        is_estimate: true,
        can_be_zero: true,
        can_be_default: true,
        fallback: None,
        pprof_count: Some("samples"),
        pprof_value: name,
    }));
    made.push(metric);
    metric
}
