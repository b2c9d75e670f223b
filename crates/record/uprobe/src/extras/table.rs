//! What the kernel's programs are told of each process that has a runtime.

use super::state::{StateCode, state};
use crate::bpf::assembler::{Arithmetic::*, Assembler, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::kernel_fields::KernelFields;
use crate::registers;
use std::io;
use tracewright_abi::Arch;
use tracewright_channel::python::Layout;
use tracewright_kernel::bpf::RowTable;

const MAX_PROCESSES: u32 = 2048;

/// How to find the stacks of a Go program's threads.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct GoRow {
    /// Where the pointer to the current `g` is, from the thread pointer.
    pub g_offset: i64,
    /// Where `curg` is in an `m`. It is 0 in any other program.
    pub curg_offset: u64,
    /// It is 1 if C can call back into Go.
    pub has_cgo: u64,
}

/// One process's runtimes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ProcessRow {
    /// The address of CPython's `_PyRuntime`, or 0.
    pub python_runtime: u64,
    /// It goes into each of Python's keys. No other row has had it, so a new process defines all of its own.
    pub salt: u64,
    /// That interpreter's layout.
    pub layout: Layout,
    /// All zeros, unless it is a Go program.
    pub go: GoRow,
}

/// The processes that have a runtime, by pid.
pub struct ProcessTable {
    pub(super) rows: RowTable<ProcessRow>,
    pub(super) kernel: KernelFields,
}

impl ProcessTable {
    /// Makes an empty one. It takes root, a 64-bit kernel and its BTF.
    pub fn new() -> io::Result<Self> {
        (usize::BITS == 64).then_some(()).ok_or(io::ErrorKind::Unsupported)?;
        let rows = RowTable::new(MAX_PROCESSES)?;
        let kernel = KernelFields::of_this_kernel().ok_or(io::ErrorKind::Unsupported)?;
        Ok(Self { rows, kernel })
    }

    /// Describes a process or, with `None`, forgets it.
    pub fn set(&self, pid: u32, row: Option<&ProcessRow>) {
        // Its stacks then lack Python's frames, which the recording warns of.
        let _ = self.rows.set(pid, row);
    }

    /// Emits code that sets `R0` to a register of the thread's, as it was in user mode.
    pub(super) fn load_register(code: &mut Assembler, number: u16) {
        let slot = registers::slot(Arch::HOST, number).expect("the kernel saves it");
        code.call(Helper::GetCurrentTaskBtf);
        code.set(R1, R0);
        code.call(Helper::TaskPtRegs);
        code.load(Eight, R0, R0, 8 * slot as i16);
    }

    /// Emits code that sets `R0` to the word at that offset in the current `task_struct`.
    pub(super) fn load_task_field(code: &mut Assembler, offset: u32) {
        code.call(Helper::GetCurrentTask);
        code.set_sum(R3, R0, offset as i32);
        code.read_word(Helper::ProbeReadKernel);
    }

    /// Emits code that sets the state's `thread_pointer`.
    pub(super) fn find_thread_pointer(&self, code: &mut Assembler) {
        if Arch::HOST == Arch::Ppc64Le {
            const R13: u16 = 13;
            const BIAS: i32 = 0x7000;
            Self::load_register(code, R13);
            code.compute(Subtract, R0, BIAS);
        } else {
            Self::load_task_field(code, self.kernel.thread_pointer);
        }
        code.put(state!(thread_pointer), R0);
    }
}
