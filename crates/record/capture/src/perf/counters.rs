//! Makes the attributes of the events that `--sample-on` names, and explains why one cannot be had.

use super::events::Features;
use super::spelling::{PerfEvent, Rate, Variant};
use crate::Error;
use crate::sample_rate::check_frequency;
use std::io;
use tracewright_ingest::event_names::kind;
use tracewright_ingest::perf_event::field;
use tracewright_kernel::perf::software::{CGROUP_SWITCHES, CONTEXT_SWITCHES, MIGRATIONS};
use tracewright_kernel::perf::{Attributes, Event, FORMAT_TIMES, Target, flag};

/// An event to sample, and how often.
#[derive(Clone)]
pub struct CounterRequest {
    /// What to count.
    pub event: PerfEvent,
    /// How often to take a stack.
    pub rate: Rate,
}

impl CounterRequest {
    /// The attributes for each PMU, with the CPUs to open them on. Each has been tried.
    pub(super) fn prepare(
        &self,
        features: &Features,
        cpus: &[u32],
        registers: u64,
    ) -> Result<Vec<(Attributes, Vec<u32>)>, Error> {
        let Self { event, rate } = self;
        let is_only_in_kernel = event.flags & flag::EXCLUDE_USER != 0
            || matches!(
                event.code(),
                (kind::TRACEPOINT, _)
                    | (kind::SOFTWARE, CONTEXT_SWITCHES | MIGRATIONS | CGROUP_SWITCHES)
            );
        if is_only_in_kernel && !features.sees_kernel {
            return Err(Error::refused(
                format!(
                    "`{}` is counted in the kernel, which this user may not sample",
                    event.name
                ),
                "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
            ));
        }
        let mut sampling = features.samples(0, registers);
        sampling.flags &= !flag::EXCLUDE_IDLE;
        if features.sees_kernel {
            sampling.flags &= !flag::EXCLUDE_HV;
        }
        sampling.flags |= event.flags;
        sampling.read_format |= FORMAT_TIMES;
        match *rate {
            Rate::Frequency(frequency) => {
                sampling.sample_period = check_frequency(frequency)?.into();
                sampling.flags |= flag::FREQUENCY;
            }
            Rate::Period(period) => {
                sampling.sample_period = period;
                // With this field, the kernel would sample every occurrence of a software event.
                sampling.sample_type &= !field::PERIOD;
            }
        }
        let mut prepared = Vec::new();
        for Variant { attributes, cpus: own } in &event.variants {
            let Attributes { kind, config, bp_type, config1, config2, .. } = *attributes;
            let attributes = Attributes { kind, config, bp_type, config1, config2, ..sampling };
            let has_it = |cpu: &u32| own.as_ref().is_none_or(|own| own.contains(cpu));
            let cpus: Vec<_> = cpus.iter().copied().filter(has_it).collect();
            if let Some(&cpu) = cpus.first() {
                let working = self.first_that_opens(attributes, cpu);
                prepared.push((working.map_err(|cause| self.explain(&cause))?, cpus));
            }
        }
        if prepared.is_empty() {
            return Err(self.explain(&io::Error::from_raw_os_error(libc::ENODEV)));
        }
        Ok(prepared)
    }

    fn first_that_opens(&self, attributes: Attributes, cpu: u32) -> io::Result<Attributes> {
        let mut outcome = Err(io::ErrorKind::InvalidInput.into());
        // Some PMUs insist on leaving virtual machines out, and others cannot.
        let guests =
            if attributes.flags & flag::EXCLUDE_HOST == 0 { flag::EXCLUDE_GUEST } else { 0 };
        for flags in self
            .event
            .precisions
            .iter()
            .flat_map(|it| [guests, 0].map(|guests| guests | (it * flag::PRECISION)))
        {
            let tried = Attributes { flags: attributes.flags | flags, ..attributes };
            outcome = outcome
                .or_else(|_| Event::open(&tried, Target::OwnThreadOnCpu(cpu)).map(|_| tried));
        }
        outcome
    }

    fn explain(&self, cause: &io::Error) -> Error {
        let name = &self.event.name;
        let instead = "`--cpu` samples CPU time, and page-faults is counted everywhere";
        match cause.raw_os_error() {
            Some(libc::ENOENT | libc::ENODEV) => Error::refused(
                format!("this machine has no counter for `{name}`"),
                format!("most virtual machines have none of the CPU's; {instead}"),
            ),
            Some(libc::EACCES | libc::EPERM) => {
                Error::refused(format!("this user may not sample `{name}`"), "run as root")
            }
            _ if !self.event.precisions.contains(&0) => Error::refused(
                format!("this machine cannot sample `{name}` so precisely"),
                "`:P` asks for the most that it can do",
            ),
            _ => Error::refused(
                format!("this machine cannot take samples on `{name}`: {cause}"),
                format!("some counters can only be read, as by `perf stat`; {instead}"),
            ),
        }
    }

    /// Whether the kernel's part of it is left out only for want of rights.
    pub(crate) fn would_see_kernel(&self) -> bool {
        self.event.flags & flag::EXCLUDE_KERNEL == 0
    }

    /// Whether time without a counter means that others had it. An event on only one kind of core
    /// also has none while its thread is on another.
    pub(crate) fn can_be_multiplexed(&self) -> bool {
        let variants = &self.event.variants;
        let is_on_one_kind = variants.len() == 1 && variants[0].cpus.is_some();
        !self.is_counted_by_kernel() && !is_on_one_kind
    }

    fn is_counted_by_kernel(&self) -> bool {
        matches!(self.event.code().0, kind::SOFTWARE | kind::TRACEPOINT | kind::BREAKPOINT)
    }

    /// The nanoseconds between samples that its rings are sized for. The kernel steers only the
    /// CPU's own counters quickly enough to keep to a frequency.
    pub(super) fn expected_interval(&self) -> u64 {
        const BURST: u64 = 10_000;
        let is_steady = self.event.is_clock() || !self.is_counted_by_kernel();
        match self.rate {
            Rate::Frequency(frequency) if is_steady => {
                (1_000_000_000 / u64::from(frequency)).max(1)
            }
            _ => BURST,
        }
    }
}
