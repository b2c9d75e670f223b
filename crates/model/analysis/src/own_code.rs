//! Tells the user's own code from the standard library, the runtime and the kernel.
//!
//! The rules name what is *not* the user's. So any other library counts as the user's, and so does a
//! program that a distribution installed: whoever profiles clang wants to see clang and LLVM.

use crate::language::Language;
use std::cell::OnceCell;
use tracewright_recording::{FrameId, FunctionId, Module, ModuleKind, Recording, StringId};

/// The runtime's libraries, by their names up to `.so` and without a version.
const RUNTIME_LIBRARIES: &str = "ld ld64 libc libm libmvec libpthread libdl librt libutil libanl \
    libresolv libstdc++ libc++ libc++abi libgcc_s libunwind libatomic libgomp libomp libiomp5 \
    libgfortran libquadmath libasan libtsan libubsan liblsan libhwasan libjemalloc libmimalloc";
/// How the names of its other modules start.
const RUNTIME_MODULE_PREFIXES: &str = "[vdso] [vsyscall] [vectors] [sigpage] [uprobes] ld-linux \
    ld-musl libc.musl libnss_ libstd- libclang_rt. libtcmalloc tracewright-agent";

/// Parts of the paths of system headers, and of the sources of Rust's standard library.
const SYSTEM_SOURCES: &str = "/usr/include/ /include/c++/ /lib/gcc/ /lib/clang/ /libstdc++-v3/ \
    /libgcc/ /sysdeps/ /rust/deps/ library/std/src/ library/core/src/ library/alloc/src/ \
    library/stdarch/";

/// How the names of the standard library's and the runtime's functions start, in any module.
const RUNTIME_PREFIXES: &str = "std:: __gnu_cxx:: __gnu_debug:: __cxxabiv1:: __pstl:: __gthread_ \
    __cxa_ __gxx_ _Unwind_ __libc_ __GI_ _IO_ _dl_ __pthread_ __lll_ __rust_ __rdl_ __rustc:: \
    __asan __tsan __msan __ubsan __sanitizer __interceptor_";
/// What the linker adds to every program.
const STARTUP_FUNCTIONS: &str = "_start _init _fini frame_dummy register_tm_clones \
    deregister_tm_clones __do_global_dtors_aux";
/// A module that has one of these has the C library linked into it.
const LIBC_ENTRIES: &str = "__libc_start_main __libc_start_call_main __clone __clone3 clone3";
/// The C library's busiest functions whose names are not reserved. They tell it from the rest of a
/// static program that has no debug information at all.
const STATIC_LIBC_FUNCTIONS: &str = "malloc calloc realloc free cfree _int_malloc _int_free \
    _int_realloc malloc_consolidate sysmalloc memcpy memmove memset memcmp strlen strcmp qsort \
    qsort_r msort_with_tmp printf fprintf snprintf hack_digit start_thread clone clone3";

const RUST_CRATES: &str = "std core alloc";
/// The first parts of the paths of Go's standard packages.
const GO_PACKAGES: &str = "archive bufio bytes cmp compress container context crypto database \
    encoding errors fmt hash html image internal io iter log maps math mime net os path reflect \
    regexp runtime slices sort strconv strings sync syscall text time unicode vendor";

/// Says which of a recording's functions are the user's own. Each is judged when first asked about.
pub struct OwnCode<'a> {
    recording: &'a Recording,
    rules: Rules,
    modules: Vec<ModuleFacts>,
    /// For each function, the file of one of its lines. Line tables alone give no declaration.
    files: Vec<Option<StringId>>,
    verdicts: Vec<OnceCell<bool>>,
}

/// What the rules need to know of a function's module.
#[derive(Clone, Copy, Default)]
struct ModuleFacts {
    /// Whether it is the kernel, or a part of the runtime.
    is_runtime: bool,
    language: Option<Language>,
    /// Whether the C library is linked into it.
    has_libc: bool,
    /// Whether any of its functions has a source file.
    has_sources: bool,
}

impl<'a> OwnCode<'a> {
    /// Prepares to judge the recording's functions.
    pub fn of(recording: &'a Recording) -> Self {
        let Recording { definitions, names, .. } = recording;
        let rules = Rules::new();
        let mut files = vec![None; names.functions().len()];
        for frame in (0..definitions.frames.len() as u32).map(FrameId) {
            for at in names.locations(frame) {
                let known = &mut files[at.function.0 as usize];
                *known = known.or(at.file);
            }
        }
        let modules = definitions.modules.iter().zip(Language::of_modules(recording));
        let facts = |(module, language)| ModuleFacts {
            is_runtime: rules.is_runtime(module),
            language,
            ..ModuleFacts::default()
        };
        let mut modules: Vec<_> = modules.map(facts).collect();
        for (function, file) in names.functions().iter().zip(&files) {
            let module = &mut modules[function.module.0 as usize];
            module.has_libc |= rules.libc_entries.has(names.string(function.name));
            module.has_sources |= file.is_some();
        }
        Self { recording, rules, modules, verdicts: vec![OnceCell::new(); files.len()], files }
    }

    /// Whether the function is the user's own, by its module, its name and its source file.
    pub fn has(&self, id: FunctionId) -> bool {
        *self.verdicts[id.0 as usize].get_or_init(|| {
            let names = &self.recording.names;
            let function = names.function(id);
            let module = self.modules[function.module.0 as usize];
            let file = names.file_of(id).or(self.files[id.0 as usize].map(|it| names.string(it)));
            !module.is_runtime
                && (function.unnamed.is_some()
                    || !self.rules.is_library(names.source_name(id), file, module))
        })
    }
}

/// Whether the module is the kernel, or a part of the runtime.
pub(crate) fn is_runtime(module: &Module) -> bool {
    Rules::new().is_runtime(module)
}

/// Whether a source file is of Python's standard library. Installed packages are not.
fn is_in_pythons_library(path: &str) -> bool {
    let is_in_folder =
        ["/lib/python3", "/lib64/python3"].iter().any(|folder| path.contains(folder));
    path.starts_with("<frozen ") || (is_in_folder && !path.contains("-packages/"))
}

/// One of the lists above, split into its words.
struct Words(Vec<&'static str>);

impl Words {
    fn of(list: &'static str) -> Self {
        Self(list.split(' ').collect())
    }

    fn has(&self, text: &str) -> bool {
        self.0.contains(&text)
    }

    fn has_start_of(&self, text: &str) -> bool {
        self.0.iter().any(|word| text.starts_with(word))
    }
}

struct Rules {
    runtime_libraries: Words,
    runtime_module_prefixes: Words,
    system_sources: Words,
    runtime_prefixes: Words,
    startup_functions: Words,
    static_libc_functions: Words,
    libc_entries: Words,
    rust_crates: Words,
    go_packages: Words,
}

impl Rules {
    fn new() -> Self {
        Self {
            runtime_libraries: Words::of(RUNTIME_LIBRARIES),
            runtime_module_prefixes: Words::of(RUNTIME_MODULE_PREFIXES),
            system_sources: Words::of(SYSTEM_SOURCES),
            runtime_prefixes: Words::of(RUNTIME_PREFIXES),
            startup_functions: Words::of(STARTUP_FUNCTIONS),
            static_libc_functions: Words::of(STATIC_LIBC_FUNCTIONS),
            libc_entries: Words::of(LIBC_ENTRIES),
            rust_crates: Words::of(RUST_CRATES),
            go_packages: Words::of(GO_PACKAGES),
        }
    }

    fn is_runtime(&self, module: &Module) -> bool {
        let name = module.name();
        let name = name.trim_start_matches("memfd:");
        // Before version 2.34, glibc's files had names such as `libc-2.31.so`.
        let library = name.split_once(".so").map(|(stem, _)| match stem.split_once('-') {
            Some((library, version)) if version.starts_with(|it: char| it.is_ascii_digit()) => {
                library
            }
            _ => stem,
        });
        if module.kind == ModuleKind::Python {
            return is_in_pythons_library(&module.path.to_string_lossy());
        }
        module.kind == ModuleKind::Kernel
            || library.is_some_and(|library| self.runtime_libraries.has(library))
            || self.runtime_module_prefixes.has_start_of(name)
    }

    /// Whether a function in one of the user's modules came from the standard library or the runtime.
    fn is_library(&self, name: &str, file: Option<&str>, module: ModuleFacts) -> bool {
        let is_system_source =
            |file: &str| self.system_sources.0.iter().any(|it| file.contains(it));
        if file.is_some_and(is_system_source)
            || self.runtime_prefixes.has_start_of(name)
            || self.startup_functions.has(name)
            || name.ends_with("@plt")
        {
            return true;
        }
        if module.language == Some(Language::Go) {
            return name.split_once(['.', '/']).is_some_and(|(it, _)| self.go_packages.has(it));
        }
        match file {
            // A C++ namespace of the user's may be called `core`.
            Some(file) => file.ends_with(".rs") && self.is_rust_library(name),
            None => {
                // Distributions ship the static C library without debug information.
                let is_libc = module.has_sources
                    || name.starts_with("__")
                    || name.starts_with("pthread_")
                    || self.static_libc_functions.has(name);
                (module.has_libc && is_libc)
                    || name.starts_with("operator new")
                    || name.starts_with("operator delete")
                    || (Language::of_name(name) != Some(Language::Cpp)
                        && self.is_rust_library(name))
            }
        }
    }

    /// Judges a Rust path. In `<Type as Trait>::method`, either of the two may be the user's.
    fn is_rust_library(&self, name: &str) -> bool {
        let Some(inside) = name.strip_prefix('<') else {
            return name.split_once("::").is_some_and(|(first, _)| self.rust_crates.has(first));
        };
        // This is the text up to the closing bracket, without generic arguments.
        let mut bare = String::new();
        let mut depth = 0;
        for letter in inside.replace("->", "").chars() {
            match letter {
                '>' if depth == 0 => break,
                '>' => depth -= 1,
                '<' => depth += 1,
                _ if depth == 0 => bare.push(letter),
                _ => {}
            }
        }
        // A primitive type or a type parameter has no path, and so is nobody's.
        let words = bare.split(|it: char| !it.is_alphanumeric() && it != '_' && it != ':');
        words.filter_map(|path| path.split_once("::")).all(|(first, _)| self.rust_crates.has(first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(expected: bool, language: Option<Language>, functions: &[(&str, &str)]) {
        let module = ModuleFacts { language, ..ModuleFacts::default() };
        for &(name, file) in functions {
            let file = Some(file).filter(|file| !file.is_empty());
            assert_eq!(Rules::new().is_library(name, file, module), expected, "{name}");
        }
    }

    #[test]
    fn the_runtimes_modules_are_told_from_other_libraries_and_programs() {
        let is_runtime = |path: &str| {
            let module = Module { kind: ModuleKind::Elf, path: path.into(), build_id: None };
            Rules::new().is_runtime(&module)
        };
        let runtime = "/lib/libc.so.6 libc-2.31.so ld-2.31.so ld-linux-x86-64.so.2 ld64.so.2 \
            libstdc++.so.6.0.30 libgcc_s.so.1 libstd-0a1b.so [vdso] /memfd:tracewright-agent-0f";
        runtime.split(' ').for_each(|path| assert!(is_runtime(path), "{path}"));
        let others = "/usr/bin/ld /usr/bin/ld.lld /usr/lib/llvm-14/bin/clang libclang-cpp.so.14 \
            libLLVM-14.so.1 libcurl.so.4 libc-client.so libmount.so.1 libz.so.1";
        others.split(' ').for_each(|path| assert!(!is_runtime(path), "{path}"));
    }

    #[test]
    fn the_cpp_library_is_known_by_its_namespace_or_its_headers() {
        let library = [
            ("std::vector<shop::Item>::push_back(shop::Item&&)", ""),
            ("__gnu_cxx::__ops::_Iter_less_iter::operator()(int*, int*) const", ""),
            ("push_back", "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/v.h"),
            ("memcpy", "/usr/include/x86_64-linux-gnu/bits/string_fortified.h"),
            ("operator new(unsigned long)", ""),
            ("memcpy@plt", ""),
            ("_start", ""),
        ];
        check(true, Some(Language::Cpp), &library);
        let own = [
            ("shop::total(std::vector<int> const&)", ""),
            ("core::Engine::run(int)", ""),
            ("core::Engine::run", "/src/core/engine.h"),
            ("malloc", "/src/my_malloc.c"),
            ("llvm::StringRef::find(char) const", "/usr/lib/llvm-14/include/llvm/ADT/StringRef.h"),
            ("_PyEval_EvalFrameDefault", ""),
        ];
        check(false, Some(Language::Cpp), &own);
    }

    #[test]
    fn a_static_programs_c_library_is_what_lacks_sources_or_else_what_has_its_names() {
        let judge = |has_sources| {
            let module = ModuleFacts { has_libc: true, has_sources, ..ModuleFacts::default() };
            let functions =
                [("work", Some("a.c")), ("puts", None), ("malloc", None), ("__mpn_mul", None)];
            functions.map(|(name, file)| Rules::new().is_library(name, file, module))
        };
        assert_eq!(judge(true), [false, true, true, true]);
        assert_eq!(judge(false), [false, false, true, true]);
    }

    #[test]
    fn a_rust_method_is_the_users_if_its_type_or_its_trait_is() {
        let library = [
            ("core::ptr::drop_in_place<shop::Cart>", ""),
            ("<alloc::vec::Vec<shop::Item> as core::ops::drop::Drop>::drop", ""),
            ("<alloc::vec::Vec<shop::Item>>::push", ""),
            ("<&T as core::fmt::Display>::fmt", ""),
            ("<[T]>::sort", ""),
            ("hashbrown::raw::RawTable<T>::find", "/rust/deps/hashbrown-0.15.2/src/raw/mod.rs"),
            ("core::simd::swizzle::Swizzle::swizzle", "/rustc/0a1b/library/portable-simd/s.rs"),
            ("next", "/rustc/0a1b/library/core/src/iter/range.rs"),
        ];
        check(true, Some(Language::Rust), &library);
        let own = [
            ("<shop::Cart as core::fmt::Debug>::fmt", ""),
            ("<&mut shop::Cart<alloc::string::String>>::total", ""),
            ("<alloc::vec::Vec<T> as shop::Priced>::price", ""),
            ("<u32 as shop::Priced>::price", ""),
            ("core_logic::run", ""),
            ("tokio::runtime::park", ""),
        ];
        check(false, Some(Language::Rust), &own);
    }

    #[test]
    fn gos_standard_packages_count_only_in_a_go_program() {
        let library = [("runtime.mallocgc", ""), ("net/http.(*conn).serve", "")];
        check(true, Some(Language::Go), &library);
        check(false, Some(Language::Go), &[("main.work", ""), ("example.com/sort.Up", "")]);
        check(false, None, &[("sort.loop", "")]);
    }
}
