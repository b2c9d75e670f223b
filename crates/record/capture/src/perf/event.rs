//! One perf event: its attributes and its descriptor.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use tracewright_ingest::perf_event::Layout;

const TYPE_SOFTWARE: u32 = 1;
pub const TYPE_TRACEPOINT: u32 = 2;
pub const CPU_CLOCK: u64 = 0;
pub const CONTEXT_SWITCHES: u64 = 3;
pub const DUMMY: u64 = 9;
/// In `read_format`, since Linux 6.0.
pub const FORMAT_LOST: u64 = 1 << 4;

pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_USER_CHAIN: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCK: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    /// Since Linux 5.12.
    pub const BUILD_ID: u64 = 1 << 34;
    /// Since Linux 5.13.
    pub const INHERIT_ONLY_THREADS: u64 = 1 << 35;
}

const _: () = assert!(cfg!(target_endian = "little"), "`flag` numbers a little-endian bit field");

/// The first 96 bytes of `struct perf_event_attr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub wakeup_bytes: u32,
    pub breakpoint_type: u32,
    pub more_config: [u64; 2],
    pub branch_sample_type: u64,
    pub register_mask: u64,
    pub stack_bytes: u32,
    pub clock: i32,
}

impl Attributes {
    pub fn software(config: u64, flags: u64) -> Self {
        Self {
            kind: TYPE_SOFTWARE,
            size: size_of::<Self>() as u32,
            config,
            flags: flags | flag::USE_CLOCK | flag::SAMPLE_ID_ALL | flag::EXCLUDE_HYPERVISOR,
            clock: libc::CLOCK_MONOTONIC,
            ..Self::default()
        }
    }

    pub fn layout(&self) -> Layout {
        let Self { sample_type, read_format, branch_sample_type, register_mask, .. } = *self;
        Layout {
            sample_type,
            read_format,
            branch_sample_type,
            register_mask,
            sample_id_all: true,
            woken_at: None,
        }
    }
}

pub struct Event(File);

/// Summed over every thread that inherited the event.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub value: u64,
    pub lost: u64,
}

impl Event {
    /// Watches one thread, or the calling one for 0, while it runs on `cpu`.
    pub fn open(attributes: &Attributes, tid: u32, cpu: u32) -> io::Result<Self> {
        const NO_GROUP: libc::c_int = -1;
        const CLOSE_ON_EXEC: libc::c_ulong = 8;
        // The kernel writes to the attributes when it disagrees with their size.
        let mut attributes = *attributes;
        // SAFETY: `attributes` is a writable perf_event_attr of the size that it states.
        let fd = unsafe {
            let call = libc::SYS_perf_event_open;
            libc::syscall(call, &raw mut attributes, tid, cpu, NO_GROUP, CLOSE_ON_EXEC)
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd as i32) }))
    }

    pub fn enable(&self) -> io::Result<()> {
        self.control(0, 0)
    }

    pub fn disable(&self) -> io::Result<()> {
        self.control(1, 0)
    }

    pub fn write_into(&self, ring_owner: &Event) -> io::Result<()> {
        self.control(5, ring_owner.0.as_raw_fd())
    }

    pub fn set_period(&self, period: u64) -> io::Result<()> {
        let request = libc::_IOW::<u64>(b'$'.into(), 4);
        // SAFETY: the request reads eight bytes at the address.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw const period) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn control(&self, number: u32, argument: libc::c_int) -> io::Result<()> {
        let request = libc::_IO(b'$'.into(), number);
        // SAFETY: these requests take a plain integer, and touch no memory of ours.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, argument as libc::c_ulong) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn counts(&self) -> Counts {
        let mut words = [[0; 8]; 2];
        let read = (&self.0).read(words.as_flattened_mut());
        let [value, lost] = words.map(u64::from_ne_bytes);
        read.map_or(Counts::default(), |_| Counts { value, lost })
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
