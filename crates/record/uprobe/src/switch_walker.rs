//! Walks a thread's user stack in the kernel, at the moment that it leaves a CPU.
//!
//! The kernel's own sample takes 64 KiB of a ring, which a program that switches all the time fills
//! within milliseconds. So a filter runs before each sample. If it has a rule for every frame, it
//! writes the frames and drops the sample. Otherwise the sample is taken, and the recorder can teach
//! the rules from that copy, as it does for the agent.

use crate::WalkRules;
use crate::bpf::assembler::{Assembler, Condition::*, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::prologue::load_ids;
use crate::bpf::stack;
use crate::bpf::walk::{FRAMES_SIZE, walk};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use tracewright_kernel::bpf::{self, MapSpec, ProgramKind};
use tracewright_kernel::perf::Event;
use tracewright_kernel::procfs::nested_pid_namespace;

/// The result that lets the kernel take its sample.
const TAKE_SAMPLE: i32 = 1;

/// The filter for samples at context switches.
pub struct SwitchWalker {
    program: OwnedFd,
    /// What it walks by.
    pub rules: Rc<WalkRules>,
    _outputs: OwnedFd,
}

impl SwitchWalker {
    /// Loads the filter, which takes root, Linux 5.15 and a kernel with BTF. It writes each stack's
    /// frames, innermost first, to the one of `outputs` that has its CPU's number. With
    /// `keeps_samples`, it drops no sample.
    pub fn load(outputs: &[(u32, Event)], keeps_samples: bool) -> io::Result<Self> {
        let rules = WalkRules::new()?;
        let frames = bpf::create_map(MapSpec::PerCpuValue { size: FRAMES_SIZE as u32 })?;
        let outputs = bpf::create_outputs(outputs)?;
        let code = assemble(&rules, &frames, &outputs, keeps_samples);
        let program = bpf::load_program(&code, ProgramKind::SampleFilter)?;
        Ok(Self { program, rules: rules.into(), _outputs: outputs })
    }

    /// Makes it the filter of an event that samples context switches.
    pub fn attach(&self, event: &Event) -> io::Result<()> {
        event.set_filter(self.program.as_fd())
    }
}

/// `frames` has each CPU's room for the frames of one stack.
fn assemble(
    rules: &WalkRules,
    frames: &OwnedFd,
    outputs: &OwnedFd,
    keeps_samples: bool,
) -> Vec<u64> {
    const CURRENT_CPU: u64 = 0xffff_ffff;
    let mut code = Assembler::default();
    let give_up = code.label();
    code.set(Context, R1);
    load_ids(&mut code, nested_pid_namespace(), Some(TAKE_SAMPLE));
    code.set(R1, 0);
    code.store(Four, Frame, stack::SITE_INDEX, R1);
    code.set_map(R1, frames);
    code.set_sum(R2, Frame, stack::SITE_INDEX);
    code.call(Helper::MapLookupElem);
    code.jump_if(Equal, R0, 0, give_up);
    code.set(Record, R0);
    code.call(Helper::GetCurrentTaskBtf);
    code.set(R1, R0);
    code.call(Helper::TaskPtRegs);
    walk(&mut code, &rules.map, 0, give_up);

    // If the ring is full, the event counts the loss.
    code.set(R1, Context);
    code.set_map(R2, outputs);
    code.set_wide(R3, CURRENT_CPU);
    code.set(R4, Record);
    code.set(R5, Saved);
    code.call(Helper::PerfEventOutput);
    code.exit_with(if keeps_samples { TAKE_SAMPLE } else { 0 });

    code.place(give_up);
    code.exit_with(TAKE_SAMPLE);
    code.assemble()
}
