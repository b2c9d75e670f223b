//! The sums of the metric that a pass adds up.

use crate::charge::{Charge, ChargeKinds};
use crate::profile::{Profile, ProfilesByComm, Weight};
use tracewright_recording::ThreadNames;

/// Adds up the charges of one metric.
pub struct MetricSums {
    pub kinds: ChargeKinds,
    pub profile: Profile,
    /// `None` unless [`super::Detail::ThreadNames`] asks for it.
    pub by_comm: Option<ProfilesByComm>,
    pub without_stack: u64,
}

impl MetricSums {
    #[inline(always)]
    pub fn add(&mut self, charge: &Charge, names: &ThreadNames) {
        if !self.kinds.has(charge.kind) {
            return;
        }
        let Some(stack) = charge.stack else {
            self.without_stack = self.without_stack.saturating_add(charge.count);
            return;
        };
        let weight = Weight { value: charge.value, count: charge.count };
        self.profile.add_weight(stack, weight);
        if let Some(by_comm) = &mut self.by_comm {
            let comm = charge.owner.and_then(|thread| names.of(thread));
            by_comm.entry(comm.cloned()).or_default().add_weight(stack, weight);
        }
    }
}
