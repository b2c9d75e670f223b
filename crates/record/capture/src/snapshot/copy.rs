//! Copies the stack of another process's thread.

use super::python;
use super::stop::while_stopped;
use crate::attach::explain_denial;
use crate::mapped::MappedFiles;
use crate::runtimes::LoadedPython;
use crate::{Error, drain, procfs, signals};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use tracewright_abi::Arch;
use tracewright_ingest::{Converter, UserState, pc_and_sp, registers_as_sampled};
use tracewright_kernel::procfs::{Blocked, SystemCall};
use tracewright_recording::{StackEnd, Thread};

/// The most that is copied while a thread is stopped, which takes about a millisecond.
const MAX_STOPPED_BYTES: u64 = 1 << 20;
/// The same for one that sleeps. It is the usual limit on a stack's size.
const MAX_ASLEEP_BYTES: u64 = 8 << 20;

/// A thread's registers and stack at one moment.
pub struct ThreadCopy {
    pub user: UserState,
    /// Its program counter and its stack pointer.
    pub place: (u64, u64),
    /// The system call that it was blocked in, if that is known.
    pub call: Option<SystemCall>,
    /// How often it had left a CPU, if it was asleep.
    switches: Option<u64>,
}

impl ThreadCopy {
    /// Whether the copy of a sleeper, which has only two registers, is too little to unwind.
    pub fn needs_registers(&self, pid: u32, converter: &mut Converter) -> bool {
        !matches!(converter.stack_end(pid, &self.user), StackEnd::Complete | StackEnd::CopyLimit)
    }

    /// Whether the thread has been asleep ever since.
    pub fn is_current(&self, tid: u32) -> bool {
        let is_blocked = Blocked::of(tid).is_ok_and(|blocked| blocked.is_some());
        is_blocked && self.switches.is_some() && procfs::switch_count(tid) == self.switches
    }
}

/// A process whose memory we may read.
pub struct ProcessMemory {
    pid: u32,
    file: File,
    /// Where each of its mappings ends, in order.
    ends: Vec<u64>,
    is_32_bit: bool,
    python: Option<LoadedPython>,
}

impl ProcessMemory {
    pub fn open(pid: u32, files: &mut MappedFiles) -> Result<Self, Error> {
        const CLASS_32: u8 = 1;
        let tid = procfs::live_thread(pid);
        let denied = |cause| explain_denial(pid, tid, &cause);
        let file = procfs::open_memory(tid, procfs::MemoryAccess::Read).map_err(denied)?;
        let ends =
            procfs::Maps::of(tid).map_err(denied)?.entries().map(|it| it.range.end).collect();
        let mut header = [0; 5];
        let program = File::open(procfs::Task::Id(tid).path("exe"));
        let class = program.and_then(|mut it| it.read_exact(&mut header)).map(|()| header[4]);
        let is_32_bit = class.map_or(usize::BITS == 32, |class| class == CLASS_32);
        Ok(Self { pid, file, ends, is_32_bit, python: LoadedPython::of(tid, files) })
    }

    /// Whether its system calls have the numbers that ours do.
    pub fn is_native(&self) -> bool {
        self.is_32_bit == (usize::BITS == 32)
    }

    pub fn read_u32(&self, address: u64) -> Option<u32> {
        let mut bytes = [0; 4];
        self.file.read_exact_at(&mut bytes, address).ok().map(|()| u32::from_ne_bytes(bytes))
    }

    /// Copies a thread's stack without disturbing it. Returns `None` unless it sleeps throughout.
    pub fn copy_sleeper(&self, tid: u32) -> Option<ThreadCopy> {
        let switches = procfs::switch_count(tid);
        let Blocked { call, sp, pc } = Blocked::of(tid).ok()?.filter(|it| it.sp != 0)?;
        let value =
            |number| (number == tracewright_unwind::stack_pointer(Arch::HOST)).then_some(sp);
        let (mask, values) = registers_as_sampled(Arch::HOST, pc, value)?;
        let copy = ThreadCopy { call, switches, ..self.copy(tid, mask, values, MAX_ASLEEP_BYTES)? };
        copy.is_current(tid).then_some(copy)
    }

    /// Stops a thread for as long as a copy takes. Returns `None` if that cannot be done safely.
    pub fn copy_stopped(&self, tid: u32) -> Result<Option<ThreadCopy>, Error> {
        // A thread that waits for a disk does not stop until that has answered.
        let call = Blocked::of(tid).ok().flatten().and_then(|blocked| blocked.call);
        if procfs::state(tid) == Some('D') || call.is_some_and(may_be_partly_done) {
            return Ok(None);
        }
        let copy = || {
            drain::raise_priority();
            let read = |mask, values| self.copy(tid, mask, values, MAX_STOPPED_BYTES);
            while_stopped(Thread { pid: self.pid, tid }, read).map(Option::flatten)
        };
        // Whatever goes wrong, the end of its tracer lets the thread go.
        let on_own_thread = || std::thread::scope(|scope| scope.spawn(copy).join());
        signals::defer_suspension(on_own_thread).expect("copying does not panic")
    }

    fn copy(
        &self,
        tid: u32,
        register_mask: u64,
        registers: Vec<u64>,
        limit: u64,
    ) -> Option<ThreadCopy> {
        let place @ (_, sp) = pc_and_sp(Arch::HOST, register_mask, &registers)?;
        let end = self.ends.get(self.ends.partition_point(|&end| end <= sp));
        let size = end.map_or(0, |end| end - sp);
        let mut stack = vec![0; size.min(limit) as usize];
        let read = self.file.read_at(&mut stack, sp).unwrap_or(0);
        stack.truncate(read);
        let hit_limit = size > limit;
        let user = UserState::Copy {
            is_32_bit: self.is_32_bit,
            registers,
            register_mask,
            stack,
            hit_limit,
        };
        let frames = self.python.as_ref().map(|it| python::frames(it, &self.file, self.pid, tid));
        Some(ThreadCopy {
            user: user.with(frames.unwrap_or_default()),
            place,
            call: None,
            switches: None,
        })
    }
}

/// Whether a stop could make the call return with only some of its bytes.
fn may_be_partly_done(call: SystemCall) -> bool {
    let waits_for_all = |flags: usize| call.arguments[flags] & libc::MSG_WAITALL as u64 != 0;
    match &*call.name() {
        "recvmsg" => waits_for_all(2),
        "recv" | "recvfrom" => waits_for_all(3),
        name => ["write", "send", "splice", "recvmmsg"].iter().any(|part| name.contains(part)),
    }
}
