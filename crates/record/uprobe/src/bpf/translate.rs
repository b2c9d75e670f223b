//! Turns a fetch program into BPF that writes one record of a fixed size.
//!
//! A record is a [`Header`], the results of arithmetic, and the snapshot. Steps find their operands
//! in the record too, since the stack is too small for them.

use super::assembler::{Arithmetic, Assembler, Condition::*, Register, Register::*, Width::*};
use super::helper::Helper;
use super::reads::{self, Reader};
use super::stack;
use crate::registers;
use crate::ring::{Counters, Header, Maps};
use std::mem::offset_of;
use tracewright_abi::Arch;
use tracewright_channel::snapshot::{BIAS, ENTRY_SIZE, EntryInfo, entry_kind};
use tracewright_channel::steps::{LONGEST_READ, MAX_STEPS, Operation, Step};

/// The size of a thread's name, with its NUL.
pub const COMM_SIZE: usize = 16;

/// What a probe in the kernel can ask for as if it were a register, or memory.
pub mod pseudo {
    /// The address of the current `task_struct`.
    pub const TASK: u16 = 1000;
    /// The number of the CPU.
    pub const CPU: u16 = 1001;
    /// A tracepoint's first argument. The others follow.
    pub const FIRST_ARGUMENT: u16 = 1002;
    /// A block at this address holds the kernel's stack, in addresses of 64 bits and then zeros.
    pub const STACK_ADDRESS: u64 = 0xdead << 48;
}

/// What differs between a uprobe's program and a kprobe's, after the prologue.
pub struct ProgramOptions<'a> {
    pub arch: Arch,
    pub maps: &'a Maps,
    pub reader: Reader,
    /// Whether the thread's name comes before the snapshot's first entry.
    pub captures_comm: bool,
    /// Whether the context holds a tracepoint's arguments, in place of registers.
    pub is_tracepoint: bool,
}

/// Where later steps find a step's result.
#[derive(Clone, Copy)]
enum Word {
    Known(u64),
    InRecord(usize),
}

struct Translator<'a> {
    code: Assembler,
    options: &'a ProgramOptions<'a>,
    words: Vec<Word>,
    next_result: usize,
    next_entry: usize,
}

/// Finishes a program whose prologue, `code`, has set `Context` and put the ids and the site on the
/// stack. The error says what is wrong with the steps.
pub fn translate_body(
    code: Assembler,
    steps: &[Step],
    options: &ProgramOptions,
) -> Result<Vec<u64>, &'static str> {
    check(steps)?;
    let results = steps.iter().filter_map(|step| arithmetic(step.operation)).count();
    let snapshot = size_of::<Header>() + 8 * results;
    let entries = steps.iter().filter_map(|step| room(step, options));
    let first_entry = snapshot + if options.captures_comm { COMM_SIZE } else { 0 };
    let size = first_entry + entries.map(|room| ENTRY_SIZE + room).sum::<usize>();
    if size > options.maps.ring_bytes as usize / 2 {
        return Err("it takes more at each hit than the buffer can hold");
    }
    let mut translator = Translator {
        code,
        options,
        words: Vec::new(),
        next_result: size_of::<Header>(),
        next_entry: first_entry,
    };
    reserve(&mut translator.code, options.maps, size, snapshot);
    if options.captures_comm {
        translator.code.set_sum(R1, Record, snapshot as i32);
        translator.code.set(R2, COMM_SIZE as i32);
        translator.code.call(Helper::GetCurrentComm);
    }
    for step in steps {
        let word = translator.step(step);
        translator.words.push(word);
    }
    submit(&mut translator.code, options.maps);
    Ok(translator.code.assemble())
}

fn check(steps: &[Step]) -> Result<(), &'static str> {
    if steps.len() > MAX_STEPS {
        return Err("it has too many steps");
    }
    for (place, step) in steps.iter().enumerate() {
        let (operands, is_in_range) = match step.operation {
            Operation::Constant | Operation::Bias | Operation::Register => (0, true),
            Operation::Load => (1, (1..=8).contains(&step.size)),
            Operation::Text | Operation::Block => (1, step.number <= LONGEST_READ),
            _ => (2, true),
        };
        if !is_in_range {
            return Err("the size of a read is out of range");
        }
        if step.operands[..operands].iter().any(|&operand| usize::from(operand) >= place) {
            return Err("a step uses a later one");
        }
    }
    Ok(())
}

fn arithmetic(operation: Operation) -> Option<Arithmetic> {
    match operation {
        Operation::Add => Some(Arithmetic::Add),
        Operation::Subtract => Some(Arithmetic::Subtract),
        Operation::Multiply => Some(Arithmetic::Multiply),
        Operation::And => Some(Arithmetic::And),
        Operation::Or => Some(Arithmetic::Or),
        Operation::ShiftLeft => Some(Arithmetic::ShiftLeft),
        Operation::ShiftRight => Some(Arithmetic::ShiftRight),
        Operation::ShiftRightSigned => Some(Arithmetic::ShiftRightSigned),
        Operation::Constant | Operation::Bias | Operation::Register => None,
        Operation::Load | Operation::Text | Operation::Block => None,
    }
}

fn register_slot(step: &Step, arch: Arch) -> Option<u16> {
    registers::slot(arch, step.number.try_into().ok()?)
}

fn is_pseudo(step: &Step, options: &ProgramOptions) -> bool {
    matches!(options.reader, Reader::Split(_)) && step.number >= pseudo::TASK.into()
}

/// How many bytes of data the step's snapshot entry has, or `None` if it leaves no entry.
fn room(step: &Step, options: &ProgramOptions) -> Option<usize> {
    match step.operation {
        Operation::Register if is_pseudo(step, options) => Some(0),
        Operation::Bias | Operation::Register if options.is_tracepoint => None,
        Operation::Bias => Some(0),
        Operation::Register => register_slot(step, options.arch).map(|_| 0),
        Operation::Load => Some(8),
        Operation::Text => Some((step.number as usize + reads::TEXT_SLACK).next_multiple_of(8)),
        Operation::Block => Some((step.number as usize).next_multiple_of(8)),
        _ => None,
    }
}

/// Emits code that adds one to the field of [`Counters`] at that offset.
pub fn count(code: &mut Assembler, maps: &Maps, field: usize) {
    code.set_map_value(R1, &maps.counters);
    code.set(R2, 1);
    code.add_atomically(R1, field as i16, R2);
}

/// Emits code that reserves a record and fills in its header, or counts a loss and exits.
fn reserve(code: &mut Assembler, maps: &Maps, size: usize, snapshot: usize) {
    let has_room = code.label();
    code.call(Helper::KtimeGetNs);
    code.store(Eight, Frame, stack::TIME, R0);
    code.set_map(R1, &maps.ring);
    code.set(R2, size as i32);
    code.set(R3, 0);
    code.call(Helper::RingbufReserve);
    code.jump_if(NotEqual, R0, 0, has_room);
    count(code, maps, offset_of!(Counters, lost));
    code.exit();

    code.place(has_room);
    code.set(Record, R0);
    for (from, width, to) in [
        (stack::TIME, Eight, offset_of!(Header, time)),
        (stack::IDS, Eight, offset_of!(Header, ids)),
        (stack::SITE_NUMBER, Four, offset_of!(Header, site)),
    ] {
        code.load(Eight, R1, Frame, from);
        code.store(width, Record, to as i16, R1);
    }
    code.set(R1, snapshot as i32);
    code.store(Four, Record, offset_of!(Header, snapshot) as i16, R1);
}

/// Emits code that commits the record and exits.
fn submit(code: &mut Assembler, maps: &Maps) {
    choose_wakeup(code, maps);
    code.set(R1, Record);
    code.call(Helper::RingbufSubmit);
    code.exit();
}

/// Emits code that sets `R0` to how many bytes wait in the ring.
pub fn load_unread_bytes(code: &mut Assembler, maps: &Maps) {
    const AVAIL_DATA: i32 = 0;
    code.set_map(R1, &maps.ring);
    code.set(R2, AVAIL_DATA);
    code.call(Helper::RingbufQuery);
}

/// Emits code that puts the flags for the next record in `R2`. A wake-up costs an interrupt, so there
/// is one only when the ring is a quarter full, and at most one between two drains.
pub fn choose_wakeup(code: &mut Assembler, maps: &Maps) {
    const NO_WAKEUP: i32 = 1;
    const FORCE_WAKEUP: i32 = 2;
    let decided = code.label();
    let has_woken = offset_of!(Counters, has_woken) as i16;
    load_unread_bytes(code, maps);
    code.set(R2, NO_WAKEUP);
    code.jump_if(Below, R0, (maps.ring_bytes / 4) as i32, decided);
    code.set_map_value(R1, &maps.counters);
    code.load(Eight, R0, R1, has_woken);
    code.jump_if(NotEqual, R0, 0, decided);
    code.set(R2, FORCE_WAKEUP);
    code.store(Eight, R1, has_woken, R2);
    code.place(decided);
}

impl Translator<'_> {
    fn step(&mut self, step: &Step) -> Word {
        if let Some(operation) = arithmetic(step.operation) {
            return self.compute(operation, step.operands);
        }
        let Some(room) = room(step, self.options) else {
            let is_constant = step.operation == Operation::Constant;
            return Word::Known(if is_constant { step.number } else { 0 });
        };
        let entry = self.next_entry;
        self.next_entry += ENTRY_SIZE + room;
        self.code.set_sum(Entry, Record, entry as i32);
        match step.operation {
            Operation::Register if is_pseudo(step, self.options) => {
                self.capture_pseudo(step.number as u16)
            }
            Operation::Bias | Operation::Register => self.capture_register(step),
            Operation::Block if self.is_kernel_stack(step) => self.capture_kernel_stack(room),
            _ => self.capture_memory(step, room),
        }
        Word::InRecord(if step.operation == Operation::Load { entry + ENTRY_SIZE } else { entry })
    }

    fn fetch(&mut self, to: Register, operand: u8) {
        match self.words[usize::from(operand)] {
            Word::Known(number) => self.code.set_wide(to, number),
            Word::InRecord(offset) => {
                self.code.set_sum(to, Record, offset as i32);
                self.code.load(Eight, to, to, 0);
            }
        }
    }

    fn compute(&mut self, operation: Arithmetic, [first, second]: [u8; 2]) -> Word {
        use Arithmetic::{ShiftLeft, ShiftRight, ShiftRightSigned};
        self.fetch(R1, first);
        self.fetch(R2, second);
        if matches!(operation, ShiftLeft | ShiftRight | ShiftRightSigned) {
            self.code.compute(Arithmetic::And, R2, 63);
        }
        self.code.compute(operation, R1, R2);
        let result = self.next_result;
        self.next_result += 8;
        self.code.store(Eight, Record, result as i16, R1);
        Word::InRecord(result)
    }

    fn capture_register(&mut self, step: &Step) {
        let arch = self.options.arch;
        let (slot, number) = match register_slot(step, self.options.arch) {
            Some(slot) if step.operation == Operation::Register => (slot, step.number as usize),
            _ => (registers::pc_slot(arch), BIAS.into()),
        };
        let width = if arch.word_size() == 4 { Four } else { Eight };
        self.code.load(width, R1, Context, slot as i16 * i16::from(arch.word_size()));
        if step.operation == Operation::Bias {
            self.code.load(Eight, R2, Frame, stack::SITE_ADDRESS);
            self.code.compute(Arithmetic::Subtract, R1, R2);
        }
        self.code.store(Eight, Entry, 0, R1);
        reads::describe(&mut self.code, EntryInfo::new(entry_kind::REGISTER, number, 0));
    }

    fn capture_pseudo(&mut self, number: u16) {
        let code = &mut self.code;
        match number {
            pseudo::TASK => code.call(Helper::GetCurrentTask),
            pseudo::CPU => code.call(Helper::GetSmpProcessorId),
            _ => code.load(Eight, R0, Context, 8 * (number - pseudo::FIRST_ARGUMENT) as i16),
        }
        if self.options.arch.word_size() == 4 && number == pseudo::TASK {
            // The helper extends the address by its sign.
            code.compute(Arithmetic::ShiftLeft, R0, 32);
            code.compute(Arithmetic::ShiftRight, R0, 32);
        }
        code.store(Eight, Entry, 0, R0);
        reads::describe(code, EntryInfo::new(entry_kind::REGISTER, number.into(), 0));
    }

    fn is_kernel_stack(&self, step: &Step) -> bool {
        let address = self.words[usize::from(step.operands[0])];
        matches!(
            (self.options.reader, address),
            (Reader::Split(_), Word::Known(pseudo::STACK_ADDRESS))
        )
    }

    fn capture_kernel_stack(&mut self, room: usize) {
        let code = &mut self.code;
        code.set_wide(R1, pseudo::STACK_ADDRESS);
        code.store(Eight, Entry, 0, R1);
        reads::describe(code, EntryInfo::new(entry_kind::MEMORY, room, room));
        code.set(R1, Context);
        code.set_sum(R2, Entry, ENTRY_SIZE as i32);
        code.set(R3, room as i32);
        code.set(R4, 0);
        code.call(Helper::GetStack);
    }

    fn capture_memory(&mut self, step: &Step, room: usize) {
        self.fetch(Saved, step.operands[0]);
        let code = &mut self.code;
        let read = self.options.reader;
        if step.operation == Operation::Load {
            code.set_wide(R1, step.number);
            code.compute(Arithmetic::Add, Saved, R1);
            // Later steps read all eight bytes, so clear those that the load leaves alone.
            code.set(R1, 0);
            code.store(Eight, Entry, ENTRY_SIZE as i16, R1);
        }
        code.store(Eight, Entry, 0, Saved);
        match step.operation {
            Operation::Load => reads::bytes(code, read, step.size.into(), room),
            Operation::Text => reads::text(code, read, step.number as usize, room),
            // The verifier would look at the byte after the record.
            _ if room == 0 => reads::describe(code, EntryInfo::new(entry_kind::MEMORY, 0, 0)),
            _ => reads::bytes(code, read, step.number as usize, room),
        }
    }
}
