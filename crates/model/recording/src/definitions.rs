//! What records refer to by number: modules, frames, stacks, event types, pairs and locks.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{Lock, LockId, Pair, Stacks, Syscall};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tracewright_schema::EventType;
use tracewright_syscalls::Signature;

/// The index of a [`Module`] in [`Definitions::modules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub u32);

/// The index of a [`Frame`] in [`Definitions::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

/// The index of an event type in [`Definitions::event_types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventTypeId(pub u32);

stored_enum! {
    /// What a module is, which also decides what its frames' addresses mean.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum ModuleKind {
        /// An ELF file. Addresses are ELF addresses.
        Elf = 0,
        /// A file that could not be read. Addresses are offsets in it.
        Unreadable = 1,
        /// The kernel. Addresses are runtime addresses.
        Kernel = 2,
        /// Code that one process made in anonymous memory. Addresses are runtime addresses.
        Generated = 3,
        /// Stands for runtime addresses that are in no known mapping.
        Unmapped = 4,
        /// A file of Python's source, by the path that its code gives. Addresses only tell frames apart.
        Python = 5,
    }
}

/// An executable, a shared library, or some other place that code ran from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// Decides what its frames' addresses mean.
    pub kind: ModuleKind,
    /// Its file's path or, if it has no file, a name such as `[kernel]`.
    pub path: PathBuf,
    /// Its GNU build id, or `None` if it has none or could not be read.
    pub build_id: Option<Vec<u8>>,
}

impl Module {
    /// The last part of its path.
    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy()
    }

    /// Its build id in lower-case hexadecimal, if it has one.
    pub fn build_id_in_hex(&self) -> Option<String> {
        Some(self.build_id.as_ref()?.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.kind.number().into());
        out.put_bytes(self.path.as_os_str().as_bytes());
        out.put_bytes(self.build_id.as_deref().unwrap_or_default());
    }

    fn decode(input: &mut Input) -> Decoded<Self> {
        Ok(Self {
            kind: input.variant(ModuleKind::from_number)?,
            path: OsStr::from_bytes(input.bytes()?).into(),
            build_id: Some(input.bytes()?.to_vec()).filter(|id| !id.is_empty()),
        })
    }
}

/// An address in a module, as it appears in stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The module that holds the address.
    pub module: ModuleId,
    /// What this means depends on the module's [`ModuleKind`].
    pub address: u64,
    /// The address follows a call, and is not that of an interrupted instruction.
    pub is_return_address: bool,
    /// No unwind table or proof has led to it. For a pair's caller: a function may have been called from
    /// there that then jumped to the hooked one.
    pub guessed: bool,
    /// It is an interpreter's own, in a stack that also has the frames which that was running.
    pub is_interpreters: bool,
}

// The bits of a stored frame's flags.
const RETURN_ADDRESS: u8 = 1;
const GUESSED: u8 = 2;
const INTERPRETERS: u8 = 4;

impl Frame {
    /// A frame that is no guess, and no interpreter's.
    #[inline]
    pub fn new(module: ModuleId, address: u64, is_return_address: bool) -> Self {
        Self { module, address, is_return_address, guessed: false, is_interpreters: false }
    }

    /// An address inside the instruction that was running. A return address is already past it.
    pub fn instruction(&self) -> u64 {
        self.address.wrapping_sub(self.is_return_address.into())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.module.0.into());
        out.put_varint(self.address);
        out.push(
            (u8::from(self.is_return_address) * RETURN_ADDRESS)
                | (u8::from(self.guessed) * GUESSED)
                | (u8::from(self.is_interpreters) * INTERPRETERS),
        );
    }

    fn decode(input: &mut Input, modules: usize) -> Decoded<Self> {
        let module = ModuleId(input.index(modules)?);
        let address = input.varint()?;
        let flags = input.byte()?;
        Ok(Self {
            module,
            address,
            is_return_address: flags & RETURN_ADDRESS != 0,
            guessed: flags & GUESSED != 0,
            is_interpreters: flags & INTERPRETERS != 0,
        })
    }
}

/// The instructions of one function, kept so that they can be shown without its binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeBytes {
    /// The module that holds the function.
    pub module: ModuleId,
    /// The ELF address of the first byte.
    pub start: u64,
    /// The function's machine code.
    pub bytes: Vec<u8>,
}

impl CodeBytes {
    /// Whether the frame's instruction is among these bytes.
    pub fn holds(&self, frame: &Frame) -> bool {
        let offset = frame.instruction().wrapping_sub(self.start);
        frame.module == self.module && offset < self.bytes.len() as u64
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.module.0.into());
        out.put_varint(self.start);
        out.put_bytes(&self.bytes);
    }
}

/// Where an executable segment of an ELF file is in that file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeSegment {
    /// The module that it is part of.
    pub module: ModuleId,
    /// The ELF address of its first byte.
    pub start: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The file offset of its first byte.
    pub offset: u64,
}

impl CodeSegment {
    /// Whether the frame's instruction is in it.
    pub fn holds(&self, frame: &Frame) -> bool {
        frame.module == self.module && frame.instruction().wrapping_sub(self.start) < self.size
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        for number in [self.module.0.into(), self.start, self.size, self.offset] {
            out.put_varint(number);
        }
    }
}

/// The tables that records refer to. The lookups panic on an id from another recording.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Indexed by [`ModuleId`].
    pub modules: Vec<Module>,
    /// Indexed by [`FrameId`].
    pub frames: Vec<Frame>,
    /// Every stack, by [`crate::StackId`].
    pub stacks: Stacks,
    /// The executable segments of the modules that are ELF files.
    pub segments: Vec<CodeSegment>,
    /// The machine code of the hottest functions.
    pub code: Vec<CodeBytes>,
    /// Indexed by [`EventTypeId`]. Each tracepoint and each hooked function has one.
    pub event_types: Vec<EventType>,
    /// For each event type, the system call that it stands for.
    pub signatures: Vec<Option<&'static Signature>>,
    /// Indexed by [`crate::PairId`].
    pub pairs: Vec<Pair>,
    /// Indexed by [`LockId`].
    pub locks: Vec<Lock>,
}

impl Definitions {
    /// Looks up a module by its id.
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0 as usize]
    }

    /// Looks up a frame by its id.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    /// Looks up an event type by its id.
    pub fn event_type(&self, id: EventTypeId) -> &EventType {
        &self.event_types[id.0 as usize]
    }

    /// Looks up a lock by its id.
    pub fn lock(&self, id: LockId) -> &Lock {
        &self.locks[id.0 as usize]
    }

    pub(crate) fn read_lock(&mut self, input: &mut Input) -> Decoded<()> {
        self.locks.push(Lock::decode(input, self)?);
        Ok(())
    }

    pub(crate) fn read_pair(&mut self, input: &mut Input) -> Decoded<()> {
        self.pairs.push(Pair::decode(input, self)?);
        Ok(())
    }

    pub(crate) fn read_event_type(&mut self, input: &mut Input) -> Decoded<()> {
        let parsed = serde_json::from_slice(input.bytes()?);
        let event_type = parsed.map_err(|_| Malformed("an event type is invalid"))?;
        self.signatures.push(Syscall::signature_of(&event_type));
        self.event_types.push(event_type);
        Ok(())
    }

    pub(crate) fn read_module(&mut self, input: &mut Input) -> Decoded<()> {
        self.modules.push(Module::decode(input)?);
        Ok(())
    }

    pub(crate) fn read_frame(&mut self, input: &mut Input) -> Decoded<()> {
        self.frames.push(Frame::decode(input, self.modules.len())?);
        Ok(())
    }

    pub(crate) fn read_segment(&mut self, input: &mut Input) -> Decoded<()> {
        self.segments.push(CodeSegment {
            module: ModuleId(input.index(self.modules.len())?),
            start: input.varint()?,
            size: input.varint()?,
            offset: input.varint()?,
        });
        Ok(())
    }

    pub(crate) fn read_code(&mut self, input: &mut Input) -> Decoded<()> {
        let module = ModuleId(input.index(self.modules.len())?);
        self.code.push(CodeBytes { module, start: input.varint()?, bytes: input.bytes()?.into() });
        Ok(())
    }
}
