//! The health of a result: in one line, in full, and as JSON.

use crate::terminal::{Terminal, notices, text};
use serde_json::{Value, json};
use tracewright_analysis::{Summary, percent};
use tracewright_recording::{HookProblem, Hooked, Recording};

/// How many functions matched, and how many of those were hooked.
fn functions(recording: &Recording) -> (u64, u64) {
    let hooked = recording.hooked.iter().map(|module| module.hooked).sum();
    (hooked + remarks(recording, |module| &module.skipped).count() as u64, hooked)
}

/// One list of remarks from each hooked module, each remark with its module's name.
fn remarks(
    recording: &Recording,
    of: fn(&Hooked) -> &Vec<HookProblem>,
) -> impl Iterator<Item = (&str, &HookProblem)> {
    recording
        .hooked
        .iter()
        .flat_map(move |module| of(module).iter().map(|it| (module.module(), it)))
}

/// The counts that head a report, in one line.
pub fn line(recording: &Recording, summary: &Summary) -> String {
    let mut parts = Vec::new();
    if recording.info.has_samples() {
        parts.push(text::counted(summary.health.samples.all, "sample"));
    }
    if summary.health.samples.all > 0 {
        let share = percent(summary.health.samples.complete, summary.health.samples.all);
        parts.push(format!("{share} with complete stacks"));
    }
    if recording.info.has_tracepoints {
        parts.push(text::counted(summary.events.records(), "event"));
    }
    if recording.info.counts_calls {
        parts.push(text::counted(summary.counted_calls(), "counted call"));
    }
    if recording.info.times_calls {
        parts.push(text::counted(summary.events.calls(), "timed call"));
    }
    if recording.info.has_syscalls {
        parts.push(text::counted(summary.events.syscalls(), "system call"));
    }
    if recording.info.has_heap {
        let noun = if recording.info.heap_interval.is_some() {
            "sampled allocation"
        } else {
            "allocation"
        };
        parts.push(text::counted(summary.counts.allocations, noun));
    }
    if recording.info.has_locks {
        parts.push(text::counted(summary.counts.contended_waits, "contended wait"));
    }
    if recording.info.has_off_cpu {
        parts.push(text::counted(summary.counts.sleeps, "sleep"));
    }
    if recording.info.has_tasks {
        parts.push(text::counted(summary.counts.polls, "poll"));
    }
    if let (matched @ 1.., hooked) = functions(recording) {
        parts.push(format!(
            "{} of {} hooked",
            text::count(hooked),
            text::counted(matched, "function")
        ));
    }
    parts.push(format!("{} lost", text::count(summary.health.lost)));
    if summary.health.overwritten > 0 {
        parts.push(format!("{} older ones overwritten", text::count(summary.health.overwritten)));
    }
    parts.join(", ")
}

/// How many samples there are for each second of the CPU time that they stand for.
fn rate(summary: &Summary) -> Option<u64> {
    (u128::from(summary.health.timed_samples) * 1_000_000_000)
        .checked_div(summary.health.sampled_time.into())
        .map(|it| it as u64)
}

/// Says what took the samples. `None` if nothing was sampled.
pub fn engine(recording: &Recording, summary: &Summary) -> Option<String> {
    let period = recording.info.sample_period?;
    let rate = rate(summary).unwrap_or(1_000_000_000 / period.max(1));
    Some(match &recording.info.timer_cause {
        None => format!("perf events, at {rate} Hz"),
        Some(cause) => format!(
            "the agent's CPU timers, at {rate} Hz (the kernel's tick bounds them), as {}; they cannot see \
             kernel frames, threads that block signal 33, or threads made without pthread_create",
            text::safe(cause)
        ),
    })
}

/// The `health` view, with its warnings.
pub fn in_full(terminal: Terminal, recording: &Recording, summary: &Summary) -> String {
    let share =
        |count| format!("{} ({})", text::count(count), percent(count, summary.health.samples.all));
    let mut facts = vec![
        ("length", text::time(recording.duration())),
        ("ended cleanly", if summary.health.ended_cleanly { "yes" } else { "no" }.into()),
        ("samples", text::count(summary.health.samples.all)),
        ("complete stacks", share(summary.health.samples.complete)),
    ];
    facts.extend(engine(recording, summary).map(|it| ("sampled by", it)));
    let counters = recording.info.counters.iter();
    facts.extend(counters.map(|counter| ("sampled on", counter.name.clone())));
    facts.extend(recording.info.inner_pid.map(|it| ("inner pid", it.to_string())));
    for &(end, count) in &summary.health.samples.incomplete {
        facts.push(("incomplete", format!("{}: {}", share(count), end.reason())));
    }
    facts.push(("with guesses", share(summary.health.samples.guessed)));
    facts.push(("events", text::count(summary.events.records())));
    if recording.info.has_syscalls {
        let choice =
            recording.info.syscall_choice.iter().map(|it| format!(", of `{}`", text::safe(it)));
        facts.push((
            "system calls",
            text::count(summary.events.syscalls()) + &choice.collect::<String>(),
        ));
    }
    if recording.info.has_heap {
        let sampling =
            recording.info.heap_interval.map(|it| format!(", one for each {}", text::size(it)));
        facts.push((
            "allocations",
            text::count(summary.counts.allocations) + &sampling.unwrap_or_default(),
        ));
    }
    if recording.has_hooks() {
        let (matched, hooked) = functions(recording);
        facts.push(("counted calls", text::count(summary.counted_calls())));
        facts.push(("timed calls", text::count(summary.events.calls())));
        facts.push(("functions matched", text::count(matched)));
        facts.push(("hooked", format!("{} ({})", text::count(hooked), percent(hooked, matched))));
        let line = |(module, it): (&str, &HookProblem)| {
            text::safe(&format!("{} in {module}: {}", it.function, it.reason)).into_owned()
        };
        facts.extend(remarks(recording, |module| &module.skipped).map(|it| ("skipped", line(it))));
        facts.extend(
            remarks(recording, |module| &module.entry_only).map(|it| ("entry only", line(it))),
        );
        facts.extend(
            remarks(recording, |module| &module.by_kernel).map(|it| ("by the kernel", line(it))),
        );
    }
    facts.extend(
        recording
            .info
            .has_locks
            .then(|| ("contended waits", text::count(summary.counts.contended_waits))),
    );
    facts
        .extend(recording.info.has_off_cpu.then(|| ("sleeps", text::count(summary.counts.sleeps))));
    let sleeps_end = if recording.info.has_wake_ups {
        "at the wake-ups that the kernel reported, or else when the thread gets a CPU"
    } else {
        "when the thread gets a CPU"
    };
    facts.extend(recording.info.has_off_cpu.then(|| ("sleeps end", sleeps_end.into())));
    let wakers = if recording.info.has_wakers {
        "recorded"
    } else {
        "not recorded, as that takes root, a 64-bit Linux 5.15 with BTF, and no pid namespace"
    };
    facts.extend(recording.info.has_off_cpu.then(|| ("wakers", wakers.into())));
    facts.extend(recording.info.has_tasks.then(|| ("polls", text::count(summary.counts.polls))));
    facts.push(("lost", text::count(summary.health.lost)));
    facts.push(("overwritten", text::count(summary.health.overwritten)));
    let lines =
        facts.iter().map(|(label, value)| format!("{label:18}{}\n", terminal.wrap(18, value)));
    lines.collect::<String>() + &notices::format_warnings(terminal, &summary.warnings)
}

/// The `health` object of `report --json`.
pub fn to_json(recording: &Recording, summary: &Summary) -> Value {
    let (matched, hooked) = functions(recording);
    let list = |of| -> Value {
        let each = remarks(recording, of);
        each.map(
            |(module, it)| json!({"function": it.function, "module": module, "reason": it.reason}),
        )
        .collect()
    };
    let incomplete = summary.health.samples.incomplete.iter();
    let incomplete =
        incomplete.map(|(end, count)| json!({"stack_end": end.reason(), "samples": count}));
    json!({
        "samples": summary.health.samples.all,
        "engine": recording.info.sample_period.map(|_| if recording.info.timer_cause.is_some() { "agent" } else { "kernel" }),
        "sample_rate": rate(summary),
        "counters": Vec::from_iter(recording.info.counters.iter().map(|it| &it.name)),
        "inner_pid": recording.info.inner_pid,
        "complete_stacks": summary.health.samples.complete,
        "incomplete_stacks": incomplete.collect::<Value>(),
        "guessed_stacks": summary.health.samples.guessed,
        "without_stack": summary.without_stack,
        "events": summary.events.records(),
        "counted_calls": summary.counted_calls(),
        "timed_calls": summary.events.calls(),
        "syscalls": recording.info.has_syscalls.then(|| summary.events.syscalls()),
        "heap": recording.info.has_heap.then(|| json!({
            "allocations": summary.counts.allocations,
            "interval": recording.info.heap_interval,
            "uncertain": summary.health.is_heap_uncertain,
            "resident": summary.heap.highest_resident.map(|it| it.level.resident()),
        })),
        "contended_waits": recording.info.has_locks.then_some(summary.counts.contended_waits),
        "sleeps": recording.info.has_off_cpu.then_some(summary.counts.sleeps),
        "has_wake_ups": recording.info.has_off_cpu.then_some(recording.info.has_wake_ups),
        "has_wakers": recording.info.has_off_cpu.then_some(recording.info.has_wakers),
        "polls": recording.info.has_tasks.then_some(summary.counts.polls),
        "functions": {
            "matched": matched,
            "hooked": hooked,
            "skipped": list(|module| &module.skipped),
            "entry_only": list(|module| &module.entry_only),
            "by_kernel": list(|module| &module.by_kernel),
        },
        "lost": summary.health.lost,
        "overwritten": summary.health.overwritten,
        "ended_cleanly": summary.health.ended_cleanly,
        "warnings": summary.warnings,
    })
}
