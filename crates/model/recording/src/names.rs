//! What frames are called. Names are kept apart from frames, so that they can be supplied later.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{Declaration, Definitions, FrameId, Identity, ModuleId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;

stored_enum! {
    /// Why a function has no name, and is shown by its module and an address.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum Unnamed {
        /// No symbol covers the address.
        NoSymbol = 0,
        /// The module's file could not be read.
        UnreadableModule = 1,
        /// The kernel's symbols were hidden, or belong to another kernel.
        HiddenKernelSymbols = 2,
        /// The code was generated at run time, and no perf map or jitdump covers it.
        NoJitMap = 3,
        /// The address is in no known mapping.
        UnmappedCode = 4,
        /// The recording ended before the name was written, and the file is gone.
        NamesMissing = 5,
        /// Several generated functions have had the address, and it is not known which had it then.
        ReusedAddress = 6,
    }
}

impl Unnamed {
    /// The cause, in words for the user.
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoSymbol => "no symbol",
            Self::UnreadableModule => "the module could not be read",
            Self::HiddenKernelSymbols => "kernel symbols were not available",
            Self::NoJitMap => "generated code with no perf map entry",
            Self::UnmappedCode => "an address outside all known code",
            Self::NamesMissing => "the recording ended before its names were written",
            Self::ReusedAddress => "generated code at an address that was reused",
        }
    }
}

/// One function at a frame, as a symboliser found it. A frame has several where calls are inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// The function's demangled name.
    pub function: Arc<str>,
    /// The source file of the frame's instruction, if it is known.
    pub file: Option<Arc<str>>,
    /// The line in that file, if it is known.
    pub line: Option<u32>,
    /// Why `function` is only a placeholder, or `None` if it is a real name.
    pub unnamed: Option<Unnamed>,
    /// What tells the function from others of the same name.
    pub identity: Identity,
}

/// An interned string, which [`Names::string`] looks up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StringId(pub u32);

/// The index of a [`Function`] in [`Names::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// A function that at least one frame lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its name in the source. [`Names::function_name`] gives the one to show.
    pub name: StringId,
    /// The module that holds its code.
    pub module: ModuleId,
    /// Why `name` is only a placeholder, or `None` if it is a real name.
    pub unnamed: Option<Unnamed>,
}

/// A [`Name`] with its strings interned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The function, which may have been inlined.
    pub function: FunctionId,
    /// The source file, if it is known.
    pub file: Option<StringId>,
    /// The line in that file, if it is known.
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
        let id = StringId(self.all.len() as u32);
        let text = Arc::<str>::from(text);
        self.all.push(text.clone());
        self.ids.insert(text, id);
        id
    }
}

#[derive(Debug, Default)]
struct Details {
    identity: Identity,
    /// What sets it apart from its namesakes. Empty if it has none.
    place: String,
    /// None if it is shown by its name alone.
    display_name: Option<String>,
}

/// The functions, files and lines of a recording's frames.
#[derive(Debug, Default)]
pub struct Names {
    strings: Strings,
    functions: Vec<Function>,
    /// A function is known by its declaration and, unless it is local, by its name alone.
    function_ids: FxHashMap<(Function, Option<Declaration>), FunctionId>,
    /// For each function.
    details: Vec<Details>,
    /// The first that was declared with each name, until a second one comes.
    first_declared: FxHashMap<Function, Option<FunctionId>>,
    /// The names with places that have been given out.
    taken: FxHashSet<(ModuleId, String)>,
    module_aliases: Vec<(ModuleId, StringId)>,
    locations: Vec<Location>,
    by_frame: Vec<Range<u32>>,
}

const STRING: u8 = 0;
const FRAME: u8 = 1;
/// Each of its functions also has an [`Identity`].
const IDENTIFIED_FRAME: u8 = 2;
const MODULE_ALIAS: u8 = 3;

impl Names {
    /// Looks up an interned string.
    pub fn string(&self, id: StringId) -> &str {
        &self.strings.all[id.0 as usize]
    }

    /// Every function, indexed by [`FunctionId`].
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Looks up a function by its id.
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// The name to show. It includes the function's place if others have the same name, and any
    /// functions that share its code.
    pub fn function_name(&self, id: FunctionId) -> &str {
        self.details[id.0 as usize].display_name.as_deref().unwrap_or_else(|| self.source_name(id))
    }

    /// The function's name, with nothing added to tell it from others.
    pub fn source_name(&self, id: FunctionId) -> &str {
        self.string(self.function(id).name)
    }

    /// Where the function was declared, and which others share its code.
    pub fn identity(&self, id: FunctionId) -> &Identity {
        &self.details[id.0 as usize].identity
    }

    /// The names that modules were started or loaded under, where those are not their files'.
    pub fn module_aliases(&self) -> impl Iterator<Item = (ModuleId, &str)> {
        self.module_aliases.iter().map(|&(module, name)| (module, self.string(name)))
    }

    /// The source file in which the function was declared, if that is known.
    pub fn file_of(&self, id: FunctionId) -> Option<&str> {
        self.identity(id).declaration.as_ref()?.file.as_deref()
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
            let function = Function { name: function, module, unnamed: name.unnamed };
            let function = self.intern(function, name.identity.clone());
            self.locations.push(Location { function, file, line: name.line });
        }
        self.assign_from(first, frame);
    }

    /// One place is one function, even where a compiler marks only some of its symbols as local.
    fn find_or_add(&mut self, function: Function, declaration: Option<&Declaration>) -> FunctionId {
        let by_place =
            (function, declaration.map(|it| Declaration { is_local: true, ..it.clone() }));
        if let Some(&id) = self.function_ids.get(&by_place) {
            return id;
        }
        let mut add = || {
            self.functions.push(function);
            self.details.push(Details::default());
            FunctionId(self.functions.len() as u32 - 1)
        };
        let id = match declaration.is_some_and(|it| it.is_local) {
            true => add(),
            false => *self.function_ids.entry((function, None)).or_insert_with(add),
        };
        self.function_ids.insert(by_place, id);
        id
    }

    fn intern(&mut self, function: Function, identity: Identity) -> FunctionId {
        let Identity { declaration, shares_code_with } = identity;
        let id = self.find_or_add(function, declaration.as_ref());
        let known = &mut self.details[id.0 as usize].identity;
        let is_newly_shared = known.shares_code_with.is_none() && shares_code_with.is_some();
        let is_newly_declared = known.declaration.is_none() && declaration.is_some();
        known.shares_code_with = known.shares_code_with.take().or(shares_code_with);
        known.declaration = known.declaration.take().or(declaration);
        if is_newly_declared && let Some(first) = self.first_declared.get_mut(&function) {
            first.take().into_iter().chain([id]).for_each(|namesake| self.disambiguate(namesake));
        } else if is_newly_declared {
            self.first_declared.insert(function, Some(id));
        }
        if is_newly_shared {
            self.update_display_name(id);
        }
        id
    }

    fn disambiguate(&mut self, id: FunctionId) {
        let module = self.function(id).module;
        let name = self.source_name(id).to_owned();
        let Details { identity, place, .. } = &mut self.details[id.0 as usize];
        let mut places = identity.declaration.iter().flat_map(Declaration::suffixes);
        let is_free = |place: &String| self.taken.insert((module, format!("{name}{place}")));
        *place = places.find(is_free).unwrap_or_default();
        drop(places);
        self.update_display_name(id);
    }

    fn update_display_name(&mut self, id: FunctionId) {
        let Details { identity, place, .. } = &self.details[id.0 as usize];
        let display_name =
            format!("{}{place}{}", self.source_name(id), identity.shared_code_suffix());
        self.details[id.0 as usize].display_name = Some(display_name);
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
            kind @ (FRAME | IDENTIFIED_FRAME) => {
                let frame = FrameId(input.index(defined.frames.len())?);
                let first = self.locations.len();
                let strings = self.strings.all.len();
                for _ in 0..input.varint()? {
                    let name = StringId(input.index(strings)?);
                    let file = input.index(strings + 1)?.checked_sub(1).map(StringId);
                    let line = input.optional()?;
                    let unnamed = input.optional_variant(Unnamed::from_number)?;
                    let module = defined.frame(frame).module;
                    let identity = match kind {
                        FRAME => Identity::default(),
                        _ => Identity::decode(input, &self.strings.all)?,
                    };
                    let function = self.intern(Function { name, module, unnamed }, identity);
                    self.locations.push(Location { function, file, line });
                }
                self.assign_from(first, frame);
            }
            MODULE_ALIAS => {
                let module = ModuleId(input.index(defined.modules.len())?);
                let name = StringId(input.index(self.strings.all.len())?);
                self.module_aliases.push((module, name));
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
        let is_identified = names.iter().any(|name| name.identity != Identity::default());
        let mut entry = vec![if is_identified { IDENTIFIED_FRAME } else { FRAME }];
        entry.put_varint(frame.0.into());
        entry.put_varint(names.len() as u64);
        for name in names {
            entry.put_varint(self.string(out, &name.function).into());
            entry.put_optional(name.file.as_deref().map(|file| self.string(out, file)));
            entry.put_optional(name.line);
            entry.put_optional(name.unnamed.map(Unnamed::number));
            if is_identified {
                name.identity.encode(&mut entry, |text| self.string(out, text));
            }
        }
        out.extend(entry);
    }

    pub fn encode_alias(&mut self, out: &mut Vec<u8>, module: ModuleId, name: &str) {
        let name = self.string(out, name);
        out.push(MODULE_ALIAS);
        out.put_varint(module.0.into());
        out.put_varint(name.into());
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
