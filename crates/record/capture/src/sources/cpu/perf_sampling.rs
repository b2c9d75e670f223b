//! Accounts for the CPU time that the samples of perf events miss.

use super::short_threads::{MAX_SPEED_UP, ShortThreads};
use super::unsampled::notable_share;
use crate::clock;
use crate::item::Item;
use crate::perf::OpenEvents;
use crate::sample_rate::highest_sample_rate;
use crate::sources::source::Resources;
use crate::stage::{Stage, Summary};
use std::rc::Rc;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;

pub struct PerfSampling {
    period: u64,
    totals: Rc<OpenEvents>,
    short_threads: ShortThreads,
    /// None if it cannot be changed for new threads alone, or may not be shortened.
    period_for_new_threads: Option<u64>,
}

impl PerfSampling {
    /// None unless perf events take samples of threads. A CPU's clock runs on from one thread to the
    /// next, and so misses no time.
    pub fn new(resources: &Resources) -> Option<Self> {
        let period = resources.info.sample_period.filter(|_| !resources.is_wide)?;
        let may_be_shortened =
            MAX_SPEED_UP * 1_000_000_000 / period <= highest_sample_rate().into();
        Some(Self {
            period,
            totals: resources.totals.clone()?,
            short_threads: ShortThreads::new(period, !resources.info.has_off_cpu),
            period_for_new_threads: (may_be_shortened && !resources.is_attached).then_some(period),
        })
    }
}

impl Stage for PerfSampling {
    fn take(&mut self, item: &mut Item, converter: &mut Converter) {
        if let Item::Record(record) = item {
            self.short_threads.observe(record, converter.writer());
        }
    }

    fn poll(&mut self) {
        let wanted = self.short_threads.poll(clock::now(), || self.totals.cpu_time());
        if let Some((wanted, current)) = wanted.zip(self.period_for_new_threads.as_mut())
            && std::mem::replace(current, wanted) != wanted
        {
            self.totals.set_period(wanted);
        }
    }

    fn finish(mut self: Box<Self>, _: u64, summary: &mut Summary, converter: &mut Converter) {
        let cpu_time = *summary.cpu_time.insert(self.totals.cpu_time());
        self.short_threads.settle(cpu_time, converter.writer());
        let lost = self.period * self.totals.totals(None).lost;
        let sampled = converter.sampled_time() + self.short_threads.charged + lost;
        let Some(share) = notable_share(cpu_time, sampled, self.period) else { return };
        let (cause, advice) = match self.totals.sees_kernel {
            true => ("", "no thread has any for the time after its last one; raise -F"),
            false => (
                "; that includes any in the kernel, which this user may not sample",
                "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
            ),
        };
        let message = format!("{share}% of the CPU time has no samples{cause}");
        converter.writer().warn(Diagnostic::new(message, advice));
    }
}
