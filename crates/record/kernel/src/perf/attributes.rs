//! `struct perf_event_attr`, and the constants that go into it.

/// The `type` of the events that the kernel counts by itself.
pub const TYPE_SOFTWARE: u32 = 1;
/// In [`Attributes::kind`]: the event is a kernel tracepoint, whose id is the `config`.
pub const TYPE_TRACEPOINT: u32 = 2;
/// In [`Attributes::read_format`]: a read also gives how long the event was enabled, and was counting.
pub const FORMAT_TIMES: u64 = 0b11;
/// In [`Attributes::read_format`]: a read also gives the number of lost records. Since Linux 6.0.
pub const FORMAT_LOST: u64 = 1 << 4;

/// The `config` of each software event.
pub mod software {
    /// Counts nanoseconds on a CPU, with a high-resolution timer.
    pub const CPU_CLOCK: u64 = 0;
    /// Counts the times that the thread leaves a CPU.
    pub const CONTEXT_SWITCHES: u64 = 3;
    /// Counts the times that the thread moves to another CPU.
    pub const MIGRATIONS: u64 = 4;
    /// Counts nothing. It serves to receive side-band records, or to own a ring buffer.
    pub const DUMMY: u64 = 9;
    /// Counts nothing. Its samples are the bytes that a BPF program writes to it.
    pub const BPF_OUTPUT: u64 = 10;
    /// Counts the switches to a thread of another cgroup.
    pub const CGROUP_SWITCHES: u64 = 11;
}

/// The bits of [`Attributes::flags`], named as in perf_event_open(2).
pub mod flag {
    /// The event starts switched off.
    pub const DISABLED: u64 = 1 << 0;
    /// New threads and child processes get a copy of the event.
    pub const INHERIT: u64 = 1 << 1;
    /// The event keeps its counter, and is never multiplexed.
    pub const PINNED: u64 = 1 << 2;
    /// Nothing is counted in user mode.
    pub const EXCLUDE_USER: u64 = 1 << 4;
    /// Nothing is counted in kernel mode.
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    /// Nothing is counted in the hypervisor.
    pub const EXCLUDE_HV: u64 = 1 << 6;
    /// Nothing is counted while the CPU is idle.
    pub const EXCLUDE_IDLE: u64 = 1 << 7;
    /// Each new executable mapping gives a record.
    pub const MMAP: u64 = 1 << 8;
    /// Each change of a thread's name gives a record.
    pub const COMM: u64 = 1 << 9;
    /// The sample period is a number of samples a second, which the kernel steers towards.
    pub const FREQUENCY: u64 = 1 << 10;
    /// The event switches itself on at the thread's next exec.
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    /// Each fork and each exit gives a record.
    pub const TASK: u64 = 1 << 13;
    pub(in crate::perf) const WATERMARK: u64 = 1 << 14;
    /// One step of `precise_ip`, which goes from 0 to 3.
    pub const PRECISION: u64 = 1 << 15;
    pub(super) const SAMPLE_ID_ALL: u64 = 1 << 18;
    /// Nothing is counted outside virtual machines.
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    /// Nothing is counted inside virtual machines.
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    /// A sample's call chain has only the kernel's frames.
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    /// Records of mappings also identify the file.
    pub const MMAP2: u64 = 1 << 23;
    /// Records of names say whether an exec caused them.
    pub const COMM_EXEC: u64 = 1 << 24;
    pub(super) const USE_CLOCKID: u64 = 1 << 25;
    /// Each switch onto or off a CPU gives a record.
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    /// Each new cgroup gives a record. Since Linux 5.7.
    pub const CGROUP: u64 = 1 << 32;
    /// Records of mappings identify the file by its build id, where it has one. Since Linux 5.12.
    pub const BUILD_ID: u64 = 1 << 34;
    /// Only new threads inherit the event, and child processes do not. Since Linux 5.13.
    pub const INHERIT_THREAD: u64 = 1 << 35;
}

const _: () = assert!(cfg!(target_endian = "little"), "`flag` numbers a little-endian bit field");
const _: () = assert!(size_of::<Attributes>() == 96);

/// The first 96 bytes of `struct perf_event_attr`. The kernel takes the rest to be zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    /// The field `type`: which PMU provides the event.
    pub kind: u32,
    /// The size of this structure. Opening an event fills it in.
    pub size: u32,
    /// Which of the PMU's events it is.
    pub config: u64,
    /// How much is counted between two samples, or 0 for no samples.
    pub sample_period: u64,
    /// The `PERF_SAMPLE_*` bits, which choose the fields of a sample.
    pub sample_type: u64,
    /// The `PERF_FORMAT_*` bits, which choose what a read of the event gives.
    pub read_format: u64,
    /// A combination of [`flag`]s.
    pub flags: u64,
    /// How many bytes the ring buffer holds before a poll of it wakes up.
    pub wakeup_watermark: u32,
    /// The kind of a hardware breakpoint. It is 0 for every other event.
    pub bp_type: u32,
    /// For a probe, the address of its path or of its symbol's name.
    pub config1: u64,
    /// For a probe, its offset or its address.
    pub config2: u64,
    /// The `PERF_SAMPLE_BRANCH_*` bits, which choose the branches that a sample lists.
    pub branch_sample_type: u64,
    /// Which user registers a sample holds, with a bit for each.
    pub sample_regs_user: u64,
    /// How many bytes of the user stack a sample holds.
    pub sample_stack_user: u32,
    /// The clock that stamps the records.
    pub clockid: i32,
}

impl Attributes {
    /// A [`software`] event. Its records all carry the identifying fields of `sample_type`, and
    /// are stamped with `CLOCK_MONOTONIC`.
    pub fn software(config: u64, flags: u64) -> Self {
        Self {
            kind: TYPE_SOFTWARE,
            config,
            flags: flags | flag::USE_CLOCKID | flag::SAMPLE_ID_ALL | flag::EXCLUDE_HV,
            clockid: libc::CLOCK_MONOTONIC,
            ..Self::default()
        }
    }
}
