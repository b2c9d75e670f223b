//! Walks a thread's user stack in the kernel, at the moment that it leaves a CPU.
//!
//! The kernel's own sample takes 64 KiB of a ring, which a program that switches all the time fills
//! within milliseconds. So a filter runs before each sample. If it has a rule for every frame, it
//! writes the frames and drops the sample. Otherwise the sample is taken, and the recorder can teach
//! the rules from that copy, as it does for the agent.

use crate::bpf::assembler::{Assembler, Condition::*, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::prologue::load_ids;
use crate::bpf::stack;
use crate::bpf::walk::{FRAMES_SIZE, walk};
use crate::extras::{CURRENT_CPU, ExtrasCode, Output, TAKE_SAMPLE};
use crate::{ProcessTable, WalkRules};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use tracewright_kernel::bpf::{self, MapSpec, ProgramKind};
use tracewright_kernel::perf::Event;
use tracewright_kernel::procfs::nested_pid_namespace;

/// Where the extras of a switch go. They have to be in the same ring as its stack.
pub struct SwitchExtras<'a> {
    /// The processes that have any.
    pub table: &'a ProcessTable,
    /// The events beside those for walked stacks.
    pub beside_walks: &'a [(u32, Event)],
    /// The events in the rings of the copies.
    pub beside_copies: &'a [(u32, Event)],
}

/// The filter for samples at context switches.
pub struct SwitchWalker {
    program: OwnedFd,
    /// What it walks by.
    pub rules: Rc<WalkRules>,
    _outputs: Vec<OwnedFd>,
}

impl SwitchWalker {
    /// Loads the filter, which takes root, Linux 5.15 and a kernel with BTF. It writes each stack's
    /// frames, innermost first, to the one of `outputs` that has its CPU's number. With
    /// `keeps_samples`, it drops no sample.
    pub fn load(
        outputs: &[(u32, Event)],
        extras: Option<SwitchExtras>,
        keeps_samples: bool,
    ) -> io::Result<Self> {
        let rules = WalkRules::new()?;
        let frames = bpf::create_map(MapSpec::PerCpuValue { size: FRAMES_SIZE as u32 })?;
        let more = extras.iter().flat_map(|it| [it.beside_walks, it.beside_copies]);
        let outputs: Vec<_> =
            [outputs].into_iter().chain(more).map(bpf::create_outputs).collect::<Result<_, _>>()?;
        let mut code = Assembler::default();
        let extras = extras.map(|it| ExtrasCode::new(&mut code, it.table, Output::Perf, false));
        let extras = extras.transpose()?;
        assemble(&mut code, &rules, &frames, &outputs, extras.as_ref(), keeps_samples);
        let program = bpf::load_program(&code.assemble(), ProgramKind::SampleFilter)?;
        Ok(Self { program, rules: rules.into(), _outputs: outputs })
    }

    /// Makes it the filter of an event that samples context switches.
    pub fn attach(&self, event: &Event) -> io::Result<()> {
        event.set_filter(self.program.as_fd())
    }
}

/// `frames` has each CPU's room for the frames of one stack. `outputs` has the map for walks, and then any
/// two for extras.
fn assemble(
    code: &mut Assembler,
    rules: &WalkRules,
    frames: &OwnedFd,
    outputs: &[OwnedFd],
    extras: Option<&ExtrasCode>,
    keeps_samples: bool,
) {
    let send_extras = |code: &mut Assembler, index: usize| {
        let Some(extras) = extras else { return };
        code.set(R1, Context);
        code.set_map(R2, &outputs[index]);
        extras.call(code);
    };
    let give_up = code.label();
    code.set(Context, R1);
    load_ids(code, nested_pid_namespace(), Some(TAKE_SAMPLE));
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
    walk(code, &rules.map, 0, give_up);
    send_extras(code, 1);

    // If the ring is full, the event counts the loss.
    code.set(R1, Context);
    code.set_map(R2, &outputs[0]);
    code.set_wide(R3, CURRENT_CPU);
    code.set(R4, Record);
    code.set(R5, Saved);
    code.call(Helper::PerfEventOutput);
    if !keeps_samples {
        code.exit();
    }

    code.place(give_up);
    send_extras(code, 2);
    code.exit_with(TAKE_SAMPLE);
    extras.iter().for_each(|extras| extras.place_functions(code));
}
