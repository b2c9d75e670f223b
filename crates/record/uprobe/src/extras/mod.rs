//! BPF functions that send the [extras](tracewright_channel::extras) of a stack, at the moment that the
//! kernel takes it: Python's frames, and the memory that the kernel's own copy does not reach.
//!
//! The recorder says in a [`ProcessTable`] which processes have a runtime that needs this. The functions
//! keep all their variables in memory of their CPU's own, where the verifier does not follow them.

mod memory;
mod python;
mod sample_filter;
mod state;
mod table;

pub use sample_filter::SampleFilter;
pub use table::{GoRow, ProcessRow, ProcessTable};

use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::stack;
use crate::bpf::translate::choose_wakeup;
use crate::ring::{Header, Maps};
use state::{FLUSH_SIZE, STREAM_SIZE, State, StateCode, local, state};
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_channel::python::SEEN_KEYS;
use tracewright_kernel::bpf::{self, MapSpec};

/// The result that lets the kernel take its sample.
pub(crate) const TAKE_SAMPLE: i32 = 1;
/// Tells `bpf_perf_event_output` to use the event of the CPU that it runs on.
pub(crate) const CURRENT_CPU: u64 = 0xffff_ffff;

/// Where the stream goes.
#[derive(Clone, Copy)]
pub(crate) enum Output<'a> {
    /// To the perf events in the map that each call passes, with the program's context.
    Perf,
    /// Into this ring, as records of this kind. Each call passes the [`Header`] that they are to have.
    Ring(&'a Maps, u32),
}

/// The functions of one program, and their maps.
pub(crate) struct ExtrasCode<'a> {
    table: &'a ProcessTable,
    output: Output<'a>,
    /// Whether memory is sent too.
    with_memory: bool,
    /// Python's frames make up most of the code.
    with_python: bool,
    state: OwnedFd,
    /// The keys that have been defined, and then a word that each is combined with.
    seen: OwnedFd,
    entry: Label,
    flush: Label,
}

impl<'a> ExtrasCode<'a> {
    pub fn new(
        code: &mut Assembler,
        table: &'a ProcessTable,
        output: Output<'a>,
        with_memory: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            table,
            output,
            with_memory,
            with_python: true,
            state: bpf::create_map(MapSpec::PerCpuValue { size: size_of::<State>() as u32 })?,
            seen: bpf::create_map(MapSpec::MappableValue { size: 8 * (SEEN_KEYS as u32 + 1) })?,
            entry: code.label(),
            flush: code.label(),
        })
    }

    /// Emits a call that sends the current thread's extras. Its ids are on the stack. `R1` and `R2` hold
    /// what [`Output`] asks for.
    pub fn call(&self, code: &mut Assembler) {
        code.load(Eight, R3, Frame, stack::IDS);
        code.compute(ShiftRight, R3, 32);
        code.call_function(self.entry);
    }

    /// Emits the functions, which have to come after the program's end.
    pub fn place_functions(&self, code: &mut Assembler) {
        let [has_row, has_no_row] = [(); 2].map(|()| code.label());
        let python = self.with_python.then(|| python::Functions::new(code, self));
        let memory = self.with_memory.then(|| memory::Functions::new(code, self));
        code.place(self.entry);
        code.set(Entry, R1);
        code.set(Saved, R3);
        code.set_sum(Context, Frame, -local::SIZE);
        if let Output::Perf = self.output {
            code.store(Eight, Context, local::CONTEXT, R1);
            code.store(Eight, Context, local::OUTPUTS, R2);
        }
        code.set(R1, 0);
        look_up(code, &self.state);
        code.exit_unless(NotEqual, R0, 0);
        code.set(Record, R0);
        code.store(Eight, Context, local::STATE, Record);
        code.put_number(state!(used), 0);
        if let Output::Ring(..) = self.output {
            for offset in (0..size_of::<Header>() as i16).step_by(8) {
                code.load(Eight, R1, Entry, offset);
                code.store(Eight, Record, state!(header) + offset, R1);
            }
        }

        code.set(R1, Saved);
        look_up(code, self.table.rows.map());
        code.jump_if(Equal, R0, 0, has_no_row);
        for offset in (0..size_of::<ProcessRow>() as i16).step_by(8) {
            code.load(Eight, R1, R0, offset);
            code.store(Eight, Record, state!(row) + offset, R1);
        }
        code.jump(has_row);
        code.place(has_no_row);
        if memory.is_none() {
            code.exit();
        } else {
            code.put_number(state!(row.python_runtime), 0);
            code.put_number(state!(row.go.curg_offset), 0);
        }
        code.place(has_row);
        self.table.find_thread_pointer(code);
        python.iter().for_each(|python| python.send(code));
        memory.iter().for_each(|memory| memory.send(code));
        code.set(R1, Context);
        code.set(R2, 1);
        code.call_function(self.flush);
        code.exit();

        python.iter().for_each(|python| python.place(code));
        memory.iter().for_each(|memory| memory.place(code));
        self.place_flush(code);
    }

    /// Emits code after which the stream has room for any entry.
    fn make_room(&self, code: &mut Assembler) {
        code.set(R1, Context);
        code.set(R2, FLUSH_SIZE as i32);
        code.call_function(self.flush);
    }

    /// The function that sends the stream, if it has at least as many bytes as its second argument.
    fn place_flush(&self, code: &mut Assembler) {
        code.place(self.flush);
        code.enter_function(R1);
        code.get(Saved, state!(used));
        code.exit_unless(AtLeast, Saved, R2);
        code.put_number(state!(used), 0);
        code.exit_unless(AtMost, Saved, STREAM_SIZE as i32);
        match self.output {
            Output::Perf => {
                code.load(Eight, R1, Context, local::CONTEXT);
                code.load(Eight, R2, Context, local::OUTPUTS);
                code.set_wide(R3, CURRENT_CPU);
                code.set_sum(R4, Record, state!(stream));
                code.set(R5, Saved);
                code.call(Helper::PerfEventOutput);
            }
            Output::Ring(maps, kind) => {
                code.set(R1, kind as i32);
                code.store(Four, Record, state!(header) + offset_of!(Header, site) as i16, R1);
                choose_wakeup(code, maps);
                code.set(R4, R2);
                code.set_map(R1, &maps.ring);
                code.set_sum(R2, Record, state!(header));
                code.set_sum(R3, Saved, size_of::<Header>() as i32);
                code.call(Helper::RingbufOutput);
            }
        }
        code.exit_unless(NotEqual, R0, 0);
        // Definitions may have been lost, so no key counts as seen any more.
        code.set_map_value(R1, &self.seen);
        code.compute(Add, R1, 8 * SEEN_KEYS as i32);
        code.set(R2, 1);
        code.add_atomically(R1, 0, R2);
        code.exit();
    }
}

/// Emits code that looks the key in `R1` up.
fn look_up(code: &mut Assembler, map: &OwnedFd) {
    code.store(Four, Context, local::KEY, R1);
    code.set_map(R1, map);
    code.set_sum(R2, Context, local::KEY);
    code.call(Helper::MapLookupElem);
}
