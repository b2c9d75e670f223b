//! How far a result can be trusted: what was lost, cut short or badly unwound.

use crate::heap::HeapSummary;
use crate::hook_warnings::hook_warnings;
use crate::profile::{Profile, Weight};
use crate::stack_quality::{StackQuality, stack_warnings};
use crate::unnamed_code::unnamed_code_warnings;
use std::collections::BTreeMap;
use tracewright_diagnostic::{Diagnostic, Subject};
use tracewright_recording::{Body, LossSource, Record, Recording, StackEnd, StackId};

/// What is missing from a recording, and how good its samples are.
pub struct Health {
    /// The selected samples, and how well their stacks were unwound.
    pub samples: StackQuality,
    /// The CPU time that those samples stand for, in nanoseconds.
    pub sampled_time: u64,
    /// How many of them measure CPU time.
    pub timed_samples: u64,
    /// Records that were lost, anywhere in the recording.
    pub lost: u64,
    /// Older samples and events that a flight recorder did not keep.
    pub overwritten: u64,
    /// Whether the file is neither cut short nor damaged.
    pub ended_cleanly: bool,
    /// Whether allocations or frees may be missing, so that what seems live may not be.
    pub is_heap_uncertain: bool,
    /// The launched program's exit status, as a shell gives it. `None` if it was not seen to end.
    pub status: Option<u32>,
}

/// Collects what [`Health`] needs from the records of a pass.
#[derive(Default)]
pub(crate) struct HealthCheck {
    cpu: Weight,
    event_stacks: Profile,
    wait_stacks: Profile,
    lost: BTreeMap<LossSource, u64>,
    status: Option<u32>,
}

impl HealthCheck {
    /// Takes every record of the pass.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, is_selected: bool) {
        match record.body {
            Body::Exit { status: Some(status) } => self.status = Some(status),
            // What was lost may have been what the selectors ask for.
            Body::Lost { count, source, .. } => {
                let lost = self.lost.entry(source).or_default();
                *lost = lost.saturating_add(count);
            }
            _ if !is_selected => {}
            Body::Sample { stack, .. } if let Some(value) = record.body.cpu_time() => {
                let is_real = stack != StackId::empty(StackEnd::NotSampled);
                self.cpu += Weight { value, count: is_real.into() };
            }
            Body::Event { stack: Some(stack), .. } => self.event_stacks.add(stack, 0),
            Body::Syscall(call) if let Some(stack) = call.stack => self.event_stacks.add(stack, 0),
            Body::Wait(wait) => self.wait_stacks.add(wait.stack, 0),
            // The recorder has said why some have no stack at all.
            Body::StateInterval { stack, .. } if stack.has_frames() => {
                self.wait_stacks.add(stack, 0)
            }
            _ => {}
        }
    }

    /// Gives the health with its warnings. `damage` has the pass's warnings about the file.
    /// `shaped` is the profile that will be shown, if shaping has made that from the samples.
    pub fn finish(
        self,
        recording: &Recording,
        samples: &Profile,
        shaped: Option<&Profile>,
        heap: &HeapSummary,
        damage: &[Diagnostic],
    ) -> (Health, Vec<Diagnostic>) {
        let quality = StackQuality::of(samples, recording);
        let mut warnings = [&recording.warnings, damage].concat();
        warnings.extend(self.lost.iter().map(|(&source, &count)| loss_warning(source, count)));
        warnings.extend(hook_warnings(recording));
        warnings.extend(recording.info.min_duration.map(min_duration_warning));
        warnings.extend(stack_warnings(recording, samples, &quality, Subject::SampleStacks));
        for (profile, subject) in [
            (&self.event_stacks, Subject::EventStacks),
            (&self.wait_stacks, Subject::WaitStacks),
            (&heap.allocations(), Subject::HeapStacks),
        ] {
            let quality = StackQuality::of(profile, recording);
            warnings.extend(stack_warnings(recording, profile, &quality, subject));
        }
        warnings.extend(unnamed_code_warnings(recording, samples, shaped));
        let overwritten = recording.counts().map_or(0, |counts| counts.overwritten);
        let has_gaps =
            self.lost.contains_key(&LossSource::Events) || overwritten > 0 || !damage.is_empty();
        let is_heap_uncertain = recording.info.has_heap && has_gaps;
        warnings.extend(is_heap_uncertain.then(|| {
            Diagnostic::new(
                "some allocations and frees are missing, so `live`, `leaked` and `peak` are uncertain",
                "a block whose free was lost looks like a leak; record with --heap-every, or `--on-full wait`",
            )
        }));
        let health = Health {
            is_heap_uncertain,
            samples: quality,
            sampled_time: self.cpu.value,
            timed_samples: self.cpu.count,
            lost: self.lost.values().fold(0, |sum, &count| sum.saturating_add(count)),
            overwritten,
            ended_cleanly: recording.ended_cleanly() && damage.is_empty(),
            status: self.status,
        };
        (health, warnings)
    }
}

fn min_duration_warning(min_duration: u64) -> Diagnostic {
    let shortest = std::time::Duration::from_nanos(min_duration);
    Diagnostic::new(
        format!(
            "timed calls shorter than {shortest:?} were left out of all counts, times and percentiles"
        ),
        "a caller's own time includes theirs; add --count for their number, or leave out --min-duration",
    )
}

fn loss_warning(source: LossSource, count: u64) -> Diagnostic {
    match source {
        LossSource::Samples => Diagnostic::new(
            format!("{count} samples were lost because the recorder fell behind"),
            "lower -F or raise -c, or allow larger buffers with `ulimit -l`",
        ),
        LossSource::Events => Diagnostic::new(
            format!("{count} events were lost for want of room"),
            "use `--on-full wait`, a larger --buffer, or --filter; `print` shows where the gaps are",
        ),
        LossSource::Switches => Diagnostic::new(
            format!(
                "{count} switches between threads were lost, so some sleeps are missing or too long"
            ),
            "allow larger buffers with `ulimit -l`",
        ),
        LossSource::SwitchStacks => Diagnostic::new(
            format!("the stacks of {count} sleeps were lost because the recorder fell behind"),
            "their times are right; allow larger buffers with `ulimit -l`, or leave the recorder a CPU",
        ),
        LossSource::KernelEvents => Diagnostic::new(
            format!("{count} kernel events were lost because the recorder fell behind"),
            "name fewer tracepoints, or leave out --stacks",
        ),
        LossSource::Syscalls => Diagnostic::new(
            format!(
                "{count} entries, returns or stacks of system calls were lost, and so may be some files' names"
            ),
            "name fewer calls, or use `--engine agent`, with which the program waits for the recorder",
        ),
        LossSource::WakeUps => Diagnostic::new(
            format!(
                "{count} wake-ups or stacks of wakers were lost because the recorder fell behind"
            ),
            "those sleeps have no waker, and include the wait for a CPU; leave the recorder a CPU",
        ),
        LossSource::Processes => Diagnostic::new(
            format!("{count} records of forks, execs and mappings were lost"),
            "some frames may be unnamed or misnamed; allow larger buffers with `ulimit -l`",
        ),
    }
}
