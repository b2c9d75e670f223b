//! What frames are called. Names are kept apart from frames, so that they can be supplied later.

use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{Definitions, FrameId, ModuleId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// Why a function goes by its module and an address. The order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unnamed {
    NoSymbol,
    UnreadableModule,
    HiddenKernelSymbols,
    NoJitMap,
    UnmappedCode,
    NamesMissing,
}

impl Unnamed {
    const ALL: [Self; 6] = {
        use Unnamed::*;
        [NoSymbol, UnreadableModule, HiddenKernelSymbols, NoJitMap, UnmappedCode, NamesMissing]
    };

    pub fn reason(self) -> &'static str {
        match self {
            Self::NoSymbol => "no symbol",
            Self::UnreadableModule => "the module could not be read",
            Self::HiddenKernelSymbols => "kernel symbols were not available",
            Self::NoJitMap => "generated code with no perf map entry",
            Self::UnmappedCode => "an address outside all known code",
            Self::NamesMissing => "the recording ended before its names were written",
        }
    }
}

/// One function at a frame, as a symboliser found it. A frame has several where calls are inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub function: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub unnamed: Option<Unnamed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StringId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: StringId,
    pub module: ModuleId,
    pub unnamed: Option<Unnamed>,
}

/// A [`Name`] with its strings interned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub function: FunctionId,
    pub file: Option<StringId>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default)]
struct Strings {
    all: Vec<Arc<str>>,
    ids: FxHashMap<Arc<str>, StringId>,
}

impl Strings {
    fn intern(&mut self, text: &str) -> StringId {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let (id, text) = (StringId(self.all.len() as u32), Arc::<str>::from(text));
        self.all.push(text.clone());
        self.ids.insert(text, id);
        id
    }
}

#[derive(Debug, Default)]
pub struct Names {
    strings: Strings,
    functions: Vec<Function>,
    function_ids: FxHashMap<Function, FunctionId>,
    locations: Vec<Location>,
    by_frame: Vec<Range<u32>>,
}

const STRING: u8 = 0;
const FRAME: u8 = 1;

impl Names {
    pub fn string(&self, id: StringId) -> &str {
        &self.strings.all[id.0 as usize]
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub fn function_name(&self, id: FunctionId) -> &str {
        self.string(self.function(id).name)
    }

    /// Innermost first: all but the last were inlined. Empty until the frame has been named.
    #[inline]
    pub fn locations(&self, frame: FrameId) -> &[Location] {
        let range = self.by_frame.get(frame.0 as usize).cloned().unwrap_or_default();
        &self.locations[range.start as usize..range.end as usize]
    }

    /// Names a frame, in place of whatever it was called.
    pub fn set(&mut self, frame: FrameId, module: ModuleId, names: &[Name]) {
        let first = self.locations.len();
        for name in names {
            let function = self.strings.intern(&name.function);
            let file = name.file.as_deref().map(|file| self.strings.intern(file));
            self.push(Function { name: function, module, unnamed: name.unnamed }, file, name.line);
        }
        self.assign_from(first, frame);
    }

    fn push(&mut self, function: Function, file: Option<StringId>, line: Option<u32>) {
        let function = *self.function_ids.entry(function).or_insert_with(|| {
            self.functions.push(function);
            FunctionId(self.functions.len() as u32 - 1)
        });
        self.locations.push(Location { function, file, line });
    }

    fn assign_from(&mut self, first: usize, frame: FrameId) {
        let index = frame.0 as usize;
        self.by_frame.resize(self.by_frame.len().max(index + 1), 0..0);
        self.by_frame[index] = first as u32..self.locations.len() as u32;
    }

    pub(crate) fn read(&mut self, input: &mut Input, defined: &Definitions) -> Decoded<()> {
        match input.byte()? {
            STRING => {
                let expected = self.strings.all.len();
                if self.strings.intern(input.text()?).0 as usize != expected {
                    return Err(Malformed("a string is defined twice"));
                }
            }
            FRAME => {
                let frame = FrameId(input.index(defined.frames.len())?);
                let (first, strings) = (self.locations.len(), self.strings.all.len());
                for _ in 0..input.varint()? {
                    let name = StringId(input.index(strings)?);
                    let file = input.index(strings + 1)?.checked_sub(1).map(StringId);
                    let line = input.optional()?;
                    let unnamed = input.index(Unnamed::ALL.len() + 1)?.checked_sub(1);
                    let unnamed = unnamed.map(|index| Unnamed::ALL[index as usize]);
                    let module = defined.frame(frame).module;
                    self.push(Function { name, module, unnamed }, file, line);
                }
                self.assign_from(first, frame);
            }
            _ => return Err(Malformed("a name is of an unknown kind")),
        }
        Ok(())
    }
}

/// The writing side: each string goes out once, before its first use.
#[derive(Default)]
pub(crate) struct NameEncoder(Strings);

impl NameEncoder {
    pub fn continuing(names: &Names) -> Self {
        Self(names.strings.clone())
    }

    pub fn encode(&mut self, out: &mut Vec<u8>, frame: FrameId, names: &[Name]) {
        let mut entry = vec![FRAME];
        entry.put_varint(frame.0.into());
        entry.put_varint(names.len() as u64);
        for name in names {
            entry.put_varint(self.string(out, &name.function).into());
            entry.put_optional(name.file.as_deref().map(|file| self.string(out, file)));
            entry.put_optional(name.line);
            entry.put_optional(name.unnamed.map(|unnamed| unnamed as u32));
        }
        out.extend(entry);
    }

    fn string(&mut self, out: &mut Vec<u8>, text: &str) -> u32 {
        let known = self.0.all.len();
        let id = self.0.intern(text).0;
        if id as usize == known {
            out.push(STRING);
            out.put_bytes(text.as_bytes());
        }
        id
    }
}
