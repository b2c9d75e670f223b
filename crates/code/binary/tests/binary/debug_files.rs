use crate::support::*;
use std::sync::Arc;
use tracewright_binary::{DebugSearch, Symbolizer};
use tracewright_testkit::Scratch;

const BY_ID: &str = "debug/.build-id/c0/ffee.debug";

/// Leaves `full`, the stripped `app` with a link to `app.debug`, and that file.
fn split(flags: &str, then: &str) -> Scratch {
    built(&format!(
        "gcc -g -O1 -Wl,--build-id=0xc0ffee {flags} {INLINES} -o full
         objcopy --only-keep-debug full app.debug
         objcopy --strip-all --add-gnu-debuglink=app.debug full app
         {then}"
    ))
}

fn check_app(scratch: &Scratch, case: &str) {
    check_inlines(scratch, symbolizer(scratch, "app"), "full", case);
}

#[test]
fn debug_files_are_found_in_every_place() {
    for place in [BY_ID, "app.debug", ".debug/app.debug", "debug/$PWD/app.debug"] {
        let flags: &[_] = if place == BY_ID { &[""] } else { &["", "-Wl,--build-id=none"] };
        for flags in flags {
            check_app(&split(flags, &format!("mv app.debug x; install -D x {place}")), place);
        }
    }
}

#[test]
fn debug_files_are_found_under_another_root() {
    let scratch = split("", &format!("install -D app.debug root/usr/lib/{BY_ID}; rm app.debug"));
    let search = DebugSearch { roots: vec![scratch.path("root")], ..DebugSearch::default() };
    let symbolizer = Symbolizer::new(Arc::new(open(&scratch, "app")), &search);
    check_inlines(&scratch, symbolizer, "full", "root");
}

#[test]
fn a_link_may_carry_the_name_of_the_binary_itself() {
    let script = "install -D app.debug .debug/app
                  objcopy --strip-debug --add-gnu-debuglink=.debug/app full app";
    check_app(&split("", script), "same name");
}

#[test]
fn stale_debug_files_are_refused_with_a_warning() {
    for (flags, evidence) in [("", "build id"), ("-Wl,--build-id=none", "checksum")] {
        let scratch = split(flags, &format!("mv app.debug good; gcc -g {INLINES} -o app.debug"));
        let mut stale = symbolizer(&scratch, "app");
        assert!(functions(&mut stale, extent(&scratch, "full", "main").start).is_empty());
        check_problem(&mut stale, &["app.debug: stale", evidence]);
        scratch.sh("install -D good .debug/app.debug");
        check_app(&scratch, "a good file behind a stale one");
    }
}

#[test]
fn compressed_sections_are_read() {
    for (method, sign) in [("zlib", "ZLIB"), ("zstd", "ZSTD"), ("zlib-gnu", ".zdebug_info")] {
        let script = format!(
            "objcopy --compress-debug-sections={method} full app; readelf -tW app | grep -F {sign}"
        );
        check_app(&split("", &script), method);
    }
}

#[test]
fn dwz_files_are_followed_or_reported_missing() {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let script = "cp full app; cp full twin; dwz -m common app twin
                      readelf -S app | grep debugaltlink";
        let scratch = split(version, script);
        check_app(&scratch, version);
        scratch.sh("rm common");
        let mut symbolizer = symbolizer(&scratch, "app");
        let main = functions(&mut symbolizer, extent(&scratch, "full", "main").start);
        assert_eq!(main.last().unwrap(), "main");
        check_problem(&mut symbolizer, &["dwz file common is missing"]);
    }
}

#[test]
fn split_dwarf_is_read_loose_and_packaged() {
    // Nothing packages GCC's DWARF 5: dwp predates it, and llvm-dwp 14 hangs on it.
    for (compiler, packager) in [
        ("gcc -gdwarf-4", Some("dwp")),
        ("gcc -gdwarf-5", None),
        ("clang -gdwarf-4", Some("llvm-dwp")),
        ("clang -gdwarf-5", Some("llvm-dwp")),
    ] {
        let scratch = built(&format!(
            "{compiler} -O1 {INLINES} -o full
             mkdir build; cd build; {compiler} -O1 -gsplit-dwarf -c {INLINES}
             {compiler} inlines.o -o ../app"
        ));
        check_app(&scratch, compiler);
        scratch.sh("mv build/inlines.dwo .");
        check_app(&scratch, compiler);
        if let Some(packager) = packager {
            scratch.sh(&format!("{packager} inlines.dwo -o app.dwp; rm inlines.dwo"));
            check_app(&scratch, packager);
        }

        let main = extent(&scratch, "app", "main").start;
        let rebuild = format!("{compiler} -O0 -Dleaf=other -gsplit-dwarf -c {INLINES}");
        for (script, complaint) in
            [("rm -f *.dwp *.dwo", "inlines.dwo is missing"), (&rebuild, "stale")]
        {
            scratch.sh(script);
            let mut symbolizer = symbolizer(&scratch, "app");
            let frames = stack(&mut symbolizer, main);
            assert_eq!((&*frames[0].0, &*frames[0].1), ("main", "inlines.c"));
            check_problem(&mut symbolizer, &[complaint]);
        }
    }
}

#[test]
fn mini_debug_info_names_local_functions() {
    let script = "objcopy -S -K hidden app.debug mini; xz mini; rm app.debug
                  objcopy --add-section .gnu_debugdata=mini.xz app";
    let scratch = split("", script);
    let mut symbolizer = symbolizer(&scratch, "app");
    assert_eq!(functions(&mut symbolizer, extent(&scratch, "full", "hidden").start), ["hidden"]);
    assert_eq!(symbolizer.take_problems(), []);
}

#[test]
fn debug_frame_comes_from_the_debug_file() {
    let script = "objcopy --dump-section .debug_frame=expected full
                  objcopy --compress-debug-sections app.debug";
    let scratch = split("-fno-asynchronous-unwind-tables", script);
    let sections = open(&scratch, "app").unwind_sections(&search(&scratch));
    assert_eq!(
        sections.debug_frame.unwrap().data,
        std::fs::read(scratch.path("expected")).unwrap()
    );
    assert_eq!(sections.problems, []);
}
