use crate::support::*;
use tracewright_binary::{Binary, Mark, TermContext, ValuePlan};
use tracewright_testkit::Scratch;

const BIAS: u64 = 0x10_0000;

/// Register N holds 0x100 times N, plus `self.0`. Memory holds its own address.
struct Patterned(u64);

impl TermContext for Patterned {
    type Fault = ();
    fn bias(&self) -> Result<u64, ()> {
        Ok(BIAS)
    }
    fn register(&self, number: u16) -> Result<u64, ()> {
        Ok(0x100 * u64::from(number) + self.0)
    }
    fn input(&self, _: u8) -> Result<u64, ()> {
        Err(())
    }
    fn load(&self, address: u64, size: u8) -> Result<u64, ()> {
        Ok(address & (u64::MAX >> (64 - 8 * size)))
    }
}

fn values(mark: &Mark, world: &Patterned) -> Vec<Option<i64>> {
    let value = |argument: &ValuePlan| match argument {
        ValuePlan::Number { bits, .. } => Some(bits.evaluate(world).unwrap().cast_signed()),
        _ => None,
    };
    mark.arguments.iter().map(value).collect()
}

fn kinds(mark: &Mark) -> Vec<String> {
    let kind = |argument: &ValuePlan| match argument {
        ValuePlan::Number { kind, .. } => kind.to_string(),
        other => panic!("{}: {other:?}", mark.name),
    };
    mark.arguments.iter().map(kind).collect()
}

/// Returns the marks, all of whose arguments can be read.
#[track_caller]
fn check_against_readelf(scratch: &Scratch, file: &str) -> Vec<Mark> {
    let notes = scratch.sh(&format!("readelf -n {file}")).stdout;
    let parse = |note: &str| {
        let word = |key: &str| note.split_once(key).unwrap().1.split([',', '\n']).next().unwrap();
        let count =
            note.split_once("Arguments:").unwrap().1.lines().next().unwrap().matches('@').count();
        let names = [word("Provider: "), word("Name: ")].map(String::from);
        (names, hex(word("Location: ")), hex(word("Semaphore: ")), count)
    };
    let mut expected: Vec<_> = notes.split("NT_STAPSDT").skip(1).map(parse).collect();
    expected.sort();
    let (marks, problems) = Binary::open(&scratch.path(file)).unwrap().marks();
    let found = marks.iter().map(|mark| {
        let names = [mark.provider.clone(), mark.name.clone()];
        (names, mark.address.0, mark.semaphore.map_or(0, |it| it.0), kinds(mark).len())
    });
    assert_eq!((Vec::from_iter(found), problems), (expected, vec![]), "{file}");
    assert!(!marks.is_empty() && marks.iter().all(|mark| !mark.is_own), "{file}");
    marks
}

#[test]
fn installed_files_agree_with_readelf() {
    for file in ["/usr/bin/python3", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"] {
        check_against_readelf(&Scratch::new(), file);
    }
}

#[test]
fn what_compilers_write_can_be_read() {
    let scratch = built("mkdir sys; cp /usr/include/x86_64-linux-gnu/sys/sdt*.h sys");
    let foreign = ["aarch64-linux-gnu", "armv7-linux-gnueabihf", "powerpc64le-linux-gnu"]
        .map(|target| format!("clang --target={target}"));
    for compiler in ["gcc", "clang"].into_iter().chain(foreign.iter().map(String::as_str)) {
        for level in ["-O0", "-O2"] {
            let flags = "-I. -fPIC -shared -nostdlib -fuse-ld=lld";
            scratch.sh(&format!("{compiler} {level} {flags} $PROGRAMS/places/marks.c"));
            let sizes = check_against_readelf(&scratch, "a.out").pop().unwrap();
            assert_eq!(kinds(&sizes), ["i8", "u16", "i32", "i64", "i32"], "{compiler} {level}");
            let values = values(&sizes, &Patterned(0));
            assert_eq!(values[4], Some(-5), "{compiler} {level}");
            if (compiler, level) == ("gcc", "-O2") {
                assert_eq!(values[2], Some(0x100), "the third is in rdx");
            }
        }
    }
}

#[test]
fn a_moved_base_moves_the_marks() {
    let scratch = built(
        "gcc -O2 -fPIC -shared $PROGRAMS/places/marks.c
         objcopy --change-section-vma .stapsdt.base+4 a.out moved",
    );
    let places = |file, shift| {
        let marks = open(&scratch, file).marks().0;
        let sizes = marks.iter().filter(|mark| mark.name == "sizes");
        Vec::from_iter(sizes.map(|it| (it.address.0 + shift, it.semaphore.unwrap().0 + shift)))
    };
    assert_eq!((places("moved", 0), 1), (places("a.out", 4), places("a.out", 0).len()));
}

#[test]
fn the_marks_of_discarded_code_are_left_out() {
    let scratch = built(
        "gcc -O2 -ffunction-sections -nostdlib -fuse-ld=lld -Wl,--gc-sections,-e,sizes $PROGRAMS/places/marks.c",
    );
    assert!(scratch.sh("readelf -n a.out").stdout.contains("gone"));
    let names = Vec::from_iter(open(&scratch, "a.out").marks().0.into_iter().map(|it| it.name));
    assert_eq!(names, ["sizes"]);
}

/// Builds one mark with these operands, and returns it with the address of `table`.
fn written(target: &str, operands: &[(&str, Option<i64>)]) -> (Mark, i64) {
    let scratch = Scratch::new();
    let text = Vec::from_iter(operands.iter().map(|it| it.0)).join(" ");
    let source = format!(
        ".text\nsite: nop\n.data\ntable: .zero 8\n.section .note.stapsdt, \"\", %note\n\
         .4byte 8, 2f - 1f, 3\n.asciz \"stapsdt\"\n\
         1: .dc.a site, 0, 0\n.asciz \"p\", \"m\", \"{text}\"\n2: .balign 4\n"
    );
    scratch.write("a.s", source);
    scratch.sh(&format!("clang --target={target} -shared -nostdlib -fuse-ld=lld a.s"));
    let table = BIAS + extent(&scratch, "a.out", "table").start;
    (open(&scratch, "a.out").marks().0.remove(0), table.cast_signed())
}

#[track_caller]
fn check_operands(target: &str, operands: &[(&str, Option<i64>)]) {
    let found = values(&written(target, operands).0, &Patterned(0x80));
    assert_eq!(Vec::from_iter(operands.iter().map(|it| it.0).zip(found)), operands);
}

#[test]
fn x86_64_operands() {
    let table = written("x86_64-linux-gnu", &[]).1;
    let operands = [
        ("-4@%eax", Some(0x80)),
        ("-1@%sil", Some(-0x80)),
        ("1@%ch", Some(2)),
        ("2@%r8w", Some(0x880)),
        ("8f@%xmm1", Some(0x1280)),
        ("%rsp", Some(0x780)),
        ("1@$-1", Some(255)),
        ("8@-8(%rbp)", Some(0x678)),
        ("8@8(%rax,%rbx,4)", Some(8 + 0x80 + 4 * 0x380)),
        ("8@table(%rip)", Some(table)),
        ("8@4+table(%rip)", Some(table + 4)),
        ("8@table-4(%rip)", Some(table - 4)),
        ("8@table(,%rax,8)", Some(table + 8 * 0x80)),
        ("8@$table", Some(table)),
        ("8@0x1000", Some(0x1000)),
        ("8@%fs:16", None),
        ("8@missing(%rip)", None),
        ("16@%xmm0", None),
    ];
    check_operands("x86_64-linux-gnu", &operands);
    assert_eq!(kinds(&written("x86_64-linux-gnu", &operands[4..6]).0), ["f64", "u64"]);
}

#[test]
fn foreign_operands() {
    let aarch64 = [
        ("8@x3", Some(0x380)),
        ("-4@w1", Some(0x180)),
        ("8@sp", Some(0x1f80)),
        ("8@xzr", Some(0)),
        ("8@[sp, 16]", Some(0x1f90)),
        ("8@[x0, x1]", Some(0x200)),
        ("8@[x0, x1, lsl 3]", Some(0x80 + 8 * 0x180)),
        ("8@[x0, w1, sxtw 2]", Some(0x80 + 4 * 0x180)),
        ("-4@5", Some(5)),
        ("8@x31", None),
    ];
    check_operands("aarch64-linux-gnu", &aarch64);
    let arm = [
        ("4@fp", Some(0xb80)),
        ("4@ip", Some(0xc80)),
        ("-4@#-5", Some(-5)),
        ("4@[fp, #-8]", Some(0xb78)),
        ("4@[ r0, r1, lsl #2 ]", Some(0x80 + 4 * 0x180)),
        ("8@r2", Some(0x380_0000_0280)),
        ("4@.L5+4", None),
    ];
    check_operands("armv7-linux-gnueabihf", &arm);
    let ppc64 = [
        ("8@3", Some(0x380)),
        ("8@%r3", Some(0x380)),
        ("-4@i-5", Some(-5)),
        ("8@8(31)", Some(0x1f88)),
        ("8@3,4", Some(0x800)),
        ("8@0,4", Some(0x480)),
        ("8@32", None),
    ];
    check_operands("powerpc64le-linux-gnu", &ppc64);
}
