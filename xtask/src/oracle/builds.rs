//! The programs, and the ways in which each is built.

use super::model::Language;

pub const PACKAGES: &[&str] = &["clang", "g++", "gcc", "gdb"];
/// These are needed too, except with `--short`.
pub const MORE_PACKAGES: &[&str] = &[
    "gfortran",
    "googletest",
    "libeigen3-dev",
    "libfmt-dev",
    "libtomlplusplus-dev",
    "lld",
    "llvm",
    "mold",
    "nlohmann-json3-dev",
    "valgrind",
];

const GCC_FLAGS: [&str; 9] = [
    "-O0",
    "-O2",
    "-Og",
    "-O1 -gdwarf-4 -fuse-ld=gold",
    "-O3 -fno-pie -no-pie",
    "-Os -fuse-ld=mold",
    "-O2 -flto",
    "-O2 -gsplit-dwarf",
    "-O0 -gdwarf-4 -fdebug-types-section -fstack-protector-all",
];
const CLANG_FLAGS: [&str; 8] = [
    "-O2",
    "-O0",
    "-O1 -gdwarf-4 -fuse-ld=gold",
    "-O3 -fno-omit-frame-pointer",
    "-Os -fuse-ld=mold",
    "-O2 -flto -fuse-ld=lld",
    "-O2 -flto=thin -fuse-ld=lld",
    "-O0 -fomit-frame-pointer",
];
const RUSTC_FLAGS: [&str; 5] = [
    "-Copt-level=2",
    "-Copt-level=0",
    "-Copt-level=1 -Csymbol-mangling-version=v0",
    "-Copt-level=3 -Clto=fat",
    "-Copt-level=s -Clto=thin -Ccodegen-units=4",
];

const GOOGLETEST: &str = "/usr/src/googletest/googletest";

#[derive(Clone, Copy)]
pub enum Subject {
    Generated(Language),
    /// Generated C, which times its own functions.
    Shares,
    /// Its sources are in Debian's packages, with a few lines in `xtask/oracle` to drive a library.
    Real,
}

pub struct Build {
    pub subject: Subject,
    /// The shell command that builds the executable `corpus`.
    pub command: String,
}

pub fn all(is_short: bool) -> Vec<Build> {
    // Where pops are deferred, GCC 12 crashes on some calls of `ms_abi` functions.
    let compilers = [
        (Language::C, "gcc -w -fno-defer-pop", &GCC_FLAGS[..]),
        (Language::C, "clang -w", &CLANG_FLAGS),
        (Language::Cpp, "g++ -w -fno-defer-pop -std=c++17", &GCC_FLAGS),
        (Language::Cpp, "clang++ -w -std=c++17", &CLANG_FLAGS),
        (Language::Rust, "rustc --edition 2021 -Awarnings", &RUSTC_FLAGS),
        (
            Language::Fortran,
            "gfortran -w -fno-inline -ffree-line-length-none",
            &GCC_FLAGS[..if is_short { 0 } else { 7 }],
        ),
    ];
    let mut builds = if is_short { Vec::new() } else { real() };
    for (language, compiler, all_flags) in compilers {
        for flags in all_flags.iter().take(if is_short { 2 } else { usize::MAX }) {
            let command = format!("{compiler} -g {flags} {} -o corpus", language.file_name());
            builds.push(Build { subject: Subject::Generated(language), command });
        }
    }
    let timed =
        ["gcc -O2", "clang -O2", "gcc -O0", "gcc -O2 -flto", "clang -O1 -flto -fuse-ld=lld"];
    for compiler in timed.iter().take(if is_short { 1 } else { usize::MAX }) {
        let command = format!("{compiler} -g -w -pthread shares.c -o corpus");
        builds.push(Build { subject: Subject::Shares, command });
    }
    builds
}

fn real() -> Vec<Build> {
    let samples = format!(
        "-I{GOOGLETEST} -I{GOOGLETEST}/include {GOOGLETEST}/src/gtest{{-all,_main}}.cc \
         {GOOGLETEST}/samples/sample{{1,2,6_unittest,2_unittest}}.cc"
    );
    let sources = [
        ("g++ -O1", samples.as_str()),
        ("g++ -O2", "$ORACLE/json.cc"),
        ("clang++ -O0", "$ORACLE/json.cc"),
        ("clang++ -O2", "$ORACLE/format.cc"),
        ("g++ -O0", "$ORACLE/format.cc"),
        ("g++ -O2 -flto", "$ORACLE/toml.cc"),
        ("g++ -Og", "-I/usr/include/eigen3 $ORACLE/matrix.cc"),
    ];
    let build = |(compiler, sources)| Build {
        subject: Subject::Real,
        command: format!("{compiler} -g -w -std=c++17 -no-pie {sources} -o corpus"),
    };
    sources.map(build).into()
}
