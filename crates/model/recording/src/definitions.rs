//! What records refer to by number: modules, frames, stacks, event types, pairs and locks.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{Lock, LockId, Pair, Stacks};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tracewright_schema::EventType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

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
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub kind: ModuleKind,
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
}

impl Module {
    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy()
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub module: ModuleId,
    pub address: u64,
    pub is_return_address: bool,
    /// Found by following a frame pointer, and not an unwind table. For a pair's caller: a function
    /// may have been called from there that then jumped to the hooked one.
    pub guessed: bool,
}

// The bits of a stored frame's flags.
const RETURN_ADDRESS: u8 = 1;
const GUESSED: u8 = 2;

impl Frame {
    /// An address inside the instruction that was running. A return address is already past it.
    pub fn instruction(&self) -> u64 {
        self.address.wrapping_sub(self.is_return_address.into())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.module.0.into());
        out.put_varint(self.address);
        out.push(
            (u8::from(self.is_return_address) * RETURN_ADDRESS)
                | (u8::from(self.guessed) * GUESSED),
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
        })
    }
}

/// The instructions of one function, kept so that they can be shown without its binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeBytes {
    pub module: ModuleId,
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl CodeBytes {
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

#[derive(Debug, Default)]
pub struct Definitions {
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    pub stacks: Stacks,
    pub code: Vec<CodeBytes>,
    pub event_types: Vec<EventType>,
    pub pairs: Vec<Pair>,
    pub locks: Vec<Lock>,
}

impl Definitions {
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0 as usize]
    }

    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    pub fn event_type(&self, id: EventTypeId) -> &EventType {
        &self.event_types[id.0 as usize]
    }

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
        self.event_types.push(parsed.map_err(|_| Malformed("an event type is invalid"))?);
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

    pub(crate) fn read_code(&mut self, input: &mut Input) -> Decoded<()> {
        let module = ModuleId(input.index(self.modules.len())?);
        self.code.push(CodeBytes { module, start: input.varint()?, bytes: input.bytes()?.into() });
        Ok(())
    }
}
