//! Chooses what takes the samples: perf events where they are allowed, or else the agent's timers.

use crate::kernel::sample_period;
use crate::perf::Sampler;
use crate::timers::Timers;
use crate::{Engine, Error, Options, attach, procfs};
use std::fs::{File, TryLockError};
use tracewright_abi::Arch;
use tracewright_channel::CHANNEL_VARIABLE;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::user_register_mask;
use tracewright_recording::Writer;

pub struct Sources {
    pub arch: Arch,
    /// None if perf events are denied.
    pub sampler: Option<Sampler>,
    /// That of the sampler's samples, if it takes any.
    pub period: Option<u64>,
    pub timers: Option<Timers>,
    /// The running processes that the agent is to enter: none, or the named one and its descendants.
    pub doors: Vec<attach::Door>,
}

pub fn machine() -> String {
    rustix::system::uname().machine().to_string_lossy().into_owned()
}

/// Also gives the registers that a sample needs.
pub fn architecture() -> Result<(Arch, u64), Error> {
    let arch = Arch::from_machine_name(&machine());
    arch.zip(arch.and_then(user_register_mask)).ok_or_else(|| {
        Error::refused(
            format!("cannot record on {}", machine()),
            "use x86-64, ppc64le, AArch64 or ARMv7",
        )
    })
}

impl Sources {
    /// Adds to `options.tracing` whatever falls to the agent. `family` is empty for a launch.
    pub fn choose(
        family: &[u32],
        options: &mut Options,
        writer: &mut Writer,
    ) -> Result<Self, Error> {
        let ((arch, registers), is_traced) = (architecture()?, options.tracing.is_some());
        let mut timers = options
            .frequency
            .filter(|_| options.engine == Engine::Agent)
            .map(|it| Timers::new(it, None));
        let period = options.frequency.filter(|_| timers.is_none());
        let tried = period.map(sample_period).transpose();
        // The kernel's limit on the rate matters only where it would take the samples.
        let opened =
            Sampler::new(tried.as_ref().ok().copied().flatten(), options.off_cpu, registers)
                .and_then(|it| {
                    if family.is_empty() { Ok(it) } else { it.check_room_for(family).map(|()| it) }
                });
        let sampler = match opened {
            Ok(mut sampler) => {
                if !options.follows_children {
                    sampler.leave_out_children();
                }
                Some(sampler)
            }
            Err(Error::Refused(Diagnostic { message, advice, .. }))
                if !options.off_cpu && (period.is_none() || options.engine == Engine::Auto) =>
            {
                if is_traced {
                    let message = format!(
                        "a child that ran without the agent would go unnoticed, as {message}"
                    );
                    writer.warn(Diagnostic::new(message, &advice));
                }
                timers = timers
                    .or(period.map(|it| Timers::new(it, Some(Diagnostic::new(message, advice)))));
                None
            }
            Err(error) => return Err(error),
        };
        let period = if sampler.is_some() { tried? } else { None };
        if let Some(timers) = &timers {
            options.tracing.get_or_insert_default().sample_periods = Some(timers.periods);
        }
        let needs_sleeps = options.off_cpu && sampler.as_ref().is_some_and(|it| !it.sees_kernel);
        let mut doors = Vec::new();
        if let Some(&pid) = family.first().filter(|_| options.tracing.is_some() || needs_sleeps) {
            doors.extend(open_door(pid, options, timers.as_ref(), writer)?);
        }
        let has_agent = !doors.is_empty();
        for &child in family.iter().skip(1).filter(|_| has_agent) {
            match attach::Door::open_descendant(child) {
                Ok(door) => doors.push(door),
                Err(_) if procfs::threads(child).is_empty() => {}
                Err(barred) => writer.warn(barred.about(child).leaving_out_child()),
            }
        }
        if let Some(&pid) = family.first().filter(|&&pid| !has_agent && has_other_recorder(pid)) {
            writer.warn(Diagnostic::new(
                format!("another recorder has its agent in process {pid}"),
                "a stack ends at any call that the other one times, as with --calls",
            ));
        }
        if needs_sleeps && (has_agent || family.is_empty()) {
            options.tracing.get_or_insert_default().watches_sleeps = true;
        }
        if let (false, Some(tracing)) = (is_traced, &mut options.tracing) {
            tracing.waits_when_full = !has_agent;
        }
        Ok(Self { arch, sampler, period, timers, doors })
    }
}

/// One that has entered it holds a lock on its memory. One that has launched it is in its environment.
fn has_other_recorder(pid: u32) -> bool {
    let memory = File::open(format!("/proc/{pid}/mem"));
    let is_entered = memory.is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
    let channel = procfs::variable(pid, CHANNEL_VARIABLE);
    let launcher = channel.and_then(|it| u32::from_str_radix(it.rsplit(':').next()?, 16).ok());
    is_entered || launcher.is_some_and(procfs::is_running)
}

/// None if the kernel has to do without the agent.
fn open_door(
    pid: u32,
    options: &Options,
    timers: Option<&Timers>,
    writer: &mut Writer,
) -> Result<Option<attach::Door>, Error> {
    let tracing = options.tracing.as_ref();
    let has_locks = tracing.is_some_and(|it| it.watches_locks);
    if options.engine == Engine::Kernel && !has_locks {
        return Ok(None);
    }
    match attach::Door::open(pid) {
        Ok(door) => Ok(Some(door)),
        // The health report says that sleeps have no stacks.
        Err(_) if tracing.is_none() => Ok(None),
        Err(attach::Barred::Unfit(cause))
            if options.engine == Engine::Auto && !has_locks && timers.is_none() =>
        {
            let message = format!("the agent cannot enter process {pid}: {cause}");
            if let Err(refusal) = tracewright_uprobe::Uprobes::open(Box::new(|| {})) {
                let advice = format!(
                    "launch it with `-- COMMAND`; for the kernel's probes, {}",
                    refusal.advice
                );
                return Err(Error::refused(format!("{message}, and {}", refusal.message), advice));
            } else if tracing
                .is_some_and(|it| it.rules.iter().any(|rule| rule.is_on && rule.takes_marks))
            {
                writer.warn(Diagnostic::new(
                    format!("{message}, so of its tracepoints only USDT marks are recorded"),
                    "launch it with `-- COMMAND`",
                ));
            }
            Ok(None)
        }
        Err(barred) => Err(match (barred.about(pid), timers.and_then(|it| it.denial.as_ref())) {
            (Error::Refused(Diagnostic { message, advice, .. }), Some(denial)) => Error::refused(
                format!("{message}, and {}", denial.message),
                format!("{advice}; or {}", denial.advice),
            ),
            (error, _) => error,
        }),
    }
}
