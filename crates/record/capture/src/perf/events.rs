//! Finds out what the kernel allows, and makes the attributes of each kind of event to suit.

use super::denial;
use super::sizes::STACK_BYTES;
use crate::Error;
use tracewright_ingest::perf_event::{Layout, RawBytes, field};
use tracewright_kernel::perf::software::{BPF_OUTPUT, CONTEXT_SWITCHES, CPU_CLOCK, DUMMY};
use tracewright_kernel::perf::{
    Attributes, Event, FORMAT_LOST, TYPE_TRACEPOINT, Target, Tracepoint, flag,
};
use tracewright_kernel::procfs;

/// The fields that every record has.
const COMMON_FIELDS: u64 = field::TID | field::TIME | field::ID;
const USER_STACK_FIELDS: u64 = field::REGS_USER | field::STACK_USER;

/// The optional features of perf events that this kernel has, and lets us use.
pub struct Features {
    /// Whether events may count in kernel mode.
    pub sees_kernel: bool,
    has_build_ids: bool,
    /// The events will watch CPUs, and not threads.
    is_wide: bool,
    /// Samples are to say which cgroup they are from.
    has_cgroups: bool,
    /// It asks for the number of lost records, where the kernel can give that.
    read_format: u64,
    /// Where trial events are opened.
    trial_target: Target,
}

/// The event for the tracepoint `sched_wakeup`.
pub struct WakeUps {
    pub attributes: Attributes,
    /// The offset of the woken thread's id in a sample's raw bytes.
    pub tid_offset: u16,
    /// The event that has shown that we may open these.
    pub trial: Event,
}

impl Features {
    /// Tries each feature on the calling thread. It fails if perf events are denied altogether.
    pub fn detect(cpu: u32, is_wide: bool) -> Result<Self, Error> {
        let trial_target = Target::OwnThreadOnCpu(cpu);
        let plain = Attributes::software(DUMMY, flag::DISABLED | flag::EXCLUDE_KERNEL);
        Event::open(&plain, trial_target).map_err(denial::of_any_event)?;
        let works = |attributes| Event::open(&attributes, trial_target).is_ok();
        let sees_kernel = works(Attributes::software(DUMMY, flag::DISABLED));
        let has_build_ids = works(Attributes { flags: plain.flags | flag::BUILD_ID, ..plain });
        let counts_losses = works(Attributes { read_format: FORMAT_LOST, ..plain });
        let read_format = if counts_losses { FORMAT_LOST } else { 0 };
        let has_cgroups = is_wide && works(Attributes { sample_type: field::CGROUP, ..plain });
        Ok(Self { sees_kernel, is_wide, has_cgroups, has_build_ids, read_format, trial_target })
    }

    /// Every event starts switched off. One on a thread passes on to new threads and processes.
    fn software(&self, config: u64, flags: u64) -> Attributes {
        let inherit = if self.is_wide { 0 } else { flag::INHERIT };
        Attributes {
            sample_type: COMMON_FIELDS,
            read_format: self.read_format,
            ..Attributes::software(config, flag::DISABLED | inherit | flags)
        }
    }

    /// Reports forks, execs, exits, changes of name and new mappings.
    pub fn processes(&self) -> Attributes {
        let tasks = flag::TASK | flag::COMM | flag::COMM_EXEC;
        let build_ids = if self.has_build_ids { flag::BUILD_ID } else { 0 };
        let cgroups = if self.has_cgroups { flag::CGROUP } else { 0 };
        self.software(
            DUMMY,
            flag::EXCLUDE_KERNEL | cgroups | tasks | flag::MMAP | flag::MMAP2 | build_ids,
        )
    }

    fn stack_fields(&self) -> u64 {
        COMMON_FIELDS | USER_STACK_FIELDS | if self.has_cgroups { field::CGROUP } else { 0 }
    }

    /// Takes a stack after every `period` nanoseconds of CPU time.
    pub fn samples(&self, period: u64, register_mask: u64) -> Attributes {
        let exclude_kernel = if self.sees_kernel { 0 } else { flag::EXCLUDE_KERNEL };
        let kernel_frames = if self.sees_kernel { field::CALLCHAIN } else { 0 };
        let exclude_idle = if self.is_wide { flag::EXCLUDE_IDLE } else { 0 };
        Attributes {
            sample_period: period,
            sample_type: self.stack_fields() | field::PERIOD | kernel_frames,
            sample_regs_user: register_mask,
            sample_stack_user: STACK_BYTES,
            ..self.software(CPU_CLOCK, flag::EXCLUDE_CALLCHAIN_USER | exclude_kernel | exclude_idle)
        }
    }

    /// Takes each hit of a tracepoint, whose id is still to be set. With `register_mask`, each has a stack.
    pub fn kernel_events(&self, register_mask: Option<u64>) -> Attributes {
        let cgroup = if self.has_cgroups { field::CGROUP } else { 0 };
        // Without the period, a tracepoint that counts nanoseconds would be sampled for each of them.
        let sample_type = COMMON_FIELDS | field::PERIOD | field::RAW | cgroup;
        let base = register_mask.map_or(self.software(0, 0), |mask| self.samples(1, mask));
        Attributes {
            kind: TYPE_TRACEPOINT,
            sample_period: 1,
            sample_type: base.sample_type | sample_type,
            ..base
        }
    }

    /// Reports each switch onto or off a CPU.
    pub fn switches(&self) -> Attributes {
        self.software(DUMMY, flag::EXCLUDE_KERNEL | flag::CONTEXT_SWITCH)
    }

    /// Takes the user stack at each switch off a CPU. The kernel's frames would be the same each
    /// time. Returns `None` unless we see the kernel, which is where switches happen.
    pub fn switch_stacks(&self, register_mask: u64) -> Option<Attributes> {
        self.sees_kernel.then(|| Attributes {
            config: CONTEXT_SWITCHES,
            sample_type: self.stack_fields(),
            ..self.samples(1, register_mask)
        })
    }

    /// Carries what a filter writes: a stack that is walked in place of such a sample, or extras.
    pub fn filter_output(&self) -> Attributes {
        Attributes {
            sample_period: 1,
            sample_type: COMMON_FIELDS | field::RAW,
            read_format: self.read_format,
            ..Attributes::software(BPF_OUTPUT, 0)
        }
    }

    /// Reports when a sleeping thread is woken. Older kernels report all of a watched thread's
    /// wake-ups, and newer ones only those that we see happen. Returns `None` if we may not trace
    /// them, or are in a pid namespace, whose ids the tracepoint does not know.
    pub fn wake_ups(&self) -> Option<WakeUps> {
        if !self.sees_kernel || procfs::nested_pid_namespace().is_some() {
            return None;
        }
        let tracepoint = Tracepoint::find("sched/sched_wakeup")?;
        let tid_offset = tracepoint.offset_of("pid")?;
        let attributes = Attributes {
            kind: TYPE_TRACEPOINT,
            sample_period: 1,
            sample_type: COMMON_FIELDS | field::RAW,
            ..self.software(tracepoint.id, 0)
        };
        let trial = Event::open(&attributes, self.trial_target).ok()?;
        Some(WakeUps { attributes, tid_offset, trial })
    }
}

/// How to parse an event's records.
pub fn layout(attributes: &Attributes, raw: RawBytes) -> Layout {
    Layout {
        sample_type: attributes.sample_type,
        read_format: attributes.read_format,
        branch_sample_type: attributes.branch_sample_type,
        register_mask: attributes.sample_regs_user,
        sample_id_all: true,
        raw,
    }
}
