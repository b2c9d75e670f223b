//! Merges what the sources need, and finds out how much of it this machine and this user allow.

use crate::agent::{AgentOptions, Engine};
use crate::attach::{AttachRefusal, Injector};
use crate::machine::architecture;
use crate::perf::{Sampler, Wanted};
use crate::sample_rate::sample_period;
use crate::sources::{AgentUse, Needs, PerfAccess, Source};
use crate::{Error, procfs};
use std::fs::TryLockError;
use tracewright_abi::Arch;
use tracewright_channel::CHANNEL_VARIABLE;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Writer};

/// The collectors that are to run.
pub struct Plan {
    pub arch: Arch,
    /// None if perf events are denied.
    pub sampler: Option<Sampler>,
    /// None if no source needs the agent or the kernel's probes.
    pub agent: Option<AgentOptions>,
    /// The running processes that the agent is to enter: none, or the named one and its descendants.
    pub injectors: Vec<Injector>,
}

impl Plan {
    /// `pids` has the `named` running processes and then their descendants, and may be empty.
    pub fn make(
        sources: &mut [Box<dyn Source>],
        mut needs: Needs,
        (pids, named): (&[u32], usize),
        info: &mut Info,
        writer: &mut Writer,
    ) -> Result<Self, Error> {
        let (arch, registers) = architecture()?;
        sources.iter_mut().for_each(|source| source.request(&mut needs, info));
        needs.refusal.take().map_or(Ok(()), Err)?;
        let is_agent_requested = needs.agent_use != AgentUse::None;

        if needs.is_wide {
            needs.requires_perf = true;
            if is_agent_requested || needs.engine == Engine::Agent {
                return Err(Error::refused(
                    "a cgroup or the whole machine can be recorded only with --cpu, --sample-on, --off-cpu and --kernel-event",
                    "the other sources, and `--engine agent`, enter each process; name those with -p",
                ));
            }
        }

        let mut perf = open_perf(&needs, registers, pids)?;
        if let (Err(denial), true) = (&perf, is_agent_requested) {
            let prefix = "a child that ran without the agent would go unnoticed, as ";
            writer.warn(denial.clone().prefixed(prefix));
        }
        let access = perf.as_ref().map(|(_, access)| *access);
        sources.iter_mut().for_each(|source| source.adapt(access, &mut needs, info));
        if let (Ok((sampler, _)), None) = (&mut perf, needs.sample_frequency) {
            sampler.leave_out_cpu_clock();
        }
        let access = perf.as_ref().map(|(_, access)| *access);

        let injectors = open_injectors(&needs, pids.split_at(named), access.err(), writer)?;
        let is_left_outside = !pids.is_empty() && injectors.is_empty();
        if is_left_outside {
            warn_of_other_recorder(pids[0], writer);
            needs.agent.watches_sleeps = false;
        }
        if !is_agent_requested {
            // The user has not chosen, and a service is never held up by default.
            needs.agent.settings.waits_when_full = injectors.is_empty();
        }
        let least_use = if is_left_outside { AgentUse::Required } else { AgentUse::Optional };
        let agent = (needs.agent_use >= least_use).then_some(needs.agent);
        Ok(Self { arch, sampler: perf.ok().map(|(sampler, _)| sampler), agent, injectors })
    }
}

/// The inner error is a denial that the sources can do without.
fn open_perf(
    needs: &Needs,
    registers: u64,
    pids: &[u32],
) -> Result<Result<(Sampler, PerfAccess), Diagnostic>, Error> {
    // The kernel's limit on the rate matters only where it would take the samples.
    let period = needs.sample_frequency.map(sample_period).transpose();
    let allowed_period = period.as_ref().ok().copied().flatten();
    let Needs { ref counters, ref kernel_events, context_switches, wake_ups, is_wide, .. } = *needs;
    let wanted = Wanted {
        period: allowed_period,
        counters,
        kernel_events,
        events_have_stacks: needs.agent.settings.with_stacks,
        context_switches,
        wake_ups,
        other_kernel_stacks: needs.other_kernel_stacks,
        is_wide,
        register_mask: registers,
    };
    let opened = Sampler::new(wanted).and_then(|sampler| {
        if !pids.is_empty() {
            sampler.check_room_for(pids)?;
        }
        Ok(sampler)
    });
    match opened {
        Ok(sampler) => {
            let access = PerfAccess {
                sample_period: period?,
                sees_kernel: sampler.sees_kernel,
                sees_wake_ups: sampler.sees_wake_ups(),
                reads_python: sampler.reads_python(),
            };
            Ok(Ok((sampler, access)))
        }
        Err(Error::Refused(denial)) if !needs.requires_perf => Ok(Err(denial)),
        Err(error) => Err(error),
    }
}

fn open_injectors(
    needs: &Needs,
    (named, descendants): (&[u32], &[u32]),
    perf_denial: Option<&Diagnostic>,
    writer: &mut Writer,
) -> Result<Vec<Injector>, Error> {
    // If the agent cannot enter one of them, all go without.
    let opened = named.iter().map(|&pid| open_injector(pid, needs, perf_denial, writer));
    let Some(mut injectors) = opened.collect::<Result<Option<Vec<_>>, _>>()? else {
        return Ok(Vec::new());
    };
    for &child in descendants {
        match Injector::open_descendant(child) {
            Ok(injector) => injectors.push(injector),
            Err(_) if procfs::threads(child).is_empty() => {}
            Err(barred) => writer.warn(barred.into_error(child).leaving_out_child()),
        }
    }
    Ok(injectors)
}

/// None if the recording goes without the agent.
fn open_injector(
    pid: u32,
    needs: &Needs,
    perf_denial: Option<&Diagnostic>,
    writer: &mut Writer,
) -> Result<Option<Injector>, Error> {
    let Needs { engine, agent_use, agent, .. } = needs;
    let kernel_can_do_it = !agent.watches_locks
        && agent.timers.is_none()
        && agent.syscall_plans.is_empty()
        && !agent.watches_heap
        && !agent.watches_tasks;
    if *agent_use == AgentUse::None || (*engine == Engine::Kernel && kernel_can_do_it) {
        return Ok(None);
    }
    match Injector::open(pid) {
        Ok(injector) => Ok(Some(injector)),
        // The source says what it lacks.
        Err(_) if *agent_use == AgentUse::Optional => Ok(None),
        Err(AttachRefusal::Unsupported(cause)) if *engine == Engine::Auto && kernel_can_do_it => {
            let message = format!("the agent cannot enter process {pid}: {cause}");
            fall_back_to_uprobes(&message, agent, writer).map(|()| None)
        }
        Err(barred) => {
            // The timers are only a fallback, so allowing perf events would do as well.
            let denial = perf_denial.filter(|_| agent.timers.is_some() && *engine == Engine::Auto);
            Err(match (barred.into_error(pid), denial) {
                (Error::Refused(cause), Some(denial)) => Error::refused(
                    format!("{}, and {}", cause.message, denial.message),
                    format!("{}; or {}", cause.advice, denial.advice),
                ),
                (error, _) => error,
            })
        }
    }
}

/// `cause` says why the agent cannot be used.
fn fall_back_to_uprobes(
    cause: &str,
    agent: &AgentOptions,
    writer: &mut Writer,
) -> Result<(), Error> {
    if let Err(refusal) = tracewright_uprobe::Uprobes::open(Box::new(|| {})) {
        let advice =
            format!("launch it with `-- COMMAND`; for the kernel's probes, {}", refusal.advice);
        return Err(Error::refused(format!("{cause}, and {}", refusal.message), advice));
    }
    if agent.events.rules.iter().any(|rule| rule.is_on && rule.takes_marks) {
        let message = format!("{cause}, so of its tracepoints only USDT marks are recorded");
        writer.warn(Diagnostic::new(message, "launch it with `-- COMMAND`"));
    }
    Ok(())
}

fn warn_of_other_recorder(pid: u32, writer: &mut Writer) {
    if has_other_recorder(pid) {
        writer.warn(Diagnostic::new(
            format!("another recorder has its agent in process {pid}"),
            "a stack ends at any call that the other one times, as with --calls",
        ));
    }
}

/// One that has entered it holds a lock on its memory. One that has launched it is in its environment.
fn has_other_recorder(pid: u32) -> bool {
    let memory = procfs::open_memory(pid, procfs::MemoryAccess::Read);
    let is_entered = memory.is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
    let channel = procfs::environment_variable(pid, CHANNEL_VARIABLE);
    let launcher = channel.and_then(|it| u32::from_str_radix(it.rsplit(':').next()?, 16).ok());
    is_entered || launcher.is_some_and(procfs::is_running)
}
