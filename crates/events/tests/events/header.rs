use crate::support::{STRICT, sh};

pub const FIELDS: &str = "\
span DEBUG kinds outer turn=1
span INFO kinds inner
event INFO kinds bare
event INFO kinds integers a=ffffffffffffffff b=fffffffffffffffe errno=fffffffffffffffd \
d=fffffffffffffffc e=ff f=ffff g=ffffffff h=ffffffffffffffff i=ab j=a k=b l=c m=d n=1 o=0 turn=2
event WARNING kinds floats a=3fc00000 b=c000000000000000
event INFO kinds pointed a=tea b=null c=teap d=0102 e=01000000feffffff f=0100
event INFO kinds named state=ffffffffffffffff
leave 2 unwound=0
leave 1 unwound=0
2 evaluations
";

pub const SCOPES: &str = "\
event INFO cxx shared size=ffffffffffffffff
event INFO cxx generic first=1 p=0
event INFO cxx shared size=10000000000
event INFO cxx generic first=2 p=0
event INFO cxx generic first=3 p=0
event INFO cxx text a=alive b=xxxxxxxxxxxxxxxxxxxx
temporary destroyed
span INFO cxx thrower
span INFO cxx tidy
leave 2 unwound=0
leave 1 unwound=1
";

fn run_fields(compiler: &str) -> String {
    sh(&format!(
        "gcc -c $SOURCES/mock_agent.c
         {compiler} {STRICT} -DDEBUG=1 $SOURCES/fields.c -xnone mock_agent.o; ./a.out"
    ))
}

#[test]
fn values_arrive_from_every_compiler_and_standard() {
    for compiler in [
        "gcc -std=c11 -O0 -DTRACEWRIGHT_STATIC",
        "gcc -std=gnu2x -O3 -flto=2 -flto-partition=max -fno-pic -no-pie",
        "gcc -std=c17 -Os -masm=intel",
        "clang -std=c11 -O0 -fPIC",
        "clang -std=c17 -O2 -flto=thin -fuse-ld=lld -DTRACEWRIGHT_STATIC",
        "g++ -xc++ -std=c++11 -O1 -Wold-style-cast -DTRACEWRIGHT_STATIC",
        "g++ -xc++ -std=c++20 -O2 -fno-exceptions -fsanitize=undefined",
        "clang++ -xc++ -std=c++11 -O3 -Wold-style-cast -DTRACEWRIGHT_STATIC",
        "clang++ -xc++ -std=c++20 -O0",
    ] {
        assert_eq!(run_fields(compiler), FIELDS, "{compiler}");
    }
}

#[test]
fn disabled_tracepoints_leave_nothing() {
    for compiler in ["gcc -std=c11", "clang -std=c11", "g++ -xc++", "clang++ -xc++"] {
        let flags = "-DTRACEWRIGHT_DISABLE -DTRACEWRIGHT_STATIC";
        let script = format!("{compiler} {STRICT} {flags} -S -o - $SOURCES/fields.c");
        let assembly = sh(&script);
        assert!(assembly.contains("main:") && !assembly.contains("kinds"), "{compiler}");
    }
}

#[test]
fn templates_temporaries_and_exceptions_work_under_every_linker() {
    for (compiler, linkers) in [
        ("g++ -O0", "bfd gold lld mold"),
        ("clang++ -O1", "bfd gold lld mold"),
        ("g++ -O2 -flto", "bfd"),
        ("clang++ -O2 -flto=thin", "lld"),
    ] {
        let output = sh(&format!(
            "gcc -c $SOURCES/mock_agent.c
             build='{compiler} -std=c++11 {STRICT} -ffunction-sections'
             $build -c $SOURCES/scopes.cpp -DMAIN -o main.o; $build -c $SOURCES/scopes.cpp
             for linker in {linkers}; do
                 $build -fuse-ld=$linker -Wl,--gc-sections -s *.o; ./a.out
                 readelf -SW a.out | grep -qF .stapsdt.base
             done"
        ));
        assert_eq!(output, SCOPES.repeat(linkers.split(' ').count()), "{compiler}");
    }
}

#[test]
fn mistakes_do_not_compile() {
    let outcome = |statement: &str| {
        sh(&format!(
            "echo 'void f(short *p) {{ (void)p; {statement}; }}' > f.c
             for language in c c++; do
                 gcc -x$language -Werror -include tracewright.h -c f.c && echo built || echo refused
             done"
        ))
    };
    assert_eq!(outcome("TW_EVENT_AT(CRIT, a, b, TW_ARRAY(c, I16, p, 1))"), "built\nbuilt\n");
    for mistake in ["TW_EVENT_AT(LOUD, a, b)", "TW_EVENT(a, b, TW_ARRAY(c, I32, p, 1))"] {
        assert_eq!(outcome(mistake), "refused\nrefused\n", "{mistake}");
    }
}

#[test]
fn other_architectures_link_without_relocations() {
    for target in [
        "aarch64-linux-gnu",
        "powerpc64le-linux-gnu",
        "armv7-linux-gnueabihf",
        "thumbv7-linux-gnueabihf",
    ] {
        let listing = sh(&format!(
            "echo 'void f(int n) {{ TW_SPAN(a, b, TW_I32(n, n)); }}' > f.c
             clang --target={target} {STRICT} -O2 -fPIC -ffreestanding -include tracewright.h -c f.c
             ld.lld -shared --gc-sections f.o; readelf -nrW a.out"
        ));
        assert!(listing.contains("no relocations") && listing.contains("Name: b"), "{listing}");
    }
}
