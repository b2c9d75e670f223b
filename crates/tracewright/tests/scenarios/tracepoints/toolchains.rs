//! No compiler, linker, option or libc makes a tracepoint go missing.

use super::expect::{build, build_life, record, record_with};
use tracewright_testkit::old_glibc_sysroot;

const COLLECTED: &str = "-ffunction-sections -fdata-sections -Wl,--gc-sections";
const PLUGINS: &str = "host:hit 1, one:hit 10, two:hit 10";

#[track_caller]
fn check_cpp_forms(compiler: &str, linker: &str, options: &str) {
    let lab = build(&format!(
        "CXX='{compiler} -I. -pthread -fuse-ld={linker} {options}'; F=$PROGRAMS/loader/forms.cpp
         for module in library plugin; do $CXX -shared -fPIC -DMODULE=$module $F -o $module.so; done
         $CXX -DMODULE=program -DWITH_MAIN $F ./library.so -o program"
    ));
    for loading in ["local", "global", "namespace"] {
        let trace = record(&lab, &format!("./program {loading} '{compiler} {linker} {options}'"));
        trace.assert_exactly(
            "forms:generic 6, forms:global_constructor 3, forms:global_destructor 3, \
             forms:inline_function 3, forms:thread_destructor 3",
        );
        let lines =
            trace.of_kind("event").map(|it| format!("{} {}\n", it["name"], it["fields"]["from"]));
        assert_eq!(lines.collect::<String>().replace('"', ""), trace.stdout);
    }
}

#[test]
fn cpp_forms_with_gcc() {
    check_cpp_forms("g++", "bfd", "-O0 -rdynamic");
    check_cpp_forms("g++", "bfd", &format!("-O2 -flto -s {COLLECTED}"));
    check_cpp_forms("g++", "gold", &format!("-O2 -flto -rdynamic {COLLECTED}"));
    // lld cannot read gcc's intermediate code, so there is no LTO with it.
    check_cpp_forms("g++", "lld", &format!("-O0 -s {COLLECTED}"));
    check_cpp_forms("g++", "mold", &format!("-O2 -flto -rdynamic -s {COLLECTED}"));
}

#[test]
fn binding_and_layout_options() {
    for (library, program) in [
        ("-Wl,-z,now -fno-plt", "-Wl,-z,now -fno-plt"),
        ("-Wl,-Bsymbolic", "-rdynamic"),
        ("-fcf-protection -Wl,-z,ibt,-z,shstk", "-fcf-protection -Wl,-z,ibt,-z,shstk"),
        ("-Wl,-z,noseparate-code", "-fno-pie -no-pie"),
        // A second code segment, and a first address that is not the file's first offset.
        ("-Wl,--section-start=.text=0x200000", "-Wl,--section-start=.text=0x200000"),
        ("-Wl,-Ttext-segment=0x10000000", "-fuse-ld=lld -no-pie -Wl,--image-base=0x700000"),
    ] {
        let lab = build(&format!(
            "plugin one {library}; $CC {program} $PROGRAMS/loader/linked.c ./one.so -o linked"
        ));
        record(&lab, &format!("./linked '{library}'")).assert_exactly("host:hit 1, one:hit 10");
    }
}

#[test]
fn static_programs_are_recorded_if_they_opt_in_and_told_how_if_not() {
    for compiler in ["gcc -static", "gcc -static-pie", "musl-gcc -static"] {
        let lab = build(&format!(
            "CC=\"{compiler} -O2 -I. $PROGRAMS/life/lifecycle.c\"
             $CC -o silent; $CC -DTRACEWRIGHT_STATIC -o willing"
        ));
        for launcher in ["", "env"] {
            let silent = record(&lab, &format!("{launcher} ./silent '{compiler}'"));
            silent.assert_warns("TRACEWRIGHT_STATIC");
            assert_eq!(silent.counts(), "");
        }
        let willing = record(&lab, &format!("./willing '{compiler}'"));
        willing.assert_exactly("life:hit 7");
        assert_eq!(willing.numbers("life:hit"), Vec::from_iter(1..=7));
    }
}

/// Builds the lifecycle and plugins cases with `$CC`, linking by `link`.
#[track_caller]
fn check_libc(setup: &str, link: &str) {
    let lab = build(&format!(
        "{setup}; plugin one; plugin two
         for source in life/lifecycle loader/host; do
             $CC -c $PROGRAMS/$source.c -o main.o; {link} main.o -o ${{source#*/}} -ldl
         done"
    ));
    record(&lab, "./lifecycle").assert_exactly("life:hit 7");
    record(&lab, "./host ./one.so ./two.so").assert_exactly(PLUGINS);
}

#[test]
fn musl() {
    check_libc("CC='musl-gcc -O2 -I.'", "$CC");
}

#[test]
fn glibc_2_17() {
    check_libc(
        &format!("S='{}'", old_glibc_sysroot().display()),
        "gcc --sysroot=$S -B$S/usr/lib64 -L$S/lib64 -L$S/usr/lib64 -Wl,-rpath,$S/lib64 \
         -Wl,--dynamic-linker=$S/lib64/ld-linux-x86-64.so.2",
    );
}

#[test]
fn address_sanitizer() {
    for compiler in ["gcc", "clang"] {
        check_libc(&format!("CC='{compiler} -O1 -I. -fsanitize=address'"), "$CC");
    }
}

#[test]
fn jemalloc() {
    let (lab, preload) = (build_life("threads processes"), "env LD_PRELOAD=libjemalloc.so.2");
    record_with(&lab, preload, "", "./threads short 100").assert_exactly("life:thread 100");
    record_with(&lab, preload, "", "./processes fork")
        .assert_exactly("life:after 1000, life:before 10, life:child 1000");
}

mod long_tier {
    use super::*;

    #[test]
    fn cpp_forms_with_clang() {
        check_cpp_forms("clang++", "bfd", &format!("-O2 -rdynamic {COLLECTED}"));
        check_cpp_forms("clang++", "gold", "-O0 -s");
        check_cpp_forms("clang++", "lld", &format!("-O2 -flto -rdynamic -s {COLLECTED}"));
        check_cpp_forms("clang++", "lld", "-O2 -flto=thin");
        check_cpp_forms("clang++", "mold", &format!("-O0 {COLLECTED}"));
    }
}
