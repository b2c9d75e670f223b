use crate::support::{STRICT, sh};

/// The program's output with the agent named, with a missing file, with junk, and with nothing.
fn outputs(build: &str) -> String {
    sh(&format!(
        "gcc -DAGENT -O1 -fPIC -shared -nostdlib -Wl,-e,start $SOURCES/static_start.c -o agent
         {build} -o program; echo junk > junk
         for file in agent missing junk; do TRACEWRIGHT_AGENT=$file ./program; done; ./program"
    ))
}

#[test]
fn a_static_c_program_starts_the_agent_before_its_constructors() {
    for compiler in ["gcc -static", "gcc -static-pie -O2 -flto -fuse-ld=mold", "musl-gcc -static"] {
        let found = outputs(&format!("{compiler} {STRICT} $SOURCES/static_start.c"));
        assert_eq!(found, format!("agent\n{}", "errno 0\n".repeat(4)), "{compiler}");
    }
}

#[test]
fn a_dynamic_program_leaves_it_to_the_loader() {
    assert_eq!(outputs("gcc $SOURCES/static_start.c"), "errno 0\n".repeat(4));
}

#[test]
fn a_static_rust_program_starts_the_agent_unasked() {
    let flags = "-O -Ctarget-feature=+crt-static";
    let found = outputs(&format!("events {flags} -Dwarnings; rust {flags} $SOURCES/shop.rs"));
    assert_eq!(found, format!("agent\n{}", "0 evaluations\n".repeat(4)));
}
