//! The header, cross-compiled and run under qemu-user.

use crate::header::{FIELDS, SCOPES};
use crate::support::{STRICT, sh};

struct Target {
    triple: &'static str,
    qemu: &'static str,
    flags: &'static str,
}

const PPC64LE: Target = Target { triple: "powerpc64le-linux-gnu", qemu: "ppc64le", flags: "" };
const AARCH64: Target = Target { triple: "aarch64-linux-gnu", qemu: "aarch64", flags: "" };
const ARM: Target = Target { triple: "arm-linux-gnueabihf", qemu: "arm", flags: "-marm" };
const THUMB: Target = Target { flags: "-mthumb", ..ARM };

impl Target {
    /// In the script, `gcc`, `gxx`, `clang`, `clangxx` and `run` are this target's.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let Self { triple, qemu, flags } = self;
        sh(&format!(
            r#"gcc() {{ {triple}-gcc {flags} -Wl,-z,text "$@"; }}
            gxx() {{ {triple}-g++ {flags} -Wl,-z,text "$@"; }}
            clang() {{ command clang --target={triple} {flags} "$@"; }}
            clangxx() {{ clang++ --target={triple} {flags} "$@"; }}
            run() {{ qemu-{qemu} -L /usr/{triple} "$@"; }}
            {script}"#
        ))
    }

    fn check_values(&self) {
        let builds = [
            "gcc -std=c11 -O0 -fno-pic -no-pie",
            "gxx -xc++ -std=c++11 -O2 -fPIC -Wold-style-cast",
            "clang -std=c11 -O2 -fPIC -fuse-ld=lld -Wl,--gc-sections",
            "clangxx -xc++ -std=c++20 -O0 -fno-pic -no-pie -Wl,-z,text",
        ];
        let runs = builds.map(|build| {
            format!("{build} {STRICT} -DDEBUG=1 $SOURCES/fields.c -xnone mock_agent.o; run a.out\n")
        });
        let output = self.sh(&format!("gcc -c $SOURCES/mock_agent.c\n{}", runs.concat()));
        assert_eq!(output, FIELDS.repeat(builds.len()));
    }

    /// One copy of each inline function is gcc's, and the other clang's.
    fn check_scopes(&self) {
        let output = self.sh(&format!(
            "gcc -c $SOURCES/mock_agent.c
             flags='-std=c++11 {STRICT} -ffunction-sections -c'
             gxx $flags -DMAIN $SOURCES/scopes.cpp -o main.o; clangxx $flags $SOURCES/scopes.cpp
             gxx -Wl,--gc-sections *.o; run a.out
             clangxx -fuse-ld=lld -Wl,--gc-sections scopes.o m*.o; run a.out"
        ));
        assert_eq!(output, SCOPES.repeat(2));
    }

    fn check_static_start(&self) {
        let output = self.sh(&format!(
            "gcc -DAGENT -O1 -fPIC -shared -nostdlib -Wl,-e,start $SOURCES/static_start.c -o agent
             gcc -static {STRICT} $SOURCES/static_start.c
             run -E TRACEWRIGHT_AGENT=agent a.out; run a.out"
        ));
        assert_eq!(output, "agent\nerrno 0\nerrno 0\n");
    }

    fn check(&self) {
        self.check_values();
        self.check_scopes();
        self.check_static_start();
    }
}

#[test]
fn the_header_works_on_ppc64le() {
    PPC64LE.check();
}

#[test]
fn the_header_works_on_aarch64() {
    AARCH64.check();
}

#[test]
fn the_header_works_in_arm_code() {
    ARM.check();
}

#[test]
fn the_header_works_in_thumb_code() {
    THUMB.check();
}

#[test]
fn a_function_may_choose_its_own_instruction_set() {
    for (target, other) in [(ARM, "thumb"), (THUMB, "arm")] {
        let output = target.sh(&format!(
            r#"echo '__attribute__((target("{other}"))) int main() {{ TW_EVENT(a, b); }}' > f.c
            gcc -DPRELOADED -c $SOURCES/mock_agent.c
            gcc -include tracewright.h f.c mock_agent.o; run a.out"#
        ));
        assert_eq!(output, "event INFO a b\n", "{other}");
    }
}
