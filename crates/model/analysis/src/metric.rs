//! The one list of metrics, which are what `--weight` chooses between.
//!
//! Code that shows a metric goes by its definition here, and never by its name.

use crate::charge::ChargeKind;
use crate::critical::PathState;
use crate::{counter_metric, heap_metrics};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{CounterId, Info};

/// What the values of a metric are measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// An amount of time.
    Nanoseconds,
    /// An amount of memory or data.
    Bytes,
    /// A number of occurrences.
    Count,
}

impl Unit {
    /// Its spelling in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Bytes => "bytes",
            Self::Count => "count",
        }
    }
}

/// How the values of a metric add up to a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregation {
    /// Each charge adds its value to its own stack.
    Sum,
    /// Timed calls nest, and each has the time that the calls inside it leave. Their nesting takes
    /// the place of stacks, and a weight's count is a number of calls.
    CallTree,
}

/// A kind of data that a metric needs in the recording.
#[derive(Debug)]
pub struct Source {
    /// The data, as in "the recording has no sleeps".
    pub noun: &'static str,
    /// The flags of `record` that give it.
    pub flags: &'static str,
    /// How to tell whether a recording was made with it.
    pub(crate) presence: Presence,
}

#[derive(Debug)]
pub(crate) enum Presence {
    Flag(fn(&Info) -> bool),
    /// The recording has the counter with this name.
    Counter(&'static str),
}

impl Source {
    fn is_in(&self, info: &Info) -> bool {
        match self.presence {
            Presence::Flag(is_set) => is_set(info),
            Presence::Counter(name) => info.find_counter(name).is_some(),
        }
    }
}

/// Something by which stacks can be weighted.
#[derive(Debug)]
pub struct Metric {
    /// The value of `--weight` that asks for it.
    pub name: &'static str,
    /// Its line in `--help`.
    pub help: &'static str,
    /// Its entry in a menu.
    pub title: &'static str,
    /// What an amount of it is called, as in "3 s of CPU time" or "12 events".
    pub noun: &'static str,
    /// What its values are measured in.
    pub unit: Unit,
    /// How its values add up.
    pub aggregation: Aggregation,
    /// The kinds of charge that it adds up.
    pub kinds: &'static [ChargeKind],
    /// What it needs. It has nothing without the first source, and is partial without another.
    pub sources: &'static [Source],
    /// Whether it is estimated from samples, so that a difference can be noise.
    pub is_estimate: bool,
    /// Whether a sum of 0 is a result, as with no waiting. Otherwise it means that nothing was measured.
    pub can_be_zero: bool,
    /// Whether a recording may be shown by it when no `--weight` is given.
    pub can_be_default: bool,
    /// The metric that answers to its name in a recording that has only that other one.
    pub fallback: Option<&'static Metric>,
    /// pprof's sample type for the number of charges. `None` where the value is that number.
    pub pprof_count: Option<&'static str>,
    /// pprof's sample type for the value.
    pub pprof_value: &'static str,
}

const SAMPLES: Source = Source {
    noun: "samples",
    flags: "--cpu",
    presence: Presence::Flag(|info| info.sample_period.is_some()),
};
const SLEEPS: Source = Source {
    noun: "sleeps",
    flags: "--off-cpu",
    presence: Presence::Flag(|info| info.has_off_cpu),
};
const LOCKS: Source =
    Source { noun: "locks", flags: "--locks", presence: Presence::Flag(|info| info.has_locks) };

/// What `--weight cpu` shows where calls were timed and nothing was sampled.
static TIMED_CALLS: Metric = Metric {
    name: "cpu",
    help: "Time in timed calls",
    title: "Timed calls",
    noun: "timed calls",
    unit: Unit::Nanoseconds,
    aggregation: Aggregation::CallTree,
    kinds: &[],
    sources: &[Source {
        noun: "timed calls but no samples",
        flags: "--calls",
        presence: Presence::Flag(|info| info.times_calls),
    }],
    is_estimate: false,
    can_be_zero: false,
    can_be_default: true,
    fallback: None,
    pprof_count: Some("calls"),
    pprof_value: "time",
};

/// Every value of `--weight` but the names of counters. The default is the first that was recorded and can be a default.
pub static METRICS: &[Metric] = &[
    Metric {
        name: "cpu",
        help: "Time on a CPU",
        title: "CPU",
        noun: "CPU time",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Sample],
        sources: &[SAMPLES],
        is_estimate: true,
        can_be_zero: false,
        can_be_default: true,
        fallback: Some(&TIMED_CALLS),
        pprof_count: Some("samples"),
        pprof_value: "cpu",
    },
    Metric {
        name: "sleep",
        help: "Time asleep, from --off-cpu",
        title: "Sleep",
        noun: "sleep",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Sleep],
        sources: &[SLEEPS],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: true,
        fallback: None,
        pprof_count: Some("sleeps"),
        pprof_value: "sleep",
    },
    Metric {
        name: "wall",
        help: "Running, sleeping and waiting for a CPU, from --cpu with --off-cpu",
        title: "Wall",
        noun: "threads' wall time",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[
            ChargeKind::Sleep,
            ChargeKind::Preemption,
            ChargeKind::Sample,
            ChargeKind::Unsampled,
        ],
        sources: &[SLEEPS, Source { flags: "--cpu --off-cpu", ..SAMPLES }],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: false,
        fallback: None,
        pprof_count: Some("records"),
        pprof_value: "wall",
    },
    Metric {
        name: "wait",
        help: "Time spent waiting for locks, from --locks",
        title: "Lock waits",
        noun: "waiting for locks",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Wait],
        sources: &[LOCKS],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: true,
        fallback: None,
        pprof_count: Some("contentions"),
        pprof_value: "delay",
    },
    Metric {
        name: "blame",
        help: "That same time, at the stacks that held those locks",
        title: "Lock holders",
        noun: "waiting that holders caused",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Blame],
        sources: &[LOCKS],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: false,
        fallback: None,
        pprof_count: Some("contentions"),
        pprof_value: "blame",
    },
    Metric {
        name: "events",
        help: "How often tracepoints fired and spans were entered, from -e with --stacks",
        title: "Events",
        noun: "events",
        unit: Unit::Count,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Event],
        sources: &[Source {
            noun: "tracepoints",
            flags: "-e GLOB --stacks",
            presence: Presence::Flag(|info| info.has_tracepoints),
        }],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: false,
        fallback: None,
        pprof_count: None,
        pprof_value: "events",
    },
    Metric {
        name: "calls",
        help: "How often hooked functions were called, from --calls with --stacks",
        title: "Calls",
        noun: "calls",
        unit: Unit::Count,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Call],
        sources: &[Source {
            noun: "recorded calls",
            flags: "--calls TARGET --stacks",
            presence: Presence::Flag(|info| info.times_calls),
        }],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: false,
        fallback: None,
        pprof_count: None,
        pprof_value: "calls",
    },
    Metric {
        name: "syscalls",
        help: "Time inside system calls, from --syscalls with --stacks",
        title: "System calls",
        noun: "system calls",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[ChargeKind::Syscall],
        sources: &[Source {
            noun: "system calls",
            flags: "--syscalls --stacks",
            presence: Presence::Flag(|info| info.has_syscalls),
        }],
        is_estimate: false,
        can_be_zero: true,
        can_be_default: false,
        fallback: None,
        pprof_count: Some("syscalls"),
        pprof_value: "time",
    },
    Metric {
        name: "critical",
        help: "Time on the critical path of the run, or of the calls that --during names, from --cpu with --off-cpu",
        title: "Critical path",
        noun: "critical path",
        unit: Unit::Nanoseconds,
        aggregation: Aggregation::Sum,
        kinds: &[
            ChargeKind::Critical(PathState::Running),
            ChargeKind::Critical(PathState::Sleeping),
            ChargeKind::Critical(PathState::Preempted),
            ChargeKind::Critical(PathState::Unknown),
        ],
        sources: &[
            Source { flags: "--cpu --off-cpu", ..SLEEPS },
            Source { flags: "--cpu --off-cpu", ..SAMPLES },
        ],
        is_estimate: false,
        can_be_zero: false,
        can_be_default: false,
        fallback: None,
        pprof_count: Some("pieces"),
        pprof_value: "critical",
    },
    heap_metrics::ALLOCATED,
    heap_metrics::ALLOCATIONS,
    heap_metrics::PEAK,
    heap_metrics::LIVE,
    heap_metrics::LEAKED,
    heap_metrics::MAPPED,
];

impl Metric {
    /// Finds the metric for a value of `--weight`.
    pub fn named(name: &str) -> Option<&'static Self> {
        METRICS.iter().find(|metric| metric.name == name)
    }

    /// The metrics of the recording's counters.
    pub fn of_counters(info: &Info) -> impl Iterator<Item = &'static Self> {
        info.each_counter().map(|(id, counter)| counter_metric::of(id, counter))
    }

    /// Finds the metric for a value of `--weight`, which may name one of the recording's counters.
    pub fn named_in(name: &str, info: &Info) -> Option<&'static Self> {
        let counter = || info.find_counter(name).map(|(id, it)| counter_metric::of(id, it));
        Self::named(name).or_else(counter)
    }

    /// The counter that it adds up, if it is the metric of one.
    pub fn counter(&self) -> Option<CounterId> {
        if let [ChargeKind::Counter(id)] = self.kinds { Some(*id) } else { None }
    }

    /// Finds the metric that adds up this kind of charge and no other.
    pub fn summing(kind: ChargeKind) -> Option<&'static Self> {
        METRICS.iter().find(|metric| metric.kinds == [kind])
    }

    /// The metric that a recording is shown by when none is asked for.
    pub fn default_for(info: &Info) -> &'static Self {
        let is_default =
            |metric: &&'static Self| metric.can_be_default && metric.resolve(info).is_in(info);
        let of_syscalls = || Self::summing(ChargeKind::Syscall).filter(|_| info.has_syscall_stacks);
        let found = METRICS.iter().chain(Self::of_counters(info)).find(is_default);
        found.or_else(of_syscalls).unwrap_or(&METRICS[0])
    }

    /// Gives this metric, or its fallback if the recording has only that. A counter is found again by
    /// its name, since each recording numbers its own.
    pub fn resolve(&'static self, info: &Info) -> &'static Self {
        if self.counter().is_some() {
            return info
                .find_counter(self.name)
                .map_or(self, |(id, it)| counter_metric::of(id, it));
        }
        if let Some(estimate) = heap_metrics::ESTIMATES.iter().find(|it| it.name == self.name) {
            let exact = || Self::named(self.name).unwrap_or(self);
            return if info.heap_interval.is_some() { estimate } else { exact() };
        }
        self.fallback.filter(|fallback| !self.is_in(info) && fallback.is_in(info)).unwrap_or(self)
    }

    /// Whether it is the time on the critical path.
    pub fn is_critical(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_critical())
    }

    /// Whether it is known only once the recording has ended.
    pub fn needs_the_end(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_level() || kind.is_critical())
    }

    /// Whether it is one of the metrics of `--heap`.
    pub fn is_of_memory(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_of_memory())
    }

    /// Whether the recording was made with the source that this metric cannot do without.
    pub fn is_in(&self, info: &Info) -> bool {
        self.sources[0].is_in(info)
    }

    /// Says which of this metric's sources a recording has, such as "sleeps" or "no locks".
    pub fn describe_sources(&self, info: &Info) -> String {
        if !self.is_in(info) {
            return format!("no {}", self.sources[0].noun);
        }
        let present = self.sources.iter().rev().filter(|source| source.is_in(info));
        present.map(|source| source.noun).collect::<Vec<_>>().join(" and ")
    }

    /// Warns of the first source that the recording lacks.
    pub(crate) fn missing_source(&self, info: &Info) -> Option<Diagnostic> {
        let source = self.sources.iter().find(|source| !source.is_in(info))?;
        let mut message = format!("the recording has no {}", source.noun);
        if self.is_in(info) {
            message += &format!(", so {} is incomplete", self.noun);
        }
        Some(Diagnostic::new(message, format!("record with {}", source.flags)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_first_metric_that_was_recorded() {
        let default = |info: Info| Metric::default_for(&info).resolve(&info).noun;
        let locks = Info { has_locks: true, ..Info::default() };
        let sleeps = Info { has_off_cpu: true, ..locks.clone() };
        let timed = Info { times_calls: true, ..sleeps.clone() };
        let sampled = Info { sample_period: Some(1), ..timed.clone() };
        assert_eq!(default(Info { has_tracepoints: true, ..Info::default() }), "CPU time");
        assert_eq!(default(locks), "waiting for locks");
        assert_eq!(default(sleeps), "sleep");
        assert_eq!(default(timed), "timed calls");
        assert_eq!(default(sampled), "CPU time");
    }

    #[test]
    fn a_missing_source_is_named_with_its_flags() {
        let wall = Metric::named("wall").unwrap();
        let mut info = Info::default();
        assert_eq!(wall.missing_source(&info).unwrap().message, "the recording has no sleeps");
        assert_eq!(wall.describe_sources(&info), "no sleeps");
        info.has_off_cpu = true;
        assert_eq!(wall.missing_source(&info).unwrap().advice, "record with --cpu --off-cpu");
        info.sample_period = Some(1);
        assert_eq!(wall.missing_source(&info), None);
        assert_eq!(wall.describe_sources(&info), "samples and sleeps");
    }
}
