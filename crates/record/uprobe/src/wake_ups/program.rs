//! The program at `sched_waking`.

use super::Cause;
use super::interrupts::Interrupts;
use crate::ProcessTable;
use crate::bpf::assembler::{Assembler, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::stack;
use crate::convention::HOST;
use crate::extras::{ExtrasCode, Output};
use crate::kernel_fields::KernelFields;
use crate::records::{BODY, REGISTERS, SCRATCH_SIZE, record, send, send_stack};
use crate::ring::{Header, Maps};
use crate::scope::Filter;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_kernel::bpf::{self, MapSpec, ProgramKind};

/// A record has the id of the woken thread, and then its [`Cause`].
const WOKEN: i16 = BODY;
const CAUSE: i16 = BODY + 4;
const IDS: i16 = offset_of!(Header, ids) as i16;

/// What the program refers to.
pub struct Environment<'a> {
    pub filter: &'a Filter,
    pub maps: &'a Maps,
    pub kernel: &'a KernelFields,
    pub interrupts: &'a Interrupts,
    pub rules: Option<&'a OwnedFd>,
    /// `None` unless stacks get their extras.
    pub processes: Option<&'a ProcessTable>,
}

pub fn load(environment: &Environment) -> io::Result<OwnedFd> {
    let Environment { filter, maps, kernel, interrupts, rules, processes } = *environment;
    let scratch = bpf::create_map(MapSpec::PerCpuValue { size: SCRATCH_SIZE as u32 })?;
    let mut code = Assembler::default();
    let output = Output::Ring(maps, record::EXTRAS);
    let extras = processes.map(|table| ExtrasCode::new(&mut code, table, output, false));
    let extras = extras.transpose()?;
    let [is_ours, by_interrupt, by_thread, end] = [(); 4].map(|()| code.label());

    // The tracepoint's argument is the task that is woken.
    code.load(Eight, Context, R1, 0);
    read_id(&mut code, kernel.tgid);
    filter.jump_if_pid_is_named(&mut code, is_ours);
    code.set(R0, Context);
    filter.jump_if_member(&mut code, is_ours);
    code.exit();

    code.place(is_ours);
    start_record(&mut code, &scratch, kernel);
    interrupts.jump_if_interrupted(&mut code, by_interrupt);
    filter.jump_if_in_scope(&mut code, by_thread);
    send_cause(&mut code, maps, Cause::Outside);
    code.jump(end);
    code.place(by_interrupt);
    send_cause(&mut code, maps, Cause::Interrupt);
    code.jump(end);

    code.place(by_thread);
    code.load(Eight, R1, Frame, stack::IDS);
    code.store(Eight, Record, IDS, R1);
    send_cause(&mut code, maps, Cause::Thread);
    copy_registers(&mut code);
    if let Some(extras) = &extras {
        code.set(R1, Record);
        extras.call(&mut code);
    }
    // A wake-up without its stack is better than none.
    send_stack(&mut code, maps, rules, Some(maps.ring_bytes / 2));
    code.place(end);
    code.exit();
    extras.iter().for_each(|extras| extras.place_functions(&mut code));
    bpf::load_program(&code.assemble(), ProgramKind::RawTracepoint)
}

/// Sets `R0` to the id at that offset in the woken task.
fn read_id(code: &mut Assembler, offset: u32) {
    code.set_sum(R1, Frame, stack::SITE_INDEX);
    code.set(R2, 4);
    code.set_sum(R3, Context, offset as i32);
    code.call(Helper::ProbeReadKernel);
    code.load(Four, R0, Frame, stack::SITE_INDEX);
}

/// Sets `Record`, and fills in all but the cause. The ids stay 0 unless the waker is in the scope.
fn start_record(code: &mut Assembler, scratch: &OwnedFd, kernel: &KernelFields) {
    code.find_value_of_cpu(scratch);
    code.set(Record, R0);
    read_id(code, kernel.pid);
    code.store(Four, Record, WOKEN, R0);
    code.set(R1, 0);
    code.store(Eight, Record, IDS, R1);
    code.set(R1, i32::from(BODY));
    code.store(Four, Record, offset_of!(Header, snapshot) as i16, R1);
    code.call(Helper::KtimeGetNs);
    code.store(Eight, Record, offset_of!(Header, time) as i16, R0);
}

/// Sends the record. If that fails, it exits.
fn send_cause(code: &mut Assembler, maps: &Maps, cause: Cause) {
    let [lost, sent] = [(); 2].map(|()| code.label());
    code.set(R1, cause as i32);
    code.store(Four, Record, CAUSE, R1);
    code.set(Saved, i32::from(CAUSE + 4));
    send(code, maps, record::STEP, lost);
    code.jump(sent);
    code.place(lost);
    code.exit();
    code.place(sent);
}

fn copy_registers(code: &mut Assembler) {
    code.call(Helper::GetCurrentTaskBtf);
    code.set(R1, R0);
    code.call(Helper::TaskPtRegs);
    code.set(R3, R0);
    code.set_sum(R1, Record, REGISTERS);
    code.set(R2, i32::from(HOST.size) * size_of::<usize>() as i32);
    code.call(Helper::ProbeReadKernel);
}
