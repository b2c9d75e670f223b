use crate::support::*;
use std::fs::File;
use std::sync::Arc;
use tracewright_abi::{ElfAddress, FileOffset, RuntimeAddress};
use tracewright_binary::{Binary, Symbolizer};
use tracewright_testkit::Scratch;

const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];

#[test]
fn load_bias_agrees_with_the_running_program() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        r#"#include <stdio.h>
        __attribute__((section(".far"))) void far(void) { __asm__(".skip 9000"); }
        int main(void) {
            printf("%p\n", main);
            FILE *maps = fopen("/proc/self/maps", "r");
            for (int c; (c = getc(maps)) != EOF;) putchar(c);
        }"#,
    );
    let layouts = ["-pie", "-no-pie", "-Wl,-z,max-page-size=65536"];
    let mut cases: Vec<_> =
        LINKERS.iter().flat_map(|linker| layouts.map(|flag| format!("{linker} {flag}"))).collect();
    cases
        .extend(["bfd", "lld"].map(|linker| format!("{linker} -Wl,--section-start=.far=0x900000")));
    for case in cases {
        let output = scratch.sh(&format!("gcc -fuse-ld={case} a.c -o app; ./app")).stdout;
        let expected = hex(output.lines().next().unwrap()) - extent(&scratch, "app", "main").start;
        let binary = open(&scratch, "app");
        let mappings = output.lines().filter(|l| l.ends_with("/app") && l.contains(" r-xp "));
        assert!(mappings.clone().count() > usize::from(case.contains(".far")), "{output}");
        for mapping in mappings {
            let words: Vec<_> = mapping.split(' ').collect();
            let (start, end) = words[0].split_once('-').unwrap();
            let (start, length, offset) = (hex(start), hex(end) - hex(start), hex(words[2]));
            let bias = |skip, length| {
                let bias = binary.load_bias(
                    RuntimeAddress(start + skip),
                    length,
                    FileOffset(offset + skip),
                );
                bias.map(|bias| bias.0)
            };
            assert_eq!(bias(0, length), Some(expected), "{case}: {mapping}");
            if length > 0x2000 {
                assert_eq!(bias(0x1000, 0x1000), Some(expected), "{case}: part of {mapping}");
            }
            assert_eq!(bias(1 << 30, length), None);
        }
    }
}

#[test]
fn build_id_and_unwind_tables_survive_the_loss_of_section_headers() {
    for linker in LINKERS {
        let scratch = built(&format!(
            "gcc -fuse-ld={linker} -Wl,--build-id=0xc0ffee11 {INLINES} -o full
             llvm-objcopy --dump-section .eh_frame=frames --dump-section .eh_frame_hdr=header full x"
        ));
        drop_section_headers(&scratch, "full", "bare");
        for file in ["full", "bare"] {
            let binary = open(&scratch, file);
            assert_eq!(binary.build_id().unwrap().to_string(), "c0ffee11", "{linker}");
            let found = binary.unwind_sections(&search(&scratch));
            assert_eq!(found.problems, []);
            assert_eq!(found.plt.is_empty(), file == "bare");
            for (section, dump) in [(found.eh_frame, "frames"), (found.eh_frame_hdr, "header")] {
                let section = section.unwrap();
                let dump = std::fs::read(scratch.path(dump)).unwrap();
                assert_eq!(section.data, dump, "{linker} {file}");
                assert_eq!(binary.read(section.address, dump.len()), Some(dump));
            }
            assert_eq!(binary.read(ElfAddress(0), usize::MAX), None);
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let scratch = built(&format!(
        "mkfifo fifo; mkdir folder; echo hello > text; gcc {INLINES} -o app; head -c 999 app > cut
         gcc -mx32 -c {INLINES} -o narrow"
    ));
    for (file, cause) in [
        ("fifo", "not a regular file"),
        ("folder", "not a regular file"),
        ("text", "not an ELF file"),
        ("cut", "cut short or corrupt: the file ends before the section headers"),
        ("narrow", "architecture x32 is not supported"),
    ] {
        let path = scratch.path(file);
        let message = Binary::open(&path).unwrap_err().to_string();
        assert_eq!(message, format!("{}: {cause}", path.display()));
    }
}

#[test]
fn a_deleted_file_is_still_read() {
    let scratch = built(&format!("gcc -g -O1 {INLINES} -o full; cp full app"));
    let file = File::open(scratch.path("app")).unwrap();
    scratch.sh("rm app");
    let binary = Arc::new(Binary::from_file(file, &scratch.path("app")).unwrap());
    check_inlines(&scratch, Symbolizer::new(binary, &search(&scratch)), "full", "deleted");
}

#[test]
fn a_file_changed_in_place_is_reported_and_not_read() {
    for change in [": > app", "touch -d yesterday app"] {
        let scratch = built(&format!("gcc -g {INLINES} -o app"));
        let binary = Arc::new(open(&scratch, "app"));
        let entry = binary.entry().unwrap().0;
        scratch.sh(change);
        let mut symbolizer = Symbolizer::new(binary, &search(&scratch));
        assert!(functions(&mut symbolizer, entry).is_empty());
        check_problem(&mut symbolizer, &["app: the file was changed"]);
    }
}
