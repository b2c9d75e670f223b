//! An open perf event.

use super::Attributes;
use crate::syscall::check;
use libc::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};

/// The type of all perf events' requests to ioctl(2).
const GROUP: u32 = b'$' as u32;
const IOC_ENABLE: u32 = 0;
const IOC_DISABLE: u32 = 1;
const IOC_PERIOD: u32 = 4;
const IOC_SET_OUTPUT: u32 = 5;
const IOC_SET_BPF: u32 = 8;

/// The descriptor of a perf event. Dropping it closes the event.
pub struct Event(File);

/// What an event watches.
#[derive(Clone, Copy)]
pub enum Target {
    /// The calling thread, while it runs on this CPU.
    OwnThreadOnCpu(u32),
    /// One thread, while it runs on one CPU.
    ThreadOnCpu {
        /// The thread's id.
        tid: u32,
        /// The CPU's number.
        cpu: u32,
    },
    /// The thread with this id, on every CPU.
    Thread(u32),
    /// Every thread, while it runs on this CPU.
    Cpu(u32),
    /// The threads in a cgroup and below it, while they run on one CPU.
    CgroupOnCpu {
        /// The descriptor of the cgroup's open folder.
        folder: RawFd,
        /// The CPU's number.
        cpu: u32,
    },
}

/// An event's totals, summed over every thread that has inherited it.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// What it has counted, in the event's own unit.
    pub value: u64,
    /// How many of its records found no room. It is 0 without [`super::FORMAT_LOST`].
    pub lost: u64,
    /// For how many nanoseconds it was switched on. It is 0 without [`super::FORMAT_TIMES`].
    pub enabled: u64,
    /// For how much of that time it had a counter.
    pub running: u64,
}

impl Event {
    /// Opens an event in no group. Its descriptor is closed at an exec.
    pub fn open(attributes: &Attributes, target: Target) -> io::Result<Self> {
        const ANY: c_int = -1;
        const NO_GROUP: c_int = -1;
        const FD_CLOEXEC: libc::c_ulong = 8;
        const PID_IS_CGROUP: libc::c_ulong = 4;
        let is_cgroup = matches!(target, Target::CgroupOnCpu { .. });
        let flags = FD_CLOEXEC | if is_cgroup { PID_IS_CGROUP } else { 0 };
        let (tid, cpu) = match target {
            Target::CgroupOnCpu { folder, cpu } => (folder, cpu.cast_signed()),
            Target::OwnThreadOnCpu(cpu) => (0, cpu.cast_signed()),
            Target::ThreadOnCpu { tid, cpu } => (tid.cast_signed(), cpu.cast_signed()),
            Target::Thread(tid) => (tid.cast_signed(), ANY),
            Target::Cpu(cpu) => (ANY, cpu.cast_signed()),
        };
        // The kernel writes to the attributes when it disagrees with their size.
        let mut attributes = Attributes { size: size_of::<Attributes>() as u32, ..*attributes };
        // SAFETY: `attributes` is a writable perf_event_attr of the size that it states. The kernel
        // only reads from an address in it, and fails if that is not mapped.
        let fd = check(unsafe {
            let call = libc::SYS_perf_event_open;
            libc::syscall(call, &raw mut attributes, tid, cpu, NO_GROUP, flags)
        })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd as RawFd) }))
    }

    /// Switches the event on, with every copy of it that threads have inherited.
    pub fn enable(&self) -> io::Result<()> {
        self.ioctl(libc::_IO(GROUP, IOC_ENABLE), 0)
    }

    /// Switches the event off, with every copy of it that threads have inherited.
    pub fn disable(&self) -> io::Result<()> {
        self.ioctl(libc::_IO(GROUP, IOC_DISABLE), 0)
    }

    /// Sends the event's records to the ring buffer of another event on the same CPU.
    pub(super) fn set_output(&self, ring_owner: &Event) -> io::Result<()> {
        self.ioctl(libc::_IO(GROUP, IOC_SET_OUTPUT), ring_owner.0.as_raw_fd())
    }

    /// Changes the sample period. Copies that have been inherited already keep the old one.
    pub fn set_period(&self, period: u64) -> io::Result<()> {
        let request = libc::_IOW::<u64>(GROUP, IOC_PERIOD);
        // SAFETY: the request reads eight bytes at the address.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw const period) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// The id that its records carry.
    pub fn id(&self) -> io::Result<u64> {
        const IOC_ID: u32 = 7;
        let mut id = 0_u64;
        let request = libc::_IOR::<*mut u64>(GROUP, IOC_ID);
        // SAFETY: the request writes eight bytes at the address.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut id) } {
            0 => Ok(id),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Has a BPF program decide which samples are taken. Copies that are inherited later run it too.
    pub fn set_filter(&self, program: BorrowedFd) -> io::Result<()> {
        self.ioctl(libc::_IOW::<u32>(GROUP, IOC_SET_BPF), program.as_raw_fd())
    }

    fn ioctl(&self, request: libc::Ioctl, argument: c_int) -> io::Result<()> {
        // SAFETY: these requests take a plain integer, and touch no memory of ours.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, argument as libc::c_ulong) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// The totals so far, or zeros if they cannot be read.
    pub fn counts(&self) -> Counts {
        let mut words = [[0; 8]; 4];
        let size = (&self.0).read(words.as_flattened_mut()).unwrap_or(0);
        match words.map(u64::from_ne_bytes) {
            // The size shows whether the two times come before the losses.
            [value, enabled, running, lost] if size > 16 => {
                Counts { value, lost, enabled, running }
            }
            [value, lost, ..] => Counts { value, lost, ..Counts::default() },
        }
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
