use super::gdb::stops;
use super::notation::parse;
use crate::support::{built, extent, search};
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_binary::{
    Access, Binary, Expression, Form, Origin, ProbePosition, Symbolizer, Term,
};

const SOURCES: &str = "$PROGRAMS/values/kinds.c $PROGRAMS/values/other.c";
const GLOBALS: &str = "first.id first.next->id first.flags.a first.flags.b first.flags.c \
    first.whole first.bytes[2] first.grid[1][1] first.colour first.note[2] &first.grid[1] \
    series[7] shared twin lone";
const LOCALS: &str = "x y fixed triple half least shifted local.low local.high aligned[1] twin";

/// gdb is wrong before a prologue, so there the truth is what `main` passes.
fn check(compiler: &str) {
    let scratch = built(&format!("{compiler} -g -fPIE -pie {SOURCES} -o program"));
    let places = [
        ("*scalars", GLOBALS),
        ("", "$rax"),
        ("*structures", ""),
        ("", ""),
        ("*changed", ""),
        ("kinds.c@through", "step"),
        ("kinds.c@block", LOCALS),
    ];
    let [mut scalars, mut sum, mut structures, mut pair, mut changed, mut through, mut block] =
        stops(&scratch, "program", compiler, places);
    scalars.agree_with_gdb(15);
    scalars.expect(
        "a -3; b 65000; c 1.5; d -70000; e -2.25; f 1099511627776; g 1; h$ 'text'; i -8; j -9
         calls 40; secret->code 99; twin@other.c 22; twin@*/kin*.c 11
         per_thread unknown: it is thread-local; series$ [1, 2, 3, 4, 5, ...]
         first.grid$ [[1, 2, 3], [4, -5, 6]]; first.label$ 'first'; series[8] misfit: 8 is outside*
         first misfit: it is a structure*; &first.flags.a misfit: a bit-field*",
    );
    assert_eq!(scalars.names(), "a:i8 b:u16 c:f32 d:i32 e:f64 f:i64 g:bool h:str i:i32 j:i16");
    let result = sum.thread.values["$rax"].clone();
    sum.expect(&format!("return {result}; shared -12; a misfit: `a` is gone*"));
    assert_eq!(sum.names(), "return:i64");

    structures.expect(
        "p$ {low=-21, high=-2, weight=0.5}; w$ {a=10, b=20, c=-21}; after 77; n->flags.b -9
         n->next$ {id=2, label='last', note='the end', next=0, flags={...}, whole=5, \
         bytes=[5, 0, 0, 0], grid=[[0, 0, 0], [0, 0, 0]], colour=7}",
    );
    let address = Term::address(extent(&scratch, "program", "first").start);
    for (type_name, path) in [("struct node", "id"), ("node_t", "id"), ("unsigned int", "0")] {
        let origin = Origin::Cast { type_name: type_name.into(), address: address.clone() };
        assert_eq!(structures.answer(&Expression { origin, ..parse(&format!("_.{path}")) }), "1");
    }
    let path = vec![Access::Element(Term::Input(3))];
    assert_eq!(structures.answer(&Expression { path, ..parse("series") }), "4");
    let misfit = structures.symbolizer.read(structures.spot, &parse("p.lwo")).unwrap_err();
    assert_eq!(
        misfit.choices,
        Some(("lwo".into(), ["low", "high", "weight"].map(String::from).into()))
    );
    pair.expect("return$ {low=-21, high=-2, weight=1.5}");
    changed.expect("n -21");

    through.expect("x misfit: there is no variable*");
    assert_eq!(through.names(), "q:ptr step:i32");
    let is_fully_described = compiler.contains("gcc") || compiler.contains("-O0");
    if compiler == "gcc -O2 -gsplit-dwarf" {
        through.expect("q->low out");
    } else if is_fully_described {
        through.expect("q->low -21; q->high 9");
    }
    block.agree_with_gdb(if is_fully_described { 11 } else { 5 });
    block.expect("aligned$ 'aligned'; twin 980");
    assert!(block.names().starts_with("x:i32 y:i64 "), "{}", block.names());
    if compiler.contains("-O0") {
        through.agree_with_gdb(1);
        block.expect("sized[1] 77");
    }
}

#[test]
fn gcc_agrees_with_gdb() {
    ["gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-4", "gcc -O2 -gsplit-dwarf"]
        .into_iter()
        .for_each(check);
}

#[test]
fn clang_agrees_with_gdb() {
    let all = [
        "clang -O0",
        "clang -O2",
        "clang -O0 -fomit-frame-pointer",
        "clang -O2 -gdwarf-4 -gsplit-dwarf",
    ];
    all.into_iter().for_each(check);
}

#[test]
fn a_library_reads_the_copy_in_the_program() {
    let scratch = built(
        "gcc -g -O2 -shared -fPIC $PROGRAMS/values/other.c -o libother.so
         gcc -O2 $PROGRAMS/values/copied.c -o program -L. -lother -Wl,-rpath,$PWD
         readelf -r program | grep -q COPY",
    );
    let [mut other] = stops(&scratch, "libother.so", "library", [("*other", "")]);
    other.expect("shared 500; twin 22");
}

#[test]
fn a_clone_is_not_read_by_the_convention() {
    let scratch = built(
        "gcc -g -O2 $PROGRAMS/values/cloned.c -o program
         nm program | grep -q 'scaled.constprop.0$'",
    );
    let places = [("*'scaled.constprop.0'", ""), ("", "")];
    let [mut entry, mut end] = stops(&scratch, "program", "clone", places);
    entry.expect("factor 7; value 1; environ[0][0] 65");
    end.expect("return unknown: the compiler has changed*");
}

#[test]
fn corrupt_dwarf_neither_panics_nor_loops() {
    let scratch = built(&format!(
        "gcc -g -O2 {SOURCES} -o program
         for name in info loclists abbrev; do objcopy --dump-section .debug_$name=$name program x; done"
    ));
    let original = std::fs::read(scratch.path("program")).unwrap();
    let address = ElfAddress(extent(&scratch, "program", "locals").end - 30);
    let start = ElfAddress(extent(&scratch, "program", "structures").start);
    let mut random = 1u64;
    let mut answered = 0;
    for name in ["info", "loclists", "abbrev"] {
        let section = std::fs::read(scratch.path(name)).unwrap();
        let offset = original.windows(section.len()).position(|it| it == section).unwrap();
        for _ in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..4 {
                random = random.wrapping_mul(6364136223846793005).wrapping_add(1);
                bytes[offset + (random >> 40) as usize % section.len()] = (random >> 32) as u8;
            }
            let binary = Binary::from_bytes(bytes, "corrupt".as_ref()).unwrap();
            let mut symbolizer = Symbolizer::new(Arc::new(binary), &search(&scratch));
            for spot in [
                ProbePosition::Inside { address, scope: None },
                ProbePosition::Entry { start, entry: start },
            ] {
                for variable in symbolizer.variables(spot) {
                    let origin = Origin::Variable(variable.name);
                    let form = Form::Pretty { is_deep: true };
                    let expression = Expression { origin, path: Vec::new(), form };
                    answered += usize::from(symbolizer.read(spot, &expression).is_ok());
                }
            }
        }
    }
    assert!(answered > 1000, "{answered}");
}
