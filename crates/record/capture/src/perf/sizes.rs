//! How large the rings should be, and which smaller sizes to try when memory is limited.

/// The most stack that the kernel will copy. A sample takes this much of its ring, however little
/// is used.
pub const STACK_BYTES: u32 = 65528;
/// How many nanoseconds of samples a ring should hold.
const RING_DURATION: u64 = 60_000_000;
const MIN_RING_SIZE: usize = 128 << 10;
const MAX_RING_SIZE: usize = 32 << 20;
/// The most that one kind of ring may take on all CPUs together, in bytes.
const MAX_TOTAL_SIZE: usize = 256 << 20;
/// This holds the exits of more than ten thousand threads, which may all run before we do.
const MAX_PROCESS_RING_SIZE: usize = 1 << 20;
const MIN_PROCESS_RING_SIZE: usize = 16 << 10;

/// The bytes of each CPU's rings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RingSizes {
    /// For records that hold a stack.
    pub samples: usize,
    /// For forks, execs, exits and mappings.
    pub processes: usize,
}

/// The most bytes that one CPU's ring may take.
fn per_cpu_limit(cpus: usize) -> usize {
    1 << (MAX_TOTAL_SIZE / cpus).max(MIN_RING_SIZE).ilog2()
}

/// The size in bytes that we would like for each CPU's ring, with a sample every `period`
/// nanoseconds.
pub fn preferred_ring_size(period: u64, cpus: usize) -> usize {
    let wanted = (RING_DURATION / period).max(8) as usize * STACK_BYTES as usize;
    wanted.next_power_of_two().min(MAX_RING_SIZE).min(per_cpu_limit(cpus))
}

/// The sizes to try, from the preferred ones down to what the smallest limit on locked memory
/// allows. `period` is that of the busiest event with stacks, or `None` if there is none.
pub fn ring_sizes(period: Option<u64>, cpus: usize) -> Vec<RingSizes> {
    let halving = |from, least| {
        std::iter::successors(Some(from), |size| Some(size / 2)).take_while(move |&it| it >= least)
    };
    let Some(period) = period else {
        let largest = MAX_PROCESS_RING_SIZE.min(per_cpu_limit(cpus) / 4);
        return halving(largest, MIN_PROCESS_RING_SIZE)
            .map(|processes| RingSizes { samples: 0, processes })
            .collect();
    };
    let beside = |size: usize| {
        [(size / 4).min(MAX_PROCESS_RING_SIZE), (size / 32).max(MIN_PROCESS_RING_SIZE)]
    };
    halving(preferred_ring_size(period, cpus), MIN_RING_SIZE)
        .flat_map(|samples| beside(samples).map(|processes| RingSizes { samples, processes }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_fall_from_the_preferred_to_the_smallest() {
        let sizes = ring_sizes(Some(1_000_000), 4);
        assert_eq!(sizes[0], RingSizes { samples: 4 << 20, processes: 1 << 20 });
        assert_eq!(sizes.last(), Some(&RingSizes { samples: 128 << 10, processes: 16 << 10 }));
        assert!(ring_sizes(None, 4).iter().all(|sizes| sizes.samples == 0));
    }

    #[test]
    fn many_cpus_share_the_total_and_keep_a_power_of_two() {
        assert_eq!(preferred_ring_size(10_000, 2), MAX_RING_SIZE);
        assert_eq!(preferred_ring_size(10_000, 96), 2 << 20);
        assert_eq!(preferred_ring_size(10_000, 8192), MIN_RING_SIZE);
    }
}
