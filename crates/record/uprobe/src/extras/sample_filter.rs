//! The filter that sends each sample's extras just before it, into the same ring.
//!
//! An event's filter has to be in place before a child inherits the event, and the kernel takes longer to verify
//! Python's walk than the rest of a recording takes to start. So events get a stub, which jumps to the program in a
//! slot. That is at first one without the walk, until another thread has loaded the whole.

use super::{ExtrasCode, Output, ProcessTable, TAKE_SAMPLE};
use crate::bpf::assembler::{Assembler, Register::*};
use crate::bpf::helper::Helper;
use crate::bpf::prologue::load_ids;
use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use tracewright_kernel::bpf::{self, ProgramKind, ProgramSlot};
use tracewright_kernel::perf::Event;
use tracewright_kernel::procfs::nested_pid_namespace;

/// The stub, and what keeps the real program alive.
pub struct SampleFilter {
    stub: OwnedFd,
    loader: Cell<Option<JoinHandle<io::Result<()>>>>,
    _maps: Arc<Maps>,
}

struct Maps {
    table: Arc<ProcessTable>,
    outputs: OwnedFd,
    slot: ProgramSlot,
}

impl SampleFilter {
    /// Starts to load the filter, which takes root and Linux 5.17. It writes to the one of `outputs` that has
    /// its CPU's number.
    pub fn load(
        table: Arc<ProcessTable>,
        outputs: &[(u32, Event)],
        with_memory: bool,
    ) -> io::Result<Self> {
        let outputs = bpf::create_outputs(outputs)?;
        let maps = Arc::new(Maps { table, outputs, slot: ProgramSlot::new()? });
        let stub = load_stub(&maps.slot)?;
        let shared = maps.clone();
        let load_whole = move || shared.load(with_memory, true);
        let loader = if with_memory {
            maps.load(true, false)?;
            Some(Builder::new().name("bpf".into()).spawn(load_whole)?)
        } else {
            load_whole()?;
            None
        };
        Ok(Self { stub, loader: Cell::new(loader), _maps: maps })
    }

    /// Returns once samples get Python's frames, which a program that runs already has from the first.
    pub fn wait_until_loaded(&self) {
        // If the kernel has refused it, the recording warns of the stacks that have suffered.
        drop(self.loader.take().map(JoinHandle::join));
    }

    /// Makes it the filter of an event that takes samples.
    pub fn attach(&self, event: &Event) -> io::Result<()> {
        event.set_filter(self.stub.as_fd())
    }
}

fn load(code: Assembler) -> io::Result<OwnedFd> {
    bpf::load_program(&code.assemble(), ProgramKind::SampleFilter)
}

fn load_stub(slot: &ProgramSlot) -> io::Result<OwnedFd> {
    let mut code = Assembler::default();
    code.set_map(R2, slot.map());
    code.set(R3, 0);
    code.call(Helper::TailCall);
    code.exit_with(TAKE_SAMPLE);
    load(code)
}

impl Maps {
    /// Puts a program into the slot.
    fn load(&self, with_memory: bool, with_python: bool) -> io::Result<()> {
        let mut code = Assembler::default();
        let mut extras = ExtrasCode::new(&mut code, &self.table, Output::Perf, with_memory)?;
        extras.with_python = with_python;
        code.set(Context, R1);
        load_ids(&mut code, nested_pid_namespace(), Some(TAKE_SAMPLE));
        code.set(R1, Context);
        code.set_map(R2, &self.outputs);
        extras.call(&mut code);
        code.exit_with(TAKE_SAMPLE);
        extras.place_functions(&mut code);
        self.slot.fill(load(code)?)
    }
}
