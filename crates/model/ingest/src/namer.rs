//! Gives every frame a name: a symbol, or a place in its module with the reason why.

use crate::ModuleFile;
use rustc_hash::FxHashMap;
use std::fs;
use std::ops::Range;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{AddressMap, Location, Symbolizer, demangle};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    CodeBytes, Declaration, Frame, Identity, Module, ModuleId, Name, Unnamed,
};

/// Whether this machine's `/proc/kallsyms` can name the kernel's frames.
#[derive(Clone, Debug)]
pub enum KernelSymbols {
    /// The frames come from the running kernel.
    Current,
    /// They come from the same build of it, which may have been loaded at another address.
    Relocated {
        /// A symbol by which the two addresses can be compared.
        symbol: String,
        /// Where that symbol was.
        address: u64,
    },
    /// They come from another kernel, and cannot be named.
    OtherKernel,
}

/// Where a module's names come from.
#[derive(Clone)]
pub enum Source {
    File(Arc<ModuleFile>),
    Unreadable {
        cause: Arc<str>,
    },
    Kernel(KernelSymbols),
    Unmapped,
    /// No file has its names: they are given with its frames, or else what they would come from is gone.
    Gone,
}

enum Symbols {
    Elf(Box<Symbolizer>, Arc<ModuleFile>),
    Kernel { map: AddressMap, slide: u64 },
    Missing(Unnamed),
}

struct Entry {
    module: Module,
    source: Source,
    symbols: Option<Symbols>,
    /// `libz.so.1` for `libz.so.1.2.13`.
    short_name: Option<String>,
}

#[derive(Default)]
pub struct Namer {
    modules: FxHashMap<ModuleId, Entry>,
    pub warnings: Vec<Diagnostic>,
}

impl Namer {
    pub fn add_module(&mut self, id: ModuleId, module: Module, source: Source) {
        self.modules.insert(id, Entry { module, source, symbols: None, short_name: None });
    }

    /// Innermost first, and never empty.
    pub fn name(&mut self, frame: &Frame) -> Vec<Name> {
        let Entry { module, source, symbols, short_name } =
            self.modules.get_mut(&frame.module).expect("its module has been added");
        let warnings = &mut self.warnings;
        let address = frame.instruction();
        let plain = |function: &str, unnamed| {
            vec![Name { function: function.into(), unnamed, ..Name::default() }]
        };
        match symbols.get_or_insert_with(|| load(source, warnings)) {
            Symbols::Elf(symbolizer, file) => {
                let is_data = file.binary.has_data_at(ElfAddress(address));
                if is_data && let Some(name) = symbolizer.name_data(ElfAddress(address)) {
                    return plain(&name, None);
                }
                let locations = symbolizer.resolve(ElfAddress(address));
                let problems = symbolizer.take_problems().into_iter();
                warnings.extend(problems);
                if locations.is_empty() {
                    let range = file.table().function_range(ElfAddress(address));
                    let start = range.map_or(address, |range| range.start.0);
                    let name = short_name.get_or_insert_with(|| {
                        let name = module.name();
                        file.binary
                            .soname()
                            .filter(|soname| name.starts_with(soname))
                            .unwrap_or(name.into())
                    });
                    return plain(&format!("{name}+{start:#x}"), Some(Unnamed::NoSymbol));
                }
                let outermost = locations.len() - 1;
                let ours = locations
                    .iter()
                    .take(outermost)
                    .take_while(|at| is_tracepoint_code(at))
                    .count();
                locations.into_iter().skip(ours).map(as_recorded).collect()
            }
            Symbols::Kernel { map, slide } => match map.resolve(address.wrapping_add(*slide)) {
                Some(function) => plain(&demangle(function), None),
                None => plain(&module.name(), Some(Unnamed::HiddenKernelSymbols)),
            },
            // With no table to group addresses by function, the module stands for them all.
            Symbols::Missing(reason) => plain(&module.name(), Some(*reason)),
        }
    }

    /// The bounds of the function that holds a frame, and its file.
    pub fn function_of(&mut self, frame: &Frame) -> Option<(Range<ElfAddress>, &ModuleFile)> {
        let Entry { source, symbols, .. } =
            self.modules.get_mut(&frame.module).expect("its module has been added");
        let symbols = symbols.get_or_insert_with(|| load(source, &mut self.warnings));
        let Symbols::Elf(symbolizer, file) = symbols else { return None };
        let address = ElfAddress(frame.instruction());
        let range = symbolizer.function_range(address);
        Some((range.or_else(|| file.table().function_range(address))?, file))
    }

    pub fn code_of(&mut self, frame: &Frame) -> Option<CodeBytes> {
        let (range, file) = self.function_of(frame)?;
        let bytes = file.binary.read(range.start, (range.end.0 - range.start.0) as usize)?;
        Some(CodeBytes { module: frame.module, start: range.start.0, bytes })
    }

    /// Adds up the samples of those frames by function. It returns the code of each function that
    /// `is_wanted` accepts by its samples and its size, with its samples.
    pub fn sampled_code(
        &mut self,
        self_samples: &[(Frame, u32)],
        is_wanted: impl Fn(u64, u64) -> bool,
    ) -> Vec<(u64, CodeBytes)> {
        let mut functions = FxHashMap::<(ModuleId, ElfAddress), (Frame, u64, u64)>::default();
        for &(frame, samples) in self_samples {
            if let Some((range, _)) = self.function_of(&frame) {
                let size = range.end.0 - range.start.0;
                let function = functions.entry((frame.module, range.start));
                function.or_insert((frame, size, 0)).2 += u64::from(samples);
            }
        }
        let wanted = functions.into_values().filter(|&(_, size, samples)| is_wanted(samples, size));
        wanted.filter_map(|(frame, _, samples)| Some((samples, self.code_of(&frame)?))).collect()
    }
}

fn as_recorded(Location { function, file, line, declaration, shares_code_with }: Location) -> Name {
    let declaration = declaration.map(|it| {
        let tracewright_binary::Declaration { file, line, column, is_local } = it;
        Declaration { file, line, column, is_local }
    });
    Name {
        function,
        file,
        line,
        unnamed: None,
        identity: Identity { declaration, shares_code_with },
    }
}

/// What a tracepoint's macro inlines into a program is no frame of the program's.
fn is_tracepoint_code(at: &Location) -> bool {
    at.function.trim_start_matches('<').starts_with("tracewright_events::")
        || at.function.starts_with("lttng_ust_tracepoint_cb_")
        || at.file.as_deref().is_some_and(|file| file.rsplit('/').next() == Some("tracewright.h"))
}

fn load(source: &Source, warnings: &mut Vec<Diagnostic>) -> Symbols {
    match source {
        Source::File(file) => {
            Symbols::Elf(Box::new(Symbolizer::new(file.binary.clone(), &file.search)), file.clone())
        }
        Source::Unreadable { cause } => {
            warnings.push(Diagnostic::new(
                format!("cannot read {cause}"),
                "its code has no names and stacks stop there; keep the file that ran in place \
                 and readable until it has been recorded or imported",
            ));
            Symbols::Missing(Unnamed::UnreadableModule)
        }
        Source::Kernel(origin) => {
            kernel_symbols(origin).unwrap_or(Symbols::Missing(Unnamed::HiddenKernelSymbols))
        }
        Source::Unmapped => Symbols::Missing(Unnamed::UnmappedCode),
        Source::Gone => Symbols::Missing(Unnamed::NamesMissing),
    }
}

fn kernel_symbols(origin: &KernelSymbols) -> Option<Symbols> {
    let read = || fs::read("/proc/kallsyms").ok().map(|text| AddressMap::parse_kallsyms(&text));
    let (slide, map) = match origin {
        KernelSymbols::Current => (0, read()?),
        KernelSymbols::Relocated { symbol, address } => {
            let map = read()?;
            (map.address_of(symbol)?.wrapping_sub(*address), map)
        }
        KernelSymbols::OtherKernel => return None,
    };
    Some(Symbols::Kernel { map, slide })
}
