//! What the agent has counted in the channel's header, as warnings.

use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Header;
use tracewright_diagnostic::Diagnostic;

pub fn warnings(header: &Header) -> impl Iterator<Item = Diagnostic> {
    let perf_can = "perf events can sample those";
    let least_limit = header.least_address_space.load(Relaxed) >> 10;
    let raise_limit = format!("the agent needs `ulimit -v` to be {least_limit} or more");
    let counts = [
        (
            &header.lost_announcements,
            "announcements of processes and modules were lost",
            "give a larger --buffer",
        ),
        (
            &header.unanswered,
            "modules went ahead before the recorder had answered, and may lack events and calls",
            "keep the recorder running while the program loads libraries",
        ),
        (
            &header.script_waits_abandoned,
            "hits did not wait for the suspended recorder, so the script read their memory late",
            "keep the recorder running",
        ),
        (
            &header.uncatalogued,
            "tracepoints or modules could not be taken in",
            "the limits are 65,536 and 16,384",
        ),
        (
            &header.short_of_address_space,
            "processes were left alone, since the agent would have taken much of their address space",
            &raise_limit,
        ),
        (
            &header.shared_thread_storage,
            "children of `clone` share their parent's thread-local storage, so the holders of their locks may be wrong",
            "their waits are right all the same",
        ),
        (
            &header.without_thread_storage,
            "calls were left out, since children of `clone` made them with no thread-local storage",
            "as root, `--engine kernel` sees those",
        ),
        (
            &header.other_libcs,
            "namespaces of `dlmopen` have a libc of their own, whose locks are not seen",
            "as root, --off-cpu shows the sleeps there",
        ),
        (
            &header.without_clock,
            "processes forbade reading the cycle counter, so their later times are off by up to 10 ms",
            "leave PR_SET_TSC out while you record",
        ),
        (
            &header.untimed_threads,
            "threads got no timer, and so have no samples",
            "if `ulimit -i` is low, raise it",
        ),
        (
            &header.sampling_disabled,
            "processes were sampled only until they installed a seccomp filter, or took over signal 33",
            perf_can,
        ),
        (
            &header.small_signal_stacks,
            "threads were sampled only until they set an alternate signal stack too small for the timer's signal",
            perf_can,
        ),
        (
            &header.under_race_checker,
            "processes were left alone, since Helgrind or DRD would have reported races in the agent",
            "record it without Valgrind, or under another of its tools",
        ),
        (
            &header.under_valgrind,
            "processes ran under Valgrind, where the agent takes no samples",
            perf_can,
        ),
    ];
    let warnings = counts.map(|(count, what, advice)| match count.load(Relaxed) {
        0 => None,
        count => Some(Diagnostic::new(format!("{count} {what}"), advice)),
    });
    warnings.into_iter().flatten()
}
