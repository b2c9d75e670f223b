//! Reads the stream of [`tracewright_channel::extras`] that comes with a stack.

use crate::perf_event::{Fields, Short};
use crate::{InputRecord, Kind};
use tracewright_channel::extras::{ending, tag};
use tracewright_recording::Thread;

/// What was taken with a stack, beside its native frames.
#[derive(Clone, Default)]
pub struct Extras {
    /// Further pieces of memory, each after its address.
    pub memory: Vec<(u64, Vec<u8>)>,
    pub(crate) python: Vec<PythonEntry>,
    /// One of [`ending`], once Python's frames are over.
    pub(crate) ending: Option<u8>,
    /// The definitions among them, unless those have been taken out.
    pub(crate) codes: Vec<PythonCode>,
}

/// One step of a walk of Python's frames. Each is described under its [`tag`].
#[derive(Clone, Copy)]
pub(crate) enum PythonEntry {
    Thread { cframe: u64, innermost: u64 },
    Frame { key: u64, position: i32, flag: u8 },
    Entry { address: u64 },
}

/// What a code object held when a frame was running it.
#[derive(Clone)]
pub struct PythonCode {
    pub(crate) key: u64,
    pub(crate) first_line: u32,
    /// Its name, its file and its table of lines.
    pub(crate) parts: [CodePart; 3],
}

#[derive(Clone, Default)]
pub(crate) struct CodePart {
    /// The address of its object.
    pub address: u64,
    /// The size of one character, or 0 if it could not be read.
    pub width: u8,
    pub bytes: Vec<u8>,
}

/// Takes so many bytes, and their padding.
fn padded<'a>(fields: &mut Fields<'a>, size: u32) -> Result<&'a [u8], Short> {
    Ok(&fields.take(u64::from(size).next_multiple_of(8))?[..size as usize])
}

impl CodePart {
    fn read(fields: &mut Fields) -> Result<Self, Short> {
        let address = fields.u64()?;
        let width = fields.u32()? as u8;
        let size = fields.u32()?;
        Ok(Self { address, width, bytes: padded(fields, size)?.into() })
    }
}

impl Extras {
    /// Adds the next entries of the stream.
    pub fn read(&mut self, stream: &[u8]) -> Result<(), Short> {
        let fields = &mut Fields(stream);
        while !fields.0.is_empty() {
            let [kind, flag, ..] = fields.u32()?.to_le_bytes();
            let number = fields.u32()?;
            match kind {
                tag::THREAD => {
                    let cframe = fields.u64()?;
                    self.python.push(PythonEntry::Thread { cframe, innermost: fields.u64()? });
                }
                tag::FRAME => {
                    let position = number.cast_signed();
                    self.python.push(PythonEntry::Frame { key: fields.u64()?, position, flag });
                }
                tag::ENTRY => self.python.push(PythonEntry::Entry { address: fields.u64()? }),
                tag::END => self.ending = Some(flag),
                tag::CODE => {
                    let key = fields.u64()?;
                    let parts =
                        [CodePart::read(fields)?, CodePart::read(fields)?, CodePart::read(fields)?];
                    self.codes.push(PythonCode { key, first_line: number, parts });
                }
                tag::MEMORY => self.add_memory(fields.u64()?, padded(fields, number)?),
                _ => return Err(Short),
            }
        }
        Ok(())
    }

    fn add_memory(&mut self, address: u64, bytes: &[u8]) {
        match self.memory.last_mut() {
            Some((start, last)) if start.wrapping_add(last.len() as u64) == address => {
                last.extend_from_slice(bytes);
            }
            _ => self.memory.push((address, bytes.into())),
        }
    }

    /// Takes the definitions out, as a record that comes before all others. A definition is sent only once,
    /// so it has to be kept even if its stack is not.
    pub fn take_definitions(&mut self, thread: Thread) -> Option<InputRecord> {
        let codes = std::mem::take(&mut self.codes);
        (!codes.is_empty()).then_some(InputRecord {
            time: 0,
            thread,
            kind: Kind::PythonCodes(codes),
        })
    }

    pub(crate) fn has_python(&self) -> bool {
        self.ending.is_some() || !self.python.is_empty()
    }

    /// Python's frames, and why they end. None are given if their start was lost.
    pub(crate) fn python_walk(&self) -> (&[PythonEntry], u8) {
        match self.python.first() {
            Some(PythonEntry::Thread { .. }) => (&self.python, self.ending.unwrap_or(ending::TORN)),
            _ => (&[], ending::TORN),
        }
    }

    /// About how many bytes they take.
    pub(crate) fn size(&self) -> usize {
        size_of_val(&self.python[..]) + self.memory.iter().map(|(_, it)| it.len()).sum::<usize>()
    }
}
