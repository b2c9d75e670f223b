//! Builds the agent and its stub for the target, to be embedded in the executable.
//!
//! `cargo install` installs only executables, and cargo cannot give one crate the settings that
//! the agent needs, so this runs rustc and the linker itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{messages}");
    messages.lines().for_each(|line| println!("cargo::warning={line}"));
}

/// Under `cargo clippy`, the wrapper is clippy, so the agent is linted with the rest.
fn rustc(name: &str, kind: &str, source: &Path, out: &Path) -> Command {
    println!("cargo::rerun-if-changed={}", source.display());
    let wrapper = env::var("RUSTC_WORKSPACE_WRAPPER").ok().filter(|wrapper| !wrapper.is_empty());
    let mut command = Command::new(wrapper.clone().unwrap_or_else(|| variable("RUSTC")));
    command.args(wrapper.map(|_| variable("RUSTC")));
    command.args(["--edition=2024", "--crate-name", name, "--crate-type", kind]);
    command.args(["--target", &variable("TARGET"), "-Dclippy::undocumented_unsafe_blocks"]);
    command.args(["-Copt-level=3", "-Cpanic=abort", "-Ccodegen-units=1", "-Cforce-unwind-tables"]);
    // A cross build may have its standard library elsewhere.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let flags: Vec<_> = flags.split('\x1f').collect();
    let is_sysroot = |at: &usize| {
        flags[*at].starts_with("--sysroot") || (*at > 0 && flags[at - 1] == "--sysroot")
    };
    command.args((0..flags.len()).filter(is_sysroot).map(|at| flags[at]));
    command.arg("--out-dir").arg(out).arg("-L").arg(out).arg(source.join("lib.rs"));
    command
}

/// Only a compiled file says which float ABI it has, and ARM's loader skips a library of another.
const EMPTY_C_FILE: [&str; 3] = ["-x", "c", "/dev/null"];

fn linker(output: PathBuf) -> Command {
    let mut command = Command::new(env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into()));
    command
        .args([
            "-shared",
            "-nostdlib",
            "-Wl,--build-id,-z,noexecstack,-z,now,-z,noseparate-code",
            "-o",
        ])
        .arg(output);
    command
}

/// Makes the dynamic symbols local, except for our own names. The loader then binds nothing to an
/// agent that was preloaded, while the agent's own search still finds its interposers. No linker
/// can do this.
fn hide_interposers(path: &Path) {
    const SECTION_SIZE: usize = 64;
    const SYMBOL_SIZE: usize = 24;
    const DYNAMIC_SYMBOLS: usize = 11;
    let mut file = std::fs::read(path).expect("it was just linked");
    let elf = file.clone();
    let number = |at: usize, size: usize| {
        elf[at..at + size].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
    };
    let section = |index: usize| number(0x28, 8) + index * SECTION_SIZE;
    let table = (0..number(0x3c, 2)).map(section).find(|it| number(it + 4, 4) == DYNAMIC_SYMBOLS);
    let table = table.expect("a library has dynamic symbols");
    let names = number(section(number(table + 40, 4)) + 24, 8);
    let first = number(table + 24, 8);
    for symbol in (first..first + number(table + 32, 8)).step_by(SYMBOL_SIZE) {
        let is_defined = number(symbol + 6, 2) != 0;
        if is_defined && !elf[names + number(symbol, 4)..].starts_with(b"tracewright_") {
            // The upper half of this byte is the binding, and 0 is local.
            file[symbol + 4] &= 0x0f;
        }
    }
    std::fs::write(path, file).expect("the build folder is writable");
}

macro_rules! sleeps {
    // Only ARM has the second kind, and a pattern may match nothing.
    ($($name:ident)+; $($time64:ident)+) => {
        concat!($(stringify!($name), "; ",)+ $(stringify!($time64), "*; ",)+)
    };
}

fn main() {
    let out = PathBuf::from(variable("OUT_DIR"));
    for (name, source) in [
        ("tracewright_channel", "DEP_TRACEWRIGHT_CHANNEL_SOURCE"),
        ("tracewright_filter", "DEP_TRACEWRIGHT_FILTER_SOURCE"),
    ] {
        run(&mut rustc(name, "rlib", variable(source).as_ref(), &out));
    }
    let compile = |name: &str, flags: &[&str]| {
        let libraries = ["--extern", "tracewright_channel", "--extern", "tracewright_filter"];
        run(rustc(name, "staticlib", "image".as_ref(), &out)
            .arg("-Clto")
            .args(libraries)
            .args(flags));
    };
    let link = |name: &str, library: &str, exports: &str| {
        let script = out.join(format!("{name}.map"));
        std::fs::write(&script, exports).expect("the build folder is writable");
        run(linker(out.join(format!("{name}.so")))
            .args([
                "-Wl,-T,image/layout.ld,-Bsymbolic-functions",
                "-Xlinker",
                "--version-script",
                "-Xlinker",
            ])
            .arg(script)
            .args((library != "attached").then_some("-Wl,-soname,liblttng-ust-tracepoint.so.1"))
            .args(["-Wl,--gc-sections,--eh-frame-hdr,--strip-debug,--hash-style=both,-z,norelro"])
            .arg(out.join(format!("lib{library}.a"))));
    };
    let can_attach = variable("CARGO_CFG_TARGET_ARCH") == "x86_64";
    // Interposing on a function costs every call of it, so there is an agent for each need.
    thread::scope(|scope| {
        scope.spawn(|| compile("agent", &[]));
        if can_attach {
            scope.spawn(|| compile("attached", &["--cfg", "waits", "--cfg", "attached"]));
        }
        compile("waits", &["--cfg", "waits"]);
    });
    link("agent", "agent", include_str!("image/exports.map"));
    let exports = include_str!("image/waits.map");
    link("agent-locks", "waits", &exports.replace("HIDDEN", include!("image/waits/sleeping.in")));
    link("agent-sleeps", "waits", &exports.replace("HIDDEN", ""));
    if can_attach {
        let own = "tracewright_enter; tracewright_obey; tracewright_journal; tracewright_restorer;";
        let exports = exports.replace("global:", &format!("global: {own}"));
        link("agent-attached", "attached", &exports.replace("HIDDEN", "lttng_ust_*; __asan_*;"));
        hide_interposers(&out.join("agent-attached.so"));
    }
    // No library may depend on the stub, or the loader could relocate it before the agent.
    run(linker(out.join("stub.so")).arg("image/stub.s").args(EMPTY_C_FILE));
    // The loader takes a preloaded file for the library that its soname names.
    for name in ["lttng-ust", "lttng-ust-common"] {
        let soname = format!("-Wl,-soname,lib{name}.so.1");
        run(linker(out.join(format!("{name}.so"))).arg(soname).args(EMPTY_C_FILE));
    }
}
