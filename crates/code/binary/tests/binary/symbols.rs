use crate::support::*;
use tracewright_abi::ElfAddress;
use tracewright_testkit::Scratch;

#[test]
fn stripped_code_is_not_given_a_neighbours_name() {
    let scratch = built(
        "gcc -shared $PROGRAMS/symbols/unsized.s -Wl,-z,noexecstack -o full
         strip full -o stripped; objcopy -N private full partly",
    );
    let start = |name| extent(&scratch, "full", name).start;
    let cases: [(_, _, &[&str]); 10] = [
        ("full", start("label") + 1, &["label"]),
        ("full", start("private"), &["private"]),
        ("full", start("inside"), &["sized"]),
        ("full", start("sized") + 2, &[]),
        ("full", start("_init") + 4, &["_init"]),
        ("partly", start("label") + 1, &["label"]),
        ("partly", start("private"), &[]),
        ("stripped", start("label") + 1, &[]),
        ("stripped", start("private"), &[]),
        ("stripped", start("sized"), &["sized"]),
    ];
    for (file, address, expected) in cases {
        let found = functions(&mut symbolizer(&scratch, file), address);
        assert_eq!(found, expected, "{file} at {address:#x}");
    }
    let range = symbolizer(&scratch, "full").function_range(ElfAddress(start("inside")));
    assert_eq!(range, Some(ElfAddress(start("sized"))..ElfAddress(start("sized") + 2)));
}

#[test]
fn dynamic_symbols_give_the_alias_that_users_know() {
    let scratch = built("cp $(gcc -print-file-name=libc.so.6) libc");
    drop_section_headers(&scratch, "libc", "bare");
    for file in ["libc", "bare"] {
        let mut symbolizer = symbolizer(&scratch, file);
        for name in ["malloc", "free", "puts", "pthread_mutex_unlock", "open", "raise", "lseek"] {
            assert_eq!(functions(&mut symbolizer, extent(&scratch, "-D libc", name).start), [name]);
        }
    }
}

#[test]
fn every_dynamic_symbol_is_found_without_section_headers() {
    for style in ["gnu", "sysv"] {
        let scratch = built(&format!(
            "for i in $(seq 9); do echo \"int f$i(void) {{ return $i; }}\"; done > a.c
             gcc -shared -Wl,--hash-style={style} a.c -o full"
        ));
        drop_section_headers(&scratch, "full", "bare");
        let mut symbolizer = symbolizer(&scratch, "bare");
        for name in (1..=9).map(|index| format!("f{index}")) {
            assert_eq!(functions(&mut symbolizer, extent(&scratch, "full", &name).start), [name]);
        }
    }
}

#[test]
fn thumb_functions_start_at_even_addresses() {
    let scratch = built(&format!(
        "clang --target=armv7-linux-gnueabihf -mthumb -nostdlib -static -fuse-ld=lld -Wl,-e,main \
         {INLINES} -o app"
    ));
    let entry = open(&scratch, "app").entry().unwrap().0;
    assert_eq!(entry & 1, 1);
    assert_eq!(functions(&mut symbolizer(&scratch, "app"), entry - 1), ["main"]);
}

#[test]
fn plt_stubs_are_named_after_their_targets() {
    let scratch = Scratch::new();
    // Taking the address of `two` moves its stub to `.plt.got`, where a linker has one.
    scratch.write(
        "a.c",
        "void one(void), two(void), three(void); void *address(void) { return two; }
         void caller(void) { one(); two(); three(); }",
    );
    for linker in ["bfd", "bfd -Wl,-z,ibtplt", "gold", "lld", "lld -Wl,-z,force-ibt", "mold"] {
        for binding in ["lazy", "now"] {
            let case = format!("-fuse-ld={linker} -Wl,-z,{binding}");
            scratch.sh(&format!("gcc -shared -fPIC {case} a.c -o full; strip full -o app"));
            let code = scratch.sh("objdump --disassemble=caller full").stdout;
            let calls = code.lines().filter_map(|line| line.split_once("\tcall"));
            let stubs = calls.map(|(_, target)| hex(target.split_whitespace().next().unwrap()));
            let mut symbolizer = symbolizer(&scratch, "app");
            let names = stubs.flat_map(|stub| [stub, stub + 5]);
            let names: Vec<_> = names.flat_map(|at| functions(&mut symbolizer, at)).collect();
            let expected = ["one@plt", "one@plt", "two@plt", "two@plt", "three@plt", "three@plt"];
            assert_eq!(names, expected, "{case}");
        }
    }
}
