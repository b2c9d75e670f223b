use crate::support::*;
use tracewright_abi::ElfAddress;
use tracewright_binary::LttngModule;
use tracewright_testkit::Scratch;

const SHAPES: &str = "-O1 -shared -fPIC -nostdlib -fuse-ld=lld $PROGRAMS/doctor/shapes.c";
const PROVIDER: &str = r#"cat > provider.c <<'END'
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"
int main(void) { HIT(1, "main"); }
END
flags="-O2 -DPROVIDER=own -I$PROGRAMS/lttng/plugins provider.c -llttng-ust -ldl""#;

fn addresses(scratch: &Scratch, file: &str, part: &str) -> Vec<ElfAddress> {
    let listing = scratch.sh(&format!("llvm-nm -n --defined-only {file} | grep {part}")).stdout;
    listing.lines().map(|line| ElfAddress(hex(line.split(' ').next().unwrap()))).collect()
}

fn according_to_binutils(scratch: &Scratch, file: &str, word: u64) -> LttngModule {
    let row = scratch.sh(&format!("readelf -SW {file} | grep -o ' lttng_ust_tracepoints_ptrs .*'"));
    let row: Vec<_> = row.stdout.split_whitespace().collect();
    let constructors = ["lttng_ust__tracepoints__init", "lttng_ust__tracepoints__ptrs_init"];
    LttngModule {
        table: Some((ElfAddress(hex(row[2])), hex(row[4]) / word)),
        constructors: constructors.iter().flat_map(|name| addresses(scratch, file, name)).collect(),
        providers: addresses(scratch, file, "lttng_ust__probe_desc___"),
        ..LttngModule::default()
    }
}

fn read(scratch: &Scratch, file: &str) -> Option<LttngModule> {
    open(scratch, file).lttng(&search(scratch))
}

#[test]
fn a_module_is_read_as_binutils_read_it() {
    for compiler in [
        "gcc",
        "gcc -no-pie",
        "gcc -shared -fPIC -Wl,-z,pack-relative-relocs",
        "g++",
        "clang -fuse-ld=lld",
        "clang -fuse-ld=lld -flto=thin",
    ] {
        let scratch = built(&format!("{PROVIDER}; {compiler} $flags -o app"));
        assert_eq!(
            read(&scratch, "app"),
            Some(according_to_binutils(&scratch, "app", 8)),
            "{compiler}"
        );
    }
}

#[test]
fn a_stripped_module_needs_its_debug_file() {
    let scratch = built(&format!(
        "{PROVIDER}; gcc -g $flags -o full; objcopy --only-keep-debug full app.debug
         strip full -o bare; objcopy --add-gnu-debuglink=app.debug bare linked"
    ));
    let whole = according_to_binutils(&scratch, "full", 8);
    let bare = LttngModule { table: whole.table, is_stripped: true, ..LttngModule::default() };
    assert_eq!(read(&scratch, "bare"), Some(bare));
    assert_eq!(read(&scratch, "linked"), Some(whole));
}

#[test]
fn text_events_count_and_other_modules_do_not() {
    let scratch = built(&format!(
        r#"echo 'int main(void) {{ lttng_ust_tracef("x"); }}' > text.c
           gcc -include lttng/tracef.h text.c -llttng-ust -o text; gcc {INLINES} -o plain"#
    ));
    let expected = LttngModule { uses_text_events: true, ..LttngModule::default() };
    let found = read(&scratch, "text").unwrap();
    assert_eq!(LttngModule { constructors: Vec::new(), ..found }, expected);
    assert_eq!(read(&scratch, "plain"), None);
}

#[test]
fn tables_of_both_ages_are_read_on_other_architectures() {
    for (target, word) in [("aarch64", 8), ("powerpc64le", 8), ("armv7a", 4)] {
        let scratch = built(&format!(
            "clang --target={target}-linux-gnu {SHAPES} -o new
             clang --target={target}-linux-gnu {SHAPES} -DOLD -o old"
        ));
        assert_eq!(read(&scratch, "new"), Some(according_to_binutils(&scratch, "new", word)));
        assert!(read(&scratch, "old").unwrap().is_before_2_13);
        for file in ["new", "old"] {
            let found = open(&scratch, file).lttng_tracepoints(&search(&scratch)).unwrap().found;
            let found: Vec<_> = found.iter().map(|t| (&*t.name, t.arguments.len())).collect();
            assert_eq!(found, [("far:down", 0), ("far:up", 2)], "{target} {file}");
            assert_eq!(open(&scratch, file).lttng_sharing().unwrap().looked_up.len(), 1);
        }
    }
}
