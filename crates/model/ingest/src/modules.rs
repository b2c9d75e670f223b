//! Gives each module and frame its number in the recording, and sends new frames off for naming.

use crate::address_space::Region;
use crate::namer::{KernelSymbols, Source};
use crate::naming_threads::NamingThreads;
use crate::{Backing, Mapping, ModuleFile, jit_map};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_abi::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};
use tracewright_recording::{
    CodeSegment, Frame, FrameId, Module, ModuleId, ModuleKind, Name, Writer,
};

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
    naming: NamingThreads,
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
            naming: NamingThreads::default(),
        };
        let pseudo = |kind, name: &str| Module { kind, path: name.into(), build_id: None };
        let kernel = pseudo(ModuleKind::Kernel, "[kernel]");
        let source = Source::Kernel(kernel_symbols);
        modules.kernel = modules.intern(writer, kernel, 0, source);
        let unmapped = pseudo(ModuleKind::Unmapped, "[unknown]");
        modules.unmapped = modules.intern(writer, unmapped, 0, Source::Unmapped);
        modules
    }

    pub(crate) fn region(&mut self, writer: &mut Writer, pid: u32, mapping: Mapping) -> Region {
        let Mapping { start, length, offset, path, backing, .. } = mapping;
        let end = RuntimeAddress(start.0.saturating_add(length));
        let is_signal_page = path == Path::new("[sigpage]");
        let mut region = |module, discriminator, source, bias, file| {
            let module = self.intern(writer, module, discriminator, source);
            Region { start, end, module, bias, file, is_signal_page }
        };
        let cause = match backing {
            Backing::Anonymous => {
                let kind = ModuleKind::Generated;
                let module = Module { kind, path: "[jit]".into(), build_id: None };
                let source = Source::Generated { pid, user: jit_map::user_of(pid) };
                return region(module, pid as usize, source, LoadBias(0), None);
            }
            Backing::File(file) => match file.binary.load_bias(start, length, offset) {
                Some(bias) => {
                    let (module, discriminator) = describe(&file, path);
                    return region(
                        module,
                        discriminator,
                        Source::File(file.clone()),
                        bias,
                        Some(file),
                    );
                }
                None => format!("{}: no code segment is at offset {offset}", path.display()).into(),
            },
            Backing::Unreadable(cause) => cause,
        };
        let module = Module { kind: ModuleKind::Unreadable, path, build_id: None };
        let bias = LoadBias::between(start, ElfAddress(offset.0));
        region(module, 0, Source::Unreadable { cause }, bias, None)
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

    /// Whether the module is code that was generated at run time.
    pub fn is_generated(&self, module: ModuleId) -> bool {
        matches!(self.sources[module.0 as usize], Source::Generated { .. })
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
            self.named_without_dwarf.insert(id);
            writer.name_frame(id, &[name]);
        }
        id
    }

    /// Counts a sample whose innermost user frame this is, so that the hottest code can be kept.
    pub fn count_sample(&mut self, frame: FrameId) {
        let (_, samples) = &mut self.self_samples[frame.0 as usize];
        *samples = samples.saturating_add(1);
    }

    pub(crate) fn names_now(&mut self, frames: Vec<(FrameId, Frame)>) -> Vec<(FrameId, Vec<Name>)> {
        self.naming.names_now(frames)
    }

    /// Writes the names that are ready, or waits for all.
    pub fn write_names(&mut self, writer: &mut Writer, waits: bool) {
        self.naming.collect(writer, waits);
    }

    /// Waits for the last names, and writes them with the hottest code and any warnings.
    pub fn finish(self, writer: &mut Writer) {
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
