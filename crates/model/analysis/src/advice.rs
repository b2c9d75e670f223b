//! What would give a module names or complete stacks, which depends on who built it and in what language.

use crate::language::Language;
use std::path::Path;
use tracewright_recording::{Module, ModuleId, ModuleKind, Recording, StackEnd, Unnamed};

const KEEP_BINARIES: &str = "keep each binary in place and readable until it has been recorded";

/// Whether the module is where only a distribution's packages put files.
fn is_packaged(module: &Module) -> bool {
    let folders = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];
    folders.iter().any(|folder| module.path.starts_with(folder))
        && !["/usr/local", "/usr/src"].iter().any(|folder| module.path.starts_with(folder))
}

/// Only Debian and its relatives keep libraries in folders such as `/usr/lib/x86_64-linux-gnu`.
fn is_from_debian(recording: &Recording) -> bool {
    let is_multiarch = |folder: &Path| folder.to_string_lossy().contains("-linux-gnu");
    let mut packaged = recording.definitions.modules.iter().filter(|it| is_packaged(it));
    packaged.any(|module| module.path.parent().is_some_and(is_multiarch))
}

/// How to get the debug files of these packaged modules.
fn package_advice(recording: &Recording, modules: &[&Module]) -> String {
    let paths: Vec<_> = modules.iter().map(|module| module.path.to_string_lossy()).collect();
    match is_from_debian(recording) {
        true => format!(
            "set DEBUGINFOD_URLS (on Debian, to https://debuginfod.debian.net); or install the \
             debug symbols, from the -dbgsym packages that `find-dbgsym-packages {}` names, and \
             read this with `--debug-dir /usr/lib/debug`",
            paths.join(" ")
        ),
        false => format!(
            "set DEBUGINFOD_URLS; or install the debug symbols (the debuginfo or -dbgsym package) \
             for {}, and read this with `--debug-dir /usr/lib/debug`",
            paths.join(", ")
        ),
    }
}

fn symbols_advice(language: Option<Language>) -> &'static str {
    match language {
        Some(Language::Rust) => {
            "set `debug = true` and `strip = false` in its Cargo profile, or name its debug \
             file's folder with --debug-dir"
        }
        Some(Language::Go) => {
            "build it without `-ldflags='-s -w'`, or name an unstripped copy's folder with --debug-dir"
        }
        Some(Language::Cpp) => {
            "build it with -g (in CMake, as RelWithDebInfo) and do not strip it, or name its \
             debug file's folder with --debug-dir"
        }
        Some(Language::C) | None => {
            "build it with -g and do not strip it, or name its debug file's folder with --debug-dir"
        }
    }
}

/// How to have each runtime name its code, after the start of the name of one of its modules.
const JIT_FLAGS: [(&str, &str); 7] = [
    ("node", NODE_FLAGS),
    ("libnode.", NODE_FLAGS),
    (
        "libjvm.",
        "run java with `-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer`; \
         for one that runs on, run `jcmd PID Compiler.perfmap` before the recording ends",
    ),
    ("libcoreclr.", "run it with DOTNET_PerfMapEnabled=1"),
    ("beam.smp", "run erl with `+JPperf true`"),
    ("libjulia", "run julia with ENABLE_JITPROFILING=1"),
    ("postgres", "start PostgreSQL with `-c jit_profiling_support=on`"),
];
const NODE_FLAGS: &str = "run node with `--perf-basic-prof --interpreted-frames-native-stack`";

fn jit_advice(recording: &Recording) -> &'static str {
    let has =
        |start: &str| recording.definitions.modules.iter().any(|it| it.name().starts_with(start));
    let flags = JIT_FLAGS.into_iter().find(|(module, _)| has(module));
    flags.map_or("have the runtime write /tmp/perf-PID.map or a jitdump", |(_, advice)| advice)
}

/// What would name the code in these modules. Each remedy is given once.
pub(crate) fn for_names(recording: &Recording, cases: &[(ModuleId, Unnamed)]) -> String {
    let mut remedies = Vec::new();
    let mut packaged = Vec::new();
    for &(id, reason) in cases {
        let module = recording.definitions.module(id);
        let remedy = match reason {
            Unnamed::NoSymbol if is_packaged(module) => {
                packaged.push(module);
                continue;
            }
            Unnamed::NoSymbol if module.name() == "[vdso]" => {
                "that is the kernel's code for clock_gettime and the like, which has few symbols"
            }
            Unnamed::NoSymbol => symbols_advice(Language::of_module(recording, id)),
            Unnamed::HiddenKernelSymbols => {
                "record as root, or set the sysctl kernel.kptr_restrict to 0; read a perf.data on \
                 the kernel that it came from"
            }
            Unnamed::NoJitMap => jit_advice(recording),
            Unnamed::ReusedAddress => {
                "a perf map does not say when an address was reused; have the runtime write a jitdump, \
                 as `node --perf-prof` does"
            }
            Unnamed::UnreadableModule => KEEP_BINARIES,
            Unnamed::UnmappedCode => "the record of its mapping was lost, or never made",
            Unnamed::NamesMissing => "read it where the recorded binaries are still in place",
        };
        match remedies.iter_mut().find(|(known, _)| known == remedy) {
            Some((_, modules)) => Vec::push(modules, module),
            None => remedies.push((remedy.to_owned(), vec![module])),
        }
    }
    if !packaged.is_empty() {
        remedies.push((package_advice(recording, &packaged), packaged));
    }
    if let [(only, _)] = &remedies[..] {
        return only.clone();
    }
    let labelled = remedies.iter().map(|(remedy, modules)| {
        let names: Vec<_> = modules.iter().map(|module| module.name()).collect();
        format!("for {}: {remedy}", names.join(", "))
    });
    labelled.collect::<Vec<_>>().join("; ")
}

/// What would give a module the unwind table that it lacks.
fn table_advice(recording: &Recording, id: ModuleId) -> String {
    let module = recording.definitions.module(id);
    let name = module.name();
    if module.kind == ModuleKind::Generated {
        return "most stop in generated code; have its compiler keep frame pointers, as java does with \
                `-XX:+PreserveFramePointer`".into();
    } else if is_packaged(module) {
        return format!(
            "most stop in {name}; install its -dbgsym or debuginfo package, which may have the \
             table, and record again"
        );
    }
    let how = match Language::of_module(recording, id) {
        Some(Language::Rust) => "with `-C force-unwind-tables=yes` in RUSTFLAGS",
        _ => "with -fasynchronous-unwind-tables, or with frame pointers",
    };
    format!("most stop in {name}; build it {how}")
}

/// What would complete the stacks that end in this way. `last_module` finds where most of them stop.
pub(crate) fn for_stacks(
    recording: &Recording,
    end: StackEnd,
    last_module: impl FnOnce() -> Option<ModuleId>,
) -> String {
    use StackEnd::*;
    let advice = match end {
        CopyLimit => {
            "the kernel copies at most 64 KiB of a stack, and perf asks for 8 KiB unless given \
             `--call-graph dwarf,65528`; the inner frames are right, and `record --engine agent` samples whole stacks"
        }
        UntouchedPage => {
            "the kernel's copy cannot cross memory that was never used, such as a large local \
             array; the inner frames are right, and `record --engine agent` samples whole stacks"
        }
        AlternateStack => {
            "the signal handler's frames are right; `record --engine agent` also samples what it interrupted"
        }
        NoTable => match last_module() {
            Some(module) => return table_advice(recording, module),
            None => "build that code with unwind tables, or with frame pointers",
        },
        UnreadableModule => KEEP_BINARIES,
        UnmappedCode | UnreadableMemory | BadTable | UnknownRegister | NoProgress => {
            "`print` shows where they stop; the unwind table there may not match its code"
        }
        FramePointers | BranchStack | NotRecorded => {
            "use `tracewright record`, or `perf record --call-graph dwarf`"
        }
        UnsupportedArch => "on AArch64 and ppc64le, only 64-bit programs can be unwound",
        TornFrames => {
            "they were taken while a frame was being made or freed; the inner frames are right"
        }
        TooDeep | ProgramReplaced | NotSampled | Complete => "the inner frames are right",
    };
    advice.into()
}
