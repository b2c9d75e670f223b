//! `struct perf_event_attr`, and the constants that go into it.

const TYPE_SOFTWARE: u32 = 1;
/// In [`Attributes::kind`]: the event is a kernel tracepoint, whose id is the `config`.
pub const TYPE_TRACEPOINT: u32 = 2;
/// In [`Attributes::read_format`]: a read also gives the number of lost records. Since Linux 6.0.
pub const FORMAT_LOST: u64 = 1 << 4;

/// The `config` of each software event.
pub mod software {
    /// Counts nanoseconds on a CPU, with a high-resolution timer.
    pub const CPU_CLOCK: u64 = 0;
    /// Counts the times that the thread leaves a CPU.
    pub const CONTEXT_SWITCHES: u64 = 3;
    /// Counts nothing. It serves to receive side-band records, or to own a ring buffer.
    pub const DUMMY: u64 = 9;
    /// Counts nothing. Its samples are the bytes that a BPF program writes to it.
    pub const BPF_OUTPUT: u64 = 10;
}

/// The bits of [`Attributes::flags`], named as in perf_event_open(2).
pub mod flag {
    /// The event starts switched off.
    pub const DISABLED: u64 = 1 << 0;
    /// New threads and child processes get a copy of the event.
    pub const INHERIT: u64 = 1 << 1;
    /// Nothing is counted in kernel mode.
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub(super) const EXCLUDE_HV: u64 = 1 << 6;
    /// Each new executable mapping gives a record.
    pub const MMAP: u64 = 1 << 8;
    /// Each change of a thread's name gives a record.
    pub const COMM: u64 = 1 << 9;
    /// The event switches itself on at the thread's next exec.
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    /// Each fork and each exit gives a record.
    pub const TASK: u64 = 1 << 13;
    pub(in crate::perf) const WATERMARK: u64 = 1 << 14;
    pub(super) const SAMPLE_ID_ALL: u64 = 1 << 18;
    /// A sample's call chain has only the kernel's frames.
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    /// Records of mappings also identify the file.
    pub const MMAP2: u64 = 1 << 23;
    /// Records of names say whether an exec caused them.
    pub const COMM_EXEC: u64 = 1 << 24;
    pub(super) const USE_CLOCKID: u64 = 1 << 25;
    /// Each switch onto or off a CPU gives a record.
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    /// Records of mappings identify the file by its build id, where it has one. Since Linux 5.12.
    pub const BUILD_ID: u64 = 1 << 34;
    /// Only new threads inherit the event, and child processes do not. Since Linux 5.13.
    pub const INHERIT_THREAD: u64 = 1 << 35;
}

const _: () = assert!(cfg!(target_endian = "little"), "`flag` numbers a little-endian bit field");
const _: () = assert!(size_of::<Attributes>() == 96);

/// The first 96 bytes of `struct perf_event_attr`. The kernel takes the rest to be zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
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
