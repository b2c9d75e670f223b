//! Finds the functions of the allocators in a module, and says which cannot be hooked.

use super::module::Module;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tracewright_channel::heap::Operation;
use tracewright_channel::hooks::action;
use tracewright_diagnostic::Diagnostic;
use tracewright_patch::{Capture, Function, HookTarget, Refusal, Request};

/// Those of jemalloc, of its crate for Rust, of mimalloc, of tcmalloc and of snmalloc.
const PREFIXES: [&str; 5] = ["je_", "_rjem_", "mi_", "tc_", "sn_"];
/// A module that has one of these is a sanitizer's runtime, or has one linked in.
const SANITIZERS: [&str; 5] =
    ["__asan_init", "__lsan_init", "__tsan_init", "__msan_init", "__hwasan_init"];
/// Each allocator, and the two halves of a text that it has. Joined here, it would be in this program too.
const MESSAGES: [(&str, [&str; 2]); 3] = [
    ("jemalloc", ["<jemalloc", ">: "]),
    ("mimalloc", ["mimalloc", ": warning"]),
    ("tcmalloc", ["Bytes in page", " heap freelist"]),
];

static OPERATIONS: LazyLock<FxHashMap<&[u8], Operation>> = LazyLock::new(|| {
    let lines = include_str!("allocators.txt").lines().filter(|line| !line.starts_with('#'));
    let listed = lines.filter_map(|line| line.split_once(' ')).flat_map(|(letters, names)| {
        names.split_whitespace().map(move |name| (name, operation_with(letters)))
    });
    let mappings =
        [("mmap", Operation::Map), ("mremap", Operation::Remap), ("munmap", Operation::Unmap)];
    listed.chain(mappings).map(|(name, operation)| (name.as_bytes(), operation)).collect()
});

fn operation_with(letters: &str) -> Operation {
    let argument = |letter| letters.find(letter).map(|index| index as u8);
    match argument('s') {
        Some(size) => Operation::Allocate {
            size,
            count: argument('n'),
            old: argument('p'),
            place: argument('r'),
        },
        None if letters == "text" => Operation::Duplicate,
        None => Operation::Free,
    }
}

fn without_prefix(name: &[u8]) -> Option<&[u8]> {
    PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()))
}

fn operation_of(name: &[u8]) -> Option<Operation> {
    OPERATIONS.get(name).or_else(|| OPERATIONS.get(without_prefix(name)?)).copied()
}

/// The functions of one module that get a hook.
#[derive(Default)]
pub struct Allocators {
    /// Each by its index among the module's functions.
    wanted: Vec<(usize, Operation)>,
    pub warnings: Vec<Diagnostic>,
}

impl Allocators {
    pub fn find(module: &Module) -> Self {
        let binary = module.binary();
        // glibc's loader has private copies of such functions, which run before threads have storage.
        let is_loader =
            binary.soname().is_some_and(|it| it.starts_with("ld-linux") || it.starts_with("ld64."));
        if is_loader || module.is_foreign() || module.name() == "[vdso]" {
            return Self::default();
        }
        let names: Vec<_> = binary.code_symbol_names(&module.file.search).collect();
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let has_ending = |ending: &str| names.iter().any(|name| name.ends_with(ending.as_bytes()));
        // Any program may have a `free` or a `tc_new` of its own, but hardly a whole set.
        let has_set = |prefix: &str| {
            let has_any = |list: &[&str]| list.iter().any(|name| has(&format!("{prefix}{name}")));
            has_any(&["free", "sdallocx", "dallocx"])
                && has_any(&["malloc", "mallocx", "malloc_aligned", "calloc"])
        };
        let refusal = |what: &str, advice| {
            let warning = Diagnostic::new(format!("{} {what}", module.name()), advice);
            Self { wanted: Vec::new(), warnings: vec![warning] }
        };
        if SANITIZERS.into_iter().any(has) && has("malloc") {
            return refusal(
                "has a sanitizer's allocator, whose blocks are not recorded",
                "build the program without that",
            );
        } else if binary.is_from_go() {
            return refusal(
                "has Go's allocator, whose blocks are not recorded",
                "Go's own pprof shows them",
            );
        }
        let sets: Vec<_> =
            [""].into_iter().chain(PREFIXES).filter(|prefix| has_set(prefix)).collect();
        if !sets.is_empty() {
            return Self { wanted: functions_of(module, &sets), warnings: Vec::new() };
        }
        let may_hide_one = binary.is_program() || binary.is_from_rust();
        let mut hidden = MESSAGES
            .iter()
            .filter(|(_, halves)| may_hide_one && binary.has_constant(&halves.concat()));
        if let Some((allocator, _)) = hidden.next() {
            let what = format!(
                "has {allocator} linked in with no symbols, so its blocks are not recorded"
            );
            refusal(&what, "do not strip it, or install its debug file")
        } else if has_ending("__rust_alloc") && !has_ending("__rdl_alloc") {
            let what = "may have a global allocator of its own, whose blocks are recorded only if they come from malloc";
            refusal(what, "if so, use the system's, jemalloc or mimalloc while you look at memory")
        } else {
            Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn requests<'a>(&self, capture: &'a Capture) -> impl Iterator<Item = Request<'a>> {
        self.wanted.iter().map(move |&(function, operation)| Request {
            aim: HookTarget::Calls(function),
            label: action::OPERATION | operation.encode(),
            capture,
        })
    }

    /// Takes the outcomes of the requests, and any that follow them.
    pub fn note_outcomes(&mut self, module: &Module, outcomes: &[Result<(), Refusal>]) {
        for (&(function, _), outcome) in self.wanted.iter().zip(outcomes) {
            let Err(refusal) = outcome else { continue };
            let name = module.functions().all[function].symbols[0].name();
            self.warnings.push(Diagnostic::new(
                format!("`{name}` in {} cannot be hooked: {}", module.name(), refusal.reason()),
                "what it allocates is missing, and what it frees looks leaked, unless it calls a hooked function for that",
            ));
        }
    }
}

/// `sets` has the prefixes of the allocators in the module.
fn functions_of(module: &Module, sets: &[&str]) -> Vec<(usize, Operation)> {
    let is_libc = module.functions().named(b"__libc_start_main").is_some();
    let is_in_set = |name: &[u8]| {
        let prefix = PREFIXES.into_iter().find(|prefix| name.starts_with(prefix.as_bytes()));
        name.starts_with(b"_Z") || sets.contains(&prefix.unwrap_or_default())
    };
    let wanted = |function: &Function| {
        let names =
            function.symbols.iter().map(|symbol| &symbol.raw).filter(|name| is_in_set(name));
        names.filter_map(|name| operation_of(name)).find(|operation| match operation {
            // The C library's `strdup` calls `malloc`.
            Operation::Duplicate => !is_libc,
            _ => true,
        })
    };
    let all = module.functions().all.iter().enumerate();
    all.filter_map(|(index, function)| Some((index, wanted(function)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_roles_of_its_arguments_with_or_without_a_prefix() {
        let allocate =
            |size, count, old, place| Some(Operation::Allocate { size, count, old, place });
        assert_eq!(operation_of(b"_rjem_mallocx"), Some(Operation::MALLOC));
        assert_eq!(operation_of(b"posix_memalign"), allocate(2, None, None, Some(0)));
        assert_eq!(operation_of(b"mi_heap_reallocn"), allocate(3, Some(2), Some(1), None));
        assert_eq!(operation_of(b"tc_delete_sized"), Some(Operation::Free));
        assert_eq!(operation_of(b"xmalloc"), None);
    }
}
