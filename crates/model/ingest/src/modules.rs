//! Gives each module and frame its number in the recording, and sends new frames off for naming.

use crate::address_space::{AddressSpace, Region};
use crate::generated::Generated;
use crate::namer::{KernelSymbols, Source};
use crate::naming_threads::NamingThreads;
use crate::processes::Process;
use crate::{Backing, LiveHost, Mapping, ModuleFile};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use tracewright_abi::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};
use tracewright_recording::{
    CodeSegment, Frame, FrameId, Module, ModuleId, ModuleKind, Name, Writer,
};
use tracewright_unwind::Frame as RawFrame;

fn describe(file: &Arc<ModuleFile>, path: PathBuf) -> (Module, usize) {
    let build_id = file.binary.build_id().map(|id| id.0.clone());
    let discriminator = if build_id.is_some() { 0 } else { Arc::as_ptr(file).addr() };
    (Module { kind: ModuleKind::Elf, path, build_id }, discriminator)
}

/// The recording's modules and frames, and the threads that name the frames.
pub struct Modules {
    /// The number tells apart the modules that look alike: by process, or by open file.
    ids: FxHashMap<(Module, usize), ModuleId>,
    sources: Vec<Source>,
    /// The module of all the kernel's frames.
    pub kernel: ModuleId,
    /// The module of addresses that are in no known mapping.
    pub unmapped: ModuleId,
    /// The agent's own library, once it has been mapped.
    pub agent: Option<ModuleId>,
    /// For each frame, the samples in which it was the innermost one in user space.
    self_samples: Vec<(Frame, u32)>,
    named_without_dwarf: FxHashSet<FrameId>,
    /// The names that no file can give: those of generated code, and of Python's.
    given_names: FxHashMap<FrameId, Name>,
    pub(crate) naming: NamingThreads,
    /// The generated code that may still run, each with its pid for as long as that runs its program.
    generated: Vec<(Option<u32>, Rc<Generated>)>,
    /// `None` unless the processes are running on this machine now.
    pub(crate) host: Option<LiveHost>,
    /// The time of what is being converted.
    pub(crate) time: u64,
}

impl Modules {
    /// Defines the kernel's module and that of unknown addresses.
    pub fn new(writer: &mut Writer, kernel_symbols: KernelSymbols) -> Self {
        let mut modules = Self {
            ids: FxHashMap::default(),
            sources: Vec::new(),
            kernel: ModuleId(0),
            unmapped: ModuleId(0),
            agent: None,
            self_samples: Vec::new(),
            named_without_dwarf: FxHashSet::default(),
            given_names: FxHashMap::default(),
            naming: NamingThreads::default(),
            generated: Vec::new(),
            host: None,
            time: 0,
        };
        let pseudo = |kind, name: &str| Module { kind, path: name.into(), build_id: None };
        let kernel = pseudo(ModuleKind::Kernel, "[kernel]");
        let source = Source::Kernel(kernel_symbols);
        modules.kernel = modules.intern(writer, kernel, 0, source);
        let unmapped = pseudo(ModuleKind::Unmapped, "[unknown]");
        modules.unmapped = modules.intern(writer, unmapped, 0, Source::Unmapped);
        modules
    }

    /// Returns `None` for a mapping that holds no code.
    pub(crate) fn region(
        &mut self,
        writer: &mut Writer,
        process: &Process,
        mapping: Mapping,
    ) -> Option<Region> {
        let Mapping { start, length, offset, path, backing, .. } = mapping;
        let end = RuntimeAddress(start.0.saturating_add(length));
        let is_signal_page = path == Path::new("[sigpage]");
        let region = |module, bias, file, generated| {
            Some(Region { start, end, module, bias, file, generated, is_signal_page })
        };
        let cause = match backing {
            Backing::Anonymous => {
                let generated = self.generated_by(writer, process);
                return region(generated.module, LoadBias(0), None, Some(generated));
            }
            Backing::Jitdump(file) => {
                self.generated_by(writer, process).use_jitdump(file, &path);
                return None;
            }
            Backing::File(file) => match file.binary.load_bias(start, length, offset) {
                Some(bias) => {
                    return region(self.of_file(writer, &file, &path), bias, Some(file), None);
                }
                None => format!("{}: no code segment is at offset {offset}", path.display()).into(),
            },
            Backing::Unreadable(cause) => cause,
        };
        let module = Module { kind: ModuleKind::Unreadable, path, build_id: None };
        let bias = LoadBias::between(start, ElfAddress(offset.0));
        region(self.intern(writer, module, 0, Source::Unreadable { cause }), bias, None, None)
    }

    fn generated_by(&mut self, writer: &mut Writer, process: &Process) -> Rc<Generated> {
        let pid = process.pid;
        if let Some((_, known)) = self.generated.iter().rfind(|(owner, _)| *owner == Some(pid)) {
            return known.clone();
        }
        let module = Module { kind: ModuleKind::Generated, path: "[jit]".into(), build_id: None };
        let module = self.intern(writer, module, self.sources.len(), Source::Gone);
        let generated = Rc::new(Generated::new(module, pid, process.born, self.host));
        self.generated.push((Some(pid), generated.clone()));
        generated
    }

    /// Whether any process that is still known has generated code.
    pub(crate) fn has_generated_code(&self) -> bool {
        !self.generated.is_empty()
    }

    /// The process has exited, or has replaced its program.
    pub(crate) fn end_program(&mut self, pid: u32) {
        self.generated.iter_mut().for_each(|(owner, _)| _ = owner.take_if(|owner| *owner == pid));
    }

    pub(crate) fn of_python_source(&mut self, writer: &mut Writer, path: &str) -> ModuleId {
        let module = Module { kind: ModuleKind::Python, path: path.into(), build_id: None };
        self.intern(writer, module, 0, Source::Gone)
    }

    /// Returns the id of a module that is known by its file, and not by any process's mappings.
    pub fn of_file(
        &mut self,
        writer: &mut Writer,
        file: &Arc<ModuleFile>,
        path: &Path,
    ) -> ModuleId {
        let (module, discriminator) = describe(file, path.into());
        self.intern(writer, module, discriminator, Source::File(file.clone()))
    }

    fn intern(
        &mut self,
        writer: &mut Writer,
        module: Module,
        discriminator: usize,
        source: Source,
    ) -> ModuleId {
        *self.ids.entry((module, discriminator)).or_insert_with_key(|(module, _)| {
            self.naming.add_module(module.clone(), source.clone());
            let id = writer.add_module(module);
            if let Source::File(file) = &source {
                file.binary.soname().iter().for_each(|soname| writer.add_module_alias(id, soname));
                for (code, FileOffset(offset)) in file.binary.code_segments() {
                    let size = code.end - code.start;
                    writer.add_segment(CodeSegment { module: id, start: code.start, size, offset });
                }
            }
            self.sources.push(source);
            self.agent =
                module.name().starts_with("tracewright-agent-").then_some(id).or(self.agent);
            id
        })
    }

    /// Whether the module's file could not be read.
    pub fn is_unreadable(&self, module: ModuleId) -> bool {
        matches!(self.sources[module.0 as usize], Source::Unreadable { .. })
    }

    /// Returns the frame's id, and has it named if it is new.
    #[inline]
    pub fn frame(&mut self, writer: &mut Writer, frame: Frame) -> FrameId {
        let id = writer.intern_frame(frame);
        if id.0 as usize == self.self_samples.len() {
            self.self_samples.push((frame, 0));
            self.naming.add_frame(id, frame);
        } else if !self.named_without_dwarf.is_empty() && self.named_without_dwarf.remove(&id) {
            self.naming.add_frame(id, frame);
        }
        id
    }

    /// Returns the id of a frame whose name is known. That spares reading DWARF, unless the frame
    /// also comes to be on a stack.
    pub fn frame_named(&mut self, writer: &mut Writer, frame: Frame, name: Name) -> FrameId {
        let id = writer.intern_frame(frame);
        if id.0 as usize == self.self_samples.len() {
            self.self_samples.push((frame, 0));
            writer.name_frame(id, std::slice::from_ref(&name));
            match self.sources[frame.module.0 as usize] {
                Source::Gone => _ = self.given_names.insert(id, name),
                _ => _ = self.named_without_dwarf.insert(id),
            }
        }
        id
    }

    /// Returns the id of a frame of a process's stack.
    pub(crate) fn user_frame(
        &mut self,
        writer: &mut Writer,
        space: &AddressSpace,
        raw: RawFrame,
        is_interpreters: bool,
    ) -> FrameId {
        let RawFrame { address, is_return_address, guessed, .. } = raw;
        let region = space.region_at(raw.lookup_address());
        let (module, address) = match region {
            Some(region) => (region.module, region.bias.to_elf(address).0),
            None => (self.unmapped, address.0),
        };
        let frame = Frame { module, address, is_return_address, guessed, is_interpreters };
        let Some(generated) = region.and_then(|region| region.generated.as_ref()) else {
            return self.frame(writer, frame);
        };
        let id = generated.frame(frame, self.time, writer);
        if id.0 as usize == self.self_samples.len() {
            self.self_samples.push((frame, 0));
        }
        id
    }

    /// Counts a sample whose innermost user frame this is, so that the hottest code can be kept.
    pub fn count_sample(&mut self, frame: FrameId) {
        let (_, samples) = &mut self.self_samples[frame.0 as usize];
        *samples = samples.saturating_add(1);
    }

    pub(crate) fn names_now(&mut self, frames: Vec<(FrameId, Frame)>) -> Vec<(FrameId, Vec<Name>)> {
        let mut names = self.naming.names_now(frames);
        for (id, found) in &mut names {
            self.given_names.get(id).into_iter().for_each(|given| *found = vec![given.clone()]);
        }
        names
    }

    fn name_generated_code(&mut self, writer: &mut Writer) {
        self.generated.retain(|(owner, generated)| {
            for (id, name) in generated.new_names(writer) {
                writer.name_frame(id, std::slice::from_ref(&name));
                self.given_names.insert(id, name);
            }
            // A fork may still run it.
            owner.is_some() || Rc::strong_count(generated) > 1
        });
    }

    /// Writes the names that are ready, or waits for all.
    pub fn write_names(&mut self, writer: &mut Writer, waits: bool) {
        self.name_generated_code(writer);
        self.naming.collect(writer, waits);
    }

    /// Waits for the last names, and writes them with the hottest code and any warnings.
    pub fn finish(mut self, writer: &mut Writer) {
        self.name_generated_code(writer);
        self.naming.finish(writer, self.self_samples);
        for source in &self.sources {
            if let Source::File(file) = source {
                for problem in file.table_problems() {
                    writer.warn(problem);
                }
            }
        }
    }
}
