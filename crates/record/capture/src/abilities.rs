//! What this machine lets this user record, found by trying each thing on ourselves.

use crate::agent::{AgentCollector, AgentOptions};
use crate::perf::{Sampler, Wanted, preferred_ring_size};
use crate::sample_rate::sample_period;
use crate::{Error, procfs};
use rustix::process::{Pid, WaitOptions, waitpid};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use tracewright_diagnostic::Diagnostic;

use tracewright_binary::AddressMap;

/// The result of trying one feature on this machine.
pub struct Ability {
    /// The feature's name, as the user sees it.
    pub name: &'static str,
    /// What was found to work, or why it does not.
    pub outcome: Result<String, Error>,
}

/// Tries each feature, sampling at `frequency` Hz. If sampling fails, the features that depend on
/// it are left out, since they would have the same cure.
pub fn try_all(frequency: u32) -> Vec<Ability> {
    let mut outcomes = match sampler(frequency) {
        Err(Error::Refused(Diagnostic { message, advice, .. })) => {
            let message = format!(
                "{message}, so only the agent's timers can sample, and `--off-cpu` cannot work"
            );
            vec![("sampling", Err(Error::refused(message, advice)))]
        }
        Err(error) => vec![("sampling", Err(error))],
        Ok((mut sampler, period)) => vec![
            ("sampling", sampler.watch_next_child().map(|_| format!("at {frequency} Hz"))),
            ("sample buffers", buffers(&sampler, period)),
            ("attaching", attaching(&mut sampler)),
            ("kernel frames", kernel_frames(&sampler)),
            ("kernel symbols", kernel_symbols()),
        ],
    };
    outcomes.push(("tracepoints", tracepoints()));
    outcomes.push(("switching LTTng events", switching()));
    outcomes.into_iter().map(|(name, outcome)| Ability { name, outcome }).collect()
}

fn sampler(frequency: u32) -> Result<(Sampler, u64), Error> {
    let (_, registers) = crate::machine::architecture()?;
    let period = sample_period(frequency)?;
    Ok((
        Sampler::new(Wanted {
            period: Some(period),
            register_mask: registers,
            ..Wanted::default()
        })?,
        period,
    ))
}

fn buffers(sampler: &Sampler, period: u64) -> Result<String, Error> {
    let cpus = procfs::online_cpus()?.len();
    let granted = sampler.sample_ring_size() >> 10;
    let ample = preferred_ring_size(period, cpus) >> 10;
    // A quarter still outlasts a few of the scheduler's time slices.
    if granted >= ample / 4 {
        return Ok(format!("{granted} KiB for each CPU"));
    }
    Err(Error::refused(
        format!(
            "the limits on locked memory leave {granted} KiB for each CPU's samples in place of \
             {ample} KiB, so a busy machine may lose some"
        ),
        format!(
            "run `sudo sysctl kernel.perf_event_mlock_kb={}`, or raise `ulimit -l` to {}",
            2 * ample,
            2 * ample * cpus
        ),
    ))
}

fn attaching(sampler: &mut Sampler) -> Result<String, Error> {
    sampler.watch_processes(&mut vec![std::process::id()], 1, drop)?.stop();
    Ok("to sample a running process of this user".into())
}

fn kernel_frames(sampler: &Sampler) -> Result<String, Error> {
    sampler.sees_kernel.then(|| "time in the kernel is sampled".into()).ok_or_else(|| {
        Error::refused(
            "this user may not sample the kernel, so time in system calls has no samples",
            "run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
        )
    })
}

fn kernel_symbols() -> Result<String, Error> {
    let listed = procfs::kallsyms().map(String::into_bytes).map_err(|cause| {
        let advice = "use a kernel built with CONFIG_KALLSYMS, with /proc mounted and unmasked";
        Error::refused(format!("cannot read /proc/kallsyms: {cause}"), advice)
    })?;
    if AddressMap::parse_kallsyms(&listed).is_empty() {
        return Err(Error::refused(
            "/proc/kallsyms hides its addresses, so kernel frames have no names",
            "run `sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`",
        ));
    }
    Ok("from /proc/kallsyms".into())
}

fn tracepoints() -> Result<String, Error> {
    AgentCollector::start(AgentOptions::default(), crate::Engine::Auto, true, Vec::new())?;
    Ok(format!(
        "the agent is in place, with {} MiB of System V memory",
        crate::DEFAULT_POOL_SIZE >> 20
    ))
}

fn switching() -> Result<String, Error> {
    let scope = procfs::kernel_sysctl("yama/ptrace_scope");
    let Err(cause) = write_to_child() else {
        return Ok(match scope {
            Some(1) => "in the recorder's descendants; Yama may refuse those that detach".into(),
            _ => "in a running program, through /proc/PID/mem".into(),
        });
    };
    let advice = match scope {
        Some(2) => "run as root, or run `sudo sysctl kernel.yama.ptrace_scope=1`",
        Some(3) => "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot",
        _ => "mount /proc writable, and allow `ptrace` in the SELinux or AppArmor policy",
    };
    let message = "`control` cannot switch LTTng events in a running program: /proc/PID/mem";
    Err(Error::refused(format!("{message}: {cause}"), advice))
}

/// Yama never keeps a process from its own memory, so this takes a child.
fn write_to_child() -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    let mut byte = [0];
    // SAFETY: the child only closes, reads and exits, which are safe after a fork with threads.
    let child = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => {
            drop(writer);
            let _ended = reader.read(&mut byte);
            // SAFETY: it ends the process, and runs none of the parent's exit handlers.
            unsafe { libc::_exit(0) }
        }
        child => child,
    };
    let memory = procfs::open_memory(child.cast_unsigned(), procfs::MemoryAccess::ReadWrite);
    let written = memory.and_then(|memory| memory.write_all_at(&[1], byte.as_ptr() as u64));
    drop(writer);
    let _reaped = waitpid(Pid::from_raw(child), WaitOptions::empty());
    written
}
