//! The flag that chooses what stack views and flame graphs measure.

use crate::selectors::Selectors;
use tracewright_analysis::{Measure, Selection};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Weight {
    /// Time on a CPU
    Cpu,
    /// Time asleep, from --off-cpu
    Sleep,
    /// Running, sleeping and waiting for a CPU, from --cpu with --off-cpu
    Wall,
    /// Time spent waiting for locks, from --locks
    Wait,
    /// That same time, at the stacks that held those locks
    Blame,
}

#[derive(clap::Args)]
pub struct Weighting {
    /// What stacks are weighted by [default: the first of these that was recorded]
    #[arg(long)]
    weight: Option<Weight>,
}

impl Weighting {
    pub fn with(self, selectors: Selectors) -> Selection {
        let measure = self.weight.map(|weight| match weight {
            Weight::Cpu => Measure::Cpu,
            Weight::Sleep => Measure::Sleep,
            Weight::Wall => Measure::Wall,
            Weight::Wait => Measure::Wait,
            Weight::Blame => Measure::Blame,
        });
        Selection { measure, ..selectors.into() }
    }
}
