use crate::support::*;
use std::sync::Arc;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{Binary, DebugSearch, Symbolizer};
use tracewright_testkit::{Scratch, program};

#[test]
fn lines_and_inlines_agree_with_llvm() {
    for compiler in [
        "gcc -gdwarf-3",
        "gcc -gdwarf-4",
        "gcc -g -no-pie",
        "gcc -g -flto",
        "gcc -g -gdwarf64 -fuse-ld=mold",
        "clang -gdwarf-4 -fuse-ld=gold",
        "clang -gdwarf-5 -ffunction-sections -fuse-ld=lld",
    ] {
        let scratch = built(&format!("{compiler} -O1 {INLINES} -o app"));
        check_inlines(&scratch, symbolizer(&scratch, "app"), "app", compiler);
    }
}

#[test]
fn other_architectures_are_read_on_any_host() {
    for (target, arch) in [
        ("aarch64-linux-gnu", Arch::Aarch64),
        ("armv7-linux-gnueabihf", Arch::Arm),
        ("powerpc64le-linux-gnu", Arch::Ppc64Le),
        ("powerpc64-linux-gnu -mabi=elfv2", Arch::Ppc64),
    ] {
        let scratch = built(&format!(
            "clang --target={target} -g -gz -O1 -nostdlib -static -fuse-ld=lld -Wl,-e,main \
             -Wl,--build-id=0xc0ffee {INLINES} -o app"
        ));
        let binary = open(&scratch, "app");
        assert_eq!(binary.arch(), arch);
        assert_eq!(binary.build_id().unwrap().to_string(), "c0ffee");
        assert_eq!(binary.entry(), Some(ElfAddress(extent(&scratch, "app", "main").start)));
        check_inlines(&scratch, symbolizer(&scratch, "app"), "app", target);
    }
}

#[test]
fn the_c_library_agrees_with_llvm_through_its_debug_package() {
    let scratch = Scratch::new();
    let path = scratch.sh("realpath $(gcc -print-file-name=libc.so.6)").stdout;
    let path = path.trim();
    let binary = Arc::new(Binary::open(path.as_ref()).unwrap());
    let mut libc = Symbolizer::new(binary, &DebugSearch::default());
    assert!(libc.has_debug_info(), "libc6-dbg is not installed");
    let dynamic = format!("-D {path}");
    for name in ["malloc", "free", "puts", "pthread_mutex_unlock", "read", "realloc", "qsort_r"] {
        let addresses: Vec<_> = extent(&scratch, &dynamic, name).step_by(3).collect();
        for (&address, theirs) in addresses.iter().zip(llvm_stacks(&scratch, path, &addresses)) {
            let ours = stack(&mut libc, address);
            assert_eq!(ours.last().unwrap().0, name);
            let places = |stack: Stack| Vec::from_iter(stack.into_iter().map(|f| (f.1, f.2)));
            assert_eq!(places(ours), places(theirs), "{address:#x}");
        }
    }
    assert_eq!(libc.take_problems(), []);
}

fn deepest(scratch: &Scratch, symbol: &str) -> Vec<String> {
    let mut symbolizer = symbolizer(scratch, "app");
    let stacks = extent(scratch, "app", symbol).map(|address| functions(&mut symbolizer, address));
    stacks.max_by_key(Vec::len).unwrap()
}

#[test]
fn inlined_cpp_functions_are_qualified() {
    // GCC records no linkage name, and so no parameters, for internal linkage.
    for (compiler, parameters) in [("g++", ""), ("g++ -gsplit-dwarf", ""), ("clang++", "(int)")] {
        let scratch = built(&format!("{compiler} -g -O1 $PROGRAMS/symbols/scopes.cpp -o app"));
        let tally = format!("shop::(anonymous namespace)::tally{parameters}");
        assert_eq!(
            deepest(&scratch, "_ZN4shop8checkoutIiEET_S1_"),
            [&tally, "shop::Cart::add(int)", "shop::checkout<int>(int)"]
        );
    }
}

#[test]
fn inlined_rust_functions_are_qualified() {
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let scratch = Scratch::new();
        scratch.write(
            "shop.rs",
            "mod cart { #[inline(always)] pub fn add(n: u32) -> u32 { n ^ 77 } }
             #[no_mangle] pub fn total(n: u32) -> u32 { cart::add(n) }",
        );
        scratch.sh(&format!("rustc -g -O {flags} --crate-type=cdylib shop.rs -o app"));
        assert_eq!(deepest(&scratch, "total"), ["shop::cart::add", "total"]);
    }
}

#[test]
fn discarded_functions_do_not_shadow_real_ones() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        let scratch = built(&format!(
            "gcc -g -O1 -ffunction-sections -Wl,--gc-sections -fuse-ld={linker} \
             $PROGRAMS/symbols/discarded.c -o app"
        ));
        let mut symbolizer = symbolizer(&scratch, "app");
        let frame = |name: &str, file: &str, line| (name.to_owned(), file.to_owned(), line);
        let mut at = |name| stack(&mut symbolizer, extent(&scratch, "app", name).start);
        let main = [frame("store", "discarded.c", 8), frame("main", "discarded.c", 10)];
        assert_eq!(at("main"), main, "{linker}");
        assert_eq!(at("_start"), [frame("_start", "??", 0)], "{linker}");
    }
}

#[test]
fn dwarf_names_a_function_that_has_no_symbol() {
    let scratch = built(&format!("gcc -g -O1 {INLINES} -o full; objcopy -N hidden full app"));
    check_inlines(&scratch, symbolizer(&scratch, "app"), "full", "no symbol");
}

#[test]
fn source_paths_are_whole_and_survive_invalid_utf8() {
    let scratch = Scratch::new();
    std::fs::copy(program("symbols/inlines.c"), scratch.path("a.c")).unwrap();
    scratch.sh(r#"d=$(printf 'a \377'); mkdir "$d"; mv a.c "$d"; gcc -g "./$d/a.c" -o app"#);
    let main = ElfAddress(extent(&scratch, "app", "main").start);
    let file = symbolizer(&scratch, "app").resolve(main).remove(0).file.unwrap();
    assert_eq!(&*file, scratch.path("a \u{fffd}/a.c").to_str().unwrap());
}
