//! Chooses what takes the samples: perf events where they are allowed, or else the agent's timers.

use crate::kernel::sample_period;
use crate::perf::Sampler;
use crate::timers::Timers;
use crate::{Engine, Error, Options, Target, attach};
use tracewright_abi::Arch;
use tracewright_ingest::user_register_mask;
use tracewright_recording::{Warning, Writer};

pub struct Sources {
    pub arch: Arch,
    /// None if perf events are denied.
    pub sampler: Option<Sampler>,
    /// That of the sampler's samples, if it takes any.
    pub period: Option<u64>,
    pub timers: Option<Timers>,
    /// The running process that the agent is to enter.
    pub door: Option<attach::Door>,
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
    /// Adds to `options.tracing` whatever falls to the agent.
    pub fn choose(
        target: &Target,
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
        let sampler = match Sampler::new(
            tried.as_ref().ok().copied().flatten(),
            options.off_cpu,
            registers,
        ) {
            Ok(sampler) => Some(sampler),
            Err(Error::Refused { message, advice })
                if !options.off_cpu && (period.is_none() || options.engine == Engine::Auto) =>
            {
                if is_traced {
                    let message = format!(
                        "a child that ran without the agent would go unnoticed, as {message}"
                    );
                    writer.warn(Warning::new(message, &advice));
                }
                timers = timers
                    .or(period.map(|it| Timers::new(it, Some(Warning::new(message, advice)))));
                None
            }
            Err(error) => return Err(error),
        };
        let period = if sampler.is_some() { tried? } else { None };
        if let Some(timers) = &timers {
            options.tracing.get_or_insert_default().sample_periods = Some(timers.periods);
        }
        let needs_sleeps = options.off_cpu && sampler.as_ref().is_some_and(|it| !it.sees_kernel);
        let door = match *target {
            Target::Attach(pid) if options.tracing.is_some() || needs_sleeps => {
                open_door(pid, options, timers.as_ref(), writer)?
            }
            _ => None,
        };
        if needs_sleeps && (door.is_some() || matches!(target, Target::Launch(_))) {
            options.tracing.get_or_insert_default().watches_sleeps = true;
        }
        if let (false, Some(tracing)) = (is_traced, &mut options.tracing) {
            tracing.waits_when_full = door.is_none();
        }
        Ok(Self { arch, sampler, period, timers, door })
    }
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
                writer.warn(Warning::new(
                    format!("{message}, so of its tracepoints only USDT marks are recorded"),
                    "launch it with `-- COMMAND`",
                ));
            }
            Ok(None)
        }
        Err(barred) => Err(match (barred.about(pid), timers.and_then(|it| it.denial.as_ref())) {
            (Error::Refused { message, advice }, Some(denial)) => Error::refused(
                format!("{message}, and {}", denial.message),
                format!("{advice}; or {}", denial.advice),
            ),
            (error, _) => error,
        }),
    }
}
