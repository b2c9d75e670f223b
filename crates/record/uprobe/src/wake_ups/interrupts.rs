//! Keeps track of whether each CPU is in an interrupt, and on whose behalf.
//!
//! A packet on loopback or a veth is received in a softirq, inside the very system call that sends it. That sender
//! is the true waker. A timer's or a network card's softirq has nothing to do with the thread that it interrupts.

use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use std::ffi::CStr;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_kernel::bpf::{self, MapSpec};

/// The softirq that receives packets, counted from 1.
const NET_RX: i32 = 4;

/// What one CPU is doing.
#[repr(C)]
struct CpuState {
    /// Not zero in a device's handler.
    in_handler: u64,
    /// Not zero while a timer expires.
    in_timer: u64,
    /// The softirq that runs, counted from 1, or 0.
    softirq: u64,
    /// The task that has queued a packet for the next `NET_RX`, or 0.
    sender: u64,
}

const IN_HANDLER: i16 = offset_of!(CpuState, in_handler) as i16;
const IN_TIMER: i16 = offset_of!(CpuState, in_timer) as i16;
const SOFTIRQ: i16 = offset_of!(CpuState, softirq) as i16;
const SENDER: i16 = offset_of!(CpuState, sender) as i16;

/// Emits the code that a tracepoint runs on its CPU's state.
type Update = fn(&mut Assembler);

/// The state of each CPU, and the programs that update it.
pub struct Interrupts {
    state: OwnedFd,
    _links: Vec<OwnedFd>,
}

/// Emits code that sets `Entry` to this CPU's state.
fn find_state(code: &mut Assembler, state: &OwnedFd) {
    code.find_value_of_cpu(state);
    code.set(Entry, R0);
}

fn set(code: &mut Assembler, field: i16, value: i32) {
    code.set(R1, value);
    code.store(Eight, Entry, field, R1);
}

fn enter_softirq(code: &mut Assembler) {
    code.load(Four, R1, Context, 0);
    code.compute(Add, R1, 1);
    code.store(Eight, Entry, SOFTIRQ, R1);
}

fn leave_softirq(code: &mut Assembler) {
    code.load(Eight, R2, Entry, SOFTIRQ);
    set(code, SOFTIRQ, 0);
    code.exit_unless(Equal, R2, NET_RX);
    set(code, SENDER, 0);
}

/// A packet that an interrupt forwards keeps the sender that it had.
fn queue_packet(code: &mut Assembler) {
    for field in [IN_HANDLER, IN_TIMER, SOFTIRQ] {
        code.load(Eight, R1, Entry, field);
        code.exit_unless(Equal, R1, 0);
    }
    code.call(Helper::GetCurrentTask);
    code.store(Eight, Entry, SENDER, R0);
}

impl Interrupts {
    pub fn follow() -> io::Result<Self> {
        let state = bpf::create_map(MapSpec::PerCpuValue { size: size_of::<CpuState>() as u32 })?;
        // Exits come first, so that no entry goes without its own.
        let programs: [(&CStr, Update); 7] = [
            (c"irq_handler_exit", |code| set(code, IN_HANDLER, 0)),
            (c"hrtimer_expire_exit", |code| set(code, IN_TIMER, 0)),
            (c"softirq_exit", leave_softirq),
            (c"irq_handler_entry", |code| set(code, IN_HANDLER, 1)),
            (c"hrtimer_expire_entry", |code| set(code, IN_TIMER, 1)),
            (c"softirq_entry", enter_softirq),
            (c"netif_rx", queue_packet),
        ];
        let links = programs.into_iter().map(|(tracepoint, update)| {
            let mut code = Assembler::default();
            code.set(Context, R1);
            find_state(&mut code, &state);
            update(&mut code);
            code.exit();
            bpf::link_raw_tracepoint(&code.assemble(), tracepoint)
        });
        Ok(Self { _links: links.collect::<io::Result<_>>()?, state })
    }

    /// Emits a jump that is taken if the current thread has not caused what the CPU is doing.
    pub fn jump_if_interrupted(&self, code: &mut Assembler, to: Label) {
        let is_its_own = code.label();
        // The idle task runs nothing but interrupts, also those that no tracepoint shows.
        code.call(Helper::GetCurrentPidTgid);
        code.jump_if(Equal, R0, 0, to);
        find_state(code, &self.state);
        for field in [IN_HANDLER, IN_TIMER] {
            code.load(Eight, R1, Entry, field);
            code.jump_if(NotEqual, R1, 0, to);
        }
        code.load(Eight, R1, Entry, SOFTIRQ);
        code.jump_if(Equal, R1, 0, is_its_own);
        code.jump_if(NotEqual, R1, NET_RX, to);
        code.call(Helper::GetCurrentTask);
        code.load(Eight, R1, Entry, SENDER);
        code.jump_if(NotEqual, R0, R1, to);
        code.place(is_its_own);
    }
}
